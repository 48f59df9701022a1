"""A formula's `lag(x, k)`: the value of a column k steps of time earlier, in the same group."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.panels import Calendars
from resample_pipeline.data.reader import Reader
from resample_pipeline.data.settings import DataSettings
from resample_pipeline.data.table import Kind, Table, Values
from resample_pipeline.data.times import Times
from resample_pipeline.errors import ResampleError


@dataclass(frozen=True)
class Lag:
    column: str
    steps: int

    def __str__(self) -> str:
        return f"lag({self.column}, {self.steps})"

    @classmethod
    def named(cls, name: str, table: Table) -> "Lag | None":
        """The lag that `name` stands for, unless it is a column's own."""
        found = name not in table.columns and re.fullmatch(r"lag\((.+), ([1-9]\d{0,8})\)", name)
        return cls(found[1], int(found[2])) if found and found[1] in table.columns else None

    def values(self, settings: DataSettings, table: Table) -> Floats:
        """For each row of `table`. NaN where it lacks the earlier value."""
        rows = self.observations(settings, table)
        # Only a test file's times can fall between the steps.
        return self.earlier(rows, calendars_of(table, settings), len(table), f'assessment.path: a "{settings.time}"')

    def observations(self, settings: DataSettings, table: Table) -> pd.DataFrame:
        """The "series", "time" and "value" of the rows that have the first two, indexed by their places."""
        if not settings.time or settings.simulate:
            raise ResampleError(f"data.formula: {self} needs data.time, the column that orders a table's rows.")
        if table.is_text(self.column):
            raise ResampleError(f'data.formula: {self} needs numbers, and "{self.column}" holds text in {table.name}.')
        rows = _keys(table.typed, settings.time, settings.group)
        self.check_distinct(rows, settings.time, table)
        return rows.assign(value=np.asarray(table.values(self.column))[rows.index])

    def check_distinct(self, rows: pd.DataFrame, time: str, table: Table) -> None:
        if (is_repeat := rows.duplicated()).any():
            raise ResampleError(
                f"data.formula: {self} needs one row for each {time}, and data row {rows.index[is_repeat][0] + 1} of "
                f"{table.name} repeats one. If there are several series, data.group must tell them apart."
            )

    def earlier(self, rows: pd.DataFrame, calendars: Calendars, size: int, subject: str) -> Floats:
        """The lag of the rows indexed 0 to `size`. Of two values at one time, the first counts."""
        steps = calendars.count(rows)
        if np.isnan(steps).any():
            raise ResampleError(
                f"{subject} falls between the steps of the run's series, so it has no lags. Write times as the run's "
                "data do, such as on the same days of the week."
            )
        keys = ["series", "step"]
        rows = pd.DataFrame({"series": rows["series"].factorize()[0], "step": steps, "value": rows["value"]})
        known = rows.dropna().drop_duplicates(keys)
        later = rows[keys].join(known.assign(step=known["step"] + self.steps).set_index(keys), on=keys)
        return later["value"].reindex(range(size)).to_numpy(float)


@dataclass(frozen=True, eq=False)
class History:
    """All that a lag needs of the run's table, to carry on into later rows."""

    lag: Lag
    time: str
    group: str | None
    reader: Reader
    calendars: Calendars
    rows: pd.DataFrame  # as `Lag.observations` gives them

    @classmethod
    def of(cls, lag: Lag, settings: DataSettings, table: Table) -> Self:
        rows, time, group = lag.observations(settings, table), str(settings.time), settings.group
        uses: list[tuple[str, Kind]] = [(lag.column, "values"), (time, "times")]
        reader = Reader.of(table, [*uses, (group, "levels")] if group else uses)
        return cls(lag, time, group, reader, calendars_of(table, settings), rows)

    def latest(self) -> Self:
        """Only the values that times after the run's can need."""
        is_shared = self.calendars.usual.is_shared
        times = self.rows["time"] if is_shared else self.rows.groupby("series", observed=True)["time"]
        is_recent = times.rank(method="dense", ascending=False) <= self.lag.steps
        return replace(self, rows=self.rows[is_recent])

    def values(self, table: Table) -> Floats:
        """For each row of a later table, which need not have the lagged column. NaN where the value is unknown."""
        read = partial(self.reader.read, table, key="predict")
        new = _keys(read, self.time, self.group)
        self.lag.check_distinct(new, self.time, table)
        values = read(self.lag.column, "values") if table.has(self.lag.column) else np.full(len(table), np.nan)
        new["value"] = np.asarray(values)[new.index]
        rows = pd.concat([new, self.rows.set_axis(len(table) + np.arange(len(self.rows)))])
        return self.lag.earlier(rows, self.calendars.meeting(new.dropna()), len(table), f'predict: a new "{self.time}"')


def calendars_of(table: Table, settings: DataSettings) -> Calendars:
    """Those of the training rows, with any holidays of a test file."""
    time, group = str(settings.time), settings.group

    def make() -> Calendars:
        if table.training is not table:
            return calendars_of(table.training, settings).meeting(_keys(table.typed, time, group))
        reading = table.reading(time, "times")
        return Calendars.of(
            _keys(table.typed, time, group), are_days=isinstance(reading, Times) and reading.counts_days
        )

    return table.remember(("calendars", time, group), make)


def _keys(read: Callable[[str, Kind], Values], time: str, group: str | None) -> pd.DataFrame:
    return pd.DataFrame({"time": read(time, "times"), "series": read(group, "levels") if group else 0}).dropna()
