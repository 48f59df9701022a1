"""How a linear predictor becomes a mean, for each kind of target.

Arrays of predictors and means are (..., outputs, rows). There is one output, except for three classes or more.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from resample_pipeline.arrays import Array, Floats, Ints


class Normal:
    outputs = 1
    is_quadratic = True
    has_ratios = False  # whether a coefficient's exponential is a ratio of rates or odds

    def encode(self, target: Array) -> Floats:
        return np.asarray(target)[..., None, :]

    def mean(self, predictor: Floats) -> Floats:
        """May overwrite `predictor`."""
        return predictor

    def curvature(self, mean: Floats, first: int, second: int) -> Floats:
        """The slope of one output's mean in another's predictor: (..., rows)."""
        return np.ones_like(mean[..., 0, :])

    def cumulant(self, predictor: Floats) -> Floats:
        """(..., rows): the function whose slope is the mean."""
        raise NotImplementedError

    def centring(self) -> Floats:
        """(outputs, outputs): for a ridge on the classes' coefficients round their mean, so that none is special."""
        return np.eye(self.outputs) - 1 / (self.outputs + 1)

    def skew(self, mean: Floats) -> Floats:
        """The slope of a single output's curvature in its predictor, as a multiple of that curvature."""
        raise NotImplementedError

    def possible(self, targets: Floats, mean: Floats, least: float) -> Floats:
        """A mean that gives no chance to what has under `least` and is not observed, and is otherwise even."""
        raise NotImplementedError

    def predictions(self, mean: Floats) -> Floats:
        """(..., rows), and then classes if there are any."""
        return mean[..., 0, :]

    def response(self, mean: Floats, positive: int) -> Floats:
        """(..., rows): the mean, or the probability of class `positive`."""
        return mean[..., 0, :]

    def response_slopes(self, mean: Floats, positive: int) -> Floats:
        """(..., outputs, rows): the slope of `response` in each predictor."""
        return self.curvature(mean, 0, 0)[..., None, :]

    def simulate(self, mean: Floats, draws: int, rng: np.random.Generator) -> Array:
        """(draws, rows): targets with this mean, where the mean alone settles their distribution."""
        raise NotImplementedError

    def log(self, targets: Floats, mean: Floats) -> float:
        """The log likelihood of encoded targets, where the mean alone settles their distribution."""
        raise NotImplementedError

    def scale(self, target: Floats) -> float:
        """About the size of one row's curvature."""
        return 1

    def start(self, target: Floats, weights: Floats | None) -> Floats:
        """The intercepts from which Newton's method sets out."""
        return np.zeros(self.outputs)

    def refit(self, z: Floats, target: Array, weights: Floats | None) -> Floats:
        """scikit-learn's coefficients: (outputs, columns)."""
        from sklearn.linear_model import LinearRegression

        centre = target.mean() / z[0, 0]  # the first column is constant
        theta = LinearRegression(fit_intercept=False).fit(z, target - centre * z[:, 0], weights).coef_
        theta[0] += centre
        return np.atleast_2d(theta)


