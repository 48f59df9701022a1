# Logistic regression for two classes or more, unpenalised; grid: degree
name: logistic
