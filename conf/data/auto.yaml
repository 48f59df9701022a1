# 392 cars: mpg on horsepower, with seven more columns (UCI Auto MPG)
name: auto
