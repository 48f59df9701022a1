"""The products that an iterative fit makes of its table at every step. Rare levels' dummies are kept sparse."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from resample_pipeline.arrays import Array, Floats, Mask, evenly_spaced
from resample_pipeline.models.numerics.algebra import MOST_TABLE_CELLS, WeightedGrams
from resample_pipeline.splits import Sets

if TYPE_CHECKING:
    from scipy.sparse import csr_array

RARE = 0.1  # of the rows: a column with fewer off its usual value is sparse
LEAST_SPARSE_COLUMNS, LEAST_SPARSE_CELLS = 40, 200_000
PROBED_ROWS = 255
ALL = slice(None)


class DesignMatrix:
    is_sparse = False

    def __init__(self, z: Floats) -> None:
        self.z, self.dense_grams = z, WeightedGrams(z)

    def times(self, theta: Floats, rows: slice = ALL) -> Floats:
        """(any, columns) to (any, rows)."""
        return np.asarray(theta @ self.z[rows].T)

    def sums(self, values: Floats, rows: slice = ALL) -> Floats:
        """(any, rows) to (any, columns)."""
        return np.asarray(np.dot(values, self.z[rows]))

    def grams(self, weights: Array) -> Floats:
        """(any, rows) to (any, columns, columns)."""
        return self.dense_grams(weights)

    def grams_of_few(self, weights: Floats) -> Floats:
        """The same, where most weights are 0 and none is less."""
        grams = np.empty((len(weights), self.z.shape[1], self.z.shape[1]))
        for gram, row_weights in zip(grams, weights, strict=True):
            rows = np.flatnonzero(row_weights)
            scaled = self.z[rows] * np.sqrt(row_weights[rows])[:, None]
            np.dot(scaled.T, scaled, out=gram)
        return grams


def design_matrix(z: Floats) -> DesignMatrix:
    """The quicker kind for z, whose first column is all ones."""
    probed = np.sort(z[evenly_spaced(len(z), PROBED_ROWS)], axis=0)
    usual = probed[len(probed) // 2]
    is_sparse = (probed != usual).mean(axis=0) < RARE
    is_sparse[0] = False
    count = int(is_sparse.sum())
    is_worthwhile = count >= max(LEAST_SPARSE_COLUMNS, len(usual) / 2) and count * len(z) >= LEAST_SPARSE_CELLS
    return SparseDesignMatrix(z, is_sparse, usual[is_sparse]) if is_worthwhile else DesignMatrix(z)


class SparseDesignMatrix(DesignMatrix):
    """A sparse column is its `usual` value times the column of ones, plus a few departures."""

    is_sparse = True

    def __init__(self, z: Floats, is_sparse: Mask, usual: Floats) -> None:
        from scipy.sparse import csr_array

        super().__init__(z)
        self.few, self.full, self.usual = np.flatnonzero(is_sparse), np.flatnonzero(~is_sparse), usual
        self.dense, columns = DesignMatrix(z.take(self.full, axis=1)), z.take(self.few, axis=1)
        rows, places = np.divmod(np.flatnonzero(columns != usual), len(usual))
        bounds = rows.searchsorted(np.arange(len(z) + 1))
        self.departures = csr_array((columns[rows, places] - usual[places], places, bounds), columns.shape)

    def times(self, theta: Floats, rows: slice = ALL) -> Floats:
        of_full, of_few = theta[:, self.full], theta[:, self.few]
        of_full[:, 0] += of_few @ self.usual
        products = self.dense.times(of_full, rows)
        products += (self._departures(rows) @ of_few.T).T
        return products

    def sums(self, values: Floats, rows: slice = ALL) -> Floats:
        sums = np.empty((len(values), self.z.shape[1]))
        sums[:, self.full] = self.dense.sums(values, rows)
        sums[:, self.few] = (self._departures(rows).T @ values.T).T + sums[:, :1] * self.usual
        return sums

    def _departures(self, rows: slice) -> "csr_array":
        return self.departures if len(self.z[rows]) == len(self.z) else self.departures[rows]

    def grams(self, weights: Array) -> Floats:
        of_full, by_column = self.dense.grams(weights), self.departures.T
        departed = np.array([by_column @ (self.dense.z * row[:, None]) for row in weights])
        crossed = departed + self.usual[:, None] * of_full[:, :1]
        half = self._half_grams(weights) + ((departed[..., :1] + crossed[..., :1]) / 2) * self.usual
        grams = np.block([[of_full, crossed.mT], [crossed, half + half.mT]])
        order = np.append(self.full, self.few).argsort()
        return np.asarray(grams.take(order, axis=1).take(order, axis=2))

    def _half_grams(self, weights: Array) -> Floats:
        """Of the departures. Each and its transpose add up to the whole."""
        is_crowded, crowded, pairs = self._pairs
        halves = (pairs @ weights.T).T.reshape(len(weights), len(self.few), -1)
        return np.asarray(halves + crowded(weights[:, is_crowded]) / 2 if is_crowded.any() else halves)

    @cached_property
    def _pairs(self) -> tuple[Mask, WeightedGrams, Array]:
        """(columns², rows): the products within each row. Rows with too many, as a filled level has, stay dense."""
        from scipy.sparse import csc_array

        departures, size = self.departures, len(self.few)
        counts = np.diff(departures.indptr)
        is_crowded = counts > min(size / 4, np.sqrt(2 * MOST_TABLE_CELLS / len(counts)) + 4)
        firsts = np.flatnonzero(np.repeat(~is_crowded, counts))
        seconds = Sets(np.arange(departures.nnz), firsts, np.repeat(departures.indptr[1:], counts)[firsts])
        left, right = np.repeat(firsts, seconds.sizes), seconds.flat if len(firsts) else firsts
        products = departures.data[left] * departures.data[right] / (1 + (left == right))
        places = departures.indices[left].astype(np.intp) * size + departures.indices[right]
        pairs = csc_array((products, places, left.searchsorted(departures.indptr)), (size**2, len(counts)))
        return is_crowded, WeightedGrams(departures[is_crowded].toarray()), pairs
