# Pooled, mixed and KNN models for known groups: how unsure the choice is, and the blend beside it
name: ebma_hierarchical
data:
  simulate:
    n: 200
    features: {x: "uniform(-2, 2)"}
    # The bend is missed by the straight models, and the groups by KNN.
    mean: "x + 0.7 * sin(3 * x)"
    noise: 0.6
    groups: {count: 20, sd: 0.6}
resampling: {name: kfold, unit: row}
sweep:
  model:
    - {label: pooled, name: linear}
    - mixed
    - knn
ensemble: {method: ebma}
plots: {show: [comparison, curve]}
