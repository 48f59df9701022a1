"""Linear algebra on whole stacks of resamples."""

from contextlib import suppress
from functools import cached_property, reduce

import numpy as np

from resample_pipeline.arrays import BLOCK_CELLS, Array, Floats, Ints, Mask, slices, weighted_sums
from resample_pipeline.splits import Sets, Splits
from resample_pipeline.threads import over_blocks

DEAD_PIVOT = 1e-10
MOST_INFLATION = 1e6  # past this growth of a variance, a Gram matrix has lost too many digits
MOST_TABLE_CELLS = 2**23
GRAM_BLOCKS, LEAST_GRAM_ROWS = 8, 4096
LEAST_ROUGH_ROWS, LEAST_ROUGH_COLUMNS = 4000, 6  # smaller tables gain nothing by single precision
MOST_LAPACK_ROWS = 400  # in a taller stack, halving all its matrices at once beats a call for each
MOST_LAPACK_COLUMNS = 100  # and so it does in a wider matrix, as NumPy's inverse ignores the triangle


def whiten(grams: Floats) -> Floats:
    """The inverse W of each Cholesky factor in a stack (..., p, p), so that G⁻¹ = WᵀW.

    W is lower triangular, so its leading k × k block serves the first k columns alone. A column that earlier
    ones determine gets a row of zeros. The matrices should be scaled to about the identity.
    """
    size = grams.shape[-1]
    if size <= 1:
        return 1 / np.sqrt(np.where(grams > DEAD_PIVOT, grams, np.inf))
    if size <= MOST_LAPACK_COLUMNS and grams.size <= MOST_LAPACK_ROWS * size:
        with suppress(np.linalg.LinAlgError):
            factor = np.linalg.cholesky(grams).mT
            if (np.einsum("...ii->...i", factor) > DEAD_PIVOT**0.5).all():
                return np.linalg.inv(factor).mT
    half = size // 2
    whitener = np.zeros(grams.shape)
    whitener[..., :half, :half] = top = whiten(grams[..., :half, :half])
    cross = grams[..., half:, :half] @ top.mT
    whitener[..., half:, half:] = bottom = whiten(grams[..., half:, half:] - cross @ cross.mT)
    whitener[..., half:, :half] = -(bottom @ cross @ top)
    return whitener


def is_ill_conditioned(whiteners: Floats, most_inflation: float = MOST_INFLATION) -> Mask:
    """(..., p): the columns that earlier ones determine, or so nearly that their rounding would show."""
    lengths = np.vecdot(whiteners, whiteners)
    return np.asarray((lengths == 0) | (lengths > most_inflation))


def trusted(one_minus_leverage: Floats) -> Floats:
    """In place, with NaN where so little is left that its rounding would show."""
    if not one_minus_leverage.min() > 1 / MOST_INFLATION:
        one_minus_leverage[one_minus_leverage < 1 / MOST_INFLATION] = np.nan
    return one_minus_leverage


def solve_whitened(whitener: Floats, right: Floats) -> Floats:
    """G⁻¹ b for stacks (..., p, p) and (..., p)."""
    return np.asarray((whitener.mT @ (whitener @ right[..., None]))[..., 0])


def unexplained(whitener: Floats, grams: Floats, columns: Ints | Mask) -> Floats:
    """Those `columns` of I − G⁻G. For one that earlier ones determine, it is the combination that is always 0."""
    return np.asarray(np.eye(grams.shape[-1])[:, columns] - whitener.mT @ (whitener @ grams[..., columns]))


def null_spaces(whitener: Floats, grams: Floats) -> Floats | None:
    """I − G⁻G, whose columns span each matrix's null space; None if all have full rank."""
    lost = np.diagonal(whitener, axis1=-2, axis2=-1) == 0
    if not lost.any():
        return None
    size, null = grams.shape[-1], np.zeros(grams.shape)
    some = np.flatnonzero(lost.reshape(-1, size).any(axis=0))
    null[..., some] = unexplained(whitener, grams, some) * lost[..., None, some]
    return null


