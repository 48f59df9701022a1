"""A linear model's prediction is a sum over its columns, so a shuffled column needs no new prediction."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints, slices
from resample_pipeline.models.base import AffineShortcut
from resample_pipeline.models.model import Model
from resample_pipeline.splits import Segments, Splits

TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Additive:
    predictions: Floats  # of the held-out rows
    blocks: list[Floats]  # for each raw column, (its features, held-out rows): a number's one, or its levels'
    slopes: list[Floats]  # for each raw column, (its features, splits)
    folds: Segments

    @classmethod
    def of(cls, model: Model, splits: Splits) -> Self | None:
        """None unless each split's fit is a straight line in the raw columns."""
        design, shortcut, folds = model.data.design, model.shortcuts[0].direct, splits.held_out.segments
        has_only_columns = design.is_plain and all(len(term) == 1 for term in design.terms)
        if not (has_only_columns and isinstance(shortcut, AffineShortcut)) or splits.origins:
            return None
        features, parts = model.features, []
        for block in slices(len(splits), len(features.names) ** 2):
            if (coefficients := shortcut.coefficients(splits.take(block))) is None:
                return None
            parts.append(coefficients[:, 0].T)
        theta, x = np.hstack(parts), features.x.T.take(splits.held_out.flat, axis=1)
        predictions = model.predict(splits, 0, model.seed).values[0]
        sums = np.concatenate([theta[0, k] + theta[1:, k] @ x[:, fold] for k, fold in enumerate(folds.slices())])
        if features.offset is not None:
            sums += features.offset[splits.held_out.flat]
        if not np.abs(sums - predictions).max() <= TOLERANCE * np.ptp(predictions):  # a split lacks a level
            return None
        levels, references = model.encoder.levels, not model.family.every_level
        ends = np.cumsum([len(levels[name]) - references if name in levels else 1 for name in design.features])[:-1]
        return cls(predictions, np.split(x, ends), np.split(theta[1:], ends), folds)

    def shuffled(self, donors: Ints) -> Iterator[Floats]:
        """The predictions (1, rows) of the rows as they are, and then (shuffles, rows) for each column."""
        yield self.predictions[None]
        for block, slopes in zip(self.blocks, self.slopes, strict=True):
            changes = ((x[donors] - x) * self.folds.spread(slope) for x, slope in zip(block, slopes, strict=True))
            yield sum(changes, np.broadcast_to(self.predictions, donors.shape))
