"""A formula's `lag(x, k)`: the value of a column k steps of time earlier, in the same group."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.settings import DataSettings
from resample_pipeline.data.table import Table
from resample_pipeline.errors import ResampleError

SHORTEST_STEP, LONGEST_STEP = 0.85, 1.5  # as multiples of the usual one; a month is 28 to 31 days
MOST_SKIPPED = 0.2  # of a regular series' steps. Weekdays skip more, and so do codes such as 202312


@dataclass(frozen=True)
class Clock:
    """Counts steps of time. A regular series may skip some. In any other, each distinct time is a step."""

    steps: Floats  # between a table's distinct times

    @classmethod
    def of(cls, times: Any) -> "Clock":
        steps = np.diff(np.unique(times[~np.isnan(times)]))
        return cls(steps if len(steps) else np.ones(1))

    @property
    def usual(self) -> float:
        return float(np.median(self.steps))

    @property
    def is_regular(self) -> bool:
        skipped = 1 - len(self.steps) / np.rint(self.steps / self.usual).clip(1).sum()
        return bool(self.steps.min() > SHORTEST_STEP * self.usual and skipped <= MOST_SKIPPED)

    def count(self, times: Any, name: str) -> Floats:
        """Each time as a number of steps. They may go beyond the table's own."""
        distinct, places = np.unique(times, return_inverse=True)
        steps = np.diff(distinct)
        if steps.min(initial=np.inf) < SHORTEST_STEP * self.steps.min():
            raise ResampleError(
                f'predict: a new "{name}" falls between the steps of the run\'s series, so it has no lags. Write times '
                "as the run's data do, such as on the same day of the month."
            )
        longest = LONGEST_STEP * self.usual if self.is_regular else self.steps.max()
        return np.append(0, np.where(steps > longest, np.rint(steps / self.usual).clip(2), 1).cumsum())[places]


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

    def values(self, settings: DataSettings, table: Table, history: Table | None = None) -> Floats:
        """For each row of `table`. NaN where neither it nor its `history` has the earlier value."""
        series = [self._series(settings, own) for own in ([table, history] if history else [table])]
        rows, keys = pd.concat(series, ignore_index=True).dropna(subset=["group", "time"]), ["group", "time"]
        rows["time"] = Clock.of(series[-1]["time"]).count(rows["time"], str(settings.time))
        known = rows.dropna().drop_duplicates(keys)
        later = rows[keys].join(known.assign(time=known["time"] + self.steps).set_index(keys), on=keys)
        return later["value"].reindex(range(len(table))).to_numpy(float)

    def _series(self, settings: DataSettings, table: Table) -> pd.DataFrame:
        if not settings.time or settings.simulate:
            raise ResampleError(f"data.formula: {self} needs data.time, the column that orders a table's rows.")
        group: Any = np.asarray(table.levels(table.find(settings.group, "data.group"))) if settings.group else ""
        rows = pd.DataFrame({"time": table.times(table.find(settings.time, "data.time")), "group": group})
        if len(twice := np.flatnonzero(rows.duplicated() & rows.notna().all(axis=1))):
            raise ResampleError(
                f"data.formula: {self} needs one row for each {settings.time}, and data row {twice[0] + 1} of "
                f"{table.name} repeats one. If there are several series, data.group must tell them apart."
            )
        if self.column.casefold() not in map(str.casefold, table.columns):  # new rows need not have it
            return rows.assign(value=np.nan)
        if table.is_text(name := table.find(self.column, "data.formula")):
            raise ResampleError(f'data.formula: {self} needs numbers, and "{name}" holds text in {table.name}.')
        return rows.assign(value=table.values(name))
