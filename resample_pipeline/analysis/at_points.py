"""The `at` points: the rows as they are, with some features set. Lists of values cross into a curve of points."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BeforeValidator

from resample_pipeline.analysis.statistics import Sample, Summariser, has_jackknife, outer_summaries, parse_summaries
from resample_pipeline.arrays import Array, Floats
from resample_pipeline.data.conditions import Conditions
from resample_pipeline.data.design import Columns, Values
from resample_pipeline.data.expressions import Call, Expression, Value, Variable
from resample_pipeline.data.levels import find_level
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.reading.table import Table
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.draws.averages import Average
from resample_pipeline.models.grids import as_values, spelled_out
from resample_pipeline.schemes.drawing import Draws
from resample_pipeline.settings import Name

MOST_POINTS = 1000
Given = bool | float | str  # a level, a number or an expression
Point = dict[str, Expression | float | str]  # what some features are set to


def _one_or_list(given: object) -> object:
    given = spelled_out(given)
    return as_values(given) if isinstance(given, list | tuple | range | np.ndarray) else given


def _few_enough(entry: dict[str, Given | list[Given]]) -> dict[str, Given | list[Given]]:
    if (count := math.prod(map(len, lists_of(entry).values()))) > MOST_POINTS:
        raise ValueError(f"the lists cross into {count:,} points, past the limit of {MOST_POINTS:,}. Shorten them.")
    return entry


Entry = Annotated[
    dict[Name, Annotated[Given | list[Given], BeforeValidator(_one_or_list)]], AfterValidator(_few_enough)
]


def lists_of(entry: Entry) -> dict[str, list[Given]]:
    return {feature: values for feature, values in entry.items() if isinstance(values, list)}


def points_of(name: str, entry: Entry) -> dict[str, dict[str, Given]]:
    """By term, such as by_age[age=30, wc=no]. An entry with no list is one point, under its own name."""
    lists, points = lists_of(entry), {}
    fixed = {feature: value for feature, value in entry.items() if not isinstance(value, list)}
    for values in product(*lists.values()):
        varied = dict(zip(lists, values, strict=True))
        place = ", ".join(f"{feature}={as_written(value)}" for feature, value in varied.items())
        points[f"{name}[{place}]" if lists else name] = fixed | varied
    return points


def as_written(value: Given) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def parse_at(entries: Mapping[str, Entry], table: Table, roles: Roles) -> dict[str, Point]:
    return {
        term: _parsed(point, f"at.{name}", table, roles)
        for name, entry in entries.items()
        for term, point in points_of(name, entry).items()
    }


def _parsed(point: Mapping[str, Given], key: str, table: Table, roles: Roles) -> Point:
    """Each feature's level, number or expression, under the table's own name for it."""
    parsed, conditions = Point(), Conditions(table, roles.levels)
    for given, value in point.items():
        name = given if given in roles.design.columns else table.find(given, key)
        if name in roles.levels or (name in table.columns and table.is_text(name) and name != roles.settings.time):
            parsed[name] = as_written(value)
        else:
            parsed[name] = (
                parse_summaries(value, f"{key}.{name}", conditions) if isinstance(value, str) else float(value)
            )
    return parsed


def entry_key(term: str) -> str:
    """The config key of the entry that a point is of."""
    return f"at.{term.partition('[')[0]}"


def average_at(term: str, point: Point, sample: Sample) -> Average:
    data, key = sample.data, entry_key(term)
    placed = _Placed(point, key, sample)
    columns = placed.columns(placed.summaries(np.ones((1, sample.dependence.count), np.uint8))[:, 0])
    for name in (name for name, value in point.items() if not isinstance(value, str)):
        column = np.asarray(columns[name])
        if column.dtype.kind != "f" or np.isinf(column).any() or (np.isnan(column).any() and not data.has_missing):
            raise ResampleError(f"{key}.{name}: the value is not a finite number in every row.")
    return Average((columns,), (data.positive,), drift=placed if placed.calls else None)


@dataclass(frozen=True, eq=False)
class _Placed:
    """A point among a sample's rows. It is the `Drift` of one that holds summaries."""

    point: Point
    key: str
    sample: Sample

    @cached_property
    def calls(self) -> dict[Call, Expression]:
        expressions = (value for value in self.point.values() if isinstance(value, Expression))
        return {call: expression for expression in expressions for call in outer_summaries(expression.root)}

    def summaries(self, counts: Array, removed: Floats | None = None) -> Floats:
        summarise = Summariser(self.sample, Draws(counts), removed=removed)
        values = np.full((len(counts), 1 if removed is None else counts.shape[1], len(self.calls)), np.nan)
        for place, (call, expression) in enumerate(self.calls.items()):
            if removed is None or has_jackknife(expression):
                values[..., place] = summarise(expression, call)
        return values

    def columns(self, summaries: Floats) -> Columns:
        data, known = self.sample.data, dict(zip(self.calls, summaries.T[..., None], strict=True))

        def resolve(node: Variable | Call) -> Value:
            return data.columns[node.name] if isinstance(node, Variable) else known[node]

        values: dict[str, Value] = {name: data.columns[name] for name in data.design.columns}
        for name, value in self.point.items():
            if isinstance(value, str):
                values[name] = _level(values[name], value, f"{self.key}.{name}")
            else:
                values[name] = np.atleast_1d(value.evaluate(resolve) if isinstance(value, Expression) else value)
        shape = len(summaries), max((column.shape[-1] for column in values.values()), default=1)
        return {name: _filling(column, shape) for name, column in values.items()}


def _level(column: pd.Categorical, given: str, key: str) -> pd.Categorical:
    level = find_level(given, column.remove_unused_categories().categories, key)
    return pd.Categorical.from_codes(column.categories.get_indexer(pd.Index([level])), dtype=column.dtype)


def _filling(column: Values, shape: tuple[int, int]) -> Values:
    """Repeated to fill (draws, rows), and flattened."""
    if isinstance(column, pd.Categorical):
        return pd.Categorical.from_codes(np.broadcast_to(column.codes, shape).reshape(-1), dtype=column.dtype)
    return np.broadcast_to(column, shape).reshape(-1)
