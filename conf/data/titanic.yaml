# 2,201 people: survival by class, sex and age (Dawson 1995)
name: titanic
