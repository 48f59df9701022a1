"""Hold out each unit in turn."""

import numpy as np

from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.schemes.kfold import KFold
from resample_pipeline.splits import Splits


class LeaveOneOut(SplitScheme):
    shuffles = False
    is_exhaustive = True

    name: str = "loocv"

    def draw(self, data: Dataset, dependence: Dependence, repeats: int, rng: np.random.Generator) -> Splits:
        return Splits(len(data), dependence.members, dependence.members)

    def nested_folds(self, most: int, repeats: int) -> KFold:
        return KFold(k=most, repeats=repeats, unit=self.unit)

    def describe(self, data: Dataset) -> str:
        dependence = self.dependence(data)
        return "leave-one-out" if dependence.is_independent else f"leave-one-{dependence.unit}-out"
