"""An orthogonal basis for a model's columns, and the way back to its raw terms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Mask, slices
from resample_pipeline.models.algebra import whiten
from resample_pipeline.models.expansions import Expansion

ALIASED = 1e-7  # a column is dropped when earlier ones leave less than this share of its length, as in R
NOTHING = 1e-10  # columns peak near 1, so one this short is only rounding
WELL_CONDITIONED = 1e5
ROWS_A_BLOCK = 8192  # columns are made this many rows at a time, which keeps them in the cache


@dataclass(frozen=True, eq=False)
class Rotation:
    """columnsᵀ @ matrix has orthogonal columns of mean square 1, and its first k span the first k kept."""

    matrix: Floats  # (columns, rank)
    kept: Mask
    null: Floats  # (columns, dropped): for each dropped column, the combination that is zero in every row

    @classmethod
    def learn(cls, columns: Callable[[Floats], Floats], x: Floats, weights: Floats | None) -> Self:
        """By the Gram matrix where that loses few digits, and by Householder's QR elsewhere."""

        def blocks() -> Iterator[Floats]:
            for rows in slices(len(x), cells=ROWS_A_BLOCK):
                yield columns(x[rows]) if weights is None else columns(x[rows]) * np.sqrt(weights[rows])

        total = len(x) if weights is None else weights.sum()
        gram = reduce(np.add, (block @ block.T for block in blocks())) / total
        lengths = np.sqrt(np.diag(gram))
        lengths = np.where(lengths > NOTHING, lengths, 1)
        whitener = whiten(gram / np.outer(lengths, lengths))
        if np.diag(whitener).all() and np.square(whitener).max() < WELL_CONDITIONED:
            return cls((whitener / lengths).T, np.ones(len(gram), dtype=bool), np.empty((len(gram), 0)))
        stacked = np.vstack([np.linalg.qr(block.T, mode="r") for block in blocks()])
        triangle = np.linalg.qr(stacked, mode="r") / np.sqrt(total) / lengths
        kept = _independent(triangle)
        orthogonal, reduced = np.linalg.qr(triangle[:, kept])
        matrix = np.zeros((len(gram), len(reduced)))
        matrix[kept] = np.linalg.inv(reduced) * np.sign(np.diag(reduced))
        null = np.eye(len(gram))[:, ~kept]
        null[kept] = -np.linalg.solve(reduced, orthogonal.T @ triangle[:, ~kept])
        return cls(matrix / lengths[:, None], kept, null / lengths[:, None])


def _independent(columns: Floats) -> Mask:
    """Which columns, each of length 1 or 0, earlier ones do not determine."""
    kept, span = np.zeros(columns.shape[1], dtype=bool), np.zeros(columns.T.shape)
    for k, column in enumerate(columns.T):
        for _ in range(2):  # the second pass removes the rounding of the first
            column = column - span[:k] @ column @ span[:k]
        if (length := np.linalg.norm(column)) > ALIASED:
            kept[k], span[k] = True, column / length
    return kept


class Basis:
    def __init__(self, expansion: Expansion, x: Floats, weights: Floats | None) -> None:
        self.expansion = expansion
        self.rotation = Rotation.learn(expansion, x, weights)

    def rank(self, size: int | None = None) -> int:
        """How many of the first `size` columns are kept."""
        return int(self.rotation.kept[:size].sum())

    def dropped(self) -> list[str]:
        return [name for name, kept in zip(self.expansion.names, self.rotation.kept, strict=True) if not kept]

    def __call__(self, x: Floats, out: Floats | None = None) -> Floats:
        """(rows, rank)"""
        z = np.empty((len(x), self.rank())) if out is None else out
        for rows in slices(len(x), cells=ROWS_A_BLOCK):
            np.matmul(self.expansion(x[rows]).T, self.rotation.matrix, out=z[rows])
        return z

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
