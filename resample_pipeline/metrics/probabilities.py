"""How well probabilities rank the rows, and whether they mean what they say. Of many classes, each against the rest."""

from collections.abc import Callable
from functools import partial

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask, weights_or_ones
from resample_pipeline.data.expressions import expit
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.classification import CLIP, rarest_class
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.splits import Segments

MOST_STEPS, TOLERANCE = 40, 1e-9


def _mean_over(labels: list[int], losses: Callable[[HeldOut, int], Floats], held_out: HeldOut) -> Floats:
    each = np.array([losses(held_out, label) for label in labels])
    return np.asarray(np.nansum(each, axis=0) / np.isfinite(each).sum(axis=0))


def _of_positives(losses: Callable[[HeldOut, int], Floats], held_out: HeldOut) -> Floats:
    return _mean_over(held_out.data.positives, losses, held_out)


def _predicted(held_out: HeldOut) -> Ints:
    """The candidates that have a prediction for every row."""
    return np.flatnonzero(np.isfinite(held_out.likelihoods.sum(axis=1)))


class _Ranks:
    """Rows in order of their chances, within runs. One sort ranks every run. Chances that agree to 12 digits tie."""

    def __init__(self, chances: Floats, runs: Segments) -> None:
        keys = np.rint(chances * 2.0**40).astype(np.int64) + (runs.owners << 41)
        distinct, self.places = np.unique(keys, return_inverse=True)
        self.firsts = distinct.searchsorted(np.arange(len(runs)) << 41)[runs.owners]

    def below(self, values: Floats, ties: float) -> Floats:
        """For each row, the sum over the lower rows of its run, and the share `ties` of that over its equals."""
        tied = np.bincount(self.places, values)
        before = tied.cumsum() - tied
        return np.asarray((before + ties * tied)[self.places] - before[self.firsts])


def misordered_pairs(held_out: HeldOut) -> Floats:
    """1 − AUC with DeLong's influence values, over pairs that one fit scored."""
    classes = len(held_out.data.classes)
    return _mean_over(list(range(classes)) if classes > 2 else [1], _misordered, held_out)


def _misordered(held_out: HeldOut, label: int) -> Floats:
    in_class, folds = held_out.target == label, held_out.folds
    weights = weights_or_ones(held_out.weights, len(in_class))
    inside, outside = weights * in_class, weights * ~in_class
    rivals = np.where(in_class, folds.spread(folds.sum(outside)), folds.spread(folds.sum(inside)))
    lost = np.full(held_out.predictions.shape[:2], np.nan)
    for candidate in _predicted(held_out):
        ranks = _Ranks(held_out.predictions[candidate, :, label], folds)
        lost[candidate] = np.where(in_class, rivals - ranks.below(outside, 0.5), ranks.below(inside, 0.5))
    pairs = held_out.pooled(rivals)
    share = held_out.pooled(lost) / pairs
    if held_out.data.groups is None:  # a pair is in two rows' counts, so a row's departure counts twice
        return np.asarray(share + 2 * (lost - share * rivals) / pairs)
    # A group may be all of its fit's rows, so the fit's own departure counts only once.
    in_fit = folds.spread(np.nan_to_num(folds.sum(lost * weights) / folds.sum(rivals * weights))) * rivals
    return np.asarray(share + (2 * (lost - in_fit) + in_fit - share * rivals) / pairs)


def _imprecision(held_out: HeldOut, label: int) -> Floats:
    """1 − the mean over positive rows of the precision at their own chance.

    A row's influence is through its own precision, and through that of every positive row that it outranks or ties.
    """
    in_class, pools = held_out.target == label, held_out.pools
    weights = weights_or_ones(held_out.weights, len(in_class))
    inside = weights * in_class
    total, positives = pools.spread(pools.sum(weights)), pools.spread(pools.sum(inside))
    losses = np.full(held_out.predictions.shape[:2], np.nan)
    for candidate in _predicted(held_out):
        ranks = _Ranks(held_out.predictions[candidate, :, label], pools)
        flagged = total - ranks.below(weights, 0)
        precision = (positives - ranks.below(inside, 0)) / flagged
        average = pools.spread(pools.sum(inside * precision)) / positives
        pulls = inside / flagged
        influence = in_class * (precision - average + ranks.below(pulls, 1)) - ranks.below(pulls * precision, 1)
        losses[candidate] = 1 - average - influence * total / positives
    return losses


def _slope(held_out: HeldOut, label: int) -> Floats:
    """Of a logistic regression of the class on its predicted log odds (Cox, 1958), by Newton's method."""
    in_class, chances = held_out.target == label, held_out.predictions[..., label]
    x = np.log(chances.clip(CLIP) / (1 - chances).clip(CLIP))
    x -= held_out.pooled(x)
    x[np.abs(x) < TOLERANCE] = 0
    fitted, slope = np.zeros_like(x), np.zeros(1)
    for _ in range(MOST_STEPS):
        residuals = in_class - (means := expit(fitted))
        information = held_out.pooled(variances := means * (1 - means))
        centred = x - held_out.pooled(variances * x) / information
        influence = centred * residuals / held_out.pooled(variances * np.square(centred))
        step = held_out.pooled(influence)
        fitted, slope = fitted + held_out.pooled(residuals) / information + step * centred, slope + step
        if not (np.abs(step) > TOLERANCE).any():
            break
    return np.where((np.abs(step) <= TOLERANCE) & _overlap(x, in_class, held_out.pools), slope + influence, np.nan)


def _overlap(x: Floats, in_class: Mask, pools: Segments) -> Mask:
    """Whether each side of a row's pool reaches past the other's least. If not, no slope is the likeliest."""

    def highest(values: Floats, rows: Mask) -> Floats:
        return np.maximum.reduceat(np.where(rows, values, -np.inf), pools.bounds[:-1], axis=1)

    inside, outside = (highest(x, rows) > -highest(-x, ~rows) for rows in (in_class, ~in_class))
    return pools.spread(inside & outside)


AUC = Metric(
    "auc",
    misordered_pairs,
    "classification",
    limits=(0, 1),
    is_mean=False,
    is_score=True,
    rests_on=rarest_class,
    needs_probabilities=True,
    needs_pairs=True,
    undefined="AUC needs two classes in one held-out set.",
)
AVERAGE_PRECISION = Metric(
    "average_precision",
    partial(_of_positives, _imprecision),
    "classification",
    limits=(0, 1),
    is_mean=False,
    is_score=True,
    rests_on=rarest_class,
    needs_probabilities=True,
    needs_positive=True,
    undefined="It needs held-out rows that are positive.",
)
CALIBRATION_SLOPE = Metric(
    "calibration_slope",
    partial(_of_positives, _slope),
    "classification",
    limits=(-np.inf, np.inf),
    ideal=1,
    is_mean=False,
    needs_probabilities=True,
    undefined="It needs probabilities that vary, and that do not part the held-out classes perfectly.",
)
