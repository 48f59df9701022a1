# One decision tree; grid: leaves
name: tree
