"""Model families: training rows in, predictions for a whole grid out."""

from typing import TYPE_CHECKING

from resample_pipeline.registry import Registry

if TYPE_CHECKING:
    from resample_pipeline.models.base import Family

BUILT_IN = {
    "baseline": "models.baseline:Baseline",
    "linear": "models.linear:Linear",
    "polynomial": "models.linear:Polynomial",
    "spline": "models.spline:Spline",
    "logistic": "models.generalised:Logistic",
    "poisson": "models.generalised:Poisson",
    "ridge": "models.ridge:Ridge",
    "lasso": "models.lasso:Lasso",
    "elastic_net": "models.lasso:ElasticNet",
    "knn": "models.knn:Knn",
    "lda": "models.discriminant:Lda",
    "qda": "models.discriminant:Qda",
    "tree": "models.trees:Tree",
    "forest": "models.trees:Forest",
    "boosting": "models.trees:Boosting",
    "lightgbm": "models.light_gbm:LightGbmBoosting",
    "mixed": "models.mixed:Mixed",
    "naive": "models.naive:Naive",
    "autoregression": "models.autoregression:Autoregression",
    "sklearn": "models.any_estimator:AnyEstimator",
}
FAMILIES: "Registry[type[Family]]" = Registry("models", BUILT_IN)
