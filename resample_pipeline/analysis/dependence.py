"""The standard error of a mean loss, when rows may depend on each other."""

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dependence import Dependence, newey_west
from resample_pipeline.splits import Segments, Sets

FEW_TIMES = 30


def standard_errors(
    losses: Floats, means: Floats, rows: Ints, weights: Floats | None, pools: Segments, dependence: Dependence
) -> Floats:
    """(points, pools), from `losses` (points, rows) and their `means` (points, pools). NaN for a single unit."""
    if dependence.unit == "row" and weights is None:
        squares = pools.sum_of_squares(losses) - pools.sizes * np.square(means)
        return np.asarray(np.sqrt(squares.clip(0) / pools.sizes / np.where(pools.sizes > 1, pools.sizes - 1, np.nan)))
    deviations = losses - pools.spread(means)
    if weights is not None:
        deviations *= weights / pools.spread(pools.mean(weights))
    variances = np.full(means.shape, np.nan)
    if dependence.unit == "row":
        variances = _between(deviations, pools)
    if dependence.groups is not None:
        variances = _between(*_unit_sums(deviations, dependence.groups[rows], pools))
    if dependence.times is not None:
        sums, times = _unit_sums(deviations, dependence.times[rows], pools)
        for pool, own in enumerate(times.slices()):
            if times.sizes[pool] > 1:
                variances[:, pool] = np.fmax(variances[:, pool], newey_west(sums[:, own]))
    return np.asarray(np.sqrt(variances) / pools.sizes)


def _between(sums: Floats, pools: Segments) -> Floats:
    return np.asarray(pools.sum_of_squares(sums) * pools.sizes / np.where(pools.sizes > 1, pools.sizes - 1, np.nan))


def _unit_sums(values: Floats, labels: Ints, pools: Segments) -> tuple[Floats, Segments]:
    """The sums for each label within each pool, in order, and the pools as runs of those sums."""
    width = labels.max() + 1
    distinct, places = np.unique(pools.owners * width + labels, return_inverse=True)
    members = Sets.by_label(places)
    return members.segments.sum(values.take(members.flat, axis=1)), Segments(np.bincount(distinct // width))


def df(dependence: Dependence, rows: Ints) -> float:
    """The degrees of freedom of that standard error, where `rows` are one repeat's held-out rows."""
    counts = [np.inf]
    if dependence.groups is not None:
        counts.append(len(np.unique(dependence.groups[rows])))
    if dependence.times is not None and (times := len(np.unique(dependence.times[rows]))) < FEW_TIMES:
        counts.append(times)
    return float(min(count for count in counts if count > 1) - 1)
