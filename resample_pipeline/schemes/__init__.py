"""Resampling schemes: rows in, splits or draws out."""

SCHEMES = {
    "holdout": "schemes.holdout:Holdout",
    "loocv": "schemes.loocv:LeaveOneOut",
    "kfold": "schemes.kfold:KFold",
    "group_kfold": "schemes.kfold:GroupKFold",
    "time_series": "schemes.time_series:TimeSeries",
    "predefined": "schemes.predefined:Predefined",
    "out_of_bag": "schemes.out_of_bag:OutOfBag",
    "sklearn": "schemes.splitter:Splitter",
    "bootstrap": "schemes.bootstrap:Bootstrap",
    "pseudo_bayes": "schemes.pseudo_bayes:PseudoBayes",
}
