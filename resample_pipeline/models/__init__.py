"""Model families: training rows in, predictions for a whole grid out."""

from typing import TYPE_CHECKING

from resample_pipeline.registry import Registry

if TYPE_CHECKING:
    from resample_pipeline.models.base import Family

BUILT_IN = {
    "baseline": "models.regression.baseline:Baseline",
    "linear": "models.regression.linear:Linear",
    "polynomial": "models.regression.linear:Polynomial",
    "spline": "models.regression.spline:Spline",
    "logistic": "models.regression.logistic:Logistic",
    "poisson": "models.regression.poisson:Poisson",
    "ridge": "models.penalised.ridge:Ridge",
    "lasso": "models.penalised.lasso:Lasso",
    "elastic_net": "models.penalised.lasso:ElasticNet",
    "knn": "models.knn:Knn",
    "lda": "models.regression.discriminant:Lda",
    "qda": "models.regression.discriminant:Qda",
    "tree": "models.trees.scikit_learn:Tree",
    "forest": "models.trees.scikit_learn:Forest",
    "boosting": "models.trees.scikit_learn:Boosting",
    "lightgbm": "models.trees.light_gbm:LightGbmBoosting",
    "mixed": "models.regression.mixed:Mixed",
    "naive": "models.naive:Naive",
    "autoregression": "models.regression.autoregression:Autoregression",
    "sklearn": "models.any_estimator:AnyEstimator",
}
FAMILIES: "Registry[type[Family]]" = Registry("models", BUILT_IN)
