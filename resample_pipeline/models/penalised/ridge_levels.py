"""Ridge's fits where a column of many levels stays codes. They are those of its standardised dummies."""

import numpy as np

from resample_pipeline.arrays import Floats, weights_or_ones
from resample_pipeline.models.base import Training
from resample_pipeline.models.numerics.algebra import trusted
from resample_pipeline.models.numerics.shrunk_levels import ShrunkLevels
from resample_pipeline.models.penalised.base import Penalty
from resample_pipeline.models.penalised.least_squares import Affine
from resample_pipeline.models.regression.absorbed import OneRowOut, WithEffects, singletons, with_average


class RidgeBesideLevels:
    def __init__(self, training: Training) -> None:
        ((self.name, self.codes),) = training.features.absorbed.items()
        self.training, self.scaled, self.middle = training, Penalty.standardiser(training), np.median(training.target)
        table = np.column_stack(
            [np.ones(len(training)), self.scaled(training.features.x), training.target - self.middle]
        )
        weights = weights_or_ones(training.weights, len(training)).copy()
        self.levels = ShrunkLevels(table, self.codes, weights, self._variances())

    def _variances(self) -> Floats:
        """Of each level's dummy in the reference rows, where an unknown level has the training share of each."""
        masses = np.bincount(self.training.reference.absorbed[self.name] + 1, self.training.reference_weights)
        unknown, known = masses[0] / masses.sum(), masses[1:] / masses.sum()
        fills = np.bincount(self.codes, minlength=len(known)) / len(self.codes)
        return np.asarray(known + unknown * np.square(fills) - np.square(known + unknown * fills))

    def fit(self, alphas: Floats | np.floating) -> WithEffects:
        """With an axis of candidates if `alphas` has one."""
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
