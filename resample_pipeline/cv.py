"""The split schemes as scikit-learn's `cv=`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import ValidationError
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils.multiclass import type_of_target

from resample_pipeline.arrays import Array, Ints
from resample_pipeline.config.schema import section_class
from resample_pipeline.data.dataset import Dataset, in_order_seen, ranks
from resample_pipeline.data.design import Design
from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.data.reading.table import Table
from resample_pipeline.errors import ResampleError
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.settings import explain
from resample_pipeline.splits import Splits

MOST_WHOLE_NUMBER_CLASSES = 20


class CV(BaseCrossValidator):  # type: ignore[misc]
    """A split scheme as scikit-learn's `cv=`, with the splits that a run with the same `seed` makes.

    name, keys: the scheme, and the keys of its `resampling` section. For `predefined`, `column` names a column of X.
    time: each row's time, or the name of a column of X that has it. Groups arrive as scikit-learn passes them.

    >>> cross_val_score(model, X, y, cv=rp.CV("kfold", k=5, repeats=3))
    """

    __metadata_request__split = {"groups": True}

    def __init__(self, name: str = "kfold", *, seed: int = 0, time: ArrayLike | None = None, **keys: object) -> None:
        self.name, self.seed, self.time = name, seed, time
        try:
            scheme = section_class("resampling", name)(**keys)
        except ValidationError as error:
            raise ResampleError(explain(error, ("resampling",))) from None
        if not isinstance(scheme, SplitScheme):
            raise ResampleError(f"resampling: {name} holds no rows out. Use a split scheme, such as out_of_bag.")
        self.scheme = scheme.model_copy(update=dict(scheme))  # as if every key were set, so that `get_n_splits` holds

    def split(self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Iterator[tuple[Ints, Ints]]:  # noqa: N803
        for splits in self._chunks(X, y, groups):
            yield from ((splits.training(k), np.sort(splits.held_out[k])) for k in range(len(splits)))

    def get_n_splits(self, X: Any = None, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> int:  # noqa: N803
        if count := self.scheme.split_count():
            return count
        if X is None:
            raise ValueError(f"The number of {self.name} splits depends on the data, so X is needed.")
        return sum(map(len, self._chunks(X, y, groups)))

    def _chunks(self, x: Any, y: Any, groups: Any) -> Iterator[Splits]:
        classes: tuple[str, ...] = ()
        if y is not None and _is_classes(y := np.asarray(y)):
            y = in_order_seen(y)
            classes = tuple(map(str, range(y.max() + 1)))
        times = x[self.time] if isinstance(self.time, str) else self.time
        if times is not None:
            times = ranks(Table.from_frame(pd.DataFrame({"time": times}), ReadOptions()).times("time"))
        data = Dataset(
            positions=np.arange(x.shape[0] if hasattr(x, "shape") else len(x)),
            columns={},
            design=Design(()),
            target=y if y is not None and y.ndim == 1 else np.empty(0),
            classes=classes,
            groups=None if groups is None else in_order_seen(np.asarray(groups)),
            times=times,
            folds=ranks(x[column]) if (column := self.scheme.fold_column()) else None,
            roles={"group": "group", "time": "time"},
        )
        for name, labels in (("groups", data.groups), ("time", data.times), ("column", data.folds)):
            if labels is not None and (len(labels) != len(data) or labels.min() < 0):
                raise ResampleError(f"{name}: a value is needed for each of the {len(data):,} rows, with none missing.")
        yield from self.scheme.resolved(data).splits(data, self.seed)


def _is_classes(y: Array) -> bool:
    kind = type_of_target(y)
    return bool(
        kind == "binary"
        or (kind == "multiclass" and (y.dtype.kind not in "iuf" or len(np.unique(y)) <= MOST_WHOLE_NUMBER_CLASSES))
    )
