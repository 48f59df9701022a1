"""Ridge, the lasso and the elastic net, for numbers and for classes."""
