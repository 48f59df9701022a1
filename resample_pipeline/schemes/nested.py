"""The inner cross-validations of k-fold splits, for the nested interval."""

from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.splits import Segments, Sets, Splits


@dataclass(frozen=True, eq=False)
class InnerFolds:
    """Leaving out folds i and j serves twice: as inner fold j of outer fold i, and as inner i of outer j."""

    pairs: Splits
    inner: Sets  # places in pairs.held_out.flat, for each repeat, outer fold and inner fold in turn
    outer: Segments  # the runs of inner.flat that belong to each outer fold

    @classmethod
    def of(cls, splits: Splits) -> Self:
        k = len(splits) // splits.repeats
        unordered = {pair: place for place, pair in enumerate(combinations(range(k), 2))}
        repeats = np.arange(splits.repeats)[:, None]
        halves = splits.held_out.take((np.ravel(list(unordered)) + k * repeats).ravel())
        bounds = halves.segments.bounds
        held_out = Sets(halves.flat, bounds[:-1:2], bounds[2::2])
        order = [2 * unordered[min(i, j), max(i, j)] + (j > i) for i, j in permutations(range(k), 2)]
        inner = Sets(np.arange(bounds[-1]), bounds[:-1], bounds[1:]).take((order + len(order) * repeats).ravel())
        return cls(Splits(splits.rows, held_out, held_out), inner, Segments(inner.sizes.reshape(-1, k - 1).sum(axis=1)))

    def held_out(self, data: Dataset, predictions: Floats) -> HeldOut:
        """From the predictions of `pairs`: a pool for each outer fold."""
        places = self.inner.flat
        rows, predictions = self.pairs.held_out.flat[places], predictions.take(places, axis=1)
        return HeldOut(data, rows, predictions, self.outer, self.inner.segments, wants_influence=False)
