"""Ridge's fits where a column of many levels stays codes. They are those of its standardised dummies."""

import numpy as np

from resample_pipeline.arrays import Floats, weights_or_ones
from resample_pipeline.models.base import Piped, Predictor, Training
from resample_pipeline.models.numerics.algebra import trusted
from resample_pipeline.models.numerics.level_newton import LevelNewton
from resample_pipeline.models.numerics.shrunk_levels import ShrunkLevels
from resample_pipeline.models.penalised.base import Penalty
from resample_pipeline.models.penalised.least_squares import Affine
from resample_pipeline.models.regression.absorbed import OneRowOut, WithEffects, singletons, with_average
from resample_pipeline.models.regression.logistic import class_likelihood


def beside_levels(training: Training, alphas: Floats | np.floating) -> Predictor:
    """With an axis of candidates if `alphas` has one."""
    return _of_classes(training, alphas) if training.classes else RidgeBesideLevels(training).fit(alphas)


def _variances(training: Training) -> Floats:
    """Of each level's dummy in the reference rows, where an unknown level has the training share of each."""
    ((name, codes),) = training.features.absorbed.items()
    masses = np.bincount(training.reference.absorbed[name] + 1, training.reference_weights)
    unknown, known = masses[0] / masses.sum(), masses[1:] / masses.sum()
    fills = np.bincount(codes, minlength=len(known)) / len(codes)
    return np.asarray(known + unknown * np.square(fills) - np.square(known + unknown * fills))


def _of_classes(training: Training, alphas: Floats | np.floating) -> Predictor:
    ((name, codes),), likelihood = training.features.absorbed.items(), class_likelihood(training)
    scaled, variances = Penalty.standardiser(training), _variances(training)[: codes.max() + 1]
    x = np.column_stack([np.ones(len(training)), scaled(training.features.x)])
    factors = np.concatenate([[0], np.ones(x.shape[1] - 1), np.where(variances > 0, variances, 1)])
    if likelihood.outputs == 1:  # two classes have one vector of coefficients, and not half of it each
        factors *= 2
    order = np.argsort(-np.ravel(alphas))
    path = LevelNewton(x, codes, likelihood, training).path(np.outer(np.ravel(alphas)[order], factors))
    theta = path[order.argsort()].reshape(*alphas.shape, *path.shape[1:])
    intercepts, slopes, effects = np.split(theta, [1, x.shape[1]], axis=-1)
    of_features = Affine(scaled.centre, intercepts, slopes * scaled.scale)
    predictor = WithEffects(of_features, {name: with_average(effects, codes)})
    return Piped(predictor, likelihood.mean, likelihood.predictions)


class RidgeBesideLevels:
    """For numbers."""

    def __init__(self, training: Training) -> None:
        ((self.name, self.codes),) = training.features.absorbed.items()
        self.training, self.scaled, self.middle = training, Penalty.standardiser(training), np.median(training.target)
        table = np.column_stack(
            [np.ones(len(training)), self.scaled(training.features.x), training.target - self.middle]
        )
        weights = weights_or_ones(training.weights, len(training)).copy()
        self.levels = ShrunkLevels(table, self.codes, weights, _variances(training))

    def fit(self, alphas: Floats | np.floating) -> WithEffects:
        solved = zip(*map(self.levels.solve, np.ravel(alphas)), strict=True)
        beta, effects = (np.reshape(part, (*alphas.shape, -1)) for part in solved)
        slopes = Affine(self.scaled.centre, self.middle + beta[..., :1], beta[..., 1:] * self.scaled.scale)
        return WithEffects(slopes, {self.name: with_average(effects, self.codes)})

    def one_row_out(self, alphas: Floats) -> OneRowOut:
        """The residual is e / (1 − leverage). A row that is alone in its level is left to a refit."""
        target, fitted = self.training.target, self.fit(alphas)(self.training.features)
        leverages = np.array([self.levels.leverages(alpha) for alpha in alphas])
        left_out = target - (target - fitted) / trusted(1 - leverages)
        left_out[:, singletons(self.codes)] = np.nan
        return OneRowOut(fitted, left_out)
