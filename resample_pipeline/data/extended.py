"""A run's series, with the rows of a later table."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.lags import History, Lag, check_distinct, keys
from resample_pipeline.data.table import Table
from resample_pipeline.data.timeline import Timeline, taken


@dataclass(frozen=True, eq=False)
class Extended:
    """The histories' rows and a later table's, on one timeline. Its `slots` are those of the table's rows."""

    timeline: Timeline
    values: dict[str, Floats]  # of each lagged column, by slot
    is_observed: Mask  # whether the target is known in each slot

    @classmethod
    def of(cls, histories: Iterable[History], ends: History | None, table: Table | None, ahead: int = 0) -> Self:
        """A table need not have the lagged columns. Where it has a value, that comes before the run's."""
        by_length = sorted(histories, key=lambda history: len(history.rows))
        pasts = [*{history.lag.column: history for history in by_length}.values(), *([ends] if ends else [])]
        first, size = pasts[0], 0 if table is None else len(table)
        parts, calendars = [past.rows for past in pasts], first.calendars
        given = [np.full(size, np.nan)] * len(pasts)
        if table is not None:
            new = keys(partial(first.reader.read, table, key="predict"), first.time, first.group)
            check_distinct(new, "predict: a lag", first.time, table)
            given = [_given(past, table) for past in pasts]
            calendars = calendars.meeting(new[~np.isnan(np.array(given)[:, new.index]).all(axis=0)])
            parts.append(new)
        count = sum(len(past.rows) for past in pasts)
        rows = pd.concat([part[["series", "time"]] for part in parts], ignore_index=True)
        rows.index = pd.Index(np.append(np.arange(count), count + parts[-1].index[: len(rows) - count]).astype(np.intp))
        whole = Timeline.of(rows, count + size, calendars, f'predict: a new "{first.time}"', ahead)
        *earlier, later = np.split(whole.slots, np.cumsum([len(past.rows) for past in pasts]))
        timeline, columns = replace(whole, slots=later), []
        for past, slots, values in zip(pasts, earlier, given, strict=True):
            column = np.full(len(timeline), np.nan)
            column[slots] = past.rows["value"]
            columns.append(np.where(np.isnan(newer := taken(values, timeline.rows)), column, newer))
        is_observed = ~np.isnan(columns.pop()) if ends else np.zeros(len(timeline), bool)
        return cls(
            timeline, {past.lag.column: column for past, column in zip(pasts, columns, strict=False)}, is_observed
        )

    def lagged(self, lag: Lag) -> Floats:
        """By slot."""
        return lag.along(self.timeline, self.values[lag.column])

    @property
    def last_observed(self) -> Ints:
        """Each series' last slot with a known target, or −1."""
        return self.timeline.latest(self.is_observed)[self.timeline.runs.bounds[1:] - 1]


def _given(history: History, table: Table) -> Floats:
    name = history.lag.column
    if not table.has(name):
        return np.full(len(table), np.nan)
    return np.asarray(history.reader.read(table, name, "values", "predict"))
