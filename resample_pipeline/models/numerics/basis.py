"""An orthogonal basis for a model's columns, and the way back to its raw terms."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from resample_pipeline.arrays import BLOCK_CELLS, Floats, Mask, slices
from resample_pipeline.data.features import Features
from resample_pipeline.models.numerics.algebra import unexplained, whiten
from resample_pipeline.models.numerics.aliasing import LevelTerms
from resample_pipeline.models.numerics.expansions import Expansion
from resample_pipeline.models.numerics.fixed_effects import FixedEffects
from resample_pipeline.threads import Out, over_blocks

ALIASED = 1e-7  # a column is dropped when earlier ones leave less than this share of its length, as in R
NOTHING = 1e-10  # columns peak near 1, so one this short is only rounding
WELL_CONDITIONED = 1e5
ROWS_A_BLOCK = 8192  # at least. Columns are made a block at a time, which keeps them in the cache


@dataclass(frozen=True, eq=False)
class Rotation:
    """columnsᵀ @ matrix has orthogonal columns of mean square 1, and its first k span the first k kept."""

    matrix: Floats  # (columns, rank)
    kept: Mask
    null: Floats  # (columns, dropped): for each dropped column, the combination that is zero in every row

    @classmethod
    def learn(cls, columns: Floats, weights: Floats | None, terms: LevelTerms | None = None) -> Self:
        """From (columns, rows): by the Gram matrix where that loses few digits, and by Householder's QR elsewhere."""

        def of_blocks(summary: Callable[[Floats], Floats]) -> list[Floats]:
            def of_rows(rows: slice) -> Floats:
                return summary(columns[:, rows] if weights is None else columns[:, rows] * np.sqrt(weights[rows]))

            return _by_rows(of_rows, columns)

        total = columns.shape[1] if weights is None else weights.sum()
        gram = reduce(np.add, of_blocks(gram_of)) / total
        lengths = np.sqrt(np.diag(gram))
        lengths = np.where(lengths > NOTHING, lengths, 1)
        rotation, is_exact = cls._of_gram(gram, lengths)
        if is_exact and not rotation.kept.all():
            # A Gram matrix has too few digits to show that a column is determined, so the rows must agree.
            left = sum(of_blocks(lambda block: np.square(rotation.null.T @ block).sum(axis=1))) / total
            is_exact = np.max(left) < np.square(ALIASED / 10)
        if not is_exact:
            stacked = np.vstack(of_blocks(lambda block: np.asarray(np.linalg.qr(block.T, mode="r"))))
            rotation = cls._of_triangle(np.linalg.qr(stacked, mode="r") / np.sqrt(total), lengths)
        if terms is None or rotation.kept.all():
            return rotation
        covariances = gram - np.outer(gram[0], gram[0])  # the first column is the intercept
        return replace(rotation, matrix=terms.evened(rotation.matrix, rotation.null, ~rotation.kept, covariances))

    @classmethod
    def _of_gram(cls, gram: Floats, lengths: Floats) -> tuple[Self, bool]:
        """With whether it has kept its digits."""
        cosines = gram / np.outer(lengths, lengths)
        whitener = whiten(cosines)
        kept = np.diag(whitener) != 0
        null = unexplained(whitener, cosines, ~kept)
        is_exact = np.square(whitener).max() < WELL_CONDITIONED
        return cls((whitener[kept] / lengths).T, kept, null / lengths[:, None]), is_exact

    @classmethod
    def _of_triangle(cls, triangle: Floats, lengths: Floats) -> Self:
        triangle = triangle / lengths
        kept = _independent(triangle)
        orthogonal, reduced = np.linalg.qr(triangle[:, kept])
        matrix = np.zeros((len(kept), len(reduced)))
        matrix[kept] = np.linalg.inv(reduced) * np.sign(np.diag(reduced))
        null = np.eye(len(kept))[:, ~kept]
        null[kept] = -np.linalg.solve(reduced, orthogonal.T @ triangle[:, ~kept])
        return cls(matrix / lengths[:, None], kept, null / lengths[:, None])


