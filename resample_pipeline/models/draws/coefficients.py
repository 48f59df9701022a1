"""A regression family's fit to all rows at one candidate, and what follows from any other coefficients."""

import math
from functools import cached_property

import numpy as np

from resample_pipeline.arrays import Array, Floats, Mask, snapped, weights_or_ones
from resample_pipeline.data.dataset import Target
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.long_run import long_window
from resample_pipeline.models.base import Training, UnfitError
from resample_pipeline.models.draws.averages import Average, Encode
from resample_pipeline.models.draws.basis_averages import BasisAverages
from resample_pipeline.models.numerics.likelihoods import Classes
from resample_pipeline.models.numerics.newton import Newton, Solution
from resample_pipeline.models.numerics.sandwich import ALONE, Influence
from resample_pipeline.models.numerics.swept_units import SweptInfluence
from resample_pipeline.models.regression.base import Regression, Rotated


class Coefficients:
    """θ lives in the orthogonal basis z, where draws keep their digits. Its quantities are the raw terms'
    coefficients, then its averages: effects, and predictions at `at` points."""

    def __init__(
        self,
        family: Regression,
        whole: Training,
        rotated: Rotated,
        size: int,
        dependence: Dependence,
        averages: list[Average],
        encode: Encode,
        classes: tuple[str, ...],
    ) -> None:
        self.rotated, basis = rotated, rotated.basis
        self.whole, self.dependence, self.z = whole, dependence, rotated.z[:, : basis.rank(size)]
        self.likelihood = likelihood = family.likelihood(whole)
        self.weights = weights_or_ones(whole.weights, len(whole))
        self.terms, to_terms = basis.terms(size)
        self.newton, self.targets = family.newton(self.z, whole), likelihood.encode(whole.target)
        self.residual_df = len(whole) - self.z.shape[1]
        if absorbed := rotated.absorbed:  # the effects hold the intercept, and are an offset to the swept columns
            self.terms, to_terms = self.terms[1:], to_terms[1:]
            self.newton = Newton(self.z, likelihood, offset=whole.features.plus_offset(absorbed.fitted))
            self.residual_df -= absorbed.effects.rank - 1
        self.to_terms = np.kron(np.eye(likelihood.outputs), to_terms)
        if isinstance(likelihood, Classes) and likelihood.outputs > 1:
            self.terms = [f"{classes[label]}: {term}" for label in likelihood.order[1:] for term in self.terms]
        self.averages = BasisAverages(averages, encode, basis, size, self.newton, whole, dependence)
        if self.residual_df < 1:
            raise UnfitError(
                "there are no more rows than columns, so nothing measures the noise; model=ridge can fit them"
            )
        self.theta, self.mixed = family.estimate(rotated, self.z.shape[1], whole)
        if self.mixed:  # on decorrelated rows the fit is ordinary least squares
            table = self.mixed.decorrelated(np.column_stack([self.z, whole.features.less_offset(whole.target)]))
            self.newton, self.targets = Newton(table[:, :-1], likelihood), table[None, :, -1]

    @cached_property
    def influence(self) -> Influence:
        if absorbed := self.rotated.absorbed:
            return SweptInfluence(self.newton, self.rotated.table[:, -1], absorbed.effects, self.dependence)
        return Influence(self.newton, self.whole.weights, self.dependence)

    @cached_property
    def _spread(self) -> float:
        """The scale of θ, and so of its rounding, apart from the intercept."""
        return math.sqrt(self.rotated.variance) if self.likelihood.is_quadratic else 1.0

    @cached_property
    def means(self) -> Floats:
        return self.newton.means(self.theta[None])

    @cached_property
    def sigma(self) -> float | None:
        if not self.likelihood.is_quadratic:
            return None
        left = self.rotated.left_unexplained(len(self.theta))
        if self.mixed or np.isnan(left):
            left = np.average(np.square(self.targets - self.means)[0, 0], weights=self.whole.weights)
        return math.sqrt(left * self.weights.sum() / self.residual_df)

    def summary(self) -> dict[str, float | None]:
        """The figures of a `Fit`."""
        figures = {"r2": None, "sigma": self.sigma}
        if self.sigma is None:
            is_weighted = self.whole.weights is not None
            return figures | {"log_likelihood": None if is_weighted else self.likelihood.log(self.targets, self.means)}
        if self.mixed:
            ratio = float(self.mixed.ratio)
            return figures | {"group_sd": self.sigma * ratio**0.5, "icc": ratio / (1 + ratio)}
        left, variances = self.sigma**2 * self.residual_df / self.weights.sum(), {"r2": self.rotated.variance}
        if absorbed := self.rotated.absorbed:
            variances = {"r2": self.rotated.variance + absorbed.variance, "r2_within": self.rotated.variance}
        return figures | {name: float(1 - left / total) for name, total in variances.items() if total}

    @cached_property
    def whitener(self) -> Floats:
        if self.likelihood.is_quadratic and not self.mixed:  # z is orthogonal
            return np.eye(len(self.theta))[None] / math.sqrt(self.weights.sum())
        return self.influence.whitener(self.means, np.ones((1, self.dependence.count)))

    @property
    def model_root(self) -> Floats:
        """The classical covariance of θ is root rootᵀ."""
        return np.asarray(self.whitener[0].T * (1 if self.sigma is None else self.sigma))

    @property
    def model_df(self) -> float:
        if self.mixed:
            return max(len(self.mixed.sizes) - 1, 1)
        return self.residual_df if self.likelihood.is_quadratic else np.inf

    def covariance_root(self, kind: str, lags: int | None) -> tuple[Floats, float]:
        """A root of θ's covariance, and its degrees of freedom."""
        if kind == "model":
            return self.model_root, self.model_df
        lags = long_window(self.dependence.count) if lags is None else lags
        values, vectors = np.linalg.eigh(self.influence.covariance(kind, self.targets, self.means, lags))
        df = self.dependence.count - 1 if self.dependence.is_grouped else self.model_df
        if strata := self.dependence.strata:
            df = min(df, strata.df)
        if kind == "hac":  # t then gives nearly Kiefer and Vogelsang's fixed-b critical values
            df = min(df, self.dependence.count - 1, self.dependence.count / (lags + 1))
        return (vectors * np.sqrt(values.clip(0))) @ vectors.T, df

    def fitted_and_residuals(self) -> tuple[Floats, Floats]:
        return self.means[0, 0], self._stretched_residuals

    @cached_property
    def _stretched_residuals(self) -> Floats:
        leverages = self.influence.leverages(self.means, self.whitener)[0][0]
        residuals = (self.targets - self.means)[0, 0]
        return np.asarray(residuals / np.sqrt(np.where(1 - leverages > ALONE, 1 - leverages, np.inf)))

    @cached_property
    def residual_effects(self) -> Floats:
        """(units, coefficients): what each unit's residuals, so stretched, add to a least-squares θ."""
        return np.asarray(self.influence.scores(self._stretched_residuals[None, None])[0] / self.weights.sum())

    def simulate(self, draws: int, rng: np.random.Generator) -> Target:
        """(draws, rows): targets from the fitted model."""
        if self.sigma is None:
            return self.likelihood.simulate(self.means[0], draws, rng)
        noise = rng.standard_normal((draws, len(self.z)))
        if not self.mixed:
            return np.asarray(self.means[0] + self.sigma * noise)
        noise += rng.normal(0, np.sqrt(self.mixed.ratio), (draws, len(self.mixed.sizes)))[:, self.mixed.codes]
        return self.whole.features.plus_offset(self.z @ self.theta) + self.sigma * noise

    def values(self, solution: Solution, counts: Array | None = None) -> Floats:
        """(resamples, quantities), with NaN where a resample cannot estimate one."""
        sizes = self._spread * np.linalg.norm(self.to_terms, axis=1)
        terms = np.where(solution.misses(self.to_terms), np.nan, snapped(solution.theta @ self.to_terms.T, sizes))
        return np.hstack([terms, self.averages.values(solution, counts)]) if self.averages else terms

    def dfbeta(
        self, theta: Floats, counts: Floats, removed: Floats, target: Target | None, *, keeps_rows: bool
    ) -> Floats:
        """(resamples, units, quantities): each one's change when `removed` of a unit's count goes, per count."""
        targets = self.targets if target is None else self.likelihood.encode(target)
        dfbeta = self.influence.dfbeta(targets, self.newton.means(theta), counts, removed).mT  # units are fastest
        if not self.averages:
            return (self.to_terms @ dfbeta).mT
        averages = self.averages.gradients(theta, None if keeps_rows else counts) @ dfbeta
        if not keeps_rows:  # the unit also leaves the rows that are averaged over
            averages += self.averages.row_changes(theta, counts, removed)
        return np.concatenate([self.to_terms @ dfbeta, averages], axis=1).mT

    @cached_property
    def lone(self) -> Mask:
        """The quantities that rest on a single unit, so that units' spread says nothing of theirs."""
        lone = self.influence.lone_directions(self.means)
        if not len(lone):
            return np.zeros(len(self.terms) + len(self.averages), dtype=bool)
        rows = np.vstack([self.to_terms, self.averages.dependencies(self.theta, lone)])
        return Solution(self.theta[None], lone.T[None]).misses(rows).ravel()
