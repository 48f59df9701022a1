# Grouped data: splitting rows measures known customers, and splitting groups new ones
name: new_customers
data:
  simulate:
    n: 600
    features: {age: "normal(0, 1)", income: "normal(0, 1)"}
    mean: "age + 0.5 * income"
    noise: 0.5
    # A customer's rows look alike and share an effect, so near neighbours give the customer away.
    groups: {count: 60, sd: 1, share: 0.995}
model:
  name: knn
  grid: {k: [1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120, 200]}
sweep:
  resampling:
    - {label: "rows: known customers", name: kfold, unit: row}
    - {label: "groups: new customers", name: kfold}
plots: {show: [curve, splits], panels: resampling}
