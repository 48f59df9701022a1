"""Every metric as a loss for each row, where less is better.

A metric that is not a mean gives each row its influence value plus the pooled value. So one formula serves
every standard error, selection and comparison.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask, slices
from resample_pipeline.data.dataset import Dataset, take
from resample_pipeline.data.settings import TaskType
from resample_pipeline.splits import Segments

CLIP = 1e-15
CLASS_TIE = 1e-9


def predicted_classes(predictions: Floats, classes: int) -> list[Mask]:
    """For each class, where it is predicted: by the model's own decision, or else as the likeliest. Some may tie."""
    by_class = np.moveaxis(predictions, -1, 0)
    if len(by_class) > classes:
        return [by_class[-1] == code for code in range(classes)]
    best = reduce(np.maximum, by_class) - CLASS_TIE
    return [probabilities >= best for probabilities in by_class]


@dataclass(frozen=True, eq=False)
class HeldOut:
    data: Dataset
    rows: Ints
    predictions: Floats  # (points, rows), and then classes
    pools: Segments  # the runs of rows over which one value is wanted
    fits: Segments  # the runs of rows that one fit scored
    wants_influence: bool = True  # false where only the pools' values will be read

    @cached_property
    def target(self) -> Any:
        return self.data.target.take(self.rows)

    @cached_property
    def weights(self) -> Floats | None:
        return take(self.data.weights, self.rows)  # type: ignore[no-any-return]

    @cached_property
    def likelihoods(self) -> Floats:
        """(points, rows): the probability that each row's own class was given."""
        return self.predictions[:, np.arange(len(self.rows)), self.target]

    def pooled(self, values: Floats) -> Floats:
        """The mean of each row's pool."""
        return np.asarray(self.pools.spread(self.pools.mean(values, self.weights)))

    def of_points(self, candidates: slice) -> "HeldOut":
        part = replace(self, predictions=self.predictions[candidates])
        vars(part).update(target=self.target, weights=self.weights)
        return part

    def by_fit(self) -> "HeldOut":
        return replace(self, pools=self.fits, wants_influence=False)


def squared_error(held_out: HeldOut) -> Floats:
    errors = held_out.predictions - held_out.target
    return np.square(errors, out=errors)  # type: ignore[no-any-return]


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


def mistakes(held_out: HeldOut) -> Floats:
    """A tie between classes costs what a fair draw would."""
    chosen = predicted_classes(held_out.predictions, len(held_out.data.classes))
    is_right = reduce(np.logical_or, (is_chosen & (held_out.target == code) for code, is_chosen in enumerate(chosen)))
    return np.asarray(1 - is_right / reduce(np.add, chosen, np.zeros(1)))  # NaN where there is no prediction


def balanced_mistakes(held_out: HeldOut) -> Floats:
    """The mean of the classes' error rates, over the classes in the pool."""
    wrong = mistakes(held_out)
    rates, deviations, present = np.zeros_like(wrong), np.zeros_like(wrong), np.zeros(1)
    for label in range(len(held_out.data.classes)):
        own = 1.0 * (held_out.target == label)
        share = held_out.pooled(own)
        present, share = present + (share > 0), np.where(share > 0, share, 1)
        rates += (rate := held_out.pooled(wrong * own) / share)
        deviations += own * (wrong - rate) / share
    return np.asarray((rates + deviations) / present)


def log_loss(held_out: HeldOut) -> Floats:
    return np.asarray(-np.log(held_out.likelihoods.clip(CLIP)))


def brier(held_out: HeldOut) -> Floats:
    """The squared error of the probability; with three classes or more, summed over the classes."""
    if len(held_out.data.classes) == 2:
        return np.square(1 - held_out.likelihoods)
    probabilities = held_out.predictions[..., : len(held_out.data.classes)]
    return np.asarray(np.einsum("prc,prc->pr", probabilities, probabilities) - 2 * held_out.likelihoods + 1)


def misordered_pairs(held_out: HeldOut) -> Floats:
    """1 − AUC with DeLong's influence values, over pairs that one fit scored. Many classes: each against the rest."""
    classes = len(held_out.data.classes)
    each = np.array([_misordered(held_out, label) for label in (range(classes) if classes > 2 else [1])])
    return np.asarray(np.nansum(each, axis=0) / np.isfinite(each).sum(axis=0))


