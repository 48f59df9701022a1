# The minimum-variance weight of two assets: 1,000 data sets beside 1,000 bootstraps of one
name: portfolio
data:
  simulate:
    n: 100
    # Variances 1 and 1.25 with covariance 0.5, so the true weight is 0.6.
    features: {X: "normal(0, 1)", Y: "normal(0.5 * X, 1)"}
resampling: {name: bootstrap, draws: 1000}
statistics:
  alpha: "(var(Y) - cov(X, Y)) / (var(X) + var(Y) - 2 * cov(X, Y))"
study: {datasets: 1000}
