# Survival on the Titanic: simulated coefficients from 500 people, and from all 2,201
name: titanic_pseudo_bayes
data: titanic
model: logistic
resampling: {name: pseudo_bayes, draws: 10000}
at:
  woman in 3rd: {Class: 3rd, Sex: Female, Age: Adult}
sweep:
  data.sample: [500, 2201]
plots: {show: [draws, coefficients], panels: data.sample}
