# Least squares on natural cubic splines; grid: df
name: spline
