# The latest value of the same season; params: season
name: naive
