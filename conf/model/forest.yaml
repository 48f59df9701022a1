# A random forest; grid: trees
name: forest
