"""Resampling schemes: rows in, splits or draws out."""

from typing import TYPE_CHECKING

from resample_pipeline.registry import Registry

if TYPE_CHECKING:
    from resample_pipeline.schemes.base import Scheme

BUILT_IN = {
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
    "permutation": "schemes.permutation:Permutation",
}
SCHEMES: "Registry[type[Scheme]]" = Registry("schemes", BUILT_IN)
