"""Least squares on the dummies of some columns of levels, with no dummy ever made."""

from functools import cached_property
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask, slices, weights_or_ones
from resample_pipeline.models.numerics.algebra import whiten

Matrix: TypeAlias = Any  # NumPy's or, where most cells are 0, SciPy's
MOST_FACTORED = 1500  # levels of the lesser factors. More are solved for by conjugate gradients
DENSE_CELLS_A_ROW = 8
ABSORBED = 1e-7  # a column that keeps less than this share of its length has nothing of its own


class FixedEffects:
    """The factor with the most levels has a diagonal Gram matrix N, and is eliminated exactly. The others' effects
    solve S b = s₂ − Cᵀ N⁻¹ s₁, where C is their cross-table with it, and S = D₂ᵀWD₂ − Cᵀ N⁻¹ C.

    An axis of levels has each factor's in turn, in the order of `codes`. A level may have no row.
    """

    def __init__(self, codes: list[Ints], sizes: list[int], weights: Floats | None) -> None:
        self.codes, self.sizes, self.weights = codes, sizes, weights
        self.bounds = np.cumsum([0, *sizes])
        masses = [np.bincount(factor, weights, size) for factor, size in zip(codes, sizes, strict=True)]
        self.masses: Floats = np.concatenate(masses, dtype=float)
        self.largest = int(np.argmax(sizes))
        self.lesser = [k for k in range(len(codes)) if k != self.largest]
        self.is_first: Mask = np.repeat(np.arange(len(sizes)) == self.largest, sizes)
        self.inverses = 1 / np.where(self.masses > 0, self.masses, np.inf)

    def reweighted(self, weights: Floats) -> "FixedEffects":
        return FixedEffects(self.codes, self.sizes, weights)

    def of_factors(self, factors: list[int]) -> "FixedEffects":
        return FixedEffects([self.codes[k] for k in factors], [self.sizes[k] for k in factors], self.weights)

    @property
    def is_factored(self) -> bool:
        """If not, `rank` may be too high with three factors, and `leverages` are approximate."""
        return sum(self.sizes) - max(self.sizes) <= MOST_FACTORED

    def _table(self, first: int, second: int) -> Matrix:
        """The weight of each pair of two factors' levels."""
        shape, rows = (self.sizes[first], self.sizes[second]), len(self.codes[0])
        if self._is_dense:
            pairs = self.codes[first] * shape[1] + self.codes[second]
            return np.bincount(pairs, self.weights, shape[0] * shape[1]).reshape(shape).astype(float, copy=False)
        from scipy.sparse import csr_array

        return csr_array((weights_or_ones(self.weights, rows), (self.codes[first], self.codes[second])), shape)

    @cached_property
    def _is_dense(self) -> bool:
        cells = max(self.sizes) * (sum(self.sizes) - max(self.sizes))
        return self.is_factored and cells <= max(DENSE_CELLS_A_ROW * len(self.codes[0]), 2**16)

    def _tables(self, firsts: list[int], seconds: list[int]) -> Matrix:
        blocks = [[self._table(first, second) for second in seconds] for first in firsts]
        if self._is_dense:
            return np.block(blocks) if len(seconds) > 1 else blocks[0][0]
        from scipy.sparse import block_array

        return block_array(blocks, format="csr")

    @cached_property
    def _cross(self) -> Matrix:
        return self._tables([self.largest], self.lesser)

    @cached_property
    def _shares(self) -> Matrix:
        """N⁻¹ C"""
        shares = self._cross * self.inverses[self.is_first, None]
        return shares if self._is_dense else shares.tocsr()

    @cached_property
    def _whitener(self) -> Floats:
        """Of S. A level that the others determine has a row of zeros."""
        schur = self._tables(self.lesser, self.lesser) - self._cross.T @ self._shares
        scales = np.sqrt(self.inverses[~self.is_first])
        return whiten((schur if self._is_dense else schur.toarray()) * np.outer(scales, scales)) * scales

    def _solve_lesser(self, right: Floats) -> Floats:
        if self.is_factored:
            return right @ self._whitener.T @ self._whitener
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import aslinearoperator, cg

        gram, cross = aslinearoperator(self._tables(self.lesser, self.lesser)), aslinearoperator(self._cross.T)
        schur, jacobi = gram - cross @ aslinearoperator(self._shares), diags_array(self.inverses[~self.is_first])
        # S is singular, so the steps must stop short of the rounding in its null space.
        floor = 1e-12 * np.abs(right).max(initial=0)
        return np.array([cg(schur, sums, rtol=1e-10, atol=floor, M=jacobi)[0] for sums in right])

    def sums(self, values: Floats) -> Floats:
        """(any, levels): the weighted sums of values (any, rows)."""
        weighted = values if self.weights is None else values * self.weights
        sums = np.empty((len(values), self.bounds[-1]))
        for row, (k, codes) in product(range(len(values)), enumerate(self.codes)):
            sums[row, self.bounds[k] : self.bounds[k + 1]] = np.bincount(codes, weighted[row], self.sizes[k])
        return sums

    def solve(self, sums: Floats) -> Floats:
        """(any, levels): effects that fit the values which have these sums."""
        effects = sums * self.inverses
        if self.lesser:
            lesser = self._solve_lesser(sums[:, ~self.is_first] - sums[:, self.is_first] @ self._shares)
            effects[:, ~self.is_first] = lesser
            effects[:, self.is_first] -= lesser @ self._shares.T
        return effects

    def by_factor(self, effects: Floats) -> list[Floats]:
        return np.split(effects, self.bounds[1:-1], axis=-1)

    def fitted(self, values: Floats) -> Floats:
        """(any, rows)"""
        parts = zip(self.by_factor(self.solve(self.sums(values))), self.codes, strict=True)
        return np.asarray(sum(effects.take(codes, axis=1) for effects, codes in parts))

    def sweep(self, columns: Floats) -> None:
        """In place, leaves each of (any, rows) its mean and what the effects do not fit, unless that is rounding."""
        for block in slices(len(columns), columns.shape[1], 2**20):
            part = columns[block]
            means = np.average(part, axis=1, weights=self.weights, keepdims=True)
            part -= means
            squares = np.vecdot(part, part)
            part -= self.fitted(part)
            part[np.vecdot(part, part) < ABSORBED**2 * squares] = 0
            part += means

    @cached_property
    def rank(self) -> int:
        """The degrees of freedom that the effects take, the intercept's among them."""
        present = self.masses > 0
        if not self.lesser:
            return int(present.sum())
        if self.is_factored:
            return int(present[self.is_first].sum() + np.count_nonzero(np.diag(self._whitener)))
        return int(present.sum()) - sum(map(self._components, self.lesser))

    def _components(self, factor: int) -> int:
        """How many sets of its levels and the largest factor's share no row. Each costs one effect."""
        from scipy.sparse import block_array
        from scipy.sparse.csgraph import connected_components

        table, masses = self._table(self.largest, factor), self.by_factor(self.masses)
        count, _ = connected_components(block_array([[None, table], [table.T, None]]), directed=False)
        return int(count - (masses[self.largest] == 0).sum() - (masses[factor] == 0).sum())

    @cached_property
    def leverages(self) -> Floats:
        """(rows,). With d a row's lesser dummies less its level's shares, w (1 / N + dᵀ S⁻ d)."""
        weights, first = weights_or_ones(self.weights, len(self.codes[0])), self.codes[self.largest]
        shares = [weights * part[codes] for part, codes in zip(self.by_factor(self.inverses), self.codes, strict=True)]
        if not self.lesser or not self.is_factored:
            return np.asarray(1 - np.prod(np.subtract(1, shares), axis=0))
        starts = np.cumsum([0, *(self.sizes[k] for k in self.lesser)])
        places = [self.codes[k] + start for k, start in zip(self.lesser, starts, strict=False)]
        inverse = self._whitener.T @ self._whitener
        squares = np.sum([inverse[left, right] for left, right in product(places, repeat=2)], axis=0)
        for levels in slices(self.sizes[self.largest], len(inverse), 2**22):
            solved = self._shares[levels] @ inverse
            level_squares = np.asarray((self._shares[levels] * solved).sum(axis=1))
            rows = np.flatnonzero((first >= levels.start) & (first < levels.stop))
            level = first[rows] - levels.start
            squares[rows] += level_squares[level] - 2 * sum(solved[level, place[rows]] for place in places)
        return np.asarray(shares[self.largest] + weights * squares)
