"""The default interval of a smooth quantity: Student's t on its effective degrees of freedom, bent by its range."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.fft import dct
from scipy.special import stdtr, stdtrit

from resample_pipeline.analysis.quantities import SHARE, Range
from resample_pipeline.arrays import Floats, Ints, snapped
from resample_pipeline.data.strata import Strata

LEAST_COSINES = 3
FARTHEST = 50  # on the log scale, short of overflow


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
        if variance > 0 and in_time:
            variance, df = _cosine_variance(centred)
        # The variance of a plain share of rows follows from its value, and has no noise of its own.
        is_binomial = limits == SHARE and np.isclose(variance * (units - 1), estimate * (1 - estimate), atol=0)
        noise = (np.square(squares / squares.sum()).sum() - 1 / units) / 2 if variance > 0 and not is_binomial else 0
        return cls(estimate, variance, 1 / max(1 / df, noise), limits, units)

    @classmethod
    def in_strata(cls, estimate: float, dfbeta: Floats, limits: Range, strata: Strata) -> "TInterval":
        """The same within each stratum. Its n changes are only n − 1 free ones, and count for that much more noise."""
        units, squares = len(dfbeta), np.square(strata.deviations(dfbeta))
        total = squares.sum()
        noise = strata.inflation @ (np.square(squares / total) - 1 / len(squares) ** 2) / 2 if total > 0 else 0
        return cls(estimate, total * (1 - 1 / units) ** 2, 1 / max(1 / strata.df, noise), limits, units)

    def allowing_for(self, leverages: Floats) -> "TInterval":
        """The wider at 95% of this jackknife interval and the one that the units' partial leverages h imply.

        Under even noise a unit's squared change has mean h / (1 − h) of the true variance. Their sum is the jackknife's
        upward bias, and their effective count is its degrees of freedom.
        """
        expected = leverages / (1 - leverages).clip(1e-12)
        bias = expected.sum()
        by_design = replace(self, variance=self.variance / bias, df=bias**2 / (expected @ expected))
        return max(self, by_design, key=lambda interval: interval.variance * stdtrit(interval.df, 0.975) ** 2)

    def interval(self, level: float, null: float, *, on_link: bool = False) -> tuple[float, float, float]:
        """The two ends, and the p-value.

        On the scale of the log or log odds, where the SE is s, the ends are ± 2 asinh(t s / 2) (Newcombe, 2001).
        A model's prediction is normal `on_link`, and there they are ± t s.
        """
        below, above = snapped(np.abs(np.subtract(self.limits, self.estimate)), abs(self.estimate))
        down, up = np.sqrt(self.variance) / [below, above] if below and above else (0, 0)
        # Were the truth the estimate + δ, the variance would be v₀ + v₁ δ − v₂ δ².
        v0, v1, v2 = self.variance, np.sqrt(self.variance) * (down - up), down * up
        if self.limits == SHARE and not (below and above):  # no event, or nothing else: each unit is one trial
            v0, v1, v2 = 0, (above - below) / self.units, 1 / self.units
        # A limit is often read off the data, so it is no evidence against a null that lies on it.
        distance, is_inside = null - self.estimate, self.limits[0] < null < self.limits[1]
        statistic = abs(distance) / np.sqrt(v0 + is_inside * (v1 - v2 * distance) * distance) if distance else 0
        t = stdtrit(self.df, (1 + level) / 2)
        if on_link and (half := (down + up) / 2):
            t = np.sinh(min(t * half, FARTHEST)) / half
            statistic = np.arcsinh(statistic * half) / half if is_inside else np.inf
        low, high = self.estimate + np.sort(np.roots([1 / t**2 + v2, -v1, -v0]).real)
        return low, high, float(2 * stdtr(self.df, -statistic))


def _cosine_variance(series: Floats) -> tuple[float, int]:
    """The variance of a series' total from its slowest cosines, and their number (Lazarus and others, 2018).

    They are as many as hold a quarter of its squares, which is few if it is persistent, and at most 0.4 T^(2/3).
    """
    times, running = len(series), np.square(dct(series, norm="ortho")[1:]).cumsum()
    count = min(int(running.searchsorted(running[-1] / 4)) + 1, round(0.4 * times ** (2 / 3)))
    count = min(max(count, LEAST_COSINES), times - 1)
    return times * running[count - 1] / count, count
