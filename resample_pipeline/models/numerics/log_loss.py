"""The mean log loss of several fits to one table, with its slopes and its curvature."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints, slices
from resample_pipeline.models.numerics.algebra import WeightedGrams
from resample_pipeline.models.numerics.recoding import Recoding
from resample_pipeline.threads import over_blocks

MOST_COUPLED = 160  # with more coefficients, the Hessian keeps only each class's own block
CHEAP_HESSIAN = 2**21  # multiplications
TINY = 1e-300


@dataclass(frozen=True, eq=False)
class LogLoss:
    """θ is (fits, outputs, columns). Two classes have one output, the log odds of class 1, and more have one each."""

    table: Floats  # (rows, columns), the first of them all ones
    codes: Ints  # each row's class
    classes: int
    weights: Floats  # (fits, rows)
    recoding: Recoding  # from the table's columns to each fit's

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.weights), self.classes if self.classes > 2 else 1, self.table.shape[1]

    @property
    def blocks(self) -> int:
        """How many the Hessian has along its diagonal."""
        _, outputs, columns = self.shape
        return outputs if outputs * columns > MOST_COUPLED else 1

    @cached_property
    def totals(self) -> Floats:
        return np.asarray(self.weights.sum(axis=1))

    def on_columns(self, columns: Ints) -> Self:
        """Where the fits take the table as it is."""
        return replace(self, table=self.table[:, columns], recoding=Recoding.none(len(self.weights), len(columns)))

    def start(self) -> Floats:
        """The best θ that has only intercepts."""
        logs = np.log([np.bincount(self.codes, weights, self.classes) for weights in self.weights])
        theta = np.zeros(self.shape)
        theta[..., 0] = logs - logs.mean(axis=1, keepdims=True) if self.classes > 2 else np.diff(logs)
        return theta

    def __call__(self, theta: Floats, fits: Ints) -> tuple[Floats, Floats]:
        """For some `fits`, the loss at their θ and its gradient."""
        recoding, totals = self.recoding.take(fits), self.totals[fits]
        width = theta[..., 0].size + theta.shape[2] // 2
        blocks = slices(len(self.table), min(width, 256))
        sums = partial(self._sums, recoding.coefficients(theta), fits)
        losses, gradients = map(sum, zip(*over_blocks(sums, blocks, 2 * width * len(self.table)), strict=True))
        return losses / totals, recoding.sums(np.asarray(gradients)) / totals[:, None, None]

    def _sums(self, mixes: Floats, fits: Ints, rows: slice) -> tuple[Floats, Floats]:
        """Over some rows, of the loss and of its gradient in the table's columns."""
        weights, codes = self.weights[fits, rows], self.codes[rows]
        residuals = self._probabilities(mixes, rows)
        if self.classes > 2:
            observed = residuals[:, codes, np.arange(len(codes))]
            residuals[:, codes, np.arange(len(codes))] = observed - 1
        else:
            observed = np.abs(residuals[:, 0] + (codes - 1.0))
            residuals -= codes.astype(float)
        observed += TINY
        residuals *= weights[:, None]
        gradients = np.dot(residuals.reshape(-1, len(codes)), self.table[rows]).reshape(mixes.shape)
        return -np.vecdot(weights, np.log(observed, out=observed)), gradients

    def _probabilities(self, mixes: Floats, rows: slice = slice(None)) -> Floats:
        """(fits, outputs, rows), from coefficients of the table's columns."""
        flat = mixes.reshape(-1, mixes.shape[2])
        if self.classes == 2:
            odds = -flat @ self.table[rows].T
            np.exp(np.minimum(odds, 700, out=odds), out=odds)
            odds += 1
            return np.asarray(np.reciprocal(odds, out=odds)[:, None])
        odds = (flat @ self.table[rows].T).reshape(*mixes.shape[:2], -1)
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=1, keepdims=True)
        return np.asarray(odds)

    def hessians(self, theta: Floats, fits: Ints, *, rough: bool) -> Floats:
        """(fits, blocks, size, size). If `rough` will do, fits that share most rows share those rows' curvature."""
        recoding, weights = self.recoding.take(fits), self.weights[fits]
        mixes, (_, outputs, columns) = recoding.coefficients(theta), self.shape
        is_dear = self.table.size * columns > CHEAP_HESSIAN
        shares = rough and is_dear and (weights != weights.max(axis=0)).mean() < 0.25
        means = self._probabilities(mixes.mean(axis=0, keepdims=True) if shares else mixes)

        def block(first: int, second: int) -> Floats:
            curvatures = means[:, first] * np.abs((first == second) - means[:, second])
            grams = self._downdated(weights, curvatures[0]) if shares else self._grams(weights * curvatures)
            return recoding.grams(grams) / self.totals[fits, None, None]

        if self.blocks == outputs:
            return np.stack([block(output, output) for output in range(outputs)], axis=1)
        hessians = np.empty((len(fits), outputs, columns, outputs, columns))
        for first, second in combinations_with_replacement(range(outputs), 2):
            sign = 1 if first == second else -1
            hessians[:, first, :, second] = hessians[:, second, :, first] = sign * block(first, second)
        return hessians.reshape(len(fits), 1, outputs * columns, -1)

    @cached_property
    def _grams(self) -> WeightedGrams:
        return WeightedGrams(self.table)

    def _downdated(self, weights: Floats, curvatures: Floats) -> Floats:
        """Each fit's Gram matrix, as that of all their rows less that of the rows which it lacks."""
        most = weights.max(axis=0)
        grams = np.repeat(self._grams((most * curvatures)[None]), len(weights), axis=0)
        for gram, lacking in zip(grams, most - weights, strict=True):
            rows = np.flatnonzero(lacking)
            scaled = self.table[rows] * np.sqrt(lacking[rows] * curvatures[rows])[:, None]
            gram -= scaled.T @ scaled
        return grams
