"""Penalised logistic or Poisson regression beside a column of many levels, with no dummy ever made."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
from scipy.sparse import csr_array

from resample_pipeline.arrays import Floats, Ints, weights_or_ones
from resample_pipeline.models.base import Training, UnfitError
from resample_pipeline.models.numerics.likelihoods import Normal
from resample_pipeline.models.numerics.newton import CONVERGED, MOST_STEPS

BRISK = 0.25  # while each step is under this share of the last, the Hessian is kept
ROUNDING = 1e-13


class LevelNewton:
    """Minimises half the mean deviance plus Σ λ θᵀCθ / 2, with a θ for each feature and then for each level.

    C is the likelihood's `centring`. Each level has its own small block of the Hessian. Those are eliminated, which
    leaves a system of the features alone.
    """

    def __init__(self, x: Floats, codes: Ints, likelihood: Normal, training: Training) -> None:
        self.x, self.codes, self.likelihood, self.features = x, codes, likelihood, training.features
        self.targets = likelihood.encode(training.target)
        weights = weights_or_ones(training.weights, len(x))
        self.shares = weights / weights.sum()
        self.by_level = csr_array((np.ones(len(x)), (codes, np.arange(len(x)))))
        self.centring = likelihood.centring()

    def path(self, penalties: Floats) -> Floats:
        """(penalties, outputs, columns), for λ (penalties, columns) that fall. Each fit starts from the last."""
        fits: list[Floats] = [np.zeros((self.likelihood.outputs, penalties.shape[1]))]
        for penalty in penalties:
            fits.append(self._minimum(penalty, fits[-1]) if self.likelihood.outputs else fits[-1])
        return np.array(fits[1:])

    def predictor(self, theta: Floats) -> Floats:
        """(outputs, rows), less any offset."""
        slopes, effects = np.split(theta, [self.x.shape[1]], axis=1)
        return slopes @ self.x.T + effects[:, self.codes]

    def _minimum(self, penalty: Floats, theta: Floats) -> Floats:
        value, means = self._objective(penalty, theta)
        solve, last_length = self._solver(penalty, means), np.inf
        for _ in range(MOST_STEPS):
            residuals = (self.targets - means) * self.shares
            slopes = np.hstack([np.dot(residuals, self.x), (self.by_level @ residuals.T).T])
            step = solve(slopes - self.centring @ theta * penalty)
            length = np.sqrt(np.square(self.predictor(step)).sum(axis=0) @ self.shares)
            if length < CONVERGED:
                return theta + step
            while (trial := self._objective(penalty, theta + step))[0] > value + ROUNDING * (1 + abs(value)):
                step /= 2
            theta, (value, means) = theta + step, trial
            if length > BRISK * last_length:
                solve = self._solver(penalty, means)
            last_length = length
        raise UnfitError("its fit does not converge")

    def _objective(self, penalty: Floats, theta: Floats) -> tuple[float, Floats]:
        """With the means."""
        predictor = self.features.plus_offset(self.predictor(theta))
        losses = self.likelihood.cumulant(predictor) - (self.targets * predictor).sum(axis=0)
        paid = (self.centring @ theta * theta).sum(axis=0) @ penalty / 2
        return losses @ self.shares + paid, self.likelihood.mean(predictor)

    def _solver(self, penalty: Floats, means: Floats) -> Callable[[Floats], Floats]:
        """From the objective's downward slopes to Newton's step."""
        outputs, size, levels = len(means), self.x.shape[1], self.by_level.shape[0]
        of_features = np.empty((outputs, size, outputs, size))
        crossed, of_levels = np.empty((levels, outputs, outputs, size)), np.empty((levels, outputs, outputs))
        for first, second in combinations_with_replacement(range(outputs), 2):
            curvatures = self.shares * self.likelihood.curvature(means, first, second)
            weighted = self.x * curvatures[:, None]
            of_features[first, :, second] = of_features[second, :, first] = np.dot(weighted.T, self.x)
            crossed[:, first, second] = crossed[:, second, first] = self.by_level @ weighted
            of_levels[:, first, second] = of_levels[:, second, first] = self.by_level @ curvatures
        inverses = np.linalg.inv(of_levels + penalty[size:, None, None] * self.centring)
        width, crossed = outputs * size, crossed.reshape(levels, outputs, -1)
        pulls = (inverses @ crossed).reshape(levels * outputs, width)
        schur = of_features.reshape(width, width) + np.kron(self.centring, np.diag(penalty[:size]))
        inverse = np.linalg.inv(schur - crossed.reshape(pulls.shape).T @ pulls)

        def solve(slopes: Floats) -> Floats:
            level_slopes = slopes[:, size:].T
            step = inverse @ (slopes[:, :size].ravel() - level_slopes.ravel() @ pulls)
            level_steps = (inverses @ level_slopes[..., None])[..., 0] - (pulls @ step).reshape(levels, outputs)
            return np.hstack([step.reshape(outputs, size), level_steps.T])

        return solve
