"""Any family's average predictions and effects, read off its predictions for the rows of all their scenarios."""

from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from resample_pipeline.arrays import Array, Floats, Mask, weights_or_ones
from resample_pipeline.data.design import Columns, Values
from resample_pipeline.data.features import Features
from resample_pipeline.models.draws.averages import Average, encoded, row_count
from resample_pipeline.models.model import Model


class StackedAverages:
    def __init__(self, averages: list[Average], model: Model) -> None:
        self.model, is_additive = model, model.family.is_linear and not model.data.classes
        self.averages = [self._on_one_row(average) if is_additive else average for average in averages]
        parts = [columns for average in self.averages for columns in _parts(average)]
        self.bounds = np.cumsum([0, *map(row_count, parts)])
        self.features = self._encoded(parts) if parts else model.features.take(slice(0))

    def __len__(self) -> int:
        return sum(map(len, self.averages))

    @property
    def drifts(self) -> bool:
        return any(average.drift for average in self.averages)

    def in_draw(self, counts: Array) -> Self:
        """With the points where one draw's counts (1, units) put them."""
        return type(self)([average.in_draw(counts) for average in self.averages], self.model) if self.drifts else self

    def _encoded(self, parts: list[Columns]) -> Features:
        stacked = {name: _stacked([part[name] for part in parts]) for name in parts[0]}
        return self.model.encoder(stacked, int(self.bounds[-1]))

    def _on_one_row(self, average: Average) -> Average:
        """A linear model's effect is the same in every row, if the change in its columns is."""
        if average.baseline is None:
            return average
        baseline = encoded(self.model.encoder, average.baseline).x
        for columns in average.scenarios:
            slopes = (encoded(self.model.encoder, columns).x - baseline).T / average.width
            if not np.allclose(slopes, slopes[:, :1], rtol=1e-9, atol=0):
                return average
        row = int(np.argmax(average.width))
        return average.take(slice(row, row + 1))

    def read(self, predictions: Floats, counts: Array) -> Floats:
        """(..., quantities) from predictions that end with those for `features`. `counts` weigh the data's rows."""
        data = self.model.data
        predictions = predictions if data.classes else predictions[..., None]
        shares = np.ones(1)
        if any(average.rows > 1 for average in self.averages):
            shares = counts * weights_or_ones(data.weights, len(data))
            shares /= shares.sum(axis=-1, keepdims=True)
        starts = predictions.shape[-2] - self.bounds[-1] + self.bounds[:-1]
        parts, values = iter(np.split(predictions, starts, axis=-2)[1:]), []
        for average in self.averages:
            labels = list(average.labels)
            baseline = 0 if average.baseline is None else next(parts)[..., labels].mT
            for _ in average.scenarios:
                each = (next(parts)[..., labels].mT - baseline) / average.width
                values.append(each[..., 0] if average.rows == 1 else np.vecdot(each, shares[..., None, :]))
        return np.concatenate([np.empty((*predictions.shape[:-2], 0)), *values], axis=-1)

    def levels_set(self) -> list[Mask]:
        """For each quantity, the columns of the levels that it sets. A draw that lacks one cannot predict there."""
        features, levels = self.features, []
        parts = (~features.numeric & (x == 1).all(axis=0) for x in np.split(features.x, self.bounds[1:-1]))
        for average in self.averages:
            baseline = None if average.baseline is None else next(parts)
            for scenario in (next(parts) for _ in average.scenarios):
                levels += [scenario if baseline is None else scenario ^ baseline] * len(average.labels)
        return levels


def _parts(average: Average) -> list[Columns]:
    return [*([] if average.baseline is None else [average.baseline]), *average.scenarios]


def _stacked(columns: list[Values]) -> Values:
    if isinstance(columns[0], pd.Categorical):
        return union_categoricals([pd.Categorical(column) for column in columns])
    return np.concatenate(columns)
