# Error from bootstrap draws; keys: draws, estimator
name: out_of_bag
