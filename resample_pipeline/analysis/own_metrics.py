"""A user's own function as a metric."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from resample_pipeline.analysis.metrics import CLASS_TIE, Metric, Scored
from resample_pipeline.arrays import Floats
from resample_pipeline.errors import ResampleError

JACKKNIFE_PARTS = 50
PROBABILITY_NAMES = {"y_score", "y_prob", "y_proba", "probabilities"}


def own_metric(function: Callable[..., Any]) -> Metric:
    """`function(observed, predicted)` returns a loss for each row, or one number for them all.

    As in scikit-learn, a name that ends in `_score` means that more is better. Classes arrive as labels,
    unless the second argument's name asks for probabilities.
    """
    name = getattr(function, "__name__", None) or getattr(function, "func", type(function)).__name__
    is_score = name.endswith("_score")
    wants_probabilities = bool(PROBABILITY_NAMES & set(inspect.signature(function).parameters))
    losses = partial(_losses, function, name.strip("<>"), is_score, wants_probabilities)
    return Metric(name.strip("<>"), losses, None, False, is_score, False, wants_probabilities, (-np.inf, np.inf))


def _losses(function: Callable[..., Any], name: str, is_score: bool, probabilities: bool, scored: Scored) -> Floats:
    data, observed, predicted = scored.data, scored.target, scored.predictions
    if data.classes:
        labels = np.array(data.classes)
        labels = labels.astype(int) if all(label.isdecimal() for label in data.classes) else labels
        observed = labels[observed]
        if not probabilities:
            predicted = labels[(predicted + _tie_breakers(scored)).argmax(axis=-1)]
        elif len(labels) == 2:
            observed, predicted = 1 * (scored.target == data.positive), predicted[..., data.positive]

    def call(point: int, rows: Any) -> Any:
        takes_weights = scored.weights is not None and "sample_weight" in inspect.signature(function).parameters
        options = {"sample_weight": np.asarray(scored.weights)[rows]} if takes_weights else {}
        try:
            value = np.asarray(function(observed[rows], predicted[point, rows], **options), dtype=float)
        except Exception as error:
            raise ResampleError(f"metrics: {name} failed with {error!r}.") from error
        if value.shape not in ((), rows.shape) or (not value.ndim and scored.weights is not None and not options):
            raise ResampleError(
                f"metrics: {name} must return a loss for each row, or one number that heeds sample_weight."
            )
        return value

    losses: Floats = np.full(predicted.shape[:2], np.nan)
    for point in np.flatnonzero(np.isfinite(scored.predictions.reshape(len(losses), -1).sum(axis=1))).tolist():
        for pool in scored.pools.slices():
            rows = np.arange(pool.start, pool.stop)
            losses[point, pool] = value = call(point, rows)
            if not value.ndim and scored.wants_influence:
                losses[point, pool] += _influence(scored, rows, partial(call, point))
    return 1 - losses if is_score else losses


def _tie_breakers(scored: Scored) -> Floats:
    """A fair draw between tied classes for each row, which owes nothing to their names."""
    data = scored.data
    seen = np.append(pd.unique(data.target), np.setdiff1d(np.arange(len(data.classes)), data.target))
    return CLASS_TIE * np.random.default_rng(len(data)).random((len(data), len(seen)))[:, seen.argsort()][scored.rows]


def _influence(scored: Scored, rows: Any, value_of: Callable[[Any], Any]) -> Floats:
    """A jackknife over parts of whole groups or times. Each part's influence is carried by its first row."""
    data = scored.data
    units = next(
        labels[scored.rows[rows]] for labels in (data.groups, data.times, data.positions) if labels is not None
    )
    units = np.unique(units, return_inverse=True)[1]
    count = min(JACKKNIFE_PARTS, units.max() + 1)
    in_time = data.groups is None and data.times is not None
    parts = units * count // (units.max() + 1) if in_time else units % count
    influence = np.zeros(len(rows))
    if count > 1:
        left_out = np.array([value_of(rows[parts != part]) for part in range(count)])
        firsts = np.unique(parts, return_index=True)[1]
        influence[firsts] = (left_out.mean() - left_out) * len(rows) * np.sqrt((count - 1) / count)
    return influence if scored.weights is None else influence * scored.weights[rows].mean() / scored.weights[rows]
