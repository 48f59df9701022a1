"""Logistic regression, without a penalty."""

import numpy as np

from resample_pipeline.arrays import Ints, Mask
from resample_pipeline.data.dataset import Dataset, Target
from resample_pipeline.models.base import Training
from resample_pipeline.models.numerics.likelihoods import Classes
from resample_pipeline.models.regression.linear import Degree
from resample_pipeline.models.regression.separating_levels import BesideSeparatingLevels


def class_likelihood(training: Training) -> Classes:
    """With two classes the odds are the positive one's. With more, the first is the reference."""
    present = np.flatnonzero(np.bincount(training.target))
    return Classes(present[::-1] if training.classes == 2 and training.positive == 0 else present, training.classes)


class Logistic(BesideSeparatingLevels):
    least_flexibility = 1
    hyperparameters = Degree
    flexibility = "degree"
    task = "classification"

    name: str = "logistic"

    def default_values(self, whole: Training) -> list[int]:
        return [1]

    def check(self, data: Dataset) -> None:
        if data.design.offsets and len(data.classes) > 2:
            raise data.design.offsets[0].refuse(f"an offset needs two classes, and there are {len(data.classes)}.")

    def likelihood(self, training: Training) -> Classes:
        return class_likelihood(training)

    def is_separating(self, codes: Ints, target: Target) -> Mask:
        """It lacks some class."""
        classes = np.bincount(target)
        pairs = np.unique(codes.astype(np.intp) * len(classes) + target)
        return np.asarray(np.unique(pairs // len(classes), return_counts=True)[1] < np.count_nonzero(classes))
