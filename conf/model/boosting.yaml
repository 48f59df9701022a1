# Histogram gradient boosting; grid: trees
name: boosting
