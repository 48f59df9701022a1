"""From a table and its roles to a data set: a typed target, groups, times and weights."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, Mask, Rows
from resample_pipeline.data.dataset import Dataset, in_order_seen, ranks
from resample_pipeline.data.design import column_values
from resample_pipeline.data.expressions import Expression
from resample_pipeline.data.levels import find_level, with_reference
from resample_pipeline.data.preparing.copies import find_copies, find_stacked
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.reading.table import Table, Values
from resample_pipeline.data.settings import DataSettings, TaskType
from resample_pipeline.errors import ResampleError, counted, listed

MOST_CLASSES = 1000


def load(table: Table, roles: Roles, positions: Ints, model_task: TaskType | None) -> Dataset:
    """`model_task` is the one task that the model can do, if it has only one."""
    settings = roles.settings
    if len(positions) < 2:
        raise ResampleError(f"data: {table.name} has {counted(len(positions), 'row')}; resampling needs 2 rows.")
    rows: Rows = slice(None) if len(positions) == len(table) else positions

    def feature(name: str) -> Values:
        column = roles.read(table, name, roles.feature_kind(name))
        if not isinstance(column, pd.Categorical):
            return column[rows]
        if len(positions) < len(table):
            column = column[positions].remove_unused_categories()
        if name in settings.reference:
            column = with_reference(column, settings.reference[name], f"data.reference.{name}")
        return column

    for offset in roles.design.offsets:
        _check_offset(offset, feature, positions)
    strata = in_order_seen(table.levels(settings.strata).codes[rows]) if settings.strata else None
    groups = in_order_seen(table.levels(settings.group).codes[rows]) if settings.group else None
    empty_groups = None
    if settings.group and settings.strata:
        groups, empty_groups = _within_strata(table.levels(settings.group), table.levels(settings.strata), rows)

    weights = _weights(settings.weights, table.values(settings.weights)[rows]) if settings.weights else None
    data = Dataset(
        positions=positions,
        columns={name: feature(name) for name in [*roles.design.columns, *roles.extras]},
        design=roles.design,
        groups=groups,
        strata=strata,
        empty_groups=empty_groups,
        empty_rows=_left_out(table.levels(settings.strata), roles.kept(table), rows) if settings.strata else None,
        times=ranks(table.times(settings.time)[rows]) if settings.time else None,
        copies=_copies(table, roles, rows) if roles.joins_copies else None,
        weights=None if weights is None else weights / weights.mean(),
        weight_scale=1.0 if weights is None else float(weights.mean()),
        folds=ranks(table.levels(roles.folds).codes[rows]) if roles.folds else None,
        roles={role: name for role in ("group", "time", "strata") if (name := getattr(settings, role))},
        latest_lag=roles.latest_lag(),
        complete=frozenset(filter(table.stores_finite, roles.design.columns)),
    )
    if not roles.target:
        return data
    values = column_values(roles.target, feature)
    target = _typed_target(roles.target, values, roles, settings.task or model_task, positions)
    return _with_target(replace(data, target_name=roles.target.text), target, settings)


def _with_target(data: Dataset, target: Values, settings: DataSettings) -> Dataset:
    if not isinstance(target, pd.Categorical):
        return replace(data, target=target)
    classes, named = tuple(target.categories), settings.positive
    if named is None and len(classes) == 2 and data.target_name in settings.reference:
        named = classes[1]
    codes, positive = target.codes.astype(np.intp), _positive(named, classes)
    return replace(data, target=codes, classes=classes, positive=positive, names_positive=named is not None)


def _within_strata(groups: pd.Categorical, strata: pd.Categorical, rows: Rows) -> tuple[Ints, Ints]:
    """For these rows: their groups, as surveys number each stratum's from 1, and how many groups of their strata
    have none of them."""
    width, count = len(groups.categories), len(strata.categories)
    keys = strata.codes.astype(np.intp) * width + groups.codes
    empty = np.setdiff1d(keys[groups.notna() & strata.notna()], keys[rows])
    return in_order_seen(keys[rows]), np.bincount(empty // width, minlength=count)[strata.codes[rows]]


def _left_out(strata: pd.Categorical, kept: Mask, rows: Rows) -> Ints:
    """For these rows: how many of their strata's were sampled too, and are outside the subpopulation."""
    counts = np.bincount(strata.codes[strata.notna() & ~kept], minlength=len(strata.categories))
    return np.asarray(counts[strata.codes[rows]])


