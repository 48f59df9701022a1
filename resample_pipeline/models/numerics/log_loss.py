"""The mean log loss of several fits to one table, with its slopes and its curvature."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Self

import numpy as np
from scipy.special import expit, softmax

from resample_pipeline.arrays import Floats, Ints, slices
from resample_pipeline.models.numerics.design_matrix import DesignMatrix
from resample_pipeline.models.numerics.recoding import Recoding
from resample_pipeline.threads import over_blocks

MOST_COUPLED = 160  # with more coefficients, the Hessian keeps only each class's own block
# Under an L1 penalty, steps on those blocks alone crawl or never settle, while few coefficients need factoring.
MOST_COUPLED_IF_FEW_USED = 2000
MANY_CLASSES = 12  # with more, a block for each pair of them is too much
MOST_SCORE = 700  # its exponential is still a number
CHEAP_HESSIAN = 2**21  # multiplications


def is_coupled(outputs: int, columns: int, *, uses_few: bool) -> bool:
    """Whether the Hessian has its blocks between classes."""
    most = MOST_COUPLED_IF_FEW_USED if uses_few and outputs <= MANY_CLASSES else MOST_COUPLED
    return outputs * columns <= most


@dataclass(frozen=True, eq=False)
class LogLoss:
    """θ is (fits, outputs, columns). Two classes have one output, the log odds of class 1, and more have one each."""

    matrix: DesignMatrix  # its first column is all ones
    codes: Ints  # each row's class
    classes: int
    weights: Floats  # (fits, rows)
    recoding: Recoding  # from the table's columns to each fit's
    uses_few: bool = False  # whether many coefficients will be 0

    @property
    def table(self) -> Floats:
        return self.matrix.z

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.weights), self.classes if self.classes > 2 else 1, self.table.shape[1]

    @property
    def blocks(self) -> int:
        """How many the Hessian has along its diagonal."""
        _, outputs, columns = self.shape
        return 1 if is_coupled(outputs, columns, uses_few=self.uses_few) else outputs

    @cached_property
    def totals(self) -> Floats:
        return np.asarray(self.weights.sum(axis=1))

    def on_columns(self, columns: Ints) -> Self:
        """Where the fits take the table as it is."""
        return replace(
            self, matrix=DesignMatrix(self.table[:, columns]), recoding=Recoding.none(len(self.weights), len(columns))
        )

    def start(self) -> Floats:
        """The best θ that has only intercepts."""
        logs = np.log([np.bincount(self.codes, weights, self.classes) for weights in self.weights])
        theta = np.zeros(self.shape)
        theta[..., 0] = logs - logs.mean(axis=1, keepdims=True) if self.classes > 2 else np.diff(logs)
        return theta

    def __call__(self, theta: Floats, fits: Ints) -> tuple[Floats, Floats]:
        """For some `fits`, the loss at their θ and its gradient."""
        recoding, totals = self.recoding.take(fits), self.totals[fits]
        width = theta[..., 0].size + (0 if self.matrix.is_sparse else theta.shape[2] // 2)
        blocks = slices(len(self.table), min(width, 256))
        sums = partial(self._sums, recoding.coefficients(theta), fits)
        losses, gradients = map(sum, zip(*over_blocks(sums, blocks, 2 * width * len(self.table)), strict=True))
        return losses / totals, recoding.sums(np.asarray(gradients)) / totals[:, None, None]

    def _sums(self, mixes: Floats, fits: Ints, rows: slice) -> tuple[Floats, Floats]:
        """Over some rows, of the loss and of its gradient in the table's columns.

        The loss comes from the scores. From a probability near 0 or 1 it would lose the digits that tell steps apart.
        """
        weights, codes, scores = self.weights[fits, rows], self.codes[rows], self._scores(mixes, rows)
        if self.classes > 2:
            scores -= scores.max(axis=1, keepdims=True)
            own = (slice(None), codes, np.arange(len(codes)))
            losses, residuals = -scores[own], np.exp(scores, out=scores)
            residuals /= (totals := residuals.sum(axis=1))[:, None]
            residuals[own] -= 1
            losses += np.log(totals)
        else:
            signs = 1.0 - 2 * codes
            against = scores[:, 0] * signs  # the log odds against each row's own class
            odds = np.exp(np.minimum(against[:, None], MOST_SCORE, out=scores), out=scores)
            residuals = np.divide(odds, totals := odds + 1, out=odds)
            residuals *= signs
            losses = np.maximum(np.log(totals, out=totals)[:, 0], against, out=against)
        residuals *= weights[:, None]
        gradients = self.matrix.sums(residuals.reshape(-1, len(codes)), rows).reshape(mixes.shape)
        return np.vecdot(weights, losses), gradients

    def _scores(self, mixes: Floats, rows: slice = slice(None)) -> Floats:
        """(fits, outputs, rows), from coefficients of the table's columns."""
        return self.matrix.times(mixes.reshape(-1, mixes.shape[2]), rows).reshape(*mixes.shape[:2], -1)

    def _probabilities(self, mixes: Floats) -> Floats:
        scores = self._scores(mixes)
        return np.asarray(softmax(scores, axis=1) if self.classes > 2 else expit(scores))

    def hessians(self, theta: Floats, fits: Ints, *, rough: bool) -> Floats:
        """(fits, blocks, size, size). If `rough` will do, fits that share most rows share those rows' curvature."""
        recoding, weights = self.recoding.take(fits), self.weights[fits]
        mixes, (_, outputs, columns) = recoding.coefficients(theta), self.shape
        is_dear = self.table.size * columns > CHEAP_HESSIAN and not self.matrix.is_sparse
        shares = rough and is_dear and (weights != weights.max(axis=0)).mean() < 0.25
        means = self._probabilities(mixes.mean(axis=0, keepdims=True) if shares else mixes)

        def grams(curvatures: Floats) -> Floats:
            sums = self._downdated(weights, curvatures[0]) if shares else self.matrix.grams(weights * curvatures)
            return recoding.grams(sums) / self.totals[fits, None, None]

        if self.blocks == outputs:
            return np.stack([grams(mean * (1 - mean)) for mean in means.swapaxes(0, 1)], axis=1)
        # A shift of all classes changes nothing, so a class's own block is what it has against each of the others.
        hessians = np.zeros((len(fits), outputs, columns, outputs, columns))
        for first, second in combinations(range(outputs), 2):
            pair = grams(means[:, first] * means[:, second])
            hessians[:, first, :, second] = hessians[:, second, :, first] = -pair
            hessians[:, first, :, first] += pair
            hessians[:, second, :, second] += pair
        return hessians.reshape(len(fits), 1, outputs * columns, -1)

    def _downdated(self, weights: Floats, curvatures: Floats) -> Floats:
        """Each fit's Gram matrix, as that of all their rows less that of the rows which it lacks."""
        most = weights.max(axis=0)
        return self.matrix.grams((most * curvatures)[None]) - self.matrix.grams_of_few((most - weights) * curvatures)
