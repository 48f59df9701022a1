"""Poisson regression, for counts and rates."""

import numpy as np

from resample_pipeline.arrays import Ints, Mask
from resample_pipeline.data.dataset import Dataset, Target
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import Training
from resample_pipeline.models.numerics.likelihoods import Counts, Normal
from resample_pipeline.models.regression.separating_levels import BesideSeparatingLevels


class Poisson(BesideSeparatingLevels):
    prediction_limits = (0, np.inf)
    takes_exposure = True
    task = "regression"

    name: str = "poisson"

    def check(self, data: Dataset) -> None:
        if data.target.min() < 0 or not data.target.any():
            raise ResampleError(
                f'model: {self.name} needs counts, at least 0 and not all 0, but "{data.target_name}" runs from '
                f"{data.target.min():g} to {data.target.max():g}. Use model=linear."
            )

    def likelihood(self, training: Training) -> Normal:
        return Counts()

    def is_separating(self, codes: Ints, target: Target) -> Mask:
        """Its counts are all 0."""
        return np.asarray(np.bincount(codes, target)[np.bincount(codes) > 0] == 0)
