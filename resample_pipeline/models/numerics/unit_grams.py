"""The Gram matrix of each draw of units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from resample_pipeline.arrays import Array, Floats, weighted_sums
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.models.numerics.algebra import MOST_TABLE_CELLS, WeightedGrams, is_ill_conditioned, whiten

MOST_ROUGH_INFLATION = 10
MOST_ROUGH_SHARE = 0.01  # of a column's squares in one row: a sum that holds more rounds off the rows after it


class UnitGrams:
    """From counts (draws, units) to (draws, m, m), for a table (rows, m). Larger units are summed up once."""

    def __init__(self, table: Floats, weights: Floats | None, dependence: Dependence) -> None:
        table = table if weights is None else table * np.sqrt(weights)[:, None]
        self.dependence, self.of_rows, self.size = dependence, WeightedGrams(table), table.shape[1]
        self.of_units: Floats | None = None  # (m², units)
        if 2 * dependence.count <= dependence.rows and dependence.count * self.size**2 <= MOST_TABLE_CELLS:
            members = dependence.members
            columns = table.T.take(members.flat, axis=1)
            self.of_units = np.concatenate([members.segments.sum(column * columns) for column in columns])

    def __call__(self, counts: Array) -> Floats:
        if self.of_units is None:
            return self.of_rows(self.dependence.spread(counts))
        return weighted_sums(counts, self.of_units).reshape(-1, self.size, self.size)


@dataclass(frozen=True, eq=False)
class RoughGrams:
    """For draws of many rows of [z, y], where z is orthogonal. A draw's θ is that of all rows plus G⁻¹ s.

    Its score s is exact. Its Gram matrix G of z is rough, which moves θ by under 1e-7 of a standard error.
    """

    grams: WeightedGrams
    theta: Floats
    scores: Floats  # (columns, rows)

    @classmethod
    def of(cls, table: Floats, weights: Floats | None) -> Self | None:
        table = table if weights is None else table * np.sqrt(weights)[:, None]
        z, y = table[:, :-1], table[:, -1]
        if not (grams := WeightedGrams(z)).can_be_rough:
            return None
        squares = z[:, 0] @ z[:, 0]  # of every column
        if max(z.max(), -z.min()) ** 2 > MOST_ROUGH_SHARE * squares:
            return None
        theta = y @ z / squares
        return cls(grams, theta, z.T * (y - z @ theta))

    def factored(self, counts: Array) -> tuple[Floats, Floats] | None:
        """Each draw's zᵀ[z, y] over the rows, and the whitener of G. None if the rounding of any would show."""
        rows = counts.shape[1]
        grams = self.grams.roughly(counts) / rows
        if is_ill_conditioned(whiteners := whiten(grams), MOST_ROUGH_INFLATION).any():
            return None
        crossed = grams @ self.theta + weighted_sums(counts, self.scores) / rows
        return np.concatenate([grams, crossed[..., None]], axis=2), whiteners
