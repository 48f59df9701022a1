"""Each split's own features, as a linear map of one table's columns."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Recoding:
    """Split k's features are (table + table[:, marks] @ shifts[k]) · scales[k].

    A mark says where a value is missing, so its shift turns one fill into another.
    """

    scales: Floats  # (splits, columns), with 0 for a column that a split does without
    marks: Ints
    shifts: Floats  # (splits, marks, columns)

    @classmethod
    def none(cls, splits: int, columns: int) -> Self:
        return cls(np.ones((splits, columns)), np.empty(0, np.intp), np.empty((splits, 0, columns)))

    def take(self, splits: Ints) -> Self:
        return replace(self, scales=self.scales[splits], shifts=self.shifts[splits])

    def coefficients(self, theta: Floats) -> Floats:
        """(splits, any, columns): those of the table's columns, from those of the features."""
        mixes = theta * self.scales[:, None]
        if len(self.marks):
            mixes[..., self.marks] += mixes @ self.shifts.mT
        return np.asarray(mixes)

    def sums(self, sums: Floats) -> Floats:
        """(splits, any, columns): sums over rows of the features, from those of the table's columns."""
        if len(self.marks):
            sums = sums + sums[..., self.marks] @ self.shifts
        return np.asarray(sums * self.scales[:, None])

    def grams(self, grams: Floats) -> Floats:
        return self.sums(self.sums(grams).mT)
