"""Intervals and p-values from the draws of one quantity."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from resample_pipeline.arrays import Floats

P_VALUE_STEPS = 400


@dataclass(frozen=True, eq=False)
class Distribution:
    estimate: float
    draws: Floats  # the usable ones
    se: float
    df: float = np.inf  # of `se`
    pivots: Floats | None = None  # each draw's (draw − estimate) / its own jackknife SE
    jackknife_se: float = np.nan
    jackknife: Floats | None = None  # the estimate without each unit

    @cached_property
    def _sorted(self) -> Floats:
        return np.sort(self.draws)

    def stretched(self, factor: float) -> "Distribution":
        if factor == 1:
            return self
        return replace(self, draws=self.estimate + factor * (self.draws - self.estimate), se=factor * self.se)

    def studentised(self, jackknife_se: float, draws_se: Floats) -> "Distribution":
        """With the pivots, if the jackknife sees any spread. A draw with no SE of its own counts as extreme."""
        if not jackknife_se > 1e-8 * self.se:
            return self
        gaps = self.draws - self.estimate
        pivots = np.where(draws_se > 1e-8 * jackknife_se, gaps / draws_se, np.copysign(np.inf, gaps))
        return replace(self, pivots=pivots, jackknife_se=jackknife_se)

    def bounds(self, method: str, alphas: Floats) -> Floats:
        """(2, alphas): the interval at each level 1 − α. NaN or infinite where the method is undefined."""
        tails = np.array([alphas / 2, 1 - alphas / 2])
        match method:
            case "percentile":
                return _quantiles(self._sorted, tails)
            case "basic":
                return 2 * self.estimate - _quantiles(self._sorted, tails[::-1])
            case "normal":
                return np.asarray(
                    self.estimate + self.se * (ndtri(tails) if np.isinf(self.df) else stdtrit(self.df, tails))
                )
            case "bca" if self.jackknife is not None:
                return _quantiles(self._sorted, self._accelerated(self.jackknife, tails))
            case "studentized" if self.pivots is not None:
                return self.estimate - self.jackknife_se * _quantiles(np.sort(self.pivots), tails[::-1])
            case "symmetric" if self.pivots is not None:
                half_width = self.jackknife_se * _quantiles(np.sort(np.abs(self.pivots)), 1 - alphas)
                return np.array([self.estimate - half_width, self.estimate + half_width])
        return np.full(tails.shape, np.nan)

    def _accelerated(self, jackknife: Floats, tails: Floats) -> Floats:
        """Efron's (1987) adjusted shares. Draws that tie with the estimate count as half below it."""
        tied = np.isclose(self.draws, self.estimate, rtol=1e-12, atol=0)
        bias = ndtri(np.mean(np.where(tied, 0.5, self.draws < self.estimate)))
        deviations = jackknife.mean() - jackknife
        is_flat = np.ptp(jackknife) <= 1e-12 * abs(self.estimate)
        acceleration = np.nan if is_flat else np.sum(deviations**3) / (6 * np.sum(deviations**2) ** 1.5)
        shifted = bias + ndtri(tails)
        return np.asarray(ndtr(bias + shifted / (1 - acceleration * shifted).clip(1e-12)))

    def interval(self, method: str, level: float, null: float) -> tuple[str, float, float, float]:
        """The method that served, the two ends, and the p-value: the least α whose interval leaves `null` out."""
        least = min(1 / (len(self.draws) + 1), 1 - level) / 2
        alphas = np.union1d(np.geomspace(least, 1, P_VALUE_STEPS), np.append(np.linspace(0.05, 1, 191), 1 - level))
        asked = alphas.searchsorted(1 - level)
        bounds = self.bounds(method, alphas)
        if not np.isfinite(bounds[:, asked]).all():
            method, bounds = "percentile", self.bounds("percentile", alphas)
        holding = np.flatnonzero(~((bounds[0] > null) | (bounds[1] < null)))
        p_value = alphas[holding[-1] : holding[-1] + 2].mean() if len(holding) else 2 * least
        return method, float(bounds[0, asked]), float(bounds[1, asked]), float(p_value)


def _quantiles(ordered: Floats, shares: Floats) -> Floats:
    return np.asarray(np.interp(shares * (len(ordered) - 1), np.arange(len(ordered)), ordered))


def monte_carlo_error(draws: Floats, se: float) -> float:
    """The standard error of `se` itself that comes of having only so many draws: se √((kurtosis − 1) / 4B)."""
    squares = np.square(draws - draws.mean())
    return float(squares.std() / (2 * se * np.sqrt(len(draws)))) if se else 0.0
