# KNN on a known curve: squared bias, variance and noise add up to a U-shaped test error
name: bias_variance
data:
  simulate:
    n: 100
    features: {x: "uniform(-2, 2)"}
    mean: "sin(2 * x)"
    noise: 0.5
model:
  name: knn
  grid: {k: [1, 2, 3, 4, 6, 8, 11, 15, 20, 26, 33, 41, 50]}
resampling: loocv
interval: {method: wald}
study: {datasets: 100}
plots: {show: [decomposition, fit]}
