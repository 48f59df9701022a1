# Least squares on the first lags of the target, and any features; grid: lags
name: autoregression
