"""A run's series, with the rows of a later table."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, cast

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Array, Floats, Ints, Mask
from resample_pipeline.data.reading.table import Table, Values
from resample_pipeline.data.time_series.lags import History, Lag
from resample_pipeline.data.time_series.table_timeline import check_distinct, keys
from resample_pipeline.data.time_series.timeline import Timeline, taken


@dataclass(frozen=True, eq=False)
class Extended:
    """The histories' rows and a later table's, on one timeline. Its `slots` are those of the table's rows."""

    timeline: Timeline
    values: dict[str, Floats]  # of each lagged column, by slot
    is_observed: Mask  # whether the target is known in each slot
    planned: dict[str, Values]  # the features that the run's table has for future times, by slot

    @classmethod
    def of(
        cls,
        histories: Iterable[History],
        ends: History | None,
        plans: dict[str, pd.DataFrame],
        table: Table | None,
        ahead: int = 0,
    ) -> Self:
        """A table need not have the lagged columns. Where it has a value, that comes before the run's."""
        by_length = sorted(histories, key=lambda history: len(history.rows))
        longest = {history.lag.column: history for history in by_length}
        pasts = [*longest.values(), *([ends] if ends else [])]
        given = [_given(past, table) for past in pasts]
        frames, has_value = [*(past.rows for past in pasts), *plans.values()], np.asarray(~np.isnan(given).all(axis=0))
        timeline, slots = _timeline(pasts[0], frames, table, has_value, ahead)
        columns = []
        for past, its_slots, values in zip(pasts, slots[: len(pasts)], given, strict=True):
            column, newer = np.full(len(timeline), np.nan), taken(values, timeline.rows)
            column[its_slots] = past.rows["value"]
            columns.append(np.where(np.isnan(newer), column, newer))
        is_observed = ~np.isnan(columns.pop()) if ends else np.zeros(len(timeline), bool)
        planned = {
            name: replace(timeline, slots=its_slots).by_slot(typed(plan["value"].to_numpy(object)))
            for (name, plan), its_slots in zip(plans.items(), slots[len(pasts) :], strict=True)
        }
        return cls(timeline, dict(zip(longest, columns, strict=True)), is_observed, planned)

    def lagged(self, lag: Lag) -> Floats:
        """By slot."""
        return lag.along(self.timeline, self.values[lag.column])

    @property
    def last_observed(self) -> Ints:
        """Each series' last slot with a known target, or −1."""
        return self.timeline.latest(self.is_observed)[self.timeline.runs.bounds[1:] - 1]


def typed(cells: Array) -> Values:
    """Levels, if any of these objects is text."""
    return cast(Values, pd.Categorical(cells)) if any(isinstance(cell, str) for cell in cells) else cells.astype(float)


def _given(history: History, table: Table | None) -> Floats:
    name = history.lag.column
    if table is None or not table.has(name):
        return np.full(0 if table is None else len(table), np.nan)
    return np.asarray(history.reader.read(table, name, "values", "predict"))


def _timeline(
    first: History, frames: list[pd.DataFrame], table: Table | None, has_value: Mask, ahead: int
) -> tuple[Timeline, list[Ints]]:
    """With each frame's slots. Those of the table's rows that have a value show any new holidays."""
    calendars = first.calendars
    rows = pd.concat([frame[["series", "time"]] for frame in frames], ignore_index=True)
    size = len(rows) + len(has_value)
    if table is not None:
        new = keys(partial(first.reader.read, table, key="predict"), first.time, first.group)
        check_distinct(new, "predict: a lag", first.time, table)
        calendars = calendars.meeting(new[has_value[new.index]])
        rows = pd.concat([rows, new.set_axis(len(rows) + new.index)])
    whole = Timeline.of(rows, size, calendars, f'predict: a new "{first.time}"', ahead)
    *earlier, later = np.split(whole.slots, np.cumsum([len(frame) for frame in frames]))
    return replace(whole, slots=later), earlier
