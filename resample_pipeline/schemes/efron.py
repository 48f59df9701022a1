"""Efron's estimators of error from bootstrap draws. All take the standard error of the left-out error."""

from dataclasses import dataclass, field, replace

import numpy as np

from resample_pipeline.arrays import Floats, Ints, slices, weights_or_ones
from resample_pipeline.data.dataset import take
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.schemes.base import ErrorEstimator, Purpose, stream
from resample_pipeline.splits import Segments, Sets, Splits

MOST_PAIRINGS, MOST_SLOW_SHIFTS = 2**18, 10


@dataclass
class LeftOut(ErrorEstimator):
    """`oob` is the mean over rows of each row's mean loss in the draws that lack it. `632` and `632plus` blend it."""

    needs_training_fit = True

    name: str
    seed: int

    def error(self, curve: Curve, training_fit: HeldOut | None) -> tuple[Floats, Floats]:
        assert training_fit
        (left_out, se), apparent = _left_out(curve, training_fit), curve.metric.overall(training_fit)
        if self.name == "oob":
            return left_out, se
        blend = 0.368 * apparent + 0.632 * left_out
        if self.name == "632":
            return blend, se
        # Efron and Tibshirani (1997) lean further to the left-out error, the more the fit has overfitted.
        unpaired = no_information_loss(curve.metric, training_fit, stream(self.seed, Purpose.INTERVAL))
        excess = np.minimum(left_out, unpaired) - apparent
        overfit = np.where(unpaired > apparent, excess / (unpaired - apparent), 0).clip(0, 1)
        return blend + excess * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit), se


@dataclass
class Optimism(ErrorEstimator):
    """The training error, plus the mean over draws of their error on all rows less that on their own."""

    needs_training_fit = True

    metrics: list[Metric]
    optimism: list[dict[str, Floats]] = field(default_factory=list)  # for each chunk and metric: (candidates, draws)

    def to_predict(self, splits: Splits) -> Splits:
        every_row = Sets(np.arange(splits.rows), np.zeros(len(splits), np.intp), np.full(len(splits), splits.rows))
        return replace(splits, held_out=every_row)

    def held_out(self, splits: Splits, predicted: HeldOut) -> tuple[Splits, HeldOut]:
        counts = splits.training_counts()
        splits = replace(splits, held_out=absent(counts))
        return splits, HeldOut.of(predicted.data, splits, predicted.predictions[:, counts.ravel() == 0])

    def add(self, splits: Splits, predicted: HeldOut, thresholds: Floats | None) -> None:
        data, drawn, predicted = predicted.data, splits.listed, predicted.at(thresholds)
        places = drawn.segments.owners * len(data) + drawn.flat
        in_bag = HeldOut(data, drawn.flat, predicted.predictions.take(places, axis=1), drawn.segments, drawn.segments)
        self.optimism.append({m.name: _by_draw(m, predicted) - _by_draw(m, in_bag) for m in self.metrics})

    def error(self, curve: Curve, training_fit: HeldOut | None) -> tuple[Floats, Floats]:
        assert training_fit
        optimism = curve.average(np.concatenate([chunk[curve.metric.name] for chunk in self.optimism], axis=1))
        return curve.metric.overall(training_fit) + optimism, _left_out(curve, training_fit)[1]


def absent(counts: Ints) -> Sets:
    """What each draw of `counts` (draws, members) lacks."""
    return Sets.consecutive(np.nonzero(counts == 0)[1], (counts == 0).sum(axis=1))


def _by_draw(metric: Metric, predicted: HeldOut) -> Floats:
    return metric.by_pool(predicted.by_fold())


def _left_out(curve: Curve, training_fit: HeldOut) -> tuple[Floats, Floats]:
    """From here on each row counts once, however many draws lacked it."""
    curve.by_row = by_row = replace(curve.by_row, counts=np.ones(len(curve.by_row.rows)))
    if not len(by_row.rows):  # no draw has a value
        return (unknown := np.full(len(by_row.losses), np.nan)), unknown
    pool, weights = Segments(np.array([len(by_row.rows)])), take(training_fit.weights, by_row.rows)
    means = pool.mean(by_row.losses, weights)
    return means[:, 0], curve.dependence.standard_errors(by_row.losses, means, by_row.rows, weights, pool)[:, 0]


def no_information_loss(metric: Metric, fitted: HeldOut, rng: np.random.Generator) -> Floats:
    """The loss with targets and predictions unpaired: over every pairing, or MOST_PAIRINGS if that is fewer."""
    rows, data = len(fitted.rows), fitted.data
    order, weights = rng.permutation(rows), weights_or_ones(data.weights, rows)
    shifts = MOST_SLOW_SHIFTS if metric.is_slow else min(rows, max(1, MOST_PAIRINGS // rows))
    total, mass = np.zeros(len(fitted.predictions)), 0.0
    for block in slices(shifts, fitted.predictions.size):
        others = order[(np.arange(rows) + np.arange(block.start, block.stop)[:, None]) % rows].ravel()
        pools, repeated = Segments(np.full(block.stop - block.start, rows)), np.resize(fitted.rows, len(others))
        unpaired = HeldOut(data, repeated, fitted.predictions[:, others], pools, pools, wants_influence=False)
        shares = weights[repeated] * weights[others]
        total, mass = total + metric.losses(unpaired) @ shares, mass + shares.sum()
    return total / mass
