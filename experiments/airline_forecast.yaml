# A year ahead: how many lags it takes to beat last year's months
name: airline_forecast
data: airline
model: {name: autoregression, transform: log}
resampling: {name: time_series, horizon: 12, step: 1}
metrics: [mae, mase]
plots: {show: [forecast, horizons, curve]}
