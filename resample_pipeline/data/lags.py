"""A formula's `lag(x, k)`: the value of a column k distinct times earlier, in the same group."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.dataset import ranks
from resample_pipeline.data.settings import DataSettings
from resample_pipeline.data.table import Table
from resample_pipeline.errors import ResampleError

UNEVEN = "Lags count distinct times, and those of {time} are uneven: the longest step is {ratio:.3g} times the usual."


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

    def values(self, settings: DataSettings, table: Table, *history: Table) -> Floats:
        """For each row of `table`. NaN where neither it nor its `history` has the earlier value."""
        series = [self._series(settings, own) for own in (table, *history)]
        rows = pd.concat(series, ignore_index=True).dropna(subset=["group", "time"])
        rows["time"] = ranks(rows["time"])
        known = rows.dropna().drop_duplicates(["group", "time"])
        later = rows[["group", "time"]].join(
            known.assign(time=known["time"] + self.steps).set_index(["group", "time"]), on=["group", "time"]
        )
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
        name = next((own for own in table.columns if own.casefold() == self.column.casefold()), None)
        name = self.column if self.column in table.columns else name
        if name and table.is_text(name):
            raise ResampleError(f'data.formula: {self} needs numbers, and "{name}" holds text in {table.name}.')
        return rows.assign(value=table.values(name) if name else np.nan)


def uneven_times(time: str, *tables: Table) -> list[str]:
    """A warning, where one time back is not always as far back."""
    times = np.unique(np.concatenate([table.times(table.find(time, "data.time")) for table in tables]))
    steps = np.diff(times[~np.isnan(times)])
    ratio = steps.max() / np.median(steps) if len(steps) else 1
    return [UNEVEN.format(time=time, ratio=ratio)] if ratio > 1.5 else []
