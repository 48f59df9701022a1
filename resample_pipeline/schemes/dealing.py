"""The order in which units are dealt into folds."""

import numpy as np

from resample_pipeline.arrays import Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.schemes.base import shuffled, strata


def dealing_order(
    data: Dataset, dependence: Dependence, stratify: bool | None, repeats: int, rng: np.random.Generator
) -> Ints:
    """(repeats, units), at random but for this: each of data.strata is together, and within it each class."""
    order = shuffled(dependence.count, repeats, dependence.unit_strata(strata(data, stratify)), rng)
    if dependence.strata is None:
        return order
    keys = rng.random((repeats, len(dependence.strata.members)))
    keys = np.take_along_axis(keys, dependence.strata.labels[order], axis=1)
    return np.take_along_axis(order, keys.argsort(kind="stable"), axis=1)
