# mpg on year: the bootstrap's standard errors beside the classical ones
name: auto_bootstrap
data: {name: auto, features: [year]}
model: linear
resampling: {name: bootstrap, draws: 10000}
plots: {show: [draws, fan, coefficients]}
