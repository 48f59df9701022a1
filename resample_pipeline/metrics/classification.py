"""Metrics of classes that count mistakes, or the chances given to the truth."""

from functools import reduce

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.held_out import HeldOut, predicted_classes
from resample_pipeline.notes import Notes

CLIP = 1e-15
CLIPPED = (
    "log_loss clipped {count} held-out probabilities at 1e-15, so its size there is arbitrary. brier needs no clip."
)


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
        in_class = 1.0 * (held_out.target == label)
        share = held_out.pooled(in_class)
        present, share = present + (share > 0), np.where(share > 0, share, 1)
        rates += (rate := held_out.pooled(wrong * in_class) / share)
        deviations += in_class * (wrong - rate) / share
    return np.asarray((rates + deviations) / present)


def log_loss(held_out: HeldOut) -> Floats:
    return np.asarray(-np.log(held_out.likelihoods.clip(CLIP)))


def brier(held_out: HeldOut) -> Floats:
    """The squared error of the probability; with three classes or more, summed over the classes."""
    if len(held_out.data.classes) == 2:
        return np.square(1 - held_out.likelihoods)
    probabilities = held_out.predictions[..., : len(held_out.data.classes)]
    return np.asarray(np.einsum("prc,prc->pr", probabilities, probabilities) - 2 * held_out.likelihoods + 1)


def mistake_costs(held_out: HeldOut, false_negative: float = 1, false_positive: float = 1) -> Floats:
    is_positive = held_out.target == held_out.data.positive
    return np.asarray(mistakes(held_out) * np.where(is_positive, false_negative, false_positive))


def least_share(shares: Floats) -> Floats:
    """The share of rows that a mean over classes rests on, from each one's. More classes dilute the rarest one."""
    return np.asarray(shares.min(axis=0) * max(len(shares) - 1, 1))


def rarest_class(held_out: HeldOut) -> Floats:
    return least_share(_class_shares(held_out))


def outside_commonest_class(held_out: HeldOut) -> Floats:
    return np.asarray(1 - _class_shares(held_out).max())


def _class_shares(held_out: HeldOut) -> Floats:
    return np.unique(held_out.target, return_counts=True)[1] / len(held_out.rows)


def _note_clipping(held_out: HeldOut, notes: Notes) -> None:
    notes.add(CLIPPED, count=int(np.count_nonzero(held_out.likelihoods < CLIP)))


ERROR_RATE = Metric("error_rate", mistakes, "classification", limits=(0, 1), is_share=True)
ACCURACY = Metric("accuracy", mistakes, "classification", limits=(0, 1), is_share=True, is_score=True)
BALANCED_ERROR = Metric(
    "balanced_error", balanced_mistakes, "classification", limits=(0, 1), is_mean=False, rests_on=rarest_class
)
LOG_LOSS = Metric("log_loss", log_loss, "classification", needs_probabilities=True, remark=_note_clipping)
BRIER = Metric("brier", brier, "classification", limits=(0, 2), two_class_limits=(0, 1), needs_probabilities=True)
COST = Metric("cost", mistake_costs, "classification", needs_positive=True, needs_costs=True)
