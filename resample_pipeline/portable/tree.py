"""A model's objects as JSON. Each that JSON lacks is a list of its kind and its contents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta, timezone
from functools import cached_property, partial
from types import MethodType
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from resample_pipeline.portable.trusted import is_trusted_method, name_of, named

Tree: TypeAlias = Any  # as JSON gives it
COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


class Flattener:
    """Arrays, and the objects of other packages, are set aside. The tree has their places."""

    def __init__(self) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self.estimators: list[object] = []

    def __call__(self, value: Any) -> Tree:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if kind in COLLECTIONS.values():
            return [kind.__name__, *map(self, value)]
        if name := name_of(value):
            return ["name", name]
        match value:
            case dict() if kind is dict:
                return ["dict", *([self(key), self(item)] for key, item in value.items())]
            case np.ndarray() if value.dtype == object:
                return ["objects", value.shape, *map(self, value.flat)]
            case np.ndarray() | np.generic():
                self.arrays[key := str(len(self.arrays))] = np.asarray(value)
                return ["array" if isinstance(value, np.ndarray) else "scalar", key]
            case pd.Categorical():
                return ["levels", self(value.codes), self(value.categories.tolist())]
            case pd.DataFrame():
                columns = {name: _values(cells) for name, cells in value.items()}
                return ["frame", self(columns), self(value.index.to_numpy())]
            case ZoneInfo():
                return ["zone", value.key]
            case timezone():
                return ["offset", value.utcoffset(None).total_seconds()]
            case partial():
                return ["partial", self(value.func), self(value.args), self(value.keywords)]
            case MethodType() if is_trusted_method(value.__self__, value.__name__):
                return ["method", self(value.__self__), value.__name__]
            case _ if name := name_of(kind):
                return ["object", name, {field: self(item) for field, item in _fields(value).items()}]
        return ["estimator", self._place(value)]

    def _place(self, estimator: object) -> int:
        if not any(known is estimator for known in self.estimators):
            self.estimators.append(estimator)
        return [*map(id, self.estimators)].index(id(estimator))


def _values(cells: "pd.Series[Any]") -> object:
    return cells.array if isinstance(cells.dtype, pd.CategoricalDtype) else cells.to_numpy()


def _fields(value: object) -> dict[str, object]:
    kind = type(value)
    return {name: item for name, item in vars(value).items() if type(getattr(kind, name, None)) is not cached_property}


@dataclass(frozen=True)
class Builder:
    """The reverse of `Flattener`."""

    arrays: Mapping[str, NDArray[Any]]
    estimators: Sequence[object]

    def __call__(self, tree: Tree) -> Any:
        match tree:
            case None | bool() | int() | float() | str():
                return tree
            case [kind, *items] if kind in COLLECTIONS:
                return COLLECTIONS[kind](map(self, items))
            case ["name", name]:
                return named(name)
            case ["dict", *pairs]:
                return {self(key): self(item) for key, item in pairs}
            case ["objects", shape, *items]:
                return np.fromiter(map(self, items), object).reshape(shape)
            case ["array", key]:
                return self.arrays[key]
            case ["scalar", key]:
                return self.arrays[key][()]
            case ["levels", codes, levels]:
                return pd.Categorical.from_codes(self(codes), self(levels))
            case ["frame", columns, index]:
                return pd.DataFrame(self(columns), index=self(index))
            case ["zone", key]:
                return ZoneInfo(key)
            case ["offset", seconds]:
                return timezone(timedelta(seconds=seconds))
            case ["partial", function, arguments, keywords]:
                return partial(self(function), *self(arguments), **self(keywords))
            case ["method", subtree, name] if is_trusted_method(owner := self(subtree), name):
                return getattr(owner, name)
            case ["object", name, fields] if isinstance(kind := named(name), type):
                return _instance(kind, {field: self(item) for field, item in fields.items()})
            case ["estimator", place]:
                return self.estimators[place]
        raise ValueError(f"{str(tree)[:60]} is no part of a model")


def _instance(kind: type, fields: dict[str, Any]) -> object:
    """A field that a later version adds takes its class's default."""
    if issubclass(kind, BaseModel):
        return kind.model_construct(**fields)
    instance: object = object.__new__(kind)
    vars(instance).update(fields)
    return instance
