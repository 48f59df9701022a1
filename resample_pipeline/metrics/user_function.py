"""A user's own function as a metric."""

import inspect
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset, typed_labels
from resample_pipeline.errors import ResampleError
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.held_out import HeldOut, predicted_classes
from resample_pipeline.splits import Segments

JACKKNIFE_PARTS, PROBED_ROWS = 50, 500
Function = Callable[..., ArrayLike]
PROBABILITY_NAMES = {"y_score", "y_prob", "y_proba", "probabilities"}
LOG_LOSSES = ("log_loss", "d2_log_loss_score")  # older releases of scikit-learn call their probabilities y_pred


def metric_of(function: Function, data: Dataset) -> Metric:
    """`function(observed, predicted)` returns a loss for each row, or one number for them all.

    Classes arrive as labels, unless the second argument's name asks for probabilities.
    """
    name = (getattr(function, "__name__", None) or getattr(function, "func", type(function)).__name__).strip("<>")
    parameters = inspect.signature(function).parameters
    wants_probabilities = bool(PROBABILITY_NAMES & set(parameters)) or name in LOG_LOSSES
    if not wants_probabilities and len(data.classes) == 2 and _takes_positive_label(function):
        function = partial(function, pos_label=typed_labels(data.classes).tolist()[data.positive])
    is_score = _rewards_accuracy(partial(_losses, function, name, False, wants_probabilities), data)
    is_score = name.endswith("_score") if is_score is None else is_score
    return Metric(
        name,
        partial(_losses, function, name, is_score, wants_probabilities),
        is_slow=True,
        is_mean=False,
        is_score=is_score,
        needs_probabilities=wants_probabilities,
        limits=(-np.inf, np.inf),
    )


def _takes_positive_label(function: Function) -> bool:
    """As scikit-learn's metrics of one class do, unless the user has chosen it or an average over the classes."""
    parameters = inspect.signature(function).parameters
    is_of_one_class = "average" not in parameters or parameters["average"].default == "binary"
    return "pos_label" in parameters and is_of_one_class and "pos_label" not in getattr(function, "keywords", {})


def _rewards_accuracy(values: Callable[[HeldOut], Floats], data: Dataset) -> bool | None:
    """Whether nearly right predictions get more than shuffled ones. None if they do not differ plainly."""
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(data))[:PROBED_ROWS])
    if data.classes:  # every class is among them, however rare
        rows = np.union1d(rows, np.unique(data.target, return_index=True)[1])
    right = data.target[rows]
    if data.classes:
        right = 0.99 * np.eye(len(data.classes))[right] + 0.01 / len(data.classes)
    predictions, pool = np.array([right, *(rng.permutation(right) for _ in range(3))]), Segments(np.array([len(rows)]))
    try:
        best, *others = values(HeldOut(data, rows, predictions, pool, pool, wants_influence=False)).mean(axis=1)
    except ResampleError:  # if it fails on real predictions too, the run will say so
        return None
    margins = (best - np.array(others)) / (1e-9 * (1 + abs(best)))
    return True if margins.min() > 1 else False if margins.max() < -1 else None


def _losses(function: Function, name: str, is_score: bool, probabilities: bool, held_out: HeldOut) -> Floats:
    data, observed, predicted = held_out.data, held_out.target, held_out.predictions
    if data.classes:
        labels = typed_labels(data.classes)
        observed = labels[observed]
        if not probabilities:
            chosen = np.stack(predicted_classes(predicted, len(labels)), axis=-1)
            predicted = labels[(chosen * _tie_breakers(held_out)).argmax(axis=-1)]
        elif len(labels) == 2:
            observed, predicted = 1 * (held_out.target == data.positive), predicted[..., data.positive]
        else:
            predicted = predicted[..., np.argsort(labels)]  # as scikit-learn orders them

    def call(candidate: int, rows: Ints) -> Floats:
        takes_weights = held_out.weights is not None and "sample_weight" in inspect.signature(function).parameters
        options = {"sample_weight": np.asarray(held_out.weights)[rows]} if takes_weights else {}
        try:
            value = np.asarray(function(observed[rows], predicted[candidate, rows], **options), dtype=float)
        except Exception as error:
            raise ResampleError(f"metrics: {name} failed with {error!r}.") from error
        if value.shape not in ((), rows.shape) or (not value.ndim and held_out.weights is not None and not options):
            raise ResampleError(
                f"metrics: {name} must return a loss for each row, or one number that heeds sample_weight."
            )
        return value

    losses: Floats = np.full(predicted.shape[:2], np.nan)
    for candidate in np.flatnonzero(np.isfinite(held_out.predictions.reshape(len(losses), -1).sum(axis=1))).tolist():
        for pool in held_out.pools.slices():
            rows = np.arange(pool.start, pool.stop)
            losses[candidate, pool] = value = call(candidate, rows)
            if not value.ndim and held_out.wants_influence:
                losses[candidate, pool] += _influence(held_out, rows, partial(call, candidate))
    return 1 - losses if is_score else losses


def _tie_breakers(held_out: HeldOut) -> Floats:
    """A fair draw between tied classes for each row, which owes nothing to their names."""
    data = held_out.data
    seen = np.append(pd.unique(data.target), np.setdiff1d(np.arange(len(data.classes)), data.target))
    return 1 + np.random.default_rng(len(data)).random((len(data), len(seen)))[:, seen.argsort()][held_out.rows]


def _influence(held_out: HeldOut, rows: Ints, value_of: Callable[[Ints], Floats]) -> Floats:
    """A jackknife over parts of whole groups or times. Each part's influence is carried by its first row."""
    data = held_out.data
    units = next(
        labels[held_out.rows[rows]]
        for labels in (data.groups, data.times, data.copies, data.positions)
        if labels is not None
    )
    units = np.unique(units, return_inverse=True)[1]
    count = min(JACKKNIFE_PARTS, units.max() + 1)
    in_time = data.groups is None and data.times is not None
    parts = units * count // (units.max() + 1) if in_time else units % count
    influence = np.zeros(len(rows))
    if count > 1:
        left_out = np.array([value_of(rows[parts != part]) for part in range(count)])
        order = held_out.rows[rows].argsort()  # so that it is the same row in every repeat
        firsts = order[np.unique(parts[order], return_index=True)[1]]
        influence[firsts] = (left_out.mean() - left_out) * len(rows) * np.sqrt((count - 1) / count)
    return influence if held_out.weights is None else influence * held_out.weights[rows].mean() / held_out.weights[rows]
