"""Efron's estimators of error from bootstrap draws."""

from dataclasses import replace

import numpy as np

from resample_pipeline.arrays import Floats, slices
from resample_pipeline.metrics.base import HeldOut, Metric
from resample_pipeline.splits import Sets

PAIRS = 2**18


def point_632(apparent: Floats, left_out: Floats) -> Floats:
    return 0.368 * apparent + 0.632 * left_out


def point_632_plus(apparent: Floats, left_out: Floats, no_information: Floats) -> Floats:
    """Efron and Tibshirani (1997): leans further to the left-out error, the more the fit has overfitted."""
    capped = np.minimum(left_out, no_information)
    overfit = np.where(no_information > apparent, (capped - apparent) / (no_information - apparent), 0).clip(0, 1)
    extra: Floats = (capped - apparent) * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
    return point_632(apparent, left_out) + extra


def no_information_loss(metric: Metric, fitted: HeldOut, rng: np.random.Generator) -> Floats:
    """The loss with targets and predictions unpaired: over every pairing, or over PAIRS of them if that is fewer."""
    rows, data = len(fitted.rows), fitted.data
    order, weights = rng.permutation(rows), np.ones(rows) if data.weights is None else data.weights
    shifts = min(rows, max(1, PAIRS // rows)) if metric.task else 10  # a user's function is slow to call
    total, mass = np.zeros(len(fitted.predictions)), 0.0
    for block in slices(shifts, fitted.predictions.size):
        others = order[(np.arange(rows) + np.arange(block.start, block.stop)[:, None]) % rows].ravel()
        pools = replace(fitted.pools, sizes=np.full(block.stop - block.start, rows))
        unpaired = HeldOut(
            data, np.resize(fitted.rows, len(others)), fitted.predictions[:, others], pools, pools, False
        )
        shares = weights[unpaired.rows] * weights[others]
        total, mass = total + metric.losses(unpaired) @ shares, mass + shares.sum()
    return total / mass


def optimism(metric: Metric, every_row: HeldOut, drawn: Sets) -> Floats:
    """(points, draws): each draw's error on all rows less that on its own."""
    places = drawn.segments.owners * len(every_row.data) + drawn.flat
    own = HeldOut(
        every_row.data, drawn.flat, every_row.predictions.take(places, axis=1), drawn.segments, drawn.segments
    )
    errors = [part.fits.mean(metric.losses(part.by_fit()), part.weights) for part in (every_row, own)]
    return errors[0] - errors[1]
