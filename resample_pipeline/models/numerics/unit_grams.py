"""The Gram matrix of each draw of units."""

import numpy as np

from resample_pipeline.arrays import Array, Floats, weighted_sums
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.models.numerics.algebra import MOST_TABLE_CELLS, WeightedGrams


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
