"""The wild cluster bootstrap's test with the null imposed, and the interval that inverts it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from resample_pipeline.arrays import Array, Floats, slices

TIED = 1e-9  # a draw that weights all groups alike gives the data again, up to rounding
DOUBLINGS, HALVINGS = 20, 20


@dataclass(frozen=True, eq=False)
class Scores:
    """Of a least-squares estimate x′Wy. Index 0 is for the residuals e, and 1 for x / x′Wx.

    Where the null is the estimate less δ, the restricted fit's residuals are u = e + δ x / x′Wx.
    """

    sums: Floats  # (2, groups): each group's x′Wu
    refitted: Floats  # (2, groups, groups): the first group's x′Wû, where û is the fit to the second's u alone


@dataclass(frozen=True, eq=False)
class NullImposed:
    """A draw weights each group's u by v. Its estimate less the null, v·sums, and its groups' scores,
    v sums − refitted v, are linear in δ. So its squared t is a ratio of quadratics in δ, and no null needs a refit
    (Roodman, MacKinnon, Nielsen and Webb, 2019). Here δ is counted in the data's own standard errors."""

    estimate: float
    se: float  # the cluster sandwich's, with no correction
    numerators: Floats  # (2, draws), by power of δ
    variances: Floats  # (3, draws)

    @classmethod
    def of(cls, estimate: float, scores: Scores, weights: Array) -> Self:
        """`weights` are (draws, groups)."""
        se = float(np.linalg.norm(scores.sums[0]))
        units = np.array([[1 / se], [1]])
        sums, refitted = scores.sums * units, scores.refitted * units[..., None]
        to_scores = sums[..., None] * np.eye(sums.shape[1]) - refitted
        numerators, variances = np.empty((2, len(weights))), np.empty((3, len(weights)))
        for block in slices(len(weights), weights.shape[1]):
            drawn = weights[block].astype(float)
            constant, linear = drawn @ to_scores.mT
            numerators[:, block] = sums @ drawn.T
            variances[:, block] = (
                np.vecdot(constant, constant),
                2 * np.vecdot(constant, linear),
                np.vecdot(linear, linear),
            )
        return cls(estimate, se, numerators, variances)

    def p_value(self, t: float) -> float:
        """The share of draws whose t is as far from 0 as the data's. The data count as one."""
        powers = np.array([1, t, t * t])
        is_as_far = np.square(powers[:2] @ self.numerators) >= (1 - TIED) * t * t * (powers @ self.variances)
        return (int(is_as_far.sum()) + 1) / (len(is_as_far) + 1)

    def interval(self, level: float, null: float, *, on_link: bool = False) -> tuple[float, float, float]:
        """The two ends, and the p-value. An end is infinite where the groups are too few to reject anything.

        Least squares has no link but the identity.
        """
        low, high = (self.estimate - self.se * self._critical(1 - level, sign) for sign in (1, -1))
        return low, high, self.p_value((self.estimate - null) / self.se)

    def _critical(self, alpha: float, sign: int) -> float:
        steps = sign * 2.0 ** np.arange(DOUBLINGS)
        kept, rejected = 0.0, next((t for t in steps if self.p_value(t) <= alpha), None)
        if rejected is None:
            return sign * np.inf
        for _ in range(HALVINGS):
            middle = (kept + rejected) / 2
            kept, rejected = (kept, middle) if self.p_value(middle) <= alpha else (middle, rejected)
        return float(rejected)
