# K-fold cross-validation; keys: k, repeats, stratify, gap
name: kfold
