"""How far a new row may land from its prediction. analysis/prediction_intervals.py learns it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Mask
from resample_pipeline.data.features import Features
from resample_pipeline.models.transform import on_scale

QUANTILES = np.linspace(0.005, 0.995, 21)
PREDICTION_TERMS, MOST_FEATURES = 4, 200
PROBED_ROWS, LEAST_LEVEL_SHARE = 2000, 0.01


@dataclass(frozen=True, eq=False)
class NoiseTerms:
    """Models the log of an error's size by the prediction, each feature, and its distance from the median."""

    quantiles: Floats  # of the predictions
    bounds: Floats  # (3, features): the least, the middle and the greatest value that each is taken at
    is_numeric: Mask
    centre: Floats | float = 0
    scale: Floats | float = 1
    slopes: Floats | None = None
    levels: tuple[tuple[str, int], ...] = ()  # the common ones, of the columns that a model takes as codes

    @classmethod
    def of(cls, predictions: Floats, features: Features) -> Self:
        kept = slice(None if len(features.names) <= MOST_FEATURES else 0)
        probe = np.random.default_rng(0).permutation(len(features))[:PROBED_ROWS]  # even steps could miss a level
        x = np.nan_to_num(features.x[:, kept][probe])
        quantiles, bounds = np.quantile(predictions, QUANTILES), np.quantile(x, [0.005, 0.5, 0.995], axis=0)
        plain = cls(quantiles, bounds, features.numeric[kept], levels=_common_levels(features))
        z = plain(predictions[probe], features.take(probe))
        spread = z.std(axis=0)
        return replace(plain, centre=z.mean(axis=0), scale=np.where(spread > 1e-9 * np.abs(z).max(0), spread, np.inf))

    @property
    def of_prediction(self) -> Mask:
        return np.arange(np.size(self.centre)) < PREDICTION_TERMS

    def __call__(self, predictions: Floats, features: Features) -> Floats:
        """(rows, terms). Only the log of a positive prediction goes on beyond the held-out rows, as growth does."""
        rank, least = 2 * np.interp(predictions, self.quantiles, QUANTILES) - 1, self.quantiles[0]
        height = np.log(predictions.clip(least)) if least > 0 else predictions.clip(least, self.quantiles[-1])
        low, middle, high = self.bounds
        x = np.nan_to_num(features.x[:, : len(middle)].clip(low, high) - middle)
        dummies = [features.absorbed[name] == code for name, code in self.levels]
        z = np.column_stack([height, rank, rank**2, rank**3, x, np.abs(x[:, self.is_numeric]), *dummies])
        return np.asarray((z - self.centre) / self.scale)


def _common_levels(features: Features) -> tuple[tuple[str, int], ...]:
    levels = []
    for name, codes in features.absorbed.items():
        is_common = np.bincount(codes[codes >= 0]) >= LEAST_LEVEL_SHARE * len(codes)
        levels += [(name, code) for code in np.flatnonzero(is_common).tolist()]
    return tuple(levels) if len(levels) <= MOST_FEATURES else ()


@dataclass(frozen=True, eq=False)
class PredictionIntervals:
    terms: NoiseTerms
    low: float  # the quantiles of errors over their size
    high: float
    least: float  # that the target can be
    level: float
    shift: float | None = None  # if errors are of log(target + shift)

    def __call__(self, predictions: Floats, features: Features) -> Floats:
        """(2, rows)"""
        assert self.terms.slopes is not None
        centres = on_scale(predictions, self.shift)
        distances = np.outer([self.low, self.high], np.exp(self.terms(centres, features) @ self.terms.slopes))
        return around(predictions, distances, self.shift, self.least)


def around(predictions: Floats, distances: Floats, shift: float | None, least: float) -> Floats:
    """The ends (2, rows), from their distances on the scale of the errors."""
    ends = predictions + distances if shift is None else (predictions + shift) * np.exp(distances) - shift
    return np.asarray(np.where(predictions >= least, ends.clip(least), ends))
