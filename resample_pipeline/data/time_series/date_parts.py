"""A formula's `month(t)` and its kin, and times as the dates or numbers that they stand for."""

import re
from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from typing import cast

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.reading.table import Reading, Table, Values
from resample_pipeline.data.reading.times import NANOSECONDS_A_DAY, Dates, Durations, Times
from resample_pipeline.data.reading.zones import hours_ahead
from resample_pipeline.data.time_series.calendars import YEARS, code_of, decoded
from resample_pipeline.errors import ResampleError

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# Each part's levels, and what pandas and a formula's arithmetic count the first of them as.
PARTS = {
    "quarter": (("Q1", "Q2", "Q3", "Q4"), 1, 1),
    "month": (MONTHS, 1, 1),
    "weekday": (("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"), 0, 1),
    "hour": (tuple(map(str, range(24))), 0, 0),
}


@dataclass(frozen=True)
class DatePart:
    """Alone in a formula it is levels, and inside arithmetic a number."""

    part: str
    column: str
    is_number: bool = False

    def __str__(self) -> str:
        name = f"{self.part}({self.column})"
        return f"I({name})" if self.is_number else name

    @classmethod
    def named(cls, name: str, table: Table) -> "DatePart | None":
        """The part that `name` stands for, unless it is a column's own."""
        found = name not in table.columns and re.fullmatch(rf"(I\()?({'|'.join(PARTS)})\((.+)\)(?(1)\))", name)
        return cls(found[2], found[3], bool(found[1])) if found and found[3] in table.columns else None

    def of(self, times: Floats, reading: Reading) -> Values:
        levels, pandas_first, first = PARTS[self.part]
        codes, distinct = pd.factorize(times)
        attribute = "day_of_week" if self.part == "weekday" else self.part
        parts = np.append(getattr(self._moments(distinct, reading), attribute) - pandas_first, -1)[codes]
        if self.is_number:
            return np.where(codes < 0, np.nan, parts + first)
        return cast(
            Values, pd.Categorical.from_codes(parts.astype(np.intp), pd.Index(levels)).remove_unused_categories()
        )

    def _moments(self, times: Floats, reading: Reading) -> pd.DatetimeIndex:
        if isinstance(written := as_written(times, reading), pd.DatetimeIndex):
            return written
        if code := code_of(times):
            return pd.DatetimeIndex(decoded(times, code))
        if self.part in ("quarter", "month") and ((times >= YEARS.start) & (times < YEARS.stop)).all():
            return pd.DatetimeIndex(np.floor(12 * (times - 1970) + 0.1).astype(np.int64).astype("M8[M]"))
        raise ResampleError(
            f'data.formula: {self.part}({self.column}) needs dates, and "{self.column}" holds other numbers. For a '
            f"cycle of 12 steps, write sin(6.283 * {self.column} / 12) + cos(6.283 * {self.column} / 12)."
        )


def zone_of(reading: Reading) -> tzinfo | None:
    """Where times have several, the one furthest ahead, so that no midnight falls on the day before."""
    if not (isinstance(reading, Times) and isinstance(dates := reading.scale, Dates)):
        return None
    hours = [hours_ahead(zone) or 0 for zone in dates.zones or () if zone]
    return dates.home or (timezone(timedelta(hours=max(hours))) if hours else None)


def as_written(times: Floats, reading: Reading) -> "pd.Index[float] | pd.DatetimeIndex | pd.TimedeltaIndex":
    """The reverse of reading them."""
    if isinstance(reading, Durations):
        return pd.to_timedelta(times, unit="D").round("ms")
    assert isinstance(reading, Times)
    if not isinstance(reading.scale, Dates):
        are_whole = np.allclose(times, np.rint(times), rtol=0, atol=1e-9)
        numbers: pd.Index[float] = pd.Index(np.rint(times).astype(np.int64) if are_whole else times)
        return numbers + (reading.origin or 0)
    if reading.origin:
        moments = pd.to_datetime(np.rint(times * NANOSECONDS_A_DAY).astype(np.int64) + int(reading.origin))
    else:
        moments = pd.DatetimeIndex(np.rint(times * 86_400_000).astype(np.int64).astype("M8[ms]"))
    return moments.tz_localize("UTC").tz_convert(zone) if (zone := zone_of(reading)) else moments
