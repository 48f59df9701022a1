name: rows
data:
  name: null
  path: /project/rows.csv
  simulate: null
  target: y
  features: [x, kind]
  exclude: []
  formula: null
  categorical: []
  task: regression
  positive: null
  group: null
  time: null
  weights: null
  missing: drop
  complete: []
  read: {sheet: null, header: null, encoding: null, separator: null, decimal: null, date_format: 
      null, gaps: null}
  sample: null
  sha256: 712abe63221c7f2db49ed61f617e97a8c160a5a39514df28c11932b7ab4a8a9c
model:
  name: linear
  grid: {}
  params: {}
resampling: {name: kfold, unit: auto, k: 3, repeats: 1, stratify: null, gap: 0}
uncertainty: {name: bootstrap, unit: auto, draws: 50, kind: pairs, length: null, stratify: false}
seeds: [0]
metrics: [mse]
select: min
assessment: {method: auto, fraction: null, path: null}
interval: {method: wald, level: 0.95}
statistics: {}
at: {}
study: {datasets: 0}
ensemble: {method: none, wisdom: 0.0}
plots:
  show: []
  panels: null
tracking:
  enabled: false
  uri: null
  run_name: null
  tags: {}
execution: {engine: local, workers: null, address: null, fast: true}
