"""Predictions for rows that their fits did not see."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask, Rows
from resample_pipeline.data.dataset import Dataset, Target, take
from resample_pipeline.data.time_series.paths import Paths
from resample_pipeline.splits import Segments, Splits

CLASS_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class HeldOut:
    data: Dataset
    rows: Ints
    predictions: Floats  # (candidates, rows), and then classes
    pools: Segments  # the runs of rows over which one value is wanted: as a rule, the repeats
    folds: Segments  # the runs of rows that one fit predicted
    wants_influence: bool = True  # false where only the pools' values will be read
    origins: Ints | None = None  # of forecasts: for each row, the first time whose target it did not know

    @classmethod
    def of(cls, data: Dataset, splits: Splits, predictions: Floats) -> Self:
        held_out, origins = splits.held_out, splits.origins.flat if splits.origins else None
        return cls(data, held_out.flat, predictions, splits.repeat_segments, held_out.segments, origins=origins)

    @classmethod
    def of_one_fit(cls, data: Dataset, rows: Ints, predictions: Floats) -> Self:
        return cls(data, rows, predictions, pool := Segments(np.array([len(rows)])), pool)

    @cached_property
    def target(self) -> Target:
        return self.data.target.take(self.rows)

    @cached_property
    def weights(self) -> Floats | None:
        return take(self.data.weights, self.rows)

    @cached_property
    def paths(self) -> Paths:
        assert self.origins is not None
        return self.data.paths(self.rows, self.origins)

    @cached_property
    def likelihoods(self) -> Floats:
        """(candidates, rows): the probability that each row's own class was given."""
        places = np.arange(len(self.rows)) * self.predictions.shape[2] + self.target
        return np.asarray(self.predictions.reshape(len(self.predictions), -1).take(places, axis=1))

    def pooled(self, values: Floats) -> Floats:
        """The mean of each row's pool."""
        return np.asarray(self.pools.spread(self.pools.mean(values, self.weights)))

    def of_candidates(self, candidates: slice) -> "HeldOut":
        return self.with_predictions(self.predictions[candidates])

    def with_predictions(self, predictions: Floats) -> "HeldOut":
        """It shares what is known of the rows."""
        other = replace(self, predictions=predictions)
        vars(other).update(target=self.target, weights=self.weights)
        if "paths" in vars(self):
            vars(other).update(paths=self.paths)
        return other

    def at(self, thresholds: Floats | float | None) -> "HeldOut":
        """With the classes decided at `thresholds` (candidates, 1 or rows), if there are any."""
        if thresholds is None:
            return self
        return replace(self, predictions=decided(self.predictions, self.data.positive, thresholds))

    def among(self, is_kept: Mask) -> "HeldOut":
        """Some of the rows, in the pools and folds that still have any."""
        sizes = (runs.sum(1 * is_kept) for runs in (self.pools, self.folds))
        pools, folds = (Segments(kept[kept > 0]) for kept in sizes)
        return self.taking(is_kept, pools, folds)

    def taking(self, places: Rows | Mask, pools: Segments, folds: Segments) -> "HeldOut":
        rows, predictions, origins = self.rows[places], self.predictions[:, places], take(self.origins, places)
        return replace(self, rows=rows, predictions=predictions, pools=pools, folds=folds, origins=origins)

    def by_fold(self) -> "HeldOut":
        return replace(self, pools=self.folds, wants_influence=False)

    def first_repeat(self) -> "HeldOut":
        size = self.pools.sizes[0]
        folds = Segments(self.folds.sizes[: self.folds.bounds.searchsorted(size)])
        return self if len(self.pools) == 1 else self.taking(slice(size), Segments(self.pools.sizes[:1]), folds)


def decided(predictions: Floats, positive: int, thresholds: Floats | float) -> Floats:
    """The chances of two classes, and then the code of the one predicted: the positive from its threshold on."""
    chances = predictions[..., positive]
    codes = np.where(chances >= thresholds - CLASS_TIE, positive, 1.0 - positive)
    return np.concatenate([predictions[..., :2], np.where(np.isnan(chances), np.nan, codes)[..., None]], axis=-1)


def predicted_classes(predictions: Floats, classes: int) -> list[Mask]:
    """For each class, where it is predicted: by a last column of decisions, or as the likeliest. Some may tie."""
    by_class = np.moveaxis(predictions, -1, 0)
    if len(by_class) > classes:
        return [by_class[-1] == code for code in range(classes)]
    best = reduce(np.maximum, by_class) - CLASS_TIE
    return [probabilities >= best for probabilities in by_class]
