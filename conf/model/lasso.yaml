# The lasso on standardised features; grid: alpha
name: lasso
