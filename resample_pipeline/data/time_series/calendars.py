"""Counts the steps between a series' times: days, weekdays, months or plain numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from resample_pipeline.arrays import Floats, Ints

SLACK = 0.15  # of a step, by which an even series may be early: a clock change, or Thursday for Friday
MOST_SKIPPED = 0.2  # of an even series' steps, unless they are lost here and there
STEADY_SHARE = 0.6  # of the spans between its rows, which must then be single steps
LEAST_SHARED = 0.4  # of a panel's other series that have a series' time, if all follow one uneven schedule
WORKING_WEEK = "1111100"
WEEKS_SHOWN = 21  # the days that it takes to show any other week's pattern
YEARS = range(1800, 2200)

Code = Literal["days", "YYYYMMDD", "YYYYMM", "YYYYQ", "YYYYWW"]
Days = NDArray[np.datetime64]


@dataclass(frozen=True)
class Calendar:
    """An even series may skip steps. In an uneven one, each distinct time is a step."""

    code: Code | None = None  # how times stand for dates, if they do
    hour: float = 0  # the usual time of day, as a share of it
    unit: Literal["time", "month", "weekday"] = "time"
    week: str = "1111111"  # the days that count, from Monday
    holidays: tuple[int, ...] = ()  # days since 1970
    last: float = np.inf  # the day up to which holidays are known
    step: float = 1  # in units
    slack: float = SLACK
    longest: float | None = None  # the longest step of an uneven series
    is_shared: bool = False  # whether an uneven panel counts the times of all its series

    @classmethod
    def of(cls, series: Ints, times: Floats, *, are_days: bool) -> "Calendar":
        """The rows are distinct, and sorted by series and time."""
        code = "days" if are_days else code_of(distinct := np.unique(times)) or _week_code(distinct)
        plain = cls(code, float(times[0] % 1) if len(times) else 0)
        if even := plain._best(series, times):
            return even
        if is_shared := _are_shared(series, times):
            times = np.unique(times)
            series = np.zeros(len(times), np.intp)
            if even := plain._best(series, times):
                return even
        spans = _spans(series, plain._places(times))
        if not len(spans):
            return plain
        return replace(plain, step=float(np.median(spans)), longest=float(spans.max()), is_shared=is_shared)

    @property
    def is_even(self) -> bool:
        return self.longest is None

    @property
    def working_days(self) -> np.busdaycalendar:
        return np.busdaycalendar(self.week, np.array(self.holidays, "M8[D]"))

    def season(self, time: float) -> int:
        """The steps in its natural cycle, for a series that includes this time. 1 if it has none."""
        if self.unit == "time" and not self.code:
            cycles = [1] if YEARS.start <= time < YEARS.stop else []  # as in 1949.083
        else:
            cycles = {"month": [12], "weekday": [self.week.count("1")], "time": [1, 7, 364]}[self.unit]
        counts = (cycle / self.step for cycle in cycles if self.is_even)
        return next((round(count) for count in counts if count > 1.5 and abs(count / round(count) - 1) < 0.01), 1)

    def count(self, series: Ints, times: Floats) -> Floats:
        """Each row's steps from the start of its series, or NaN from a time between steps on.

        The rows are sorted by series and time, and may repeat.
        """
        if self.is_shared:
            distinct, codes = np.unique(times, return_inverse=True)
            return replace(self, is_shared=False).count(np.zeros(len(distinct), np.intp), distinct)[codes]
        places = self._places(times)
        spans = np.diff(places, prepend=places[:1])
        if self.longest is None:
            steps = np.rint(spans / self.step).clip(1)
            steps[np.abs(spans / self.step - steps) > np.minimum(self.slack * steps, 0.5)] = np.nan
        else:
            steps = np.where(spans > self.longest, np.rint(spans / self.step).clip(2), 1)
        steps[(np.diff(series, prepend=-1) != 0) | (np.diff(times, prepend=np.nan) == 0)] = 0
        return np.where(np.isnan(places), np.nan, steps).cumsum()

    def meeting(self, times: Floats) -> Self:
        """With the holidays that later observations show, if the series is one that has holidays."""
        if not self.holidays:
            return self
        open_days = np.unique(self.days(times))
        later = [day for day in _holidays(open_days[~np.isnat(open_days)], self.week) if day > self.last]
        return replace(self, holidays=tuple(np.setdiff1d([*self.holidays, *later], open_days.astype(int)).tolist()))

    def _best(self, series: Ints, times: Floats) -> Self | None:
        """Of the calendars under which the series are even, the one that skips the fewest steps."""
        fits = []
        for calendar in self._candidates(times):
            spans = _spans(series, calendar._places(times))
            if not len(spans) or spans.min() <= (1 - SLACK) * np.median(spans) or spans.min() == 0:
                continue
            steps = np.rint(spans / np.median(spans))
            step = float(spans[steps == 1].mean())
            skipped, jitter = 1 - len(steps) / steps.sum(), float(np.abs(spans / step - steps).max())
            if skipped <= MOST_SKIPPED or (jitter < SLACK and _is_thinned(steps)):
                fits.append((skipped, round(jitter, 6), replace(calendar, step=step, slack=SLACK + jitter)))
            if not skipped and not jitter:
                break
        if not fits:
            return None
        best = min(fits, key=lambda fit: fit[:2])[2]
        if best.unit != "weekday":
            return best
        open_days = np.unique(best.days(times))
        return replace(best, holidays=_holidays(open_days, best.week), last=int(open_days[-1].astype(int)))

    def _candidates(self, times: Floats) -> Iterator[Self]:
        yield self
        if not self.code or not len(times):
            return
        yield replace(self, unit="month")
        days = np.unique(self.days(times)).astype(int)
        week = "".join("1" if day in (days + 3) % 7 else "0" for day in range(7))  # 1970 began on a Thursday
        if 1 < week.count("1") < 7 and (week == WORKING_WEEK or np.ptp(days) >= WEEKS_SHOWN):
            yield replace(self, unit="weekday", week=week)

    def days(self, times: Floats) -> Days:
        assert self.code
        return np.rint(times - self.hour).astype("M8[D]") if self.code == "days" else decoded(times, self.code)

    def _places(self, times: Floats) -> Floats:
        """The times in units, with NaN for those that the calendar lacks."""
        if self.unit == "time" and self.code in (None, "days"):
            return times
        days = self.days(times)
        if self.unit != "weekday":
            return np.where(np.isnat(days), np.nan, days.astype("M8[M]" if self.unit == "month" else "M8[D]").view(int))
        calendar = self.working_days
        places, is_open = np.full(len(days), np.nan), np.is_busday(days, busdaycal=calendar)
        places[is_open] = np.busday_count(days[is_open][:1], days[is_open], busdaycal=calendar)
        return places


def _spans(series: Ints, places: Floats) -> Floats:
    """The spans from each row to the next of its series."""
    return np.asarray(np.diff(places)[np.diff(series) == 0])


def _is_thinned(steps: Floats) -> bool:
    """Whether rows are lost one by one, and not in blocks as nights and weekends are."""
    skips = steps[steps > 1]
    return bool(np.mean(steps == 1) >= STEADY_SHARE and np.mean(skips == 2) >= 0.5)


def _holidays(open_days: Days, week: str) -> tuple[int, ...]:
    """The working days that have no row, in runs of less than a week. Longer ones are missing data."""
    if not len(open_days):
        return ()
    every = np.arange(open_days[0], open_days[-1])
    closed = np.setdiff1d(every[np.is_busday(every, week)], open_days)
    _, run, lengths = np.unique(np.searchsorted(open_days, closed), return_inverse=True, return_counts=True)
    return tuple(closed[lengths[run] < week.count("1")].astype(int).tolist())


def code_of(times: Floats) -> Code | None:
    codes: tuple[Code, ...] = ("YYYYMMDD", "YYYYMM", "YYYYQ")
    return next((code for code in codes if not np.isnat(decoded(times, code)).any()), None)


def _week_code(distinct: Floats) -> Code | None:
    """For rising numbers such as 202352, if they are ISO weeks. A calendar whose every year has 52 is not."""
    days = decoded(distinct, "YYYYWW")
    skips_53 = (np.diff(distinct) == 202101 - 202052) & (np.diff(days) > np.timedelta64(7, "D"))
    return None if np.isnat(days).any() or skips_53.any() else "YYYYWW"


def decoded(times: Floats, code: Code) -> Days:
    """The first day that each number names, or NaT."""
    year, rest = np.divmod(times, 10 ** (len(code) - 4))
    is_code = (times % 1 == 0) & (year >= YEARS.start) & (year < YEARS.stop)
    if code == "YYYYWW":
        new_years = np.where(is_code, year - 1970, 0).astype(int).astype("M8[Y]")
        # An ISO week belongs to the year of its Thursday.
        thursdays = np.busday_offset(new_years, np.where(is_code, rest - 1, 0).astype(int), "forward", "Thu")
        return np.where(is_code & (thursdays.astype("M8[Y]") == new_years), thursdays - 3, np.datetime64("NaT", "D"))
    month, day = np.divmod(rest, 100) if code == "YYYYMMDD" else (3 * rest - 2 if code == "YYYYQ" else rest, 1)
    is_code &= (month >= 1) & (month <= 12)
    months = np.where(is_code, 12 * (year - 1970) + month - 1, 0).astype(int).astype("M8[M]")
    days = months + (np.where(is_code, day, 1) - 1).astype(int).astype("m8[D]")
    return np.where(is_code & (days.astype("M8[M]") == months), days, np.datetime64("NaT", "D"))


def _are_shared(series: Ints, times: Floats) -> bool:
    """Whether the series that are under way at a time tend to have a row then, as in the waves of a survey."""
    distinct, present = np.unique(times, return_counts=True)
    ends = pd.Series(times).groupby(series).agg(["min", "max"])
    under_way = np.sort(ends["min"]).searchsorted(distinct, "right") - np.sort(ends["max"]).searchsorted(distinct)
    return bool(present @ (present - 1) > LEAST_SHARED * (present @ (under_way - 1)))
