# Two classes: KNN's boundary at small, selected and large K, against the Bayes boundary and rate
name: knn_bayes
data:
  simulate:
    n: 300
    features: {x1: "uniform(-2, 2)", x2: "uniform(-2, 2)"}
    probability: "expit(3 * (x2 - sin(2 * x1)))"
model:
  name: knn
  grid: {k: [1, 3, 5, 7, 11, 15, 21, 31, 45, 65, 99, 151]}
resampling: loocv
interval: {method: wald}
study: {datasets: 30}
plots: {show: [boundary, decomposition, curve]}
