"""Intervals and p-values from the draws of one quantity."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from resample_pipeline.arrays import Floats

P_VALUE_STEPS = 400


@dataclass(frozen=True, eq=False)
class Distribution:
    estimate: float
    draws: Floats  # the usable ones
    df: float  # of their spread: they are stretched from a normal's tails to those of this t
    units: float  # how many independent ones the spread rests on
    jackknife: Floats | None = None  # the estimate without each unit
    pivots: Floats | None = None  # each draw's (draw − estimate) / its own jackknife SE
    jackknife_se: float = np.nan

    @property
    def se(self) -> float:
        return float(self.draws.std(ddof=1))

    def studentised(self, jackknife_se: float, draws_se: Floats) -> "Distribution":
        """With the pivots, if the jackknife sees any spread. A draw with no SE of its own counts as extreme."""
        if not jackknife_se > 1e-8 * self.se:
            return self
        deviations = self.draws - self.estimate
        pivots = np.where(draws_se > 1e-8 * jackknife_se, deviations / draws_se, np.copysign(np.inf, deviations))
        return replace(self, pivots=pivots, jackknife_se=jackknife_se)

    def bounds(self, method: str, alphas: Floats) -> Floats:
        """(2, alphas): the interval at each level 1 − α. NaN or infinite where the method is undefined."""
        tails = np.array([alphas / 2, 1 - alphas / 2])
        match method:
            case "percentile":
                return self._stretched(tails, self.df)
            case "expanded":  # Hesterberg (2015): for a mean of normal rows, it is the t interval
                units = max(self.units, 2)
                return self._stretched(tails, units - 1, 1 / np.sqrt(1 - 1 / units))
            case "basic":
                return 2 * self.estimate - self._stretched(tails[::-1], self.df)
            case "normal":
                return np.asarray(self.estimate + self.se * stdtrit(self.df, tails))
            case "bca" if self.jackknife is not None:
                return _quantiles(self.draws, self._accelerated(self.jackknife, tails))
            case "studentized" if self.pivots is not None:
                return self.estimate - self.jackknife_se * _quantiles(self.pivots, tails[::-1])
            case "symmetric" if self.pivots is not None:
                half_width = self.jackknife_se * _quantiles(np.abs(self.pivots), 1 - alphas)
                return np.array([self.estimate - half_width, self.estimate + half_width])
        return np.full(tails.shape, np.nan)

    def _stretched(self, tails: Floats, df: float, factor: float = 1) -> Floats:
        """Percentiles, moved away from the estimate by `factor`, and by as much as t's are further out than z's."""
        ends, lower = _quantiles(self.draws, tails), tails.min(axis=0).clip(max=0.499)
        stretch = factor * (stdtrit(df, lower) / ndtri(lower) if df < np.inf else 1)
        return np.asarray(ends + (stretch - 1) * (ends - self.estimate))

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


def _quantiles(values: Floats, shares: Floats) -> Floats:
    return np.asarray(np.interp(shares * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def monte_carlo_error(draws: Floats, se: float) -> float:
    """The standard error of `se` itself that comes of having only so many draws: se √((kurtosis − 1) / 4B)."""
    squares = np.square(draws - draws.mean())
    return float(squares.std() / (2 * se * np.sqrt(len(draws)))) if se else 0.0
