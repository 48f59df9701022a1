"""Reads the features of later rows as the run read its own."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Ints, Mask
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.design import Columns
from resample_pipeline.data.predicting.continuation import Continuation, Future
from resample_pipeline.data.predicting.extended import Extended
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.reading.reader import Reader
from resample_pipeline.data.reading.table import Kind, Table, Values
from resample_pipeline.data.time_series.date_parts import DatePart
from resample_pipeline.data.time_series.lags import History
from resample_pipeline.data.time_series.timeline import taken
from resample_pipeline.errors import ResampleError
from resample_pipeline.notes import Notes

FILLED = "{count} missing value(s) of {names} were filled as in the run."
LEFT_EMPTY = "Rows that lack {names} get no prediction ({count} value(s)). A run with data.missing=impute fills them."
UNKNOWN_LAG = "Rows whose {names} is unknown get no prediction."
LACKING = "{count} forecast(s) have a lag at which their series has no {names}. Another of its values stands in."
NO_HISTORY = "The new rows have no column {names} and no feature, so the series go on from where the run's data end."
NO_SERIES = (
    "--steps: this model has no series to continue. It needs a run with data.time, a target that is a number, and one "
    "row for each time and data.group."
)
NEW_GROUP = "{count} row(s) are in no {names} that the run's data have, and get no group's intercept."


@dataclass(frozen=True, eq=False)
class NewRows:
    columns: Columns
    usable: Mask  # whether the columns let a model predict each row
    groups: Ints | None
    future: Future | None
    keys: pd.DataFrame | None = None  # the groups and times of rows that no table gave


@dataclass(frozen=True, eq=False)
class RowReader:
    reader: Reader
    kinds: dict[str, Kind]  # of the features that are columns
    histories: dict[str, History]  # of those that are lags: new rows carry on from the run's own
    fills_missing: bool
    group: str | None  # if the model knows groups
    group_codes: dict[str, int]
    strata: str | None = None  # within which the groups are numbered
    offsets: tuple[str, ...] = ()  # columns that are never filled
    date_parts: tuple[DatePart, ...] = ()
    continuation: Continuation | None = None  # if the rows are series

    @classmethod
    def of(cls, table: Table, roles: Roles, data: Dataset, *, with_groups: bool) -> Self:
        names, group = data.design.columns, roles.settings.group if with_groups else None
        kinds = {name: roles.feature_kind(name) for name in names if name in table.columns}
        histories = {name: History.of(roles.lags[name], roles.settings, table) for name in names if name in roles.lags}
        parts = tuple(roles.date_parts[name] for name in names if name in roles.date_parts)
        uses: list[tuple[str, Kind]] = [*kinds.items(), *((part.column, "times") for part in parts)]
        codes, strata = {}, None
        if group and data.groups is not None:
            is_renumbered = len(table.levels(group)[data.positions].unique()) <= data.groups.max()
            strata = roles.settings.strata if is_renumbered else None
            naming = [strata, group] if strata else [group]
            uses += [(name, "levels") for name in naming]
            labels = _joined([table.levels(name)[data.positions] for name in naming])
            codes = dict(zip(labels, data.groups.tolist(), strict=True))
        fills, offsets = roles.settings.fills_missing, tuple(data.design.offset_columns)
        continuation = Continuation.of(table, roles, data)
        return cls(Reader.of(table, uses), kinds, histories, fills, group, codes, strata, offsets, parts, continuation)

    def read(self, table: Table, notes: Notes) -> NewRows:
        """A table's rows. Those after their series' last known target are forecast from there."""
        for name in self.columns:
            table.find(name, "predict, which needs every feature of the run")
        columns, groups = self._given(table), self.groups(table, notes)
        if not self.histories:
            return self._rows(columns, len(table), groups, None, notes)
        extended = self._extended(table)
        slots = extended.timeline.slots
        lags = {name: taken(extended.lagged(history.lag), slots) for name, history in self.histories.items()}
        future = None
        if (continuation := self.continuation) and continuation.recursion:
            future = continuation.future(extended, slots, continuation.by_slot(extended, columns))
        return self._rows(columns | lags, len(table), groups, future, notes)

    def ahead(self, table: Table | None, steps: int, notes: Notes) -> NewRows:
        """The next steps of every series. A table may hold history and features."""
        if not (continuation := self.continuation):
            raise ResampleError(NO_SERIES)
        extended = self._extended(table, steps)
        ends = extended.last_observed[continuation.order(extended.timeline)]
        slots = (ends[ends >= 0, None] + np.arange(1, steps + 1)).ravel()
        given, keys = {} if table is None else self._given(table), continuation.keys(extended.timeline, slots)
        useful = {continuation.ends.lag.column, *extended.values, *self.columns} - set(keys.columns)
        if table is not None and not any(map(table.has, useful)):
            notes.add(NO_HISTORY, f'"{continuation.ends.lag.column}"')
        by_slot = continuation.by_slot(extended, given)
        columns = {name: column[slots] for name, column in by_slot.items()}
        groups = None
        if self.group:
            groups = self._codes(extended.timeline.labels[extended.timeline.series[slots]], notes)
        future = continuation.future(extended, slots, by_slot)
        return replace(self._rows(columns, len(slots), groups, future, notes), keys=keys)

    @property
    def columns(self) -> list[str]:
        """Those that each row's features are read from, but for lags."""
        return list(dict.fromkeys([*self.kinds, *(part.column for part in self.date_parts)]))

    def _extended(self, table: Table | None, ahead: int = 0) -> Extended:
        ends, plans = (self.continuation.ends, self.continuation.plans) if self.continuation else (None, {})
        return Extended.of(self.histories.values(), ends, plans, table, ahead)

    def _given(self, table: Table) -> dict[str, Values]:
        """The features that a table has, but for lags."""
        read = partial(self.reader.read, table, key="predict")
        columns = {name: read(name, kind) for name, kind in self.kinds.items() if table.has(name)}
        for part in (part for part in self.date_parts if table.has(part.column)):
            times = np.asarray(read(part.column, "times"))
            columns[str(part)] = part.of(times, self.reader.readings[part.column, "times"])
        return columns

    def _rows(self, columns: Columns, size: int, groups: Ints | None, future: Future | None, notes: Notes) -> NewRows:
        usable = np.ones(size, dtype=bool)
        for name, column in columns.items():
            if name in self.offsets:
                continue
            missing = np.array(pd.isna(column))
            if future and future.feedback and name in future.feedback.recursion.lags:
                missing[future.rows] = False
            if self.fills_missing and name not in self.histories:
                notes.add(FILLED, name, missing.sum())
            else:
                notes.add(UNKNOWN_LAG if name in self.histories else LEFT_EMPTY, name, missing.sum())
                usable &= ~missing
        if future and future.feedback:
            notes.add(LACKING, future.feedback.recursion.column, future.lacking)
        return NewRows(columns, usable, groups, future)

    def groups(self, table: Table, notes: Notes) -> Ints | None:
        """The codes that the fit knows the rows' groups by, with −1 for a new group."""
        if not self.group:
            return None
        naming, labels = [self.strata, self.group] if self.strata else [self.group], [""] * len(table)
        if all(map(table.has, naming)):
            labels = _joined([self.reader.read(table, name, "levels", "predict") for name in naming])
        return self._codes(labels, notes)

    def _codes(self, labels: Iterable[str], notes: Notes) -> Ints:
        groups = np.array([self.group_codes.get(label, -1) for label in labels])
        notes.add(NEW_GROUP, str(self.group), (groups < 0).sum())
        return groups


def _joined(columns: list[Values]) -> list[str]:
    """Each row's labels as one key. A missing one is empty, as no level is."""
    return ["\n".join(cell if isinstance(cell, str) else "" for cell in row) for row in zip(*columns, strict=True)]