class WeightedGrams:
    """Σ_i w_i z_i z_iᵀ for many rows of weights, as one product with a table of the rows' outer products."""

    def __init__(self, z: Floats) -> None:
        self.z = z
        self.left, self.right = np.triu_indices(z.shape[1])
        self.is_tabled = len(z) * len(self.left) <= MOST_TABLE_CELLS
        self.can_be_rough = self.is_tabled and len(z) >= LEAST_ROUGH_ROWS and z.shape[1] >= LEAST_ROUGH_COLUMNS

    def _products(self, rows: slice) -> Floats:
        z = np.ascontiguousarray(self.z[rows].T)
        return np.concatenate([z[k] * z[k:] for k in range(len(z))])

    @cached_property
    def _parts(self) -> list[tuple[slice, Floats | None]]:
        parts = slices(len(self.z), min(max(len(self.left), 32), 512))
        return [(rows, self._products(rows) if self.is_tabled else None) for rows in parts]

    def __call__(self, weights: Array) -> Floats:
        """(resamples, rows) to (resamples, p, p)."""
        size = self.z.shape[1]
        if len(weights) < (max(2, size / 4) if self.is_tabled else size):  # too few to repay reading the table
            blocks = slices(len(self.z), cells=max(BLOCK_CELLS // min(size, 64), len(self.z) // GRAM_BLOCKS + 1))
            parts = over_blocks(lambda rows: self._each(self.z[rows], weights[:, rows]), blocks, 4 * self.z.size)
            return reduce(np.add, parts)
        sums = sum(
            weighted_sums(weights[:, rows], self._products(rows) if table is None else table)
            for rows, table in self._parts
        )
        return self._square(np.asarray(sums))

    @staticmethod
    def _each(z: Floats, weights: Array) -> Floats:
        size = z.shape[1]
        grams = np.zeros((len(weights), size, size))
        for rows in slices(len(z), min(size, 64)):
            for gram, row_weights in zip(grams, weights[:, rows], strict=True):
                if size > 16 and row_weights.min() >= 0:  # a matrix times itself takes half the work
                    gram += _gram(z[rows] * np.sqrt(row_weights, dtype=float)[:, None])
                else:
                    gram += np.dot(z[rows].T * row_weights, z[rows])
        return grams

    def _square(self, sums: Floats) -> Floats:
        grams = np.empty((len(sums), self.z.shape[1], self.z.shape[1]))
        grams[:, self.left, self.right] = grams[:, self.right, self.left] = sums
        return grams

    @cached_property
    def _centred(self) -> tuple[Floats, Floats]:
        """The products' means, and the table about them in single precision, with a last row of ones."""
        means = (self.z.T @ self.z)[self.left, self.right] / len(self.z)
        table = np.ones((len(means) + 1, len(self.z)), np.float32)
        for rows in slices(len(self.z), len(self.left)):
            np.subtract(self._products(rows), means[:, None], out=table[:-1, rows])
        return means, table

    def roughly(self, weights: Array) -> Floats:
        """In half the time, to about 7 digits. Under whole counts it is 9, as only the deviations are rounded."""
        means, table = self._centred
        sums = weighted_sums(weights, table)
        return self._square(sums[:, :-1] + sums[:, -1:] * means)


class SplitGrams:
    """The Gram matrix of each split's training rows: the whole one less that of the rows left out."""

    def __init__(self, table: Floats, weights: Floats | None) -> None:
        self.table = np.ascontiguousarray(table)  # rows are gathered
        self.weighted = self.table if weights is None else self.table * np.sqrt(weights)[:, None]
        blocks = slices(len(table), cells=max(len(table) // GRAM_BLOCKS + 1, LEAST_GRAM_ROWS))
        self.whole = reduce(np.add, over_blocks(lambda rows: _gram(self.weighted[rows]), blocks, table.size))

    def __call__(self, splits: Splits) -> tuple[Floats, Floats]:
        """The Gram matrices (splits, p, p), and the padded held-out rows (splits, most rows, p)."""
        if splits.is_everything:
            return self.whole[None], self.table[None]
        held_out = _padded(self.table, splits.held_out)
        if splits.listed is not splits.held_out:
            return self.of_training(splits), held_out
        listed = held_out if self.weighted is self.table else _padded(self.weighted, splits.listed)
        return self.whole - listed.mT @ listed, held_out

    def of_training(self, splits: Splits) -> Floats:
        return splits.training_totals(self._one_by_one, self.whole)

    def _one_by_one(self, sets: Sets) -> Floats:
        return np.array([_gram(self.weighted.take(sets[k], axis=0)) for k in range(len(sets))])


def _gram(rows: Floats) -> Floats:
    return np.asarray(np.dot(rows.T, rows))


def _padded(table: Floats, sets: Sets) -> Floats:
    rows = table.take(sets.padded(), axis=0)
    rows[~sets.filled] = 0
    return rows


def about_means(grams: Floats) -> tuple[Floats, Floats, Floats]:
    """From Gram matrices (..., 1 + p, 1 + p) of [1, x]: the sums of weights, the means, and the scatter matrices."""
    totals = grams[..., 0, 0]
    means = grams[..., 0, 1:] / totals[..., None]
    return totals, means, grams[..., 1:, 1:] - means[..., None] * grams[..., None, 0, 1:]


def predict_padded(coefficients: Floats, rows: Floats, held_out: Sets) -> Floats:
    """(splits, candidates, p) and (splits, most rows, p) to (candidates, held-out rows)."""
    predictions = np.empty((coefficients.shape[1], *rows.shape[:2]))
    np.matmul(coefficients, rows.mT, out=predictions.transpose(1, 0, 2))
    flat = predictions.reshape(len(predictions), -1)
    return flat if held_out.filled.all() else flat.compress(held_out.filled.ravel(), axis=1)