def _by_rows(work: Callable[[slice], Out], columns: Floats) -> list[Out]:
    rows = max(ROWS_A_BLOCK, 2 * BLOCK_CELLS // len(columns))
    return over_blocks(work, slices(columns.shape[1], cells=rows), columns.size)


def gram_of(block: Floats) -> Floats:
    """BLAS's routine for a matrix times itself is slow on few columns, and two products steer numpy away from it."""
    block = np.ascontiguousarray(block)
    if len(block) > 12:
        return np.asarray(np.dot(block, block.T))
    return np.vstack([np.dot(block, block[0]), np.dot(block[1:], block.T)])


def _independent(triangle: Floats) -> Mask:
    """Which columns, each of length 1 or 0, earlier ones do not determine."""
    kept, span = np.zeros(triangle.shape[1], dtype=bool), np.zeros(triangle.T.shape)
    for k in range(len(kept)):
        column, earlier = triangle[: k + 1, k], span[:k, : k + 1]
        for _ in range(2):  # the second pass removes the rounding of the first
            column = column - earlier @ column @ earlier
        if (length := np.linalg.norm(column)) > ALIASED:
            kept[k], span[k, : k + 1] = True, column / length
    return kept


@dataclass(frozen=True, eq=False)
class Basis:
    expansion: Expansion
    rotation: Rotation

    @classmethod
    def learn(
        cls, expansion: Expansion, features: Features, weights: Floats | None, effects: FixedEffects | None = None
    ) -> tuple[Self, Floats]:
        """The basis, and its table: the expansion's columns (columns, rows), and one more that is left for the caller.

        Any `effects` are swept out of those rows first.
        """
        x, table = features.x, np.empty((len(expansion.names) + 1, len(features)))
        _by_rows(lambda rows: expansion.write(x[rows], table[:-1, rows]), table)
        if effects:
            effects.sweep(table[1:-1])
        terms = LevelTerms.of(features, expansion.sources)
        return cls(expansion, Rotation.learn(table[:-1], weights, terms)), table

    def rotate(self, table: Floats) -> Floats:
        """Its table in the basis, which takes the same memory: (rank + 1, rows)."""
        rotated = table[: self.rank()]
        _by_rows(lambda rows: np.copyto(rotated[:, rows], self.rotation.matrix.T @ table[:-1, rows]), table)
        return table[: self.rank() + 1]

    def rank(self, size: int | None = None) -> int:
        """How many of the first `size` columns are kept."""
        return int(self.rotation.kept[:size].sum())

    def dropped(self) -> list[str]:
        return [name for name, kept in zip(self.expansion.names, self.rotation.kept, strict=True) if not kept]

    def leaves_open(self, changes: Floats, size: int, features: Features) -> Mask:
        """For changes (columns, rows), which need what the first `size` columns drop of a term that they move.

        A dropped power does not count, as the feature's lower ones stand for it.
        """
        sources, is_moved = self.expansion.sources, changes.any(axis=1)
        places = features.factor_of(sources)
        is_moved |= np.isin(places, places[is_moved & (places >= 0)])
        is_first = np.isin(np.arange(len(sources)), np.unique(sources[:size], return_index=True)[1])
        null = self.rotation.null[:, (is_moved & is_first)[~self.rotation.kept]]
        rounding = 10 * ALIASED * np.outer(np.abs(null).max(axis=0), np.abs(changes).max(axis=0))
        return np.asarray((np.abs(null.T @ changes) > rounding).any(axis=0))

    def __call__(self, x: Floats) -> Floats:
        """(rows, rank)"""
        return self.columns(x).T @ self.rotation.matrix

    def times(self, theta: Floats, x: Floats) -> Floats:
        """(any, rows), from coefficients (any, rank)."""
        return np.asarray(theta @ self.rotation.matrix.T @ self.columns(x))

    def columns(self, x: Floats) -> Floats:
        """(columns, rows), of the expansion."""
        columns = np.empty((len(self.expansion.names), len(x)))
        _by_rows(lambda rows: self.expansion.write(x[rows], columns[:, rows]), columns)
        return columns

    def terms(self, size: int) -> tuple[list[str], Floats]:
        """The raw terms of the first `size` columns, by feature, and the matrix (terms, rank) that gives their
        coefficients from the basis's. A dropped term's row is NaN."""
        to_raw, kept = self.expansion.to_raw()[:size, :size], self.rotation.kept[:size]
        matrix = to_raw @ self.rotation.matrix[:size, : self.rank(size)]
        if not kept.all():
            # A kept column may hold some of a dropped raw term. Hand that share to the terms which determine it.
            null = to_raw @ self.rotation.null[:size, : (~kept).sum()]
            live = np.diag(null[~kept]) != 0
            matrix -= null[:, live] @ np.linalg.solve(null[~kept][np.ix_(live, live)], matrix[~kept][live])
            matrix[~kept] = np.nan
        order = np.argsort(self.expansion.sources[:size], kind="stable")
        return [self.expansion.names[k] for k in order], matrix[order]
