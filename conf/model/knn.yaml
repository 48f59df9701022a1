# Nearest neighbours, for numbers or classes; grid: k
name: knn
