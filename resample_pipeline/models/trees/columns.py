"""Features as trees take them: one column for each feature of levels, and NaN for what is missing."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask, weights_or_ones
from resample_pipeline.data.features import Features
from resample_pipeline.models.base import Training
from resample_pipeline.models.estimators import NeutralColumns

# From each training row's level, numbered by `by_frequency`, to a number for each level and last for any other.
Numbering = Callable[[Ints], Floats]
COMMON_ROWS, COMMON_SHARE = 3, 0.02


class TreeColumns:
    """The numeric columns, and after them those of levels.

    If the estimator `takes_missing`, a number's indicator of missing values is folded back into it, as NaN. A missing
    level has a code of its own.
    """

    def __init__(self, training: Features, numbering: Numbering, *, takes_missing: bool) -> None:
        places = {name: place for place, name in enumerate(training.names)}
        marked = [*(places if takes_missing else ()), *training.absorbed]
        indicators = {name: places[f"missing({name})"] for name in marked if f"missing({name})" in places}
        self.restored = {places[name]: place for name, place in indicators.items() if name in places}
        self.kept = np.setdiff1d(np.arange(len(places)), list(indicators.values()))
        self.neutral = NeutralColumns(self._numbers(training))
        self.values: dict[str, Floats] = {}  # by code, and last for any other
        for name, codes in training.absorbed.items():
            ranks = np.append(by_frequency(codes), -1)
            self.values[name] = numbering(ranks[codes])[ranks]

    def __call__(self, features: Features) -> Floats:
        levels = [values[np.minimum(features.absorbed[name], len(values) - 1)] for name, values in self.values.items()]
        return np.column_stack([self.neutral(self._numbers(features)), *levels])

    def categorical(self) -> list[int]:
        """The places of the columns of three levels or more, if they are numbered by `level_codes`."""
        return [place for place, values in enumerate(self.values.values(), len(self.kept)) if (values > 1).any()]

    def _numbers(self, features: Features) -> Features:
        x = features.x.copy() if self.restored else features.x
        for place, indicator in self.restored.items():
            x[x[:, indicator] == 1, place] = np.nan
        return replace(features, x=x[:, self.kept], numeric=features.numeric[self.kept])


def by_frequency(codes: Ints) -> Ints:
    """Each code's rank by count and then by first appearance, so that names change nothing. −1 if it is absent."""
    codes = codes[codes >= 0]
    counts = np.bincount(codes, minlength=1)
    first = np.full(len(counts), len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return np.where(counts > 0, np.argsort(np.lexsort((first, -counts))), -1)


def level_codes(levels: Ints, most: float = np.inf) -> Floats:
    """For a library that splits levels itself. Past the `most` commonest, a level is missing."""
    codes = np.arange(levels.max() + 1)
    return np.append(np.where(codes < most, codes, np.nan), np.nan)


def target_order(levels: Ints, training: Training) -> Floats:
    """For a library that cannot: each level's rank by its mean target, along which a tree's best first split lies.

    Classes are scored by the first principal component of the levels' shares. A tree would memorise rare levels,
    so one whose mean is mostly noise stands at the overall mean, as does an unknown one.
    """
    known = levels >= 0
    if not known.any():
        return np.zeros(1)
    levels, weights = levels[known], weights_or_ones(training.weights, len(known))[known]
    counts, totals = np.bincount(levels), np.bincount(levels, weights)

    def means(values: Floats) -> Floats:
        centred = values - weights @ values / (weights.sum() or 1)
        return np.bincount(levels, weights * centred) / np.where(totals > 0, totals, 1)

    target = training.target[known]
    if training.classes:
        classes = by_frequency(target)[target]
        shares = np.transpose([means(classes == code) for code in range(classes.max() + 1)])
        axis = np.linalg.eigh(shares.T * totals @ shares).eigenvectors[:, -1]
        target = np.copysign(1, axis[0]) * axis[classes]
    scores = means(target)
    is_common = counts >= max(COMMON_ROWS, COMMON_SHARE * len(levels))
    is_placed = np.append(is_common | _is_reliable(target, levels, counts), False)
    order = np.argsort(np.where(is_placed, np.append(scores, 0), 0), kind="stable")
    ranks = np.argsort(order).astype(float)
    return np.where(is_placed, ranks, ranks[-1])


def _is_reliable(target: Floats, levels: Ints, counts: Ints) -> Mask:
    """Whether a level's mean has more variance between levels than from noise, by a one-way analysis of variance."""
    rows, count = len(levels), len(counts)
    if not 1 < count < rows:
        return np.zeros(count, dtype=bool)
    means = np.bincount(levels, target) / counts
    noise = np.sum((target - means[levels]) ** 2) / (rows - count)
    between = (counts @ (means - target.mean()) ** 2 - (count - 1) * noise) / (rows - counts @ counts / rows)
    return np.asarray(counts * between > noise)
