# Standard errors by drawing coefficients; keys: draws, covariance, lags
name: pseudo_bayes
