# The lasso on standardised features, for numbers or classes; grid: alpha
name: lasso
