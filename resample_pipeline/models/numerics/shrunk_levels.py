"""Ridge regression beside a column of many levels, with no dummy ever made."""

import numpy as np
from scipy.sparse import csr_array

from resample_pipeline.arrays import Floats, Ints


class ShrunkLevels:
    """Minimises Σ w (y − xβ − b_level)² + α (‖β‖² + Σ v b²), where x begins with an intercept that pays nothing.

    v is the variance of a level's dummy. Given β, b is the level's mean residual times N / (N + αv), for its weight
    N. What is left for β is the scatter within levels, plus that of their means with weights N αv / (N + αv).
    """

    def __init__(self, table: Floats, codes: Ints, weights: Floats, variances: Floats) -> None:
        """`table` is [1, x, y], and `variances` has every level's."""
        self.table, self.codes, self.weights, self.variances = table, codes, weights, variances
        self.masses = np.bincount(codes, weights, len(variances))
        sums = csr_array((weights, (codes, np.arange(len(codes)))), (len(variances), len(codes))) @ table
        self.means = sums / np.where(self.masses > 0, self.masses, np.inf)[:, None]
        within = (table - self.means[codes]) * np.sqrt(weights)[:, None]
        self.within = within.T @ within

    def _kept(self, alpha: float) -> Floats:
        """The share of each level's mean residual that becomes its effect."""
        totals = self.masses + alpha * self.variances
        return np.divide(self.masses, totals, out=np.zeros(len(totals)), where=self.variances > 0)

    def _system(self, alpha: float) -> Floats:
        between = self.means * np.sqrt(self.masses * (1 - self._kept(alpha)))[:, None]
        return np.asarray(self.within + between.T @ between + alpha * np.diag(np.arange(len(self.within)) > 0))

    def solve(self, alpha: float) -> tuple[Floats, Floats]:
        """β and b."""
        system = self._system(alpha)
        beta = np.linalg.solve(system[:-1, :-1], system[:-1, -1])
        return beta, self._kept(alpha) * (self.means @ np.append(-beta, 1))

    def leverages(self, alpha: float) -> Floats:
        kept = self._kept(alpha)[self.codes]
        rows = self.table[:, :-1] - kept[:, None] * self.means[self.codes, :-1]
        inverse = np.linalg.inv(self._system(alpha)[:-1, :-1])
        return np.asarray(self.weights * (kept / self.masses[self.codes] + np.vecdot(rows @ inverse, rows)))