def _copies(table: Table, roles: Roles, rows: Rows) -> Ints | None:
    """Of these rows. A model's own columns can show copies that the whole file hides."""
    labels = find_copies(table)
    if labels is None and roles.target:
        names = [name for name in (*roles.design.columns, *roles.target.columns()) if name in table.columns]
        if len(names) > 1:
            labels = find_stacked([roles.read(table, name, roles.feature_kind(name)) for name in names])
    labels = None if labels is None else in_order_seen(labels[rows])
    return labels if labels is not None and labels.max() + 1 < len(labels) else None


def _check_offset(offset: Expression, read: Callable[[str], Values], positions: Ints) -> None:
    for name in offset.columns():
        if isinstance(read(name), pd.Categorical):
            raise ResampleError(f'{offset.key}: "{name}" holds levels, and an offset is a number. Name another column.')
    if not (is_finite := np.isfinite(cast(Floats, column_values(offset, read)))).all():
        raise offset.refuse(
            f"data row {positions[is_finite.argmin()] + 1} gives no finite offset. An exposure must be above 0: "
            "leave other rows out with data.where."
        )


def _typed_target(target: Expression, values: Values, roles: Roles, task: TaskType | None, positions: Ints) -> Values:
    """Numbers, or classes."""
    if not isinstance(values, pd.Categorical):
        if not np.isfinite(values).all():
            raise target.refuse(f"data row {positions[np.isfinite(values).argmin()] + 1} gives no finite number.")
        binary = values[0] in (0, 1) and np.isin(values, (0, 1)).all()
        if task == "regression" or (task is None and not binary):
            return values
        if (values % 1).any() and target.text not in roles.levels:
            raise target.refuse(
                "the values are not whole numbers, so they are not classes. "
                "Choose a model for numbers, such as linear, or list the column in data.categorical."
            )
        values = cast(pd.Categorical, pd.Categorical(values.astype(np.int64)).rename_categories(str))
    elif task == "regression":
        if not {level.lower() for level in values.categories} <= {"false", "true"}:
            if roles.settings.absorb:
                raise ResampleError(
                    f'data.absorb: only least squares absorbs effects, and "{target.text}" holds classes. For a linear '
                    f'probability model, make the formula\'s target I({target.text} == "{values.categories[-1]}").'
                )
            raise ResampleError(
                f'{target.key}: "{target.text}" holds classes ({listed(values.categories)}), and the job predicts '
                "numbers. Choose a model for classes, such as logistic, knn or forest."
            )
        return np.asarray(np.char.lower(np.asarray(values, dtype=str)) == "true", dtype=float)
    classes = tuple(values.categories)
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise ResampleError(
            f'{target.key}: "{target.text}" has {len(classes):,} distinct value(s), and classification needs 2 to '
            f"{MOST_CLASSES:,} classes. For a numeric target, set data.task=regression."
        )
    return values


def affirmative_class(classes: tuple[str, ...]) -> int | None:
    affirmative = ("yes", "true", "1") if set(classes) <= {"-1", "0", "1"} else ("yes", "true")
    return next((k for k, label in enumerate(classes) if label.casefold() in affirmative), None)


def _positive(name: str | None, classes: tuple[str, ...]) -> int:
    if name is None:
        return len(classes) - 1 if (affirmative := affirmative_class(classes)) is None else affirmative
    return classes.index(find_level(name, classes, "data.positive", "class"))


def _weights(name: str, values: Values) -> Floats:
    if isinstance(values, pd.Categorical) or values.min() <= 0:
        raise ResampleError(f'data.weights: "{name}" must hold numbers above 0. Leave other rows out with data.where.')
    return values
