"""Every step of every series, laid end to end, so that a lag is a shift and a skipped time is an empty slot."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, overload

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Array, Floats, Ints, Mask
from resample_pipeline.data.reading.table import Values
from resample_pipeline.data.time_series.panels import Calendars
from resample_pipeline.errors import ResampleError
from resample_pipeline.splits import Segments

MOST_SLOTS_A_ROW, ANY_SLOTS = 20, 10**7


@dataclass(frozen=True, eq=False)
class Timeline:
    """A series has a slot for each step from its first row to its last."""

    labels: "pd.Index[str]"  # of the series
    runs: Segments  # each series' slots
    times: Floats  # of each slot
    slots: Ints  # of each row, with −1 for one that lacks a time or a series

    @classmethod
    def of(cls, rows: pd.DataFrame, size: int, calendars: Calendars, subject: str, ahead: int = 0) -> Self:
        """`rows` have a "series" and a "time", and are indexed by their places among `size` rows.

        Each series gets `ahead` more slots after its last row. `subject` names a time, in a refusal.
        """
        steps = calendars.count(rows)
        if np.isnan(steps).any():
            raise ResampleError(
                f"{subject} falls between the steps of the run's series, so it has no lags. Write times as the run's "
                "data do, such as on the same days of the week."
            )
        series, labels = rows["series"].factorize()
        first, last = np.full(len(labels), np.inf), np.full(len(labels), -np.inf)
        np.minimum.at(first, series, steps)
        np.maximum.at(last, series, steps)
        if (last - first).sum() > MOST_SLOTS_A_ROW * len(rows) + ANY_SLOTS:
            raise ResampleError(f"{subject} lies millions of steps from the others. Look for a mistyped one.")
        if ahead * len(labels) > ANY_SLOTS:
            raise ResampleError(
                f"--steps: {ahead:,} steps of {len(labels):,} series are past the limit of {ANY_SLOTS:,} rows."
            )
        runs = Segments((last - first).astype(np.intp) + 1 + ahead)
        filled = runs.bounds[series] + (steps - first[series]).astype(np.intp)
        slots, times = np.full(size, -1), np.full(runs.bounds[-1], np.nan)
        slots[rows.index], times[filled] = filled, rows["time"]
        if len(empty := np.flatnonzero(np.isnan(times))):
            row_at = np.zeros(len(times), np.intp)
            row_at[filled] = np.arange(len(rows))
            before = latest_where(~np.isnan(times))[empty]
            times[empty] = calendars.later(rows, row_at[before], empty - before)
        return cls(pd.Index(np.asarray(labels)), runs, times, slots)

    def __len__(self) -> int:
        return len(self.times)

    @property
    def series(self) -> Ints:
        """Of each slot."""
        return self.runs.owners

    @cached_property
    def steps(self) -> Ints:
        """Of each slot, from 0 at its series' first."""
        return np.arange(len(self)) - self.runs.bounds[self.series]

    @cached_property
    def rows(self) -> Ints:
        """The row in each slot, or −1. Of two, the later one."""
        rows = np.full(len(self) + 1, -1)
        rows[self.slots] = np.arange(len(self.slots))
        return rows[:-1]

    def first_from(self, series: Ints, times: Floats) -> Ints:
        """Each of these series' first slot at or after its time, or else the one past its end."""
        return self._keys.searchsorted(_pairs(series, times))

    @cached_property
    def _keys(self) -> Array:
        return _pairs(self.series, self.times)

    def by_slot(self, values: Values) -> Values:
        return taken(values, self.rows)

    def by_row(self, values: Floats) -> Floats:
        return values if self._is_in_order else taken(values, self.slots)

    @cached_property
    def _is_in_order(self) -> bool:
        return np.array_equal(self.slots, np.arange(len(self)))

    def latest(self, is_known: Mask) -> Ints:
        """For each slot, the last known one of its series up to there, or −1."""
        latest = latest_where(is_known)
        return np.where(latest >= self.runs.bounds[self.series], latest, -1)

    def shifted(self, values: Floats, steps: int) -> Floats:
        earlier = np.empty(len(self))
        earlier[steps:] = values[: max(len(self) - steps, 0)]
        earlier[self.steps < steps] = np.nan
        return earlier

    def carried(self, values: Floats, seasons: Ints | int = 1) -> Floats:
        """With the latest value of the same season in place of each missing one. A series may have its own period."""
        if not np.isnan(values.sum()):
            return values
        phases = self.steps % np.broadcast_to(seasons, len(self.runs))[self.series]
        return pd.Series(values).groupby([self.series, phases]).ffill().to_numpy()

    def mean_before(self, values: Floats, times: Floats) -> Floats:
        """Of all series' known values before each of these times."""
        known = np.flatnonzero(~np.isnan(values))
        order = known[self.times[known].argsort(kind="stable")]
        counts = self.times[order].searchsorted(times)
        return np.asarray(np.append(np.nan, values[order].cumsum())[counts] / np.maximum(counts, 1))


def _pairs(series: Ints, times: Floats) -> Array:
    """As complex numbers, which sort by their real parts first."""
    return np.column_stack([series, times]).view(complex).ravel()


def latest_where(is_known: Mask) -> Ints:
    return np.maximum.accumulate(np.where(is_known, np.arange(len(is_known)), -1))


@overload
def taken(values: Floats, places: Ints) -> Floats: ...
@overload
def taken(values: pd.Categorical, places: Ints) -> pd.Categorical: ...
def taken(values: Values, places: Ints) -> Values:
    """The place −1 gives a missing value."""
    if isinstance(values, pd.Categorical):
        return values.take(places, allow_fill=True)
    return np.asarray(np.append(values, np.nan).take(places))
