"""Hold out a share of the units: at random or, in time, the last ones."""

from typing import Self

import numpy as np

from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.schemes.base import SplitScheme, refuse_repeats_in_time
from resample_pipeline.schemes.dealing import dealing_order
from resample_pipeline.settings import Repeats, Share
from resample_pipeline.splits import Sets, Splits


class Holdout(SplitScheme):
    name: str = "holdout"
    fraction: Share = 0.3
    repeats: Repeats = 1
    stratify: bool | None = None

    def resolved(self, data: Dataset) -> Self:
        refuse_repeats_in_time(self.dependence(data), self.repeats)
        return super().resolved(data)

    def repeat_count(self) -> int:
        return self.repeats

    def split_count(self) -> int:
        return self.repeats

    def forecasts(self, data: Dataset) -> bool:
        return self.dependence(data).is_ordered

    def draw(self, data: Dataset, dependence: Dependence, repeats: int, rng: np.random.Generator) -> Splits:
        count = dependence.count
        size = min(max(round(self.fraction * count), 1), count - 1)
        if dependence.is_ordered:
            last = np.arange(count - size, count)
            return dependence.hold_out(Sets.consecutive(last, [size])).from_origins(last[:1])
        order = dealing_order(data, dependence, self.stratify, repeats, rng)
        # Even steps from a random start give each stratum its share, and each unit the same chance.
        places = (np.arange(size) * count + rng.integers(count, size=(repeats, 1))) // size
        units = np.take_along_axis(order, places, axis=1)
        return dependence.hold_out(Sets.consecutive(units, np.full(repeats, size)), repeats)

    def inner(self, training: Dataset) -> Self:
        return self.model_copy(update={"repeats": min(self.repeats, 10)})

    def describe(self, data: Dataset) -> str:
        return f"{self.fraction:.0%} holdout" + (f" × {self.repeats}" if self.repeats > 1 else "")

    def question(self, data: Dataset) -> str:
        if self.forecasts(data):
            return f"the future: the last times ({data.roles['time']}) are predicted from those before"
        return super().question(data)
