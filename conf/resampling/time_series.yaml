# Train on the past, predict what follows; keys: initial, horizon, step, gap, window
name: time_series
