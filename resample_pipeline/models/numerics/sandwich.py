"""Each unit's DFBETA, which is the jackknife by one Newton step, and the covariances made of it."""

from functools import cached_property
from itertools import product

import numpy as np

from resample_pipeline.arrays import Array, Floats, Ints, weights_or_ones
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.long_run import newey_west
from resample_pipeline.data.strata import Strata
from resample_pipeline.models.numerics.algebra import whiten
from resample_pipeline.models.numerics.newton import Newton

ALONE = 1e-8  # a unit whose leverage is this near 1 determines some direction by itself


class Influence:
    """With H the Hessian, and s_u and H_u a unit's score and share of H, removing it moves θ by −(H − H_u)⁻¹ s_u.

    That is exact for least squares. Means are (resamples, outputs, rows), and counts (resamples, units).
    """

    def __init__(self, newton: Newton, weights: Floats | None, dependence: Dependence) -> None:
        self.newton, self.dependence, self.z = newton, dependence, newton.z
        self.weights = weights_or_ones(weights, len(self.z))
        self.likelihood, self.outputs = newton.likelihood, newton.likelihood.outputs
        self.is_rank_one = dependence.is_independent and self.outputs == 1
        self.residual_df = max(len(self.z) - self.z.shape[1], 1)

    @cached_property
    def _buckets(self) -> list[tuple[Ints, Ints, Floats]]:
        """Units of like size, padded to one shape: their numbers, their rows and those rows of z."""
        members, buckets = self.dependence.members, list[tuple[Ints, Ints, Floats]]()
        size_classes = np.ceil(np.log2(members.sizes))
        for size_class in np.unique(size_classes):
            units = np.flatnonzero(size_classes == size_class)
            rows = members.take(units).padded()
            buckets.append((units, rows, self.z[rows] * (rows >= 0)[..., None]))
        return buckets

    def scores(self, residuals: Floats) -> Floats:
        """(resamples, units, coefficients)"""
        weighted = (residuals * self.weights).reshape(-1, len(self.z))
        scores = np.empty((self.dependence.count, len(weighted), self.z.shape[1]))
        for units, rows, z in self._buckets:
            scores[units] = weighted.T[rows].mT @ z
        return scores.reshape(self.dependence.count, len(residuals), -1).transpose(1, 0, 2)

    def unit_sums(self, values: Floats) -> Floats:
        """(units, columns): the weighted sums of one output's values (rows,) times each column."""
        return np.asarray(self.scores(values[None, None])[0])

    def solve(self, sums: Floats) -> Floats:
        """For least squares, the coefficients of the values that have such sums."""
        return sums / float(self.weights.sum())

    def _unit_hessians(self, means: Floats) -> Floats:
        """(units, coefficients, coefficients), for one resample."""
        size = self.z.shape[1]
        blocks = np.empty((self.dependence.count, self.outputs, size, self.outputs, size))
        for first, second in product(range(self.outputs), repeat=2):
            curvature = self.weights * self.likelihood.curvature(means, first, second)
            for units, rows, z in self._buckets:
                blocks[units, first, :, second] = (z.mT * curvature[rows][:, None]) @ z
        return blocks.reshape(len(blocks), self.outputs * size, -1)

    @cached_property
    def _constant_hessians(self) -> Floats:
        return self._unit_hessians(np.ones((1, len(self.z))))[None]

    def whitener(self, means: Floats, counts: Array) -> Floats:
        hessians = self.newton.hessians(means, self.dependence.spread(counts) * self.weights)
        scale = np.trace(hessians, axis1=1, axis2=2)[:, None, None].clip(1e-300) / hessians.shape[1]
        return np.asarray(whiten(hessians / scale) / np.sqrt(scale))

    def leverages(self, means: Floats, whitener: Floats) -> tuple[Floats, Floats]:
        """Each row's leverage, and its whitened z: (resamples, rows) and (resamples, p, rows). One output only."""
        white = (whitener.reshape(-1, self.z.shape[1]) @ self.z.T).reshape(len(whitener), -1, len(self.z))
        return np.einsum("bpr,bpr->br", white, white) * self.weights * self.likelihood.curvature(means, 0, 0), white

    def dfbeta(self, targets: Floats, means: Floats, counts: Array, removed: Array) -> Floats:
        """(resamples, units, coefficients): θ's change when `removed` of a unit's count goes, per count removed."""
        whitener = self.whitener(means, counts)
        if self.is_rank_one:
            leverages, white = self.leverages(means, whitener)
            one_minus_leverage = 1 - removed * leverages
            one_minus_leverage = np.where(one_minus_leverage > ALONE, one_minus_leverage, np.inf)
            white *= ((means - targets)[:, 0] * self.weights / one_minus_leverage)[:, None]
            return np.asarray((whitener.mT @ white).mT)
        if self.likelihood.is_quadratic:
            shares = self._constant_hessians
        else:
            shares = np.array([self._unit_hessians(resample) for resample in means])
        hessian = (counts[:, None, :] @ shares.reshape(*shares.shape[:2], -1)).reshape(len(means), 1, *shares.shape[2:])
        scale = np.trace(hessian, axis1=2, axis2=3)[..., None, None].clip(1e-300) / hessian.shape[-1]
        rest = (hessian - removed[..., None, None] * shares) / scale + 1e-12 * np.eye(hessian.shape[-1])
        return np.linalg.solve(rest, self.scores(means - targets)[..., None] / scale)[..., 0]

    def lone_directions(self, means: Floats) -> Floats:
        """(any, coefficients): the directions that one unit determines alone, so that no jackknife sees them."""
        whitener = self.whitener(means, np.ones((1, self.dependence.count)))
        if self.is_rank_one:
            leverages, white = self.leverages(means, whitener)
            return np.asarray(white.mT[leverages > 1 - ALONE] @ whitener[0])
        values, vectors = np.linalg.eigh(whitener @ self._unit_hessians(means[0]) @ whitener.mT)
        return np.asarray(vectors.mT[values > 1 - ALONE] @ whitener[0])

    def covariance(self, kind: str, targets: Floats, means: Floats, lags: int | None) -> Floats:
        """A sandwich covariance of θ, for the fit to all rows."""
        rows, units = len(self.z), self.dependence.count
        ones, strata = np.ones((1, units)), self.dependence.strata
        if kind in ("hc3", "cr3"):
            dfbeta = self.dfbeta(targets, means, ones, ones)[0]
            if strata:
                return _within(strata, dfbeta * (units - 1) / units)
            return np.asarray(dfbeta.T @ dfbeta * (1 if kind == "hc3" else (units - 1) / units))
        whitener = self.whitener(means, ones)[0]
        plain = self.scores(means - targets)[0] @ whitener.T @ whitener
        if strata:  # the survey's linearisation, which has one correction
            return _within(strata, plain)
        if kind == "hac":
            return newey_west(plain.T, lags, outer=True)
        if kind == "hc2":  # half of the leverage correction that hc3 makes
            crossed = plain.T @ self.dfbeta(targets, means, ones, ones)[0]
            return np.asarray((crossed + crossed.T) / 2)
        stata = units / (units - 1) * ((rows - 1) / self.residual_df if self.likelihood.is_quadratic else 1)
        return np.asarray(plain.T @ plain * {"hc0": 1, "hc1": rows / self.residual_df, "cr1": stata}[kind])


def _within(strata: Strata, changes: Floats) -> Floats:
    deviations = strata.deviations(changes.T)
    return deviations @ deviations.T
