# Quadratic discriminant analysis
name: qda
