# Whom to refuse a loan, when a default costs five times a lost customer: two tuned models and their diagnostics
name: loan_decision
data:
  simulate:
    n: 2000
    features: {income: "normal(0, 1)", debt: "normal(0, 1)", age: "uniform(20, 70)", shoe_size: "normal(0, 1)"}
    # The young and the old default more, and debt matters only on a low income. Shoe size says nothing.
    probability: "expit(-3.6 - income + 2 * debt * (income < 0) + ((age - 48) / 14)^2)"
metrics: [cost, recall, precision]
decision: {costs: {false_negative: 5, false_positive: 1}, threshold: tune}
diagnostics: {importance: true, segments: [age], learning_curve: true}
sweep:
  model: [elastic_net, {name: boosting, trials: 4}]
