# Histogram gradient boosting; grid: trees, max_leaf_nodes
name: boosting
