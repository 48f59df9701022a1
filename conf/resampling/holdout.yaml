# Hold out a share of the rows; keys: fraction, repeats, stratify
name: holdout
