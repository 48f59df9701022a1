# Standard errors by drawing coefficients; keys: draws, covariance, lags, adjust
name: pseudo_bayes
