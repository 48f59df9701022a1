"""Hold out each unit in turn."""

from typing import ClassVar

import numpy as np

from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.splits import Splits


class LeaveOneOut(SplitScheme):
    shuffles: ClassVar[bool] = False

    name: str = "loocv"

    def draw(self, data: Dataset, dependence: Dependence, repeats: int, rng: np.random.Generator) -> Splits:
        return Splits(len(data), dependence.members, dependence.members)

    def describe(self, data: Dataset) -> str:
        unit = self.dependence(data).unit
        return "leave-one-out" if unit == "row" else f"leave-one-{unit}-out"
