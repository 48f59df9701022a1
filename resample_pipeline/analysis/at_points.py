"""The `at` points: the rows as they are, with some features set."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from resample_pipeline.analysis.statistics import Sample, Summariser, parse_summaries
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Independent
from resample_pipeline.data.design import Columns
from resample_pipeline.data.expressions import Expression, Value
from resample_pipeline.data.roles import Roles
from resample_pipeline.data.table import Table
from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.schemes.drawing import Draws

Point = dict[str, Expression | float | str]  # what some features are set to


def parse_at(point: Mapping[str, float | str], key: str, table: Table, roles: Roles) -> Point:
    """Each feature's level, number or expression, under the table's own name for it."""
    parsed: Point = {}
    for given, value in point.items():
        name = given if given in roles.design.columns else table.find(given, key)
        if name not in roles.design.columns:
            raise ResampleError(f'{key}: "{name}" is not a feature of the model. {suggest(name, roles.design.columns)}')
        if name in roles.levels or (name in table.columns and table.is_text(name) and name != roles.settings.time):
            parsed[name] = f"{value:.15g}" if isinstance(value, float) else str(value)
        else:
            parsed[name] = (
                parse_summaries(value, f"{key}.{name}", table.find) if isinstance(value, str) else float(value)
            )
    return parsed


def at_columns(point: Point, key: str, data: Dataset) -> Columns:
    """The features at a point: one row if it sets them all to single values, and otherwise one for each row."""
    sample = Summariser(
        Sample(data, Independent(len(data))), Draws(np.ones((1, len(data)), np.uint8)), lambda _: np.empty(0)
    )
    values: dict[str, Value] = {name: data.columns[name] for name in data.design.columns}
    for name, value in point.items():
        if isinstance(value, str):
            levels = values[name].remove_unused_categories().categories
            matches = [level for level in levels if level == value] or [
                v for v in levels if v.casefold() == value.casefold()
            ]
            if len(matches) != 1:
                raise ResampleError(f'{key}.{name}: no level "{value}". {suggest(value, levels)}')
            values[name] = pd.Categorical(matches)
            continue
        values[name] = np.ravel(sample(value) if isinstance(value, Expression) else value)
        if (
            values[name].dtype.kind != "f"
            or np.isinf(values[name]).any()
            or (np.isnan(values[name]).any() and not data.has_missing)
        ):
            raise ResampleError(f"{key}.{name}: the value is not a finite number in every row.")
    rows = max(map(len, values.values()), default=1)
    return {name: column if len(column) == rows else column[np.zeros(rows, np.intp)] for name, column in values.items()}