class Counts(Normal):
    is_quadratic = False
    has_ratios = True

    def mean(self, predictor: Floats) -> Floats:
        return np.exp(np.minimum(predictor, 300, out=predictor), out=predictor)

    def curvature(self, mean: Floats, first: int, second: int) -> Floats:
        return mean[..., 0, :]

    def cumulant(self, predictor: Floats) -> Floats:
        return self.mean(predictor.copy())[..., 0, :]

    def skew(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def possible(self, targets: Floats, mean: Floats, least: float) -> Floats:
        return np.asarray(1.0 * ((mean >= least) | (targets > 0)))

    def log(self, targets: Floats, mean: Floats) -> float:
        return float((xlogy(targets, mean) - mean - gammaln(targets + 1)).sum())

    def scale(self, target: Floats) -> float:
        return max(float(target.mean()), 1e-3)

    def start(self, target: Floats, weights: Floats | None) -> Floats:
        return np.log(np.maximum(np.average(target, axis=-1, weights=weights), 1e-300))

    def refit(self, z: Floats, target: Array, weights: Floats | None) -> Floats:
        from sklearn.linear_model import PoissonRegressor

        scale = target.mean()
        estimator = PoissonRegressor(alpha=0, fit_intercept=False, solver="newton-cholesky", tol=1e-10)
        theta = estimator.fit(z, target / scale, weights).coef_
        theta[0] += np.log(scale) / z[0, 0]
        return np.atleast_2d(theta)

    def simulate(self, mean: Floats, draws: int, rng: np.random.Generator) -> Array:
        return rng.poisson(mean[0], (draws, mean.shape[1])).astype(float)


@dataclass(frozen=True, eq=False)
class Classes(Normal):
    """Log odds of each class in order[1:] against order[0]. Classes not in `order` have probability 0."""

    order: Ints
    classes: int
    is_quadratic = False
    has_ratios = True

    @property
    def outputs(self) -> int:  # type: ignore[override]
        return len(self.order) - 1

    def encode(self, target: Array) -> Floats:
        return np.asarray(target[..., None, :] == self.order[1:, None], dtype=float)

    def mean(self, predictor: Floats) -> Floats:
        if self.outputs == 1:
            with np.errstate(over="ignore"):
                odds = np.exp(np.negative(predictor, out=predictor), out=predictor)
            odds += 1
            return np.divide(1, odds, out=odds)
        peak = predictor.max(axis=-2, keepdims=True, initial=0)
        odds = np.exp(predictor - peak)
        return np.asarray(odds / (np.exp(-peak) + odds.sum(axis=-2, keepdims=True)))

    def curvature(self, mean: Floats, first: int, second: int) -> Floats:
        slope = (first == second) - mean[..., second, :]
        slope *= mean[..., first, :]
        return slope

    def cumulant(self, predictor: Floats) -> Floats:
        return np.asarray(np.logaddexp.reduce(predictor, axis=-2, initial=0))

    def skew(self, mean: Floats) -> Floats:
        return 1 - 2 * mean

    def possible(self, targets: Floats, mean: Floats, least: float) -> Floats:
        others = (mean >= least) | (targets > 0)
        reference = (mean.sum(axis=-2) <= 1 - least) | ~targets.any(axis=-2)
        return np.asarray(others / (others.sum(axis=-2) + reference)[..., None, :])

    def log(self, targets: Floats, mean: Floats) -> float:
        of_reference = (1 - targets.sum(axis=-2)) * (1 - mean.sum(axis=-2))
        chances = (targets * mean).sum(axis=-2) + of_reference
        return float(np.log(chances.clip(np.finfo(float).tiny)).sum())

    def predictions(self, mean: Floats) -> Floats:
        probabilities = np.zeros((*mean.shape[:-2], mean.shape[-1], self.classes))
        probabilities[..., self.order[1:]] = mean.mT
        probabilities[..., self.order[0]] = (1 - mean.sum(axis=-2)).clip(0)
        return probabilities

    def response(self, mean: Floats, positive: int) -> Floats:
        output = np.flatnonzero(self.order[1:] == positive)
        return mean[..., output[0], :] if len(output) else 1 - mean.sum(axis=-2)

    def response_slopes(self, mean: Floats, positive: int) -> Floats:
        return np.asarray(self.response(mean, positive)[..., None, :] * ((self.order[1:, None] == positive) - mean))

    def refit(self, z: Floats, target: Array, weights: Floats | None) -> Floats:
        from sklearn.linear_model import LogisticRegression

        estimator = LogisticRegression(C=np.inf, fit_intercept=False, solver="newton-cholesky", tol=1e-10)
        theta = estimator.fit(z, np.arange(1, len(self.order)) @ self.encode(target), weights).coef_
        return np.asarray(theta if self.outputs == 1 else theta[1:] - theta[0])

    def simulate(self, mean: Floats, draws: int, rng: np.random.Generator) -> Array:
        passed = (rng.random((draws, 1, mean.shape[1])) >= mean.cumsum(axis=0)).sum(axis=1)
        return np.asarray(np.roll(self.order, -1)[passed])
