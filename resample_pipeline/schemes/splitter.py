"""Any of scikit-learn's splitters, given as an object in Python."""

from copy import copy
from typing import Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.errors import ResampleError
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.splits import Sets, Splits
from resample_pipeline.usercode import Code


class Splitter(SplitScheme):
    name: str = "sklearn"
    splitter: Code

    def resolved(self, data: Dataset) -> Self:
        if not hasattr(self.splitter, "split") or isinstance(self.splitter, str):
            raise ResampleError(
                "resampling.splitter: this must be a splitter object, such as KFold(5), given in Python."
            )
        dependence, splits = self.dependence(data), next(self.splits(data, 0))
        labels = dependence.labels
        if labels is not None and any(
            np.isin(labels[splits.held_out[k]], labels[splits.training(k)]).any() for k in range(len(splits))
        ):
            raise ResampleError(
                f"resampling: {self.describe(data)} puts one {dependence.name} on both sides of a split. "
                f"Use resampling=kfold or, if that is meant, set {dependence.undoing}."
            )
        return super().resolved(data)

    def holds_user_code(self) -> bool:
        return True

    def is_random(self, data: Dataset) -> bool:
        return getattr(self.splitter, "shuffle", True) and getattr(self.splitter, "random_state", 0) is None

    def draw(self, data: Dataset, dependence: Dependence, repeats: int, rng: np.random.Generator) -> Splits:
        splitter = copy(self.splitter)
        if self.is_random(data):
            splitter.random_state = int(rng.integers(2**32))
        rows = pd.DataFrame(dict(data.columns), index=range(len(data)))
        try:
            pairs = splitter.split(rows, data.target if data.has_target else None, data.groups)
            training, held_out = map(_sets, zip(*pairs, strict=True))
        except (ValueError, TypeError) as error:
            raise ResampleError(f"resampling: {self.describe(data)} cannot split these data: {error}") from None
        repeats = _repeats(held_out)
        if (training.sizes + held_out.sizes == len(data)).all():
            splits = Splits(len(data), held_out, held_out, repeats=repeats)
        else:
            splits = Splits(len(data), held_out, training, False, repeats)
        if data.times is None or not (training.sizes.all() and held_out.sizes.all()):
            return splits
        origins = np.maximum.reduceat(data.times[training.flat], training.starts) + 1
        is_forecast = (data.times[held_out.flat] >= origins[held_out.segments.owners]).all()
        return splits.from_origins(origins) if is_forecast else splits

    def forecasts(self, data: Dataset) -> bool:
        return data.times is not None and next(self.splits(data, 0)).origins is not None

    def describe(self, data: Dataset) -> str:
        return type(self.splitter).__name__

    def question(self, data: Dataset) -> str:
        return f"the rows that {self.describe(data)} holds out"


def _sets(parts: tuple[Ints, ...]) -> Sets:
    return Sets.consecutive(np.concatenate(parts), [len(part) for part in parts])


def _repeats(held_out: Sets) -> int:
    """The fewest equal runs of splits in which no row is held out twice, as repeats are not more data."""
    for repeats in (count for count in range(1, len(held_out)) if len(held_out) % count == 0):
        size = len(held_out) // repeats
        if all(np.bincount(held_out.take(slice(k, k + size)).flat).max() == 1 for k in range(0, len(held_out), size)):
            return repeats
    return len(held_out)
