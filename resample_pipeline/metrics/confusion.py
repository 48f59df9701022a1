"""Metrics of the confusion matrix, such as precision and recall. Each is one formula, which also gives its influence.

A formula takes three arrays of (classes, candidates, pools): the shares of rows that are hits of each class, that are
of it, and that are predicted as it.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce

import numpy as np

from resample_pipeline.arrays import Array, Floats
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.classification import least_share, outside_commonest_class
from resample_pipeline.metrics.held_out import HeldOut, predicted_classes

Ratio = Callable[[Array, Array, Array], tuple[Array, Array]]  # each class's numerator and denominator
Score = Callable[[Array, Array, Array], Array]
STEP, NOTHING = 1e-30, 1e-12


def _indicators(held_out: HeldOut) -> Iterator[Floats]:
    """The three for each class in turn. A row whose classes tie is shared between them."""
    chosen = predicted_classes(held_out.predictions, len(held_out.data.classes))
    ties = reduce(np.add, chosen, np.zeros(1))
    for code, is_chosen in enumerate(chosen):
        observed, predicted = 1.0 * (held_out.target == code), is_chosen / ties
        yield from (observed * predicted, observed, predicted)


def _shares(held_out: HeldOut) -> Floats:
    means = (held_out.pools.mean(indicator, held_out.weights) for indicator in _indicators(held_out))
    return np.array(np.broadcast_arrays(*means))


def _losses(score: Score, held_out: HeldOut) -> Floats:
    """1 − score, by the delta method. A complex step gives each derivative to full precision."""
    shares, pools = _shares(held_out), held_out.pools
    losses = np.repeat(1 - score(shares[0::3], shares[1::3], shares[2::3]), pools.sizes, axis=1)
    for place, indicator in enumerate(_indicators(held_out) if held_out.wants_influence else ()):
        moved = shares.astype(complex)
        moved[place] += STEP * 1j
        slopes = score(moved[0::3], moved[1::3], moved[2::3]).imag / STEP
        losses -= pools.spread(slopes) * (indicator - pools.spread(shares[place]))
    return losses


def _ratio_losses(ratio: Ratio, held_out: HeldOut) -> Floats:
    """Of the positive class. Or the mean over the pool's classes, where one that is never predicted scores 0."""
    positives = held_out.data.positives

    def score(hits: Array, observed: Array, predicted: Array) -> Array:
        above, below = (part[positives] for part in ratio(hits, observed, predicted))
        is_empty, is_present = below.real < NOTHING, observed[positives].real > 0
        ratios = above / np.where(is_empty, 1, below)
        if len(positives) == 1:
            return np.where(is_empty[0], np.nan, ratios[0])
        return np.asarray((ratios * is_present).sum(axis=0) / is_present.sum(axis=0))

    return _losses(score, held_out)


def _denominator(ratio: Ratio, held_out: HeldOut) -> Floats:
    shares = _shares(held_out).mean(axis=2)
    below = ratio(shares[0::3], shares[1::3], shares[2::3])[1][held_out.data.positives]
    return least_share(np.where(below > NOTHING, below, 1)).clip(max=1)


def precision(hits: Array, observed: Array, predicted: Array) -> tuple[Array, Array]:
    return hits, predicted


def recall(hits: Array, observed: Array, predicted: Array) -> tuple[Array, Array]:
    return hits, observed


def specificity(hits: Array, observed: Array, predicted: Array) -> tuple[Array, Array]:
    return 1 - observed - predicted + hits, 1 - observed


def f1(hits: Array, observed: Array, predicted: Array) -> tuple[Array, Array]:
    return hits, (observed + predicted) / 2


def matthews(hits: Array, observed: Array, predicted: Array) -> Array:
    """Gorodkin's form, for any number of classes. It is 0 where all rows are predicted alike."""
    covariance = (hits - observed * predicted).sum(axis=0)
    of_observed, of_predicted = (1 - np.square(shares).sum(axis=0) for shares in (observed, predicted))
    correlation = covariance / np.sqrt(np.where(of_observed.real < NOTHING, np.nan, of_observed * of_predicted))
    return np.where((of_predicted.real < NOTHING) & (of_observed.real > NOTHING), 0, correlation)


def _of_ratio(ratio: Ratio, needs: str) -> Metric:
    return Metric(
        ratio.__name__,
        partial(_ratio_losses, ratio),
        "classification",
        limits=(0, 1),
        is_mean=False,
        is_score=True,
        rests_on=partial(_denominator, ratio),
        needs_positive=True,
        undefined=f"It needs held-out rows that are {needs}.",
    )


PRECISION = _of_ratio(precision, "predicted as positive; a lower decision.threshold gives some")
RECALL = _of_ratio(recall, "positive")
SPECIFICITY = _of_ratio(specificity, "not positive")
F1 = _of_ratio(f1, "positive")
MCC = Metric(
    "mcc",
    partial(_losses, matthews),
    "classification",
    limits=(0, 2),
    is_mean=False,
    is_score=True,
    rests_on=outside_commonest_class,
    undefined="It needs held-out rows of two classes.",
)
