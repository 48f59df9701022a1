# True test error beside three schemes' estimates, for a nearly linear, a curved and a wiggly truth
name: cv_versus_truth
data:
  simulate:
    n: 300
    features: {x: "uniform(-2, 2)"}
    noise: 1
model:
  name: spline
  grid: {df: [1, 2, 3, 4, 6, 8, 10, 13, 16, 20]}
interval: {method: wald}
assessment: {method: none}
sweep:
  data:
    - {label: nearly linear, simulate: {mean: "x + 0.1 * x^2"}}
    - {label: curved, simulate: {mean: "1.5 * sin(1.5 * x)"}}
    - {label: wiggly, simulate: {mean: "1.5 * sin(4 * x)"}}
  resampling:
    - loocv
    - {label: 5-fold × 20, name: kfold, k: 5, repeats: 20}
    - {label: holdout × 10, name: holdout, repeats: 10}
plots: {show: [curve, fit], panels: data}
