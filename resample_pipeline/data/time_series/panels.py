"""The calendars of a table's series. Most follow the usual one, and some may have a pace of their own."""

from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.time_series.calendars import SLACK, STEADY_SHARE, WEEKS_SHOWN, Calendar
from resample_pipeline.data.time_series.later import later_times

FEWEST_SPANS = 7  # that show a series' pace


@dataclass(frozen=True)
class Calendars:
    """Rows are frames with the columns "series" and "time", in which nothing is missing."""

    usual: Calendar
    others: dict[Calendar, tuple[str, ...]]  # with the series that follow each
    zone: tzinfo | None = None  # whose clocks the series keep to

    @classmethod
    def of(cls, rows: pd.DataFrame, *, are_days: bool) -> Self:
        """No two rows of a series share a time."""
        order, series, times = _sorted(rows)
        if (shared := _common_times(series, times)) is not None:
            calendar = Calendar.of(series[: len(shared)], shared, are_days=are_days)
            if calendar.is_even:
                return cls(calendar, {})
        labels = rows["series"].iloc[order]

        def calendar_of(chosen: Mask) -> Calendar:
            return Calendar.of(series[chosen], times[chosen], are_days=are_days)

        paces = _paces(series, times, are_days=are_days)
        by_size = [paces == pace for pace in pd.Series(paces).value_counts().index]
        if len(by_size) == 1 and by_size[0].all():
            return cls(calendar_of(by_size[0]), {})
        steady = [(calendar, chosen) for chosen in by_size if (calendar := calendar_of(chosen)).is_even]
        rest = np.ones(len(times), bool)
        for _, chosen in steady:
            rest &= ~chosen
        # A series too short or too broken to show its pace takes the commonest one, if it can.
        if steady and ((usual := calendar_of(rest | steady[0][1])).is_even or not rest.any()):
            steady = steady[1:]
        else:
            usual = calendar_of(rest)
        others: dict[Calendar, tuple[str, ...]] = {}
        for calendar, chosen in steady:
            others[calendar] = (*others.get(calendar, ()), *labels[chosen].unique())
        return cls(usual, others)

    @property
    def is_regular(self) -> bool:
        return self.usual.is_even

    def meeting(self, rows: pd.DataFrame) -> Self:
        """With the holidays that later observations show."""
        usual, *others = (calendar.meeting(rows["time"].to_numpy()[chosen]) for calendar, chosen in self._parts(rows))
        return replace(self, usual=usual, others=dict(zip(others, self.others.values(), strict=True)))

    def count(self, rows: pd.DataFrame) -> Floats:
        """Each row's step, which compares with those of its series. NaN from a time between steps on."""
        steps = np.empty(len(rows))
        for calendar, chosen in self._parts(rows):
            order, series, times = _sorted(rows[chosen] if self.others else rows)
            shared = _common_times(series, times)
            counts = calendar.count(series, times) if shared is None else calendar.count(series[: len(shared)], shared)
            steps[np.flatnonzero(chosen)[order]] = np.resize(counts, len(times))
        return steps

    def later(self, rows: pd.DataFrame, bases: Ints, steps: Ints) -> Floats:
        """The times that are `steps` after the rows at the places `bases`."""
        series, times, later = rows["series"].factorize()[0], rows["time"].to_numpy(float), np.empty(len(bases))
        for calendar, chosen in self._parts(rows):
            if (wanted := chosen[bases]).any():
                places = chosen.cumsum()[bases[wanted]] - 1
                later[wanted] = later_times(calendar, series[chosen], times[chosen], places, steps[wanted], self.zone)
        return later

    def seasons(self, rows: pd.DataFrame) -> Ints:
        """For each row, the steps in its calendar's natural cycle."""
        seasons = np.ones(len(rows), np.intp)
        for calendar, chosen in self._parts(rows):
            seasons[chosen] = calendar.season(rows["time"].iloc[chosen.argmax()])
        return seasons

    def _parts(self, rows: pd.DataFrame) -> list[tuple[Calendar, Mask]]:
        parts = [(calendar, rows["series"].isin(labels).to_numpy()) for calendar, labels in self.others.items()]
        is_usual = ~np.any([np.zeros(len(rows), bool), *(chosen for _, chosen in parts)], axis=0)
        return [(self.usual, is_usual), *parts]


def are_in_order(series: Ints, times: Floats) -> bool:
    """By series and time, with none repeated."""
    moves = np.diff(series)
    return bool(((moves > 0) | ((moves == 0) & (np.diff(times) > 0))).all())


def _sorted(rows: pd.DataFrame) -> tuple[Ints, Ints, Floats]:
    """The order by series and time, and in that order the series' codes and the times."""
    series, times = rows["series"].factorize()[0], rows["time"].to_numpy(float)
    if are_in_order(series, times):
        return np.arange(len(rows)), series, times
    order = np.lexsort((times, series))
    return order, series[order], times[order]


def _common_times(series: Ints, times: Floats) -> Floats | None:
    """Those of a balanced panel, in which one series shows the calendar of all."""
    first = times[: series.searchsorted(1)]
    is_balanced = len(times) and len(times) == (series[-1] + 1) * len(first)
    return first if is_balanced and (times.reshape(-1, len(first)) == first).all() else None


def _paces(series: Ints, times: Floats, *, are_days: bool) -> Floats:
    """For each row, a number that is equal for series of one pace and working week. NaN where a series shows none."""
    if not series.any():
        return np.zeros(len(series))
    spans = pd.Series(times).groupby(series).diff()
    median, count = (spans.groupby(series).transform(name) for name in ("median", "count"))
    alike = ((spans / median - 1).abs() < SLACK).groupby(series).transform("sum")
    paces = np.rint(2 * np.log2(median)).where((count >= FEWEST_SPANS) & (alike >= STEADY_SHARE * count)).to_numpy()
    if not are_days:
        return np.asarray(paces)
    is_open = np.zeros((series[-1] + 1, 7))
    is_open[series, np.rint(times - times[0]).astype(int) % 7] = 1
    weeks = (is_open @ 2.0 ** -np.arange(1, 8))[series]
    return np.where(paces == 0, np.where(count >= WEEKS_SHOWN, weeks, np.nan), paces)
