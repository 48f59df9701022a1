"""Least squares with a random intercept, by restricted maximum likelihood."""

from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.models.base import UnfitError

LOG_RATIOS = (-25.0, 25.0)


class RandomIntercept:
    """y = Zθ + u_group + e, by REML. `ratio` is var(u) / var(e).

    With m_g a group's mean of [Z, y] and a_g = n_g / (1 + n_g · ratio), generalised least squares needs only
    M = (the Gram matrix within groups) + Σ a_g m_g m_gᵀ. REML minimises
    (n − p) log RSS + Σ log(1 + n_g · ratio) + log det M_ZZ, here by finding the root of its slope.
    """

    def fit(self, z: Floats, y: Floats, groups: Ints) -> Self:
        from scipy.optimize import brentq

        self.labels, self.codes, self.sizes = np.unique(groups, return_inverse=True, return_counts=True)
        self.residual_df = len(z) - z.shape[1]
        if self.residual_df < 1:
            raise UnfitError("there are no more training rows than columns; model=ridge can fit them")
        rough = np.linalg.lstsq(z, y)[0]
        table = np.column_stack([z, y - z @ rough])
        self.means = self._group_means(table)
        table -= self.means[self.codes]
        self.within = table.T @ table
        if not self._solve(LOG_RATIOS[0]) < -1e-8 * len(z):
            self._solve(-np.inf)
        elif self._solve(LOG_RATIOS[1]) > 0:
            self._solve(brentq(self._solve, *LOG_RATIOS, xtol=1e-10))
        self.theta = rough + self.shift
        return self

    def _solve(self, log_ratio: float) -> float:
        """Fits at one ratio, and returns the criterion's slope there."""
        self.ratio = np.exp(log_ratio)
        shares = self.sizes / (1 + self.sizes * self.ratio)
        moments = self.within + (self.means.T * shares) @ self.means
        inverse = np.linalg.inv(moments[:-1, :-1])
        self.shift = inverse @ moments[:-1, -1]
        squares = max(moments[-1, -1] - self.shift @ moments[:-1, -1], 1e-300)
        residuals = self.means[:, -1] - self.means[:, :-1] @ self.shift
        self.sigma, self.effects = np.sqrt(squares / self.residual_df), self.ratio * shares * residuals
        leverages = np.vecdot(self.means[:, :-1] @ inverse, self.means[:, :-1])
        return float(shares.sum() - np.square(shares) @ (self.residual_df * residuals**2 / squares + leverages))

    def _group_means(self, table: Floats) -> Floats:
        return np.column_stack([np.bincount(self.codes, column) for column in table.T]) / self.sizes[:, None]

    def decorrelated(self, table: Floats) -> Floats:
        """Rows (rows, any) on which ordinary least squares is this fit."""
        shrinkage = 1 - 1 / np.sqrt(1 + self.sizes * self.ratio)
        return np.asarray(table - (self._group_means(table) * shrinkage[:, None])[self.codes])
