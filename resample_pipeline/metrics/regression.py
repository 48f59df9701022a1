"""Metrics of a numeric target."""

import numpy as np

from resample_pipeline.arrays import Floats, slices
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.notes import Notes
from resample_pipeline.threads import over_blocks

UNSCALED = "mase leaves out {count} forecast(s), whose series had not changed over a season before their origin."


def squared_error(held_out: HeldOut) -> Floats:
    predictions, target, errors = held_out.predictions, held_out.target, np.empty(held_out.predictions.shape)

    def write(block: slice) -> None:
        np.square(np.subtract(predictions[block], target, out=errors[block]), out=errors[block])

    over_blocks(write, slices(len(errors), len(target)), errors.size)
    return errors


def absolute_error(held_out: HeldOut) -> Floats:
    return np.asarray(np.abs(held_out.predictions - held_out.target))


def scaled_error(held_out: HeldOut) -> Floats:
    """Hyndman and Koehler's (2006). A row with no scale takes the mean of the others, and so counts for nothing."""
    scales = _naive_errors(held_out)
    errors, has_scale = absolute_error(held_out) / scales, scales > 0
    if has_scale.all():
        return np.asarray(errors)
    others = held_out.pooled(np.where(has_scale, errors, 0)) / held_out.pooled(1.0 * has_scale)
    return np.where(has_scale, errors, others)


def _naive_errors(held_out: HeldOut) -> Floats:
    """For each row, the MAE of the seasonal naive forecast in its series before its origin, or in all training rows."""
    data, series = held_out.data, held_out.data.series
    assert series
    if held_out.origins is None:
        lasts = np.zeros(len(series.seasons), np.intp)
        np.maximum.at(lasts, series.timeline.series[data.slots], data.slots)
        return series.naive_errors[lasts][series.timeline.series[data.slots[held_out.rows]]]
    paths = held_out.paths
    return np.where(paths.is_cold, np.nan, series.naive_errors[paths.starts - 1])[paths.path]


def _note_unscaled(held_out: HeldOut, notes: Notes) -> None:
    notes.add(UNSCALED, count=int((~(_naive_errors(held_out) > 0)).sum()))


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
MASE = Metric(
    "mase",
    scaled_error,
    "regression",
    needs_series=True,
    undefined="MASE needs a series that changes over a season before an origin. Lower data.season.",
    remark=_note_unscaled,
)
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
