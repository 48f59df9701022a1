# Ridge and the lasso mixed by l1_ratio, for numbers or classes; grid: alpha
name: elastic_net
