# Poisson regression for counts
name: poisson
