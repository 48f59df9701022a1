"""A linear model with a random intercept for each group."""

from functools import partial

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.features import Features
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import Family, Predictor, Training
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.basis import Basis
from resample_pipeline.models.regression.base import Regression, Rotated
from resample_pipeline.models.regression.linear import Linear
from resample_pipeline.models.regression.random_intercept import RandomIntercept


class Mixed(Regression):
    models_groups = True
    has_additive_noise = False
    holds_gil = True
    is_batched = False

    name: str = "mixed"

    def check(self, data: Dataset) -> None:
        if data.classes:
            raise ResampleError(
                f'model: {self.name} fits a line, and "{data.target_name}" holds classes. Use model=logistic, '
                "which takes data.group too. For a linear probability model, set data.task=regression."
            )
        if data.groups is None:
            raise ResampleError(
                f"model: {self.name} gives each group an intercept. Set data.group, or use model=linear."
            )
        if data.weights is not None:
            raise ResampleError(f"data.weights: {self.name} cannot take weights. Use model=linear, which can.")

    def estimator(self, z: Floats, training: Training) -> RandomIntercept:
        features = training.features
        return RandomIntercept().fit(z, features.less_offset(training.target), np.asarray(features.groups))

    def solve(self, z: Floats, training: Training) -> Floats:
        return np.atleast_2d(self.estimator(z, training).theta)

    def estimate(self, rotated: Rotated, rank: int, whole: Training) -> tuple[Floats, RandomIntercept]:
        fitted = self.estimator(rotated.z, whole)
        return fitted.theta, fitted

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        rotated, _ = self.rotated(training, [candidate])
        fitted = self.estimator(rotated.z, training)
        return partial(_predict, rotated.basis, fitted.theta, fitted.labels, fitted.effects)

    def knows_its_variance(self, data: Dataset) -> bool:
        return True

    def marginal(self) -> Family:
        return Linear()


def _predict(basis: Basis, theta: Floats, groups: Ints, effects: Floats, new: Features) -> Floats:
    """A group that was fitted gets its effect, and any other gets none."""
    fixed = new.plus_offset(basis(new.x) @ theta)
    if new.groups is None:
        return fixed
    places = np.searchsorted(groups, new.groups).clip(max=len(groups) - 1)
    return np.asarray(fixed + np.where(groups[places] == new.groups, effects[places], 0))
