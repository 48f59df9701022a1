"""Ways to read a column as dates, durations or times. They follow the protocol of `readings`."""

from dataclasses import dataclass, replace
from datetime import timedelta, timezone, tzinfo
from typing import Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.reading.columns import Column
from resample_pipeline.data.reading.dates import ORDERS, days, is_dated, read_dates, universal
from resample_pipeline.data.reading.readings import Numbers
from resample_pipeline.data.reading.words import LONG, MISSING_NUMBERS, Cells, exact, is_given
from resample_pipeline.data.reading.zones import check_comparable, hours_ahead, zones_in

NANOSECONDS_A_DAY = 86_400 * 10**9


@dataclass(frozen=True)
class Durations:
    """Stored lengths of time, in days."""

    def fit(self, column: Column) -> Self:
        return self

    def read(self, column: Column) -> Floats:
        if column.cells.dtype.kind == "m":
            return days(column.cells)
        column.refuse_words(is_given(column.words()), "where the run's data have durations. Store it as one.")
        return np.full(len(column.cells), np.nan)


@dataclass(frozen=True)
class Dates:
    """Days since 1970, in universal time where there is a zone."""

    orders: tuple[str, ...] = tuple(ORDERS)  # which of day, month and year may come first
    zones: frozenset[str] | None = None  # those that text named, with "" for none
    home: tzinfo | None = None  # the zone of every time, if they had only one

    def fit(self, column: Column) -> Self:
        if is_dated(column.cells):
            home = _stored_zone(column.cells)
            return replace(self, zones=frozenset({"UTC" if home else ""}), home=home)
        zones = frozenset(zones_in(column.words().drop_null()).unique().to_pylist())
        hours = {hours_ahead(zone) or 0 for zone in zones}
        home = timezone(timedelta(hours=hours.pop())) if len(hours) == 1 and "" not in zones else None
        return replace(self, orders=read_dates(column, self.orders)[1], zones=zones, home=home)

    def read(self, column: Column) -> Floats:
        return days(self.moments(column))

    def moments(self, column: Column) -> Cells:
        is_stored = is_dated(column.cells) and column.cells.dtype.kind != "m"
        moments = universal(column.cells) if is_stored else read_dates(column, self.orders)[0]
        if not self.zones:
            return moments
        if is_stored:
            zones = np.full(len(moments), "UTC" if _stored_zone(column.cells) else "")
        else:
            zones = column.by_row(zones_in(column.words()))
        is_known = moments.notna().to_numpy()
        is_bare = is_known & (zones == "")
        if self.zones == {""}:
            column.refuse(is_known & ~is_bare, "and the run's times have no zone. Write it as they are, without one.")
        check_comparable({*self.zones, *zones[is_known]} - {""})
        if "" in self.zones or not is_bare.any():
            return moments
        placed = moments.dt.tz_localize(self.home, ambiguous="NaT", nonexistent="NaT")
        column.refuse(
            is_bare & (placed.isna().to_numpy() | (self.home is None)),
            "with no zone, and the run's times leave it open. Add its zone, such as +01:00.",
        )
        return moments.mask(is_bare, universal(placed))


def _stored_zone(cells: Cells) -> tzinfo | None:
    return pd.DatetimeIndex(cells).tz if cells.dtype.kind == "M" else None


@dataclass(frozen=True)
class Times:
    """Numbers or dates that stay apart and in order. Where a float would merge two, they count from the first."""

    scale: Numbers | Dates
    origin: float | None = None  # a whole number in full; for dates, in nanoseconds

    @property
    def counts_days(self) -> bool:
        """Whether the values are days since 1970."""
        return isinstance(self.scale, Dates) and not self.origin

    def fit(self, column: Column) -> Self:
        return replace(self, scale=self.scale.fit(column), origin=self._read(column)[1])

    def read(self, column: Column) -> Floats:
        return self._read(column)[0]

    def _read(self, column: Column) -> tuple[Floats, float]:
        if isinstance(self.scale, Dates):
            moments = self.scale.moments(column)
            numbers = days(moments)
            if not self.origin and pd.Series(numbers).nunique() == moments.nunique():
                return numbers, 0
            codes, distinct = moments.factorize(sort=True)
            return self._from_origin(codes, np.asarray(distinct, "M8[ns]").tolist(), NANOSECONDS_A_DAY)
        numbers = self.scale.read(column)
        if not self.origin and not (np.abs(numbers) >= LONG).any():
            return numbers, 0
        levels = column.under(self.scale.mark).levels(MISSING_NUMBERS)
        rounded = pd.Series(numbers).groupby(pd.Series(levels), observed=True).first()
        return self._from_origin(np.asarray(levels.codes), list(map(exact, rounded.index, rounded)), 1)

    def _from_origin(self, codes: Ints, rising: list[float], unit: int) -> tuple[Floats, float]:
        origin = rising[0] if self.origin is None else self.origin
        numbers = np.array([(time - origin) / unit for time in rising])
        while (is_merged := np.diff(numbers) <= 0).any():
            numbers[1:][is_merged] = np.nextafter(numbers[:-1][is_merged], np.inf)
        return np.append(numbers, np.nan)[codes], origin
