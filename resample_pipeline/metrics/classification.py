"""Metrics of classes."""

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


def misordered_pairs(held_out: HeldOut) -> Floats:
    """1 − AUC with DeLong's influence values, over pairs that one fit scored. Many classes: each against the rest."""
    classes = len(held_out.data.classes)
    each = np.array([_misordered(held_out, label) for label in (range(classes) if classes > 2 else [1])])
    return np.asarray(np.nansum(each, axis=0) / np.isfinite(each).sum(axis=0))


def _misordered(held_out: HeldOut, label: int) -> Floats:
    in_class, folds = held_out.target == label, held_out.folds
    weights = np.ones(len(in_class)) if held_out.weights is None else held_out.weights
    rivals = np.where(
        in_class, folds.spread(folds.sum(weights * ~in_class)), folds.spread(folds.sum(weights * in_class))
    )
    lost = np.full(held_out.predictions.shape[:2], np.nan)
    for candidate in np.flatnonzero(np.isfinite(held_out.likelihoods.sum(axis=1))):
        # One sort ranks every fit's rows. Scores that agree to 12 digits tie.
        keys = np.rint(held_out.predictions[candidate, :, label] * 2.0**40).astype(np.int64) + (folds.owners << 41)
        distinct, place = np.unique(keys, return_inverse=True)
        first, below = distinct.searchsorted(np.arange(len(folds)) << 41)[folds.owners], []
        for side in (in_class, ~in_class):
            tied = np.bincount(place, weights * side)
            before = tied.cumsum() - tied
            below.append((before + tied / 2)[place] - before[first])
        lost[candidate] = np.where(in_class, rivals - below[1], below[0])
    pairs = held_out.pooled(rivals)
    share = held_out.pooled(lost) / pairs
    if held_out.data.groups is None:  # a pair is in two rows' counts, so a row's departure counts twice
        return np.asarray(share + 2 * (lost - share * rivals) / pairs)
    # A group may be all of its fit's rows, so the fit's own departure counts only once.
    in_fit = folds.spread(np.nan_to_num(folds.sum(lost * weights) / folds.sum(rivals * weights))) * rivals
    return np.asarray(share + (2 * (lost - in_fit) + in_fit - share * rivals) / pairs)


def _note_clipping(held_out: HeldOut, notes: Notes) -> None:
    notes.add(CLIPPED, count=int(np.count_nonzero(held_out.likelihoods < CLIP)))


ERROR_RATE = Metric("error_rate", mistakes, "classification", limits=(0, 1), is_share=True)
BALANCED_ERROR = Metric(
    "balanced_error", balanced_mistakes, "classification", limits=(0, 1), is_mean=False, weighs_classes=True
)
LOG_LOSS = Metric("log_loss", log_loss, "classification", needs_probabilities=True, remark=_note_clipping)
BRIER = Metric("brier", brier, "classification", limits=(0, 2), two_class_limits=(0, 1), needs_probabilities=True)
AUC = Metric(
    "auc",
    misordered_pairs,
    "classification",
    limits=(0, 1),
    is_mean=False,
    is_score=True,
    weighs_classes=True,
    needs_probabilities=True,
    needs_pairs=True,
    undefined="AUC needs two classes in one held-out set.",
)
