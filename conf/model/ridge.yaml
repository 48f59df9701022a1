# Ridge regression on standardised features; grid: alpha
name: ridge
