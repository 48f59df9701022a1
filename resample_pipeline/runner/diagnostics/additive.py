"""A linear model's prediction is a sum over its columns, so a shuffled column needs no new prediction."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.design import Design, Encoder
from resample_pipeline.models.model import Model
from resample_pipeline.splits import Segments, Sets, Splits

MOST_COLUMNS, TOLERANCE = 500, 1e-9


@dataclass(frozen=True, eq=False)
class Additive:
    predictions: Floats  # of the held-out rows
    blocks: list[Floats]  # for each raw column, (its columns, held-out rows): a number's one, or its levels'
    slopes: list[Floats]  # for each raw column, (its columns, splits)
    folds: Segments

    @classmethod
    def of(cls, model: Model, splits: Splits) -> Self | None:
        """Each split's slopes are read off a few rows that span all others. None unless they give its predictions."""
        from scipy.linalg import lu

        data, family, rows, folds = model.data, model.family, splits.held_out.flat, splits.held_out.segments
        width = len(data.design.features) + sum(int(codes.max()) for codes in data.level_codes.values())
        is_plausible = (family.is_linear or family.has_likelihood) and not (data.classes or data.design.absorbed)
        if (
            not is_plausible
            or splits.origins
            or model.shortcuts[0] is None
            or width > min(MOST_COLUMNS, folds.sizes.min() // 2)
        ):
            return None
        blocks = []
        for name in data.design.features:
            columns = {name: data.columns[name][rows]}
            block = Encoder(Design.of_columns([name]), columns, every_level=False)(columns, len(rows)).x.T
            blocks.append((block - block.mean(axis=1, keepdims=True)) / (block.std() or 1))
        x = np.vstack([np.ones(len(rows)), *blocks])
        spanning = np.flatnonzero(lu(x.T, p_indices=True, check_finite=False)[0] < len(x))

        asked = [np.append(rows[spanning], splits.held_out[k]) for k in range(len(splits))]
        wider = Sets.consecutive(np.concatenate(asked), folds.sizes + len(x))
        values = np.split(model.predict(replace(splits, held_out=wider), 0, model.seed).values[0], wider.stops[:-1])
        predictions = np.concatenate([part[len(x) :] for part in values])
        if not np.isfinite(predictions).all():
            return None
        slopes = np.linalg.lstsq(x[:, spanning].T, np.transpose([part[: len(x)] for part in values]))[0]
        sums = np.concatenate([slopes[:, k] @ x[:, fold] for k, fold in enumerate(folds.slices())])
        if np.abs(sums - predictions).max() > TOLERANCE * np.ptp(predictions):
            return None
        return cls(predictions, blocks, np.split(slopes, np.cumsum([1, *map(len, blocks)]))[1:-1], folds)

    def shuffled(self, donors: Ints) -> Iterator[Floats]:
        """The predictions (1, rows) of the rows as they are, and then (shuffles, rows) for each column."""
        yield self.predictions[None]
        for block, slopes in zip(self.blocks, self.slopes, strict=True):
            changes = ((x[donors] - x) * self.folds.spread(slope) for x, slope in zip(block, slopes, strict=True))
            yield sum(changes, np.broadcast_to(self.predictions, donors.shape))
