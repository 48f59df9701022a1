# A random forest; grid: trees, node_size
name: forest
