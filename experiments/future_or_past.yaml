# A series: shuffled folds, blocked folds and forward splits, against the true error in the future
name: future_or_past
data:
  simulate:
    n: 400
    features: {x: "normal(0, 1)"}
    mean: "x"
    noise: 1
    ar: 0.9
  # With time as a feature, a shuffled row can be read off its neighbours. A future row has none.
  features: [x, time]
model:
  name: knn
  grid: {k: [1, 2, 3, 5, 8, 12, 20, 30, 50, 80]}
sweep:
  resampling:
    - {label: shuffled folds, name: kfold, unit: row}
    - {label: blocked folds, name: kfold, gap: 10}
    - {label: forward splits, name: time_series, initial: 160}
plots: {show: [curve, splits], panels: resampling}
