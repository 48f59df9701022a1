"""Metrics of a numeric target."""

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.held_out import HeldOut


def squared_error(held_out: HeldOut) -> Floats:
    errors: Floats = held_out.predictions - held_out.target
    return np.square(errors, out=errors)


def absolute_error(held_out: HeldOut) -> Floats:
    return np.asarray(np.abs(held_out.predictions - held_out.target))


def unexplained_share(held_out: HeldOut) -> Floats:
    """MSE over the variance of the held-out targets."""
    errors, spreads = squared_error(held_out), np.square(held_out.target - held_out.pooled(held_out.target))
    variance = held_out.pooled(spreads)
    variance = np.where(variance > np.square(1e-13 * held_out.target), variance, np.nan)
    share = held_out.pooled(errors) / variance
    return np.asarray(share + (errors - share * spreads) / variance)


def poisson_deviance(held_out: HeldOut) -> Floats:
    y, means = held_out.target, np.where(held_out.predictions >= 0, held_out.predictions, np.nan)
    return np.asarray(2 * (np.where(y > 0, y * np.log(y / means), 0) - y + means))


MSE = Metric("mse", squared_error, "regression", is_squared_error=True)
RMSE = Metric("rmse", squared_error, "regression", is_squared_error=True, is_root=True)
MAE = Metric("mae", absolute_error, "regression")
R2 = Metric(
    "r2",
    unexplained_share,
    "regression",
    is_mean=False,
    is_score=True,
    undefined="R² needs held-out targets that vary.",
)
POISSON_DEVIANCE = Metric(
    "poisson_deviance",
    poisson_deviance,
    "regression",
    needs_counts=True,
    undefined="The Poisson deviance needs predictions above 0, which model=poisson gives.",
)
