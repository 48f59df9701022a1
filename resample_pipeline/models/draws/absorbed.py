"""Least squares beside absorbed effects: its refits to draws."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from resample_pipeline.arrays import Floats, Rows
from resample_pipeline.models.base import Training
from resample_pipeline.models.draws.coefficients import Coefficients
from resample_pipeline.models.draws.regression import RegressionRedraws
from resample_pipeline.models.numerics.swept_units import SweptGrams
from resample_pipeline.models.regression.absorbed import fixed_effects


class AbsorbedRedraws(RegressionRedraws):
    """Each draw fits the effects again."""

    @cached_property
    def _grams(self) -> SweptGrams:
        assert self.rotated.absorbed
        return SweptGrams(self._table, self.rotated.absorbed.effects, self.dependence)

    def _in_basis(self, fit: Coefficients, training: Training, rows: Rows) -> tuple[Floats, Training]:
        """As all rows were swept, so that θ means what it does there, and then as these rows are."""
        absorbed, effects = self.rotated.absorbed, fixed_effects(training)
        assert absorbed
        assert effects
        before, _ = super()._in_basis(fit, replace(training, features=fit.whole.features.take(rows)), rows)
        z, _ = super()._in_basis(fit, training, rows)
        columns = np.ascontiguousarray((z - before + fit.z[rows]).T)
        effects.sweep(columns[1:])
        return columns.T, replace(training, target=training.target - absorbed.fitted[rows])
