# The standard error of b1 / (1 - b2), which has no simple formula
name: ratio_bootstrap
data:
  simulate:
    n: 200
    features: {x1: "normal(0, 1)", x2: "normal(0, 1)"}
    mean: "1 + 2 * x1 + 0.25 * x2"
    noise: 1
model: linear
resampling: {name: bootstrap, draws: 1000}
statistics:
  ratio: 'coef("x1") / (1 - coef("x2"))'
# Fresh data sets show the spread that the bootstrap estimates from one.
study: {datasets: 300}
plots: {show: [draws]}
