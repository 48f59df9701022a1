# Holdout, 5-fold, 10-fold and LOOCV as estimators: their bias and spread over many data sets
name: cv_bias_variance
data:
  simulate:
    n: 40
    features: {a: "normal(0, 1)", b: "normal(0, 1)", c: "normal(0, 1)", d: "normal(0, 1)", e: "normal(0, 1)"}
    mean: "a + b"
    noise: 1
model: linear
interval: {method: wald}
study: {datasets: 500}
sweep:
  resampling:
    - {label: 50% holdout, name: holdout, fraction: 0.5}
    - {label: 5-fold, name: kfold, k: 5}
    - {label: 10-fold, name: kfold, k: 10}
    - {label: LOOCV, name: loocv}
plots: {show: [study]}
