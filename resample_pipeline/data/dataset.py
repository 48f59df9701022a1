"""The rows that a job works on, with each column in its role."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar, cast

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Array, Floats, Ints, Mask, Rows
from resample_pipeline.data.design import Columns, Design
from resample_pipeline.data.time_series.lags import Lag
from resample_pipeline.data.time_series.paths import Paths
from resample_pipeline.data.time_series.recursion import Feedback
from resample_pipeline.data.time_series.series import Series

Target = Array  # numbers, or for classes their codes
Taken = TypeVar("Taken", bound=Array)


@dataclass(frozen=True, eq=False)
class Dataset:
    positions: Ints  # each row's place in its table, from 0
    columns: Columns  # raw values: what the design and the statistics read
    design: Design
    target: Target = field(default_factory=lambda: np.empty(0))  # empty where there is none
    target_name: str = ""
    classes: tuple[str, ...] = ()
    positive: int = -1
    groups: Ints | None = None  # codes from 0, in order of first appearance, so that names change nothing
    times: Ints | None = None  # ranks from 0
    copies: Ints | None = None  # coded as groups are, where rows have exact copies
    weights: Floats | None = None  # with mean 1
    weight_scale: float = 1.0  # what they are multiplied by to be as given
    folds: Ints | None = None
    roles: dict[str, str] = field(default_factory=dict)  # the names of the group, time and strata columns
    latest_lag: Lag | None = None  # of the target, among the features
    series: Series | None = None  # where each row is one time of one series
    strata: Ints | None = None  # coded as groups are. No group is in two
    empty_groups: Ints | None = None  # for each row, how many of its stratum's have lost all their rows
    empty_rows: Ints | None = None  # for each row, how many of its stratum's data.where leaves out
    names_positive: bool = False  # whether the user chose that class
    complete: frozenset[str] = frozenset()  # columns known to lack no value, which spares a pass over each

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Rows, *, recode: bool = True) -> Self:
        """Some rows. Their groups are numbered afresh, unless they must keep the codes that they have."""
        return replace(
            self,
            positions=self.positions[rows],
            columns={name: column[rows] for name, column in self.columns.items()},
            target=self.target[rows] if self.has_target else self.target,
            groups=in_order_seen(self.groups[rows]) if self.groups is not None and recode else take(self.groups, rows),
            copies=None if self.copies is None else in_order_seen(self.copies[rows]),
            strata=None if self.strata is None else in_order_seen(self.strata[rows]),
            times=None if self.times is None else ranks(self.times[rows]),
            folds=None if self.folds is None else ranks(self.folds[rows]),
            weights=take(self.weights, rows),
            empty_groups=take(self.empty_groups, rows),
            empty_rows=take(self.empty_rows, rows),
        )

    @property
    def positives(self) -> list[int]:
        """The classes that a metric such as recall is of: the positive one or, of many, all unless one is named."""
        return [self.positive] if len(self.classes) == 2 or self.names_positive else list(range(len(self.classes)))

    @property
    def outputs(self) -> int:
        """How many linear predictors a fit has: one for each class but the first, or one for numbers."""
        return max(len(self.classes) - 1, 1)

    @property
    def has_target(self) -> bool:
        return len(self.target) > 0

    @cached_property
    def slots(self) -> Ints:
        """Each row's, on the timeline of its series."""
        assert self.series
        return self.series.timeline.slots[self.positions]

    @cached_property
    def moments(self) -> Floats:
        """The time that each rank of `times` stands for."""
        assert self.series
        assert self.times is not None
        moments = np.empty(self.times.max() + 1)
        moments[self.times] = self.series.timeline.times[self.slots]
        return moments

    def paths(self, rows: Ints, origins: Ints) -> Paths:
        """To each of `rows` from its origin, the first of `times` that its forecast may not know."""
        assert self.series
        return Paths.of(self.series.timeline, self.series.latest, self.slots[rows], origins, self.moments)

    @property
    def feedback(self) -> Feedback | None:
        """If the design reads lags of the target."""
        return self.series.feedback if self.series and self.design.columns else None

    @property
    def group_count(self) -> int:
        return 1 if self.groups is None else int(self.groups.max()) + 1

    def with_weights(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    @cached_property
    def missing_counts(self) -> dict[str, int]:
        """Of the features that lack any value."""
        return {
            name: int(pd.isna(column).sum())
            for name in self.design.columns
            if name not in self.complete and has_missing(column := self.columns[name])
        }

    def feature_columns(self, rows: Rows) -> Columns:
        return {name: self.columns[name][rows] for name in self.design.columns}

    @cached_property
    def level_codes(self) -> dict[str, Ints]:
        """The features that are levels, coded from 0, with -1 where missing."""
        return {
            name: column.codes.astype(np.intp)
            for name in self.design.columns
            if isinstance(column := self.columns[name], pd.Categorical)
        }

    @property
    def has_missing(self) -> bool:
        return bool(self.missing_counts)


def has_missing(column: Floats | pd.Categorical) -> bool:
    return bool(column.isna().any() if isinstance(column, pd.Categorical) else np.isnan(column.sum()))


def typed_labels(classes: tuple[str, ...]) -> Target:
    """Classes as a user's own code knows them: whole numbers, booleans or text."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in classes):
        return np.array(classes).astype(np.int64)
    if set(classes) == {"False", "True"}:
        return np.array([label == "True" for label in classes])
    return np.array(classes, dtype=object)


def take(values: Taken | None, rows: Rows | Mask) -> Taken | None:
    return None if values is None else cast(Taken, values[rows])


def in_order_seen(values: Target) -> Ints:
    return np.asarray(pd.factorize(values)[0])


def ranks(values: Target) -> Ints:
    return np.asarray(pd.factorize(values, sort=True)[0])
