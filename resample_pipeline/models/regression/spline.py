"""Least squares on natural cubic splines."""

from typing import Annotated

import numpy as np
from pydantic import Field

from resample_pipeline.arrays import weights_or_ones
from resample_pipeline.data.features import Features
from resample_pipeline.models.base import Predictor, Refits, Shortcut, Training
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.expansions import Expansion, Splines
from resample_pipeline.models.numerics.likelihoods import Normal
from resample_pipeline.models.regression.base import LinearPredictor
from resample_pipeline.models.regression.linear import Linear
from resample_pipeline.settings import Settings

DEFAULT_DFS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20)


class Df(Settings):
    df: Annotated[int, Field(ge=1, le=500)] = 4


class Spline(Linear):
    refits = Refits.ONE_BY_ONE
    least_flexibility = 1
    hyperparameters = Df
    flexibility = "df"
    shares_grid = False  # each df has knots of its own
    holds_gil = True  # on few rows

    name: str = "spline"

    def default_values(self, whole: Training) -> list[int]:
        curved = whole.features.numeric.any()
        return [1, *(df for df in DEFAULT_DFS if curved and 4 * self.size(whole.features, {"df": df}) <= len(whole))]

    def expansion(self, reference: Features, candidate: Candidate) -> Expansion:
        return Splines(reference, candidate["df"])

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor:
        """A basis serves only one fit, so the rows are never put in it."""
        (candidate,), features = candidates, training.features
        if features.absorbed or len(training) < self.size(training.reference, candidate):
            return super().path(training, candidates)
        (basis, table), weights = self._basis(training, candidate), weights_or_ones(training.weights, len(training))
        target, shares = features.less_offset(training.target), weights / weights.sum()
        centre, matrix = shares @ target, basis.rotation.matrix
        theta = np.dot(table[:-1], shares * (target - centre)) @ matrix
        theta[0] += centre / matrix[0, 0]
        return LinearPredictor(basis, Normal(), theta[None, None])

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        """Only leave-one-row-out shares its knots."""
        return super().shortcut(whole, candidates, leave_one_out=True) if leave_one_out else None
