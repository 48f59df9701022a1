"""The permutation test: shuffle one column, and see how rare the observed value is among the shuffled ones."""

from collections.abc import Callable

import numpy as np

from resample_pipeline.data.dataset import Dataset, in_order_seen
from resample_pipeline.errors import ResampleError
from resample_pipeline.schemes.draw_base import DrawScheme
from resample_pipeline.schemes.shuffling import Shuffles, Shuffling, crossed
from resample_pipeline.settings import DrawCount, Name


class Permutation(DrawScheme):
    name: str = "permutation"
    column: Name
    within: Name | None = None
    draws: DrawCount = 9999

    def columns(self) -> dict[str, str]:
        return {f"{self.name}.{key}": name for key in ("column", "within") if (name := getattr(self, key))}

    def shuffling(self, data: Dataset, find: Callable[[str, str], str]) -> Shuffling:
        column, *within = (find(name, key) for key, name in self.columns().items())
        dependence, blocks = self.dependence(data), data.strata
        for codes in (in_order_seen(np.asarray(data.columns[name])) for name in within):
            blocks = codes if blocks is None else crossed(blocks, codes)
        groups = dependence.labels if dependence.is_grouped else None
        shuffles = Shuffles.of(data.columns[column], groups, blocks, f"{self.name}.within")
        if shuffles.count == 1:
            where = f' within each "{within[0]}"' if within else "" if blocks is None else " within each stratum"
            raise ResampleError(f'{self.name}: "{column}" is constant{where}, so no shuffle changes it.')
        times = dependence.times if shuffles.groups is None else None
        if times is not None and crossed(shuffles.blocks, times).max() > shuffles.blocks.max():
            raise ResampleError(
                f'{self.name}: shuffling "{column}" across times would ignore data.time. Use the bootstrap or, if '
                f"it was assigned at random, set {dependence.undoing}."
            )
        return Shuffling(column, shuffles)

    def describe(self, data: Dataset) -> str:
        return f"permutation of {self.column}" + (f" within {self.within}" if self.within else "")
