"""The default interval for an error. It follows the skew of the losses and how many units carry their variance.

All is on the scale of the loss, and arrays lead with candidates. docs/methods.md defines it.
"""

from dataclasses import dataclass, replace

import numpy as np

from resample_pipeline.analysis.error_intervals import SIGNS, critical, wilson
from resample_pipeline.arrays import Array, Floats, Ints, slices
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.threads import over_blocks

LEAST_BLOCKS = 4
LEAST_SERIES = 10
OVERLAP = 4  # set by benchmarks/interval_coverage/forecasts.py
Sums = tuple[Floats, Floats]  # (candidates, units), and the units' sizes


@dataclass(frozen=True, eq=False)
class Jackknife:
    """How surely some rows' losses give their mean, with the fits held fixed."""

    variance: Floats
    df: Floats
    units: Floats  # Kish's effective count
    rows: int

    @classmethod
    def of(cls, losses: Floats, weights: Floats, dependence: Dependence) -> "Jackknife":
        """By the jackknife over rows, groups or blocks of times. With both groups and times, whichever varies more."""
        groups, times = as_sampled(dependence).groups, dependence.times

        def of_block(candidates: slice) -> Floats:
            sums = losses[candidates] - (losses[candidates] @ weights / weights.sum())[:, None]
            sums *= weights
            ways = [] if groups is None else [_by_label(sums, weights, groups)]
            ways += [] if times is None else [_by_block(*_by_label(sums, weights, times))]
            return _larger(ways or [(sums, weights)])

        variance, df, units = np.hstack(over_blocks(of_block, slices(*losses.shape), losses.size))
        return cls(variance, df, units, len(weights))

    @classmethod
    def of_sums(cls, by_time: Sums, by_group: Sums | None, rows: int) -> "Jackknife":
        """The same from each unit's centred sum and its size, which may differ from one candidate to the next."""
        variance, df, units = _larger([*([by_group] if by_group else []), _by_block(*by_time)])
        return cls(variance, df, units, rows)

    def inflated(self, factor: Floats | float) -> "Jackknife":
        return replace(self, variance=self.variance * factor)


def as_sampled(dependence: Dependence) -> Dependence:
    """Where times are held out, a few series are no sample of groups, but just the ones to forecast."""
    are_few = dependence.is_ordered and dependence.groups is not None and dependence.groups.max() + 1 < LEAST_SERIES
    return replace(dependence, groups=None) if are_few else dependence


def overlap_inflation(steps: Array | float, counts: Array | int, origins: Ints, series: int) -> Floats:
    """By how much blocks understate the variance of forecasts that overlap: `counts` of them, `steps` ahead.

    Neighbouring blocks then share errors. Several series dilute that. `origins` are the distinct ones.
    """
    stride = np.ptp(origins) / (len(origins) - 1) if len(origins) > 1 else np.inf
    return np.asarray(1 + OVERLAP * np.maximum(steps / stride - 1, 0) / counts / series)


def _larger(ways: list[Sums]) -> Floats:
    figures = [_jackknife(*way) for way in ways]
    first, last = figures[0], figures[-1]
    return np.where(last[0] > np.nan_to_num(first[0], nan=-1), last, first)


def overlap_of(held_out: HeldOut) -> float:
    """That factor for the mean of these rows' losses, over all their steps. It is 1 unless they are forecasts."""
    data, origins = held_out.data, held_out.origins
    if origins is None or data.times is None:
        return 1
    steps, distinct = data.times[held_out.rows].mean() - origins.mean() + 1, np.flatnonzero(np.bincount(origins))
    series = 1 if data.groups is None else np.count_nonzero(np.bincount(data.groups[held_out.rows]))
    return float(overlap_inflation(steps, len(distinct), distinct, int(series)))


def _by_label(sums: Floats, weights: Floats, labels: Ints) -> Sums:
    return np.array([np.bincount(labels, row) for row in sums]), np.bincount(labels, weights).astype(float)