def _misordered(held_out: HeldOut, label: int) -> Floats:
    own, fits = held_out.target == label, held_out.fits
    weights = np.ones(len(own)) if held_out.weights is None else held_out.weights
    rivals = np.where(own, fits.spread(fits.sum(weights * ~own)), fits.spread(fits.sum(weights * own)))
    lost = np.full(held_out.predictions.shape[:2], np.nan)
    for candidate in np.flatnonzero(np.isfinite(held_out.likelihoods.sum(axis=1))):
        # One sort ranks every fit's rows. Scores that agree to 12 digits tie.
        keys = np.rint(held_out.predictions[candidate, :, label] * 2.0**40).astype(np.int64) + (fits.owners << 41)
        distinct, place = np.unique(keys, return_inverse=True)
        first, below = distinct.searchsorted(np.arange(len(fits)) << 41)[fits.owners], []
        for side in (own, ~own):
            tied = np.bincount(place, weights * side)
            before = tied.cumsum() - tied
            below.append((before + tied / 2)[place] - before[first])
        lost[candidate] = np.where(own, rivals - below[1], below[0])
    pairs = held_out.pooled(rivals)
    share = held_out.pooled(lost) / pairs
    # A pair is in two rows' counts. So a row's departure from its fit counts twice, and the fit's own only once.
    in_fit = fits.spread(np.nan_to_num(fits.sum(lost * weights) / fits.sum(rivals * weights))) * rivals
    return np.asarray(share + (2 * (lost - in_fit) + in_fit - share * rivals) / pairs)


@dataclass(frozen=True)
class Metric:
    name: str
    losses: Callable[[HeldOut], Floats]
    task: TaskType | None
    is_mean: bool = True  # whether a row's loss is its own, whatever the pool
    is_score: bool = False  # reported as 1 − loss
    is_root: bool = False  # reported as √loss
    needs_probabilities: bool = False
    limits: tuple[float, float] = (0, np.inf)  # of the loss

    def overall(self, fitted: HeldOut) -> Floats:
        """Each point's loss over the one pool of `fitted`. A few points at a time keep it in the cache."""
        fitted, candidates = fitted.by_fit(), len(fitted.predictions)
        parts = (fitted.of_points(part) for part in slices(candidates, fitted.predictions[0].size))
        return np.concatenate([fitted.pools.mean(self.losses(part), part.weights)[:, 0] for part in parts])

    def report(self, loss: Any) -> Any:
        return 1 - loss if self.is_score else np.sqrt(np.maximum(loss, 0)) if self.is_root else loss

    def loss_of(self, reported: Any) -> Any:
        return 1 - reported if self.is_score else np.square(reported) if self.is_root else reported

    def report_spread(self, loss: Any, spread: Any) -> Any:
        """A standard error or a small difference, on the reported scale, by the delta method."""
        return np.where(spread == 0, 0, spread / (2 * np.sqrt(loss))) if self.is_root else spread

    def clip(self, reported: Any) -> Any:
        return np.clip(reported, *sorted(self.report(np.array(self.limits))))

    @property
    def sign(self) -> int:
        """1 where a smaller reported value is better, and −1 where a larger one is."""
        return -1 if self.is_score else 1


METRICS = {
    metric.name: metric
    for metric in [
        Metric("mse", squared_error, "regression"),
        Metric("rmse", squared_error, "regression", is_root=True),
        Metric("mae", absolute_error, "regression"),
        Metric("r2", unexplained_share, "regression", is_mean=False, is_score=True),
        Metric("poisson_deviance", poisson_deviance, "regression"),
        Metric("error_rate", mistakes, "classification", limits=(0, 1)),
        Metric("balanced_error", balanced_mistakes, "classification", is_mean=False, limits=(0, 1)),
        Metric("log_loss", log_loss, "classification", needs_probabilities=True),
        Metric("brier", brier, "classification", needs_probabilities=True, limits=(0, 2)),
        Metric("auc", misordered_pairs, "classification", False, True, needs_probabilities=True, limits=(0, 1)),
    ]
}
