"""Ensemble Bayesian model averaging (Montgomery, Hollenbach and Ward, 2012).

Members' predictions are (members, rows): numbers, or the probabilities of the positive class.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.data.expressions import expit
from resample_pipeline.models.numerics.likelihoods import Classes
from resample_pipeline.models.numerics.newton import Newton
from resample_pipeline.models.transform import least_possible

CLIP, TOLERANCE, MOST_STEPS = 1e-4, 1.5e-8, 10_000


@dataclass(frozen=True, eq=False)
class Blend:
    weights: Floats
    intercepts: Floats
    slopes: Floats
    is_binary: bool
    least: float = -np.inf  # that the target can be

    def calibrated(self, predictions: Floats) -> Floats:
        lines = self.intercepts[:, None] + self.slopes[:, None] * _scores(predictions, self.is_binary)
        return np.asarray(expit(lines) if self.is_binary else lines.clip(self.least))

    def __call__(self, predictions: Floats) -> Floats:
        return self.weights @ self.calibrated(predictions)

    @classmethod
    def fit(
        cls, predictions: Floats, target: Floats, shares: Floats, wisdom: float, *, is_binary: bool, calibrates: bool
    ) -> Self:
        """Calibrates each member, then finds the weights by EM. `shares` are the rows' sampling weights."""
        count, shares = len(predictions), shares / shares.mean()
        scores, weights = _scores(predictions, is_binary), np.full(count, 1 / count)
        lines = np.array([_calibration(row, target, shares, is_binary) if calibrates else (0.0, 1.0) for row in scores])
        even = cls(weights, lines[:, 0], lines[:, 1], is_binary, least_possible(target))
        means = even.calibrated(predictions)
        squares, last = np.square(means - target), -np.inf
        nearest, variance = squares.min(axis=0), max(float(target.var()), 1e-300)
        floor, beyond = 1e-24 * variance, nearest - squares
        for _ in range(MOST_STEPS):
            # Densities are relative to each row's nearest member, so that none underflows.
            densities = (1 - np.sqrt(squares)).clip(1e-300) if is_binary else np.exp(beyond / (2 * variance))
            mixture = (weights @ densities).clip(1e-300)
            common = 0 if is_binary else (nearest / variance + np.log(2 * np.pi * variance)) / 2
            likelihood = shares @ (np.log(mixture) - common)
            if abs(likelihood - last) <= TOLERANCE * (1 + abs(likelihood)):
                break
            posterior = densities * np.outer((1 - wisdom) * weights, shares / mixture) + wisdom / count * shares
            weights, last = posterior.sum(axis=1) / posterior.sum(), likelihood
            variance = max(np.vdot(posterior, squares) / len(target), floor)
        return replace(even, weights=weights)


def _scores(predictions: Floats, is_binary: bool) -> Floats:
    if not is_binary:
        return predictions
    clipped = predictions.clip(CLIP, 1 - CLIP)
    return np.asarray(np.log(clipped / (1 - clipped)))


def _calibration(scores: Floats, target: Floats, shares: Floats, is_binary: bool) -> tuple[float, float]:
    """A line with a slope of 0 or more. A held-out mean falls as its own row rises, so a negative slope would
    read the target back."""
    centre, mean = np.average(scores, weights=shares), np.average(target, weights=shares)
    spread = np.sqrt(np.average(np.square(scores - centre), weights=shares))
    covariance = np.average((scores - centre) * (target - mean), weights=shares)
    if covariance <= 0 or spread <= 1e-12 * abs(centre):
        return float(_scores(np.array(mean), is_binary)), 0.0
    level, slope = mean, covariance / spread
    if is_binary:
        z = np.column_stack([np.ones(len(scores)), (scores - centre) / spread])
        level, slope = Newton(z, Classes(np.arange(2), 2)).fit(target[None], shares).theta[0]
    return level - slope * centre / spread, slope / spread


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A blend of what several jobs predict, each as (candidates, rows) and then classes."""

    blend: Blend
    positive: int

    def __call__(self, parts: list[Floats]) -> Floats:
        if not self.blend.is_binary:
            return self.blend(np.concatenate(parts))
        chance = self.blend(np.concatenate([part[..., self.positive] for part in parts]))
        return np.column_stack([chance if k == self.positive else 1 - chance for k in range(2)])
