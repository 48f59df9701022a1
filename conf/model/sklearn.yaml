# Any estimator, named by model.estimator; grid: any of its parameters
name: sklearn
