"""Metrics: held-out predictions in, a loss for each row out."""

from typing import TYPE_CHECKING

from resample_pipeline.registry import Registry

if TYPE_CHECKING:
    from resample_pipeline.metrics.base import Metric

# Each file's metrics, with what they are. These can be listed without importing one.
BY_FILE = {
    "regression": {
        "mse": "the mean squared error, in the target's units squared",
        "rmse": "the root of the mean squared error, in the target's units",
        "mae": "the mean absolute error, in the target's units",
        "mase": "the mean absolute error over that of the seasonal naive forecast before each origin",
        "r2": "the share of the target's variance that is explained, where 1 is perfect",
        "poisson_deviance": "the mean deviance of the counts from their predictions, where 0 is perfect",
    },
    "classification": {
        "error_rate": "the share of rows put in the wrong class",
        "accuracy": "the share of rows put in the right class",
        "balanced_error": "the mean over the classes of the share of their rows put in the wrong class",
        "cost": "the mean cost a row of false negatives and false positives, by decision.costs",
        "log_loss": "the mean of −log of the chance given to the true class, where 0 is perfect",
        "brier": "the mean squared error of the predicted chances",
    },
    "confusion": {
        "precision": "the share of the rows called positive that are positive",
        "recall": "the share of the positive rows that are called positive",
        "specificity": "the share of the negative rows that are called negative",
        "f1": "the harmonic mean of precision and recall",
        "mcc": "Matthews' correlation of the predicted class with the true one, where 0 is guessing",
    },
    "probabilities": {
        "auc": "the chance that a positive row is ranked above a negative one, where 0.5 is guessing",
        "average_precision": "the mean precision over all recalls, where the positive class's share is guessing",
        "calibration_slope": "the slope of true on predicted log odds, which is under 1 where chances are too extreme",
    },
}
MEANINGS = {name: meaning for meanings in BY_FILE.values() for name, meaning in meanings.items()}
BUILT_IN = {name: f"metrics.{file}:{name.upper()}" for file, meanings in BY_FILE.items() for name in meanings}
METRICS: "Registry[Metric]" = Registry("metrics", BUILT_IN)