def _by_block(sums: Floats, sizes: Floats) -> Sums:
    """Joins times into blocks long enough to pass for independent. A candidate with fewer blocks ends in empty ones."""
    sizes = np.broadcast_to(sizes, sums.shape)
    times = sums.shape[1] - (sizes[:, ::-1] > 0).argmax(axis=1)
    persistence = np.nan_to_num(np.vecdot(sums[:, 1:], sums[:, :-1]) / np.vecdot(sums, sums)).clip(0)
    df = np.minimum(0.4 * times ** (2 / 3), times * (1 - persistence) / (4 * (1 + persistence)))
    blocks = np.minimum(np.maximum(1 + df.astype(int), LEAST_BLOCKS), times)
    edges = np.minimum(np.arange(blocks.max() + 1) * times[:, None] // blocks[:, None], times[:, None])
    running = np.pad([sums, sizes], [(0, 0), (0, 0), (1, 0)]).cumsum(axis=2)
    sums, sizes = np.diff(np.take_along_axis(running, edges[None], axis=2))
    return sums, sizes


def _jackknife(sums: Floats, sizes: Floats) -> Floats:
    """The variance, its degrees of freedom and the effective units, from each unit's centred sum and its size."""
    total, count = sizes.sum(axis=-1, keepdims=True), np.count_nonzero(sizes, axis=-1)
    squares = np.square(deviations := sums / (total - sizes), out=deviations)  # of the mean, without each unit
    second, units = squares.sum(axis=1), total[..., 0] ** 2 / np.vecdot(sizes, sizes)
    squares /= second[:, None]
    effective = 1 / np.vecdot(squares, squares)  # Satterthwaite's count, if each square has one degree of freedom
    variance = np.where(count > 1, second * (count - 1) / count, np.nan)
    return np.array(np.broadcast_arrays(variance, np.fmin(1 + effective, np.maximum(units - 1, 1)), units))


@dataclass(frozen=True, eq=False)
class Adaptive:
    """What the interval knows of each candidate, beside its error."""

    metric: Metric
    jackknife: Jackknife
    training: Floats  # the error on the training rows. NaN where the model that was scored is the one in question
    training_share: float  # of all rows, in the mean split
    rarest: Floats | float = np.inf  # the rows that the metric rests on, such as the positive ones for recall

    @classmethod
    def of(cls, curve: Curve, held_out: HeldOut, training: Floats, training_share: float) -> "Adaptive":
        """`held_out` is the first chunk of the curve's rows."""
        metric, by_row = curve.metric, curve.by_row
        rarest = np.rint(curve.basis * len(by_row.rows)).clip(1)
        jackknife = Jackknife.of(by_row.losses, curve.row_weights(held_out.data.weights), curve.row_dependence)
        if metric.is_slow:  # its influence values are too coarse to average over repeats
            jackknife = replace(jackknife, variance=np.fmax(jackknife.variance, curve.se**2))
        if not metric.needs_probabilities:  # a class that is always missed shows no variance, and yet has some
            is_low = jackknife.variance < (floor := 0.5 / rarest**2)
            variance, df = np.where(is_low, floor, jackknife.variance), np.where(is_low, np.inf, jackknife.df)
            jackknife = replace(jackknife, variance=variance, df=df)
        return cls(metric, jackknife.inflated(overlap_of(held_out)), training, training_share, rarest)

    def relative_optimism(self, loss: Floats) -> Floats:
        """The share of the error that the training error misses. It tells how much a fit follows its rows."""
        return np.asarray(np.nan_to_num(1 - self.training / loss).clip(0, 1) * (self.metric.limits[0] == 0))

    def refitting(self, loss: Floats) -> Floats:
        """The variance that comes of the fits sharing their rows."""
        return self.relative_optimism(loss) * np.maximum(self.jackknife.variance, 2 * loss**2 / self.jackknife.rows)

    def with_all_rows(self, loss: Floats) -> Floats:
        """The error, less what the splits' smaller training sets may have cost."""
        return np.asarray(
            loss * (1 - self.relative_optimism(loss) * (1 - self.training_share) / (1 + self.training_share))
        )

    def ends(self, loss: Floats, level: float, least_se: Floats | float = 0) -> Floats:
        """(2, candidates), as reported."""
        jackknife, (least, most) = self.jackknife, self.metric.limits
        variance = np.where(least_se**2 > jackknife.variance, least_se**2, jackknife.variance) + self.refitting(loss)
        df = np.minimum(jackknife.df, np.maximum(self.rarest - 1, 1))
        half_width = SIGNS * critical(level, df) * np.sqrt(variance)
        centres = np.array([self.with_all_rows(loss), loss])
        if np.isinf(least):
            ends = centres + half_width
        elif np.isinf(most):
            ends = np.where(loss > 0, centres * np.exp(half_width / loss), centres + half_width)
        else:
            shares = (centres / most).clip(0, 1)
            by_odds = 1 / (1 + (1 / shares - 1) * np.exp(-half_width / loss / (1 - loss / most)))
            # No bounded loss varies more than a coin does. That bounds the ends, and gives them at 0 and at the limit.
            trials = np.minimum(jackknife.units, self.rarest) / (1 + self.relative_optimism(loss))
            binomial = wilson(shares, trials, critical(level))
            ends = most * np.array([np.fmax(by_odds[0], binomial[0]), np.fmin(by_odds[1], binomial[1])])
        return np.sort(self.metric.clip(self.metric.report(ends)), axis=0)
