"""The times that follow a series' rows, by its calendar."""

from dataclasses import replace
from datetime import tzinfo

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.time_series.calendars import Calendar, Days

WHOLE = 0.02  # how near a step must be to a number of days, which a change of clocks may have moved it from


def later_times(
    calendar: Calendar, series: Ints, times: Floats, bases: Ints, steps: Ints, zone: tzinfo | None
) -> Floats:
    """The times that are `steps` after the rows `bases`. An uneven series goes on at its usual pace."""
    if calendar.is_shared:
        return _shared(calendar, np.unique(times), times[bases], steps, zone)
    pace = round(calendar.step)
    is_whole = pace and (calendar.code != "days" or calendar.unit != "time" or abs(calendar.step - pace) < WHOLE)
    if not calendar.code or not is_whole:
        keeps_whole = pace and not (times % 1).any()
        return np.asarray(times[bases] + steps * (pace if keeps_whole else calendar.step))
    days = calendar.days(times)
    if calendar.unit == "month":
        later = _months_later(series, days, bases, steps * pace)
    elif calendar.unit == "weekday":
        later = np.busday_offset(days[bases], steps * pace, "backward", busdaycal=calendar.working_days)
    else:
        later = days[bases] + steps * pace
    if calendar.code != "days":
        return _encoded(later, calendar.code)
    moved = times[bases] + (later - days[bases]).astype(float)
    return np.asarray(moved + _offsets(times[bases], zone) - _offsets(moved, zone) if zone else moved)


def _shared(calendar: Calendar, distinct: Floats, starts: Floats, steps: Ints, zone: tzinfo | None) -> Floats:
    """The panel's own times, as far as they go."""
    alone, one = replace(calendar, is_shared=False), np.zeros(len(distinct), np.intp)
    counts = alone.count(one, distinct).astype(np.intp)
    wanted = counts[distinct.searchsorted(starts)] + steps
    before = counts.searchsorted(wanted, "right") - 1
    return later_times(alone, one, distinct, before, wanted - counts[before], zone)


def _months_later(series: Ints, days: Days, bases: Ints, months: Ints) -> Days:
    """On the day of the month that each series keeps to best."""
    row_months = days.astype("M8[M]")
    usual = np.zeros(series.max() + 1, np.intp)
    np.maximum.at(usual, series, (days - row_months).astype(np.intp))
    rules = np.argmax([np.bincount(series, day == days) for day in _days_in(row_months, usual[series])], axis=0)
    return np.asarray(np.choose(rules[series[bases]], _days_in(row_months[bases] + months, usual[series[bases]])))


def _days_in(months: Days, usual: Ints) -> list[Days]:
    """Each month's last day, its `usual` one (from 0), and its last and first working days."""
    first, last = months.astype("M8[D]"), (months + 1).astype("M8[D]") - 1
    working = [np.busday_offset(last, 0, "backward"), np.busday_offset(first, 0, "forward")]
    return [last, np.minimum(first + usual, last), *working]


def _encoded(days: Days, code: str) -> Floats:
    dates = pd.DatetimeIndex(days)
    if code == "YYYYWW":
        weeks = dates.isocalendar().astype(float)
        return np.asarray(100 * weeks["year"] + weeks["week"])
    if code == "YYYYQ":
        return np.asarray(10 * dates.year + dates.quarter, float)
    months = 100 * dates.year + dates.month
    return np.asarray(months if code == "YYYYMM" else 100 * months + dates.day, float)


def _offsets(times: Floats, zone: tzinfo) -> Floats:
    """How far the zone's clocks are ahead, in days."""
    universal = pd.to_datetime(np.rint(times * 86_400), unit="s", utc=True)
    return np.asarray(
        (universal.tz_convert(zone).tz_localize(None) - universal.tz_localize(None)) / pd.Timedelta(days=1)
    )
