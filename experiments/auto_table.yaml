# Degrees 1 to 7 as one regression table, and their curves over the data
name: auto_table
data: auto
model:
  name: polynomial
  grid: {degree: "range(1, 8)"}
# The table holds classical SEs, so the draws use the model's own covariance too.
resampling: {name: pseudo_bayes, covariance: model}
plots: {show: [table, fit]}
