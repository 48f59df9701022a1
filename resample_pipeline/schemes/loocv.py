"""Hold out each unit in turn."""

from typing import ClassVar

import numpy as np

from resample_pipeline.data.dataset import Dataset
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.schemes.splits import Splits
from resample_pipeline.schemes.structure import Structure


class LeaveOneOut(SplitScheme):
    shuffles: ClassVar[bool] = False

    name: str = "loocv"

    def draw(self, data: Dataset, structure: Structure, repeats: int, rng: np.random.Generator) -> Splits:
        return Splits(len(data), structure.members, structure.members)

    def describe(self, data: Dataset) -> str:
        unit = self.structure(data).unit
        return "leave-one-out" if unit == "row" else f"leave-one-{unit}-out"
