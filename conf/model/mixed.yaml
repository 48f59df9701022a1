# Least squares with a random intercept by data.group
name: mixed
