# Least squares
name: linear
