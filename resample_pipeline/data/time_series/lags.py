"""A formula's `lag(x, k)` and `rolling_mean(x, k)`: earlier values of a column, in the same group."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.reading.reader import Reader
from resample_pipeline.data.reading.table import Kind, Table
from resample_pipeline.data.settings import DataSettings
from resample_pipeline.data.time_series.panels import Calendars
from resample_pipeline.data.time_series.table_timeline import calendars_of, table_keys, timeline_of
from resample_pipeline.data.time_series.timeline import Timeline
from resample_pipeline.errors import ResampleError

SEASONS_KEPT = 3  # to go back to, where the latest lacks a value


@dataclass(frozen=True)
class Lag:
    column: str
    steps: int
    window: int = 1  # it is the mean of this many values, from `steps` back
    season: int = 0  # if set, a missing value gives way to the latest of its season, so that no row is lost

    def __str__(self) -> str:
        if self.window > 1:
            return f"rolling_mean({self.column}, {self.window})"
        return f"lag({self.column}, {self.steps})" + (f" by {self.season}" if self.season else "")

    @classmethod
    def called(cls, function: str, column: str, count: int) -> "Lag":
        return cls(column, count) if function == "lag" else cls(column, 1, window=count)

    @classmethod
    def named(cls, name: str, table: Table) -> "Lag | None":
        """The lag that `name` stands for, unless it is a column's own."""
        found = name not in table.columns and re.fullmatch(r"(lag|rolling_mean)\((.+), ([1-9]\d{0,8})\)", name)
        return cls.called(found[1], found[2], int(found[3])) if found and found[2] in table.columns else None

    @property
    def furthest(self) -> int:
        return self.steps + self.window - 1

    def values(self, settings: DataSettings, table: Table) -> Floats:
        """For each row of `table`. NaN where it lacks the earlier value."""
        timeline = self.timeline(settings, table, f"data.formula: {self}")
        values = table.remember((timeline, self.column), lambda: timeline.by_slot(table.values(self.column)))
        lagged = timeline.by_row(self.along(timeline, np.asarray(values)))
        return np.nan_to_num(lagged) if self.season else lagged  # those rows lack a time or a target, and are dropped

    def timeline(self, settings: DataSettings, table: Table, user: str) -> Timeline:
        """`user` names what needs it, in a refusal."""
        if not settings.time or settings.simulate:
            raise ResampleError(f"{user} needs data.time, the column that orders a table's rows.")
        if table.is_text(self.column):
            raise ResampleError(f'{user} needs numbers, and "{self.column}" holds text in {table.name}.')
        return timeline_of(table, settings, user)

    def along(self, timeline: Timeline, values: Floats) -> Floats:
        """From the column's value in each slot, its own."""
        if self.furthest >= len(timeline) and not self.season:
            return np.full(len(timeline), np.nan)
        if self.window > 1:
            means = np.convolve(values, np.full(self.window, 1 / self.window))[: len(values)]
            values = np.where(timeline.steps >= self.window - 1, means, np.nan)
        if not self.season:
            return timeline.shifted(values, self.steps)
        seasonal = pd.Series(timeline.shifted(timeline.carried(values, self.season), self.steps))
        latest = pd.Series(timeline.shifted(timeline.carried(values), 1))
        # Nothing comes before a series' first value. It stands for itself, and no forecast reads that.
        return seasonal.fillna(latest).fillna(pd.Series(values)).to_numpy()

    def after(self, past: Floats) -> Floats:
        """Its value at the step that follows `past`, whose first axis is time."""
        window = past[::-1][self.steps - 1 : self.furthest]
        return np.asarray(window[0] if self.window == 1 else window.mean(axis=0))


@dataclass(frozen=True, eq=False)
class History:
    """All that a lag needs of the run's table, to carry on into later rows."""

    lag: Lag
    time: str
    group: str | None
    reader: Reader
    calendars: Calendars
    rows: pd.DataFrame  # each one's "time", "series" and "value"

    @classmethod
    def of(cls, lag: Lag, settings: DataSettings, table: Table) -> Self:
        rows, time, group = table_keys(table, settings), str(settings.time), settings.group
        rows = rows.assign(value=np.asarray(table.values(lag.column))[rows.index])
        uses: list[tuple[str, Kind]] = [(lag.column, "values"), (time, "times")]
        reader = Reader.of(table, [*uses, (group, "levels")] if group else uses)
        return cls(lag, time, group, reader, calendars_of(table, settings), rows)

    def latest(self, ends: "History | None" = None) -> Self:
        """Only the values that times after the series' `ends`, or after its own, can need."""
        rows = self.rows.dropna().sort_values("time", kind="stable")
        lasts = (ends or self).rows.groupby("series", observed=True)["time"].max()
        is_later = rows["time"].to_numpy() > lasts.reindex(rows["series"]).to_numpy()
        count = self.lag.furthest * (SEASONS_KEPT if self.lag.season else 1)
        return replace(
            self, rows=pd.concat([rows[~is_later].groupby("series", observed=True).tail(count), rows[is_later]])
        )
