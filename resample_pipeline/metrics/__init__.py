"""Metrics: held-out predictions in, a loss for each row out."""

from typing import TYPE_CHECKING

from resample_pipeline.registry import Registry

if TYPE_CHECKING:
    from resample_pipeline.metrics.base import Metric

OF_NUMBERS = ("mse", "rmse", "mae", "r2", "poisson_deviance")
OF_CLASSES = ("error_rate", "balanced_error", "log_loss", "brier", "auc")
BUILT_IN = {name: f"metrics.regression:{name.upper()}" for name in OF_NUMBERS}
BUILT_IN |= {name: f"metrics.classification:{name.upper()}" for name in OF_CLASSES}
METRICS: "Registry[Metric]" = Registry("metrics", BUILT_IN)
