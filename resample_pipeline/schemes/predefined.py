"""Hold out the folds that a column names."""

from typing import Self

import numpy as np

from resample_pipeline.arrays import Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.errors import ResampleError
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.schemes.kfold import KFold
from resample_pipeline.settings import Name
from resample_pipeline.splits import Sets, Splits


class Predefined(SplitScheme):
    shuffles = False

    name: str = "predefined"
    column: Name

    def fold_column(self) -> str:
        return self.column

    @staticmethod
    def _folds(data: Dataset) -> Ints:
        return np.asarray(data.folds)

    def resolved(self, data: Dataset) -> Self:
        dependence, folds = self.dependence(data), self._folds(data)
        if folds.max() < 1:
            raise ResampleError(f'resampling.column: "{self.column}" names one fold, and 2 or more are needed.')
        if (folds != dependence.spread(folds[dependence.members.firsts])).any():
            raise ResampleError(
                f'resampling.column: "{self.column}" puts rows of one {dependence.name} in different '
                f"folds. Keep each {dependence.unit} in one fold or, if that is meant, set resampling.unit=row."
            )
        return super().resolved(data)

    def draw(self, data: Dataset, dependence: Dependence, repeats: int, rng: np.random.Generator) -> Splits:
        folds = Sets.by_label(self._folds(data))
        return Splits(len(data), folds, folds)

    def inner(self, training: Dataset) -> SplitScheme:
        return self if self._folds(training).max() >= 2 else KFold(unit=self.unit).inner(training)

    def describe(self, data: Dataset) -> str:
        return f'the {self._folds(data).max() + 1} folds of "{self.column}"'
