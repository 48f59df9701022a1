# Least squares on powers of each numeric feature; grid: degree
name: polynomial
