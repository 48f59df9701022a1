# How flexible should mpg on horsepower be? Holdouts, LOOCV and 10-fold, side by side
name: auto_polynomial
data: auto
model:
  name: polynomial
  grid: {degree: "range(1, 11)"}
sweep:
  resampling:
    - {name: holdout, fraction: 0.5, repeats: 10}
    - loocv
    - {name: kfold, k: 10, repeats: 9}
plots: {show: [curve, fit, splits], panels: resampling}
