"""Fits with a faint penalty, which gives a separated one a single answer."""

import numpy as np

from resample_pipeline.arrays import Floats, Mask
from resample_pipeline.models.numerics.algebra import null_spaces, whiten
from resample_pipeline.models.numerics.newton import (
    CONVERGED,
    OVERSHOT,
    LatestHessians,
    Newton,
    Solution,
    has_converged,
    in_bases,
)

FAINT_PENALTY = 1e-8  # on the linear predictor's mean square, so that no order or name of columns or classes matters
ALL_BUT_CERTAIN = 1e-4  # the penalty leaves a separated row a smaller residual
HELD = 0.1  # a predictor that moves so far as the penalty falls by a factor of e is the penalty's doing
MOST_STEPS, MOST_TRIALS = 300, 60
UNDERSHOT, LONGEST = 0.25, 4  # the slope at a step's end, as a share of that at its start; and its most stretch


class Faint:
    """Arguments are as for `Newton.solve`. Along a separation a step may be far too short or too long, so its
    length is searched for."""

    def __init__(self, newton: Newton, targets: Floats) -> None:
        self.newton, self.targets, self.likelihood = newton, targets, newton.likelihood
        self.penalty = FAINT_PENALTY * np.kron(self.likelihood.centring(), np.eye(newton.z.shape[1]))

    def solve(self, weights: Floats, start: Floats, bases: Floats | None = None) -> tuple[Floats, Mask]:
        """θ, with NaN where it does not converge, and whether only the penalty holds it there."""
        newton, count = self.newton, len(weights)
        scales = np.array([row.sum() * self.likelihood.scale(self.targets @ row / row.sum()) for row in weights])
        solved, fading = np.full(start.shape, np.nan), np.zeros(start.shape)
        active, frames = np.arange(count), bases
        theta: Floats = start.copy()
        lengths: Floats = np.full(count, np.inf)
        latest, predictors = LatestHessians(newton, count), newton.predictors(start, bases)
        means = self.likelihood.mean(predictors.copy())
        for _ in range(MOST_STEPS):
            shares: Floats = weights[active] / scales[active, None]
            pulls = theta @ self.penalty
            gradients: Floats = newton.gradients((self.targets - means) * shares[:, None], frames) - pulls
            hessians = in_bases(latest(means, weights[active], active) / scales[active, None, None], frames)
            hessians += self.penalty
            steps, fading[active] = np.moveaxis(np.linalg.solve(hessians, np.stack([gradients, pulls], axis=2)), 2, 0)
            last_lengths, lengths = lengths, np.linalg.norm(steps, axis=1)
            going = ~has_converged(lengths, last_lengths, 10 * CONVERGED)
            solved[active[~going]] = (theta + steps)[~going]
            if not going.all():
                active, kept = active[going], (theta, steps, gradients, predictors, shares, lengths)
                theta, steps, gradients, predictors, shares, lengths = (values[going] for values in kept)
                frames = None if bases is None else bases[active]
            if not len(active):
                break
            moves = newton.times(steps, frames)
            stretch, means = self._searched(theta, steps, gradients, predictors, moves, shares)
            theta += stretch[:, None] * steps
            predictors += stretch[:, None, None] * moves
        return solved, (np.linalg.norm(fading, axis=1) * np.sqrt(len(newton.z)) > HELD) & ~np.isnan(solved[:, 0])

    def _searched(
        self, theta: Floats, steps: Floats, gradients: Floats, predictors: Floats, moves: Floats, shares: Floats
    ) -> tuple[Floats, Floats]:
        """The multiple of each step at which the slope along it is near 0, by bisection, and the means there."""
        first, pulls, pushes = np.vecdot(gradients, steps), steps @ self.penalty, moves * shares[:, None]
        low, high, stretch = np.zeros(len(steps)), np.full(len(steps), np.inf), np.ones(len(steps))
        means, left = np.empty(moves.shape), np.arange(len(steps))
        for trial in range(MOST_TRIALS):
            if trial:
                stretch[left] = np.where(np.isinf(high), 2 * low, (low + high) / 2)[left]
            means[left] = self.likelihood.mean(predictors[left] + stretch[left, None, None] * moves[left])
            slopes = np.vecdot(self.targets - means[left], pushes[left]).sum(axis=1)
            slopes -= np.vecdot(theta + stretch[:, None] * steps, pulls)[left]
            is_long = ~(slopes >= OVERSHOT * first[left])
            is_short = (slopes > UNDERSHOT * first[left]) & (stretch < np.minimum(LONGEST, 0.85 * high))[left]
            high[left[is_long]], low[left[is_short]] = stretch[left[is_long]], stretch[left[is_short]]
            if not len(left := left[is_long | is_short]):
                break
        return stretch, means

    def separation(self, theta: Floats, weights: Floats, bases: Floats | None = None) -> tuple[Solution, Mask]:
        """With the null space of what is left when all that is near certain is taken as certain, and those rows."""
        possible = self.likelihood.possible(self.targets, self.newton.means(theta, bases), ALL_BUT_CERTAIN)
        hessians = in_bases(self.newton.hessians(possible, weights) / weights.sum(axis=1)[:, None, None], bases)
        is_certain = (possible == self.targets).all(axis=1) & (self.likelihood.curvature(possible, 0, 0) == 0)
        return Solution(theta, null_spaces(whiten(hessians), hessians)), is_certain
