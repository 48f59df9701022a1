# Ridge regression on standardised features, for numbers or classes; grid: alpha
name: ridge
