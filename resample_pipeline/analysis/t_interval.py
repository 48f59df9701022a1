"""The default interval of a smooth quantity: Student's t on its effective degrees of freedom, bent by its range."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct
from scipy.special import stdtr, stdtrit

from resample_pipeline.analysis.quantities import SHARE, Range
from resample_pipeline.arrays import Floats, Ints, snapped

LEAST_COSINES = 3


@dataclass(frozen=True)
class TInterval:
    """The values that a t test does not reject, where the variance shrinks in step with the distance to each limit.

    That is estimate ± t · SE with no limits, and Wilson's (1927) interval for a share.
    """

    estimate: float
    variance: float
    df: float
    limits: Range
    units: int

    @classmethod
    def of_jackknife(
        cls, estimate: float, dfbeta: Floats, limits: Range, strata: Ints | None, *, in_time: bool
    ) -> "TInterval":
        """From the change without each unit. Skew, leverage and uneven groups all show as a few large changes d,
        which leave Satterthwaite's (1946) 2 / (Σd⁴ / (Σd²)² − 1 / n) degrees of freedom."""
        units = len(dfbeta)
        means = dfbeta.mean(keepdims=True) if strata is None else np.bincount(strata, dfbeta) / np.bincount(strata)
        centred, df = dfbeta - (means if strata is None else means[strata]), max(units - len(means), 1)
        squares = np.square(centred)
        variance = squares.sum() * (units - 1) ** 2 / (units * df)
        if variance and in_time:
            variance, df = _cosine_variance(centred)
        # The variance of a plain share of rows follows from its value, and has no noise of its own.
        is_binomial = limits == SHARE and np.isclose(variance * (units - 1), estimate * (1 - estimate), atol=0)
        noise = (np.square(squares / squares.sum()).sum() - 1 / units) / 2 if variance and not is_binomial else 0
        return cls(estimate, variance, 1 / max(1 / df, noise), limits, units)

    def _variance_terms(self) -> Floats:
        """Were the truth the estimate + δ, the variance would be v₀ + v₁ δ − v₂ δ²."""
        below, above = snapped(np.abs(np.subtract(self.limits, self.estimate)), abs(self.estimate))
        if below and above:
            return np.multiply(self.variance, [1, 1 / below - 1 / above, 1 / (below * above)])
        if self.limits == SHARE:  # no event, or nothing else: each unit is one trial
            return np.divide([0, above - below, 1], self.units)
        return np.array([self.variance, 0, 0])

    def interval(self, level: float, null: float) -> tuple[float, float, float]:
        """The two ends, and the p-value."""
        terms, distance = self._variance_terms(), null - self.estimate
        v0, v1, v2 = stdtrit(self.df, (1 + level) / 2) ** 2 * terms
        low, high = self.estimate + (v1 / 2 + np.array([-1, 1]) * np.sqrt(v1**2 / 4 + v0 * (1 + v2))) / (1 + v2)
        # A limit is often read off the data, so it is no evidence against a null that lies on it.
        variance = terms @ [1, distance, -(distance**2)] if self.limits[0] < null < self.limits[1] else terms[0]
        return low, high, float(2 * stdtr(self.df, -abs(distance) / np.sqrt(variance))) if distance else 1.0


def _cosine_variance(series: Floats) -> tuple[float, int]:
    """The variance of a series' total from its slowest cosines, and their number (Lazarus and others, 2018).

    They are as many as hold a quarter of its squares, which is few if it is persistent, and at most 0.4 T^(2/3).
    """
    times, running = len(series), np.square(dct(series, norm="ortho")[1:]).cumsum()
    count = min(int(running.searchsorted(running[-1] / 4)) + 1, round(0.4 * times ** (2 / 3)))
    count = min(max(count, LEAST_COSINES), times - 1)
    return times * running[count - 1] / count, count
