"""Reads dates written as text, and counts dates in days."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from resample_pipeline.arrays import Floats
from resample_pipeline.data.reading.columns import Column
from resample_pipeline.data.reading.words import (
    Cells,
    Words,
    as_cells,
    contains,
    first,
    is_given,
    matches,
    only,
    replaced,
)
from resample_pipeline.data.reading.zones import offsets, without_zones
from resample_pipeline.errors import ResampleError

# Formats are for text whose punctuation, but for the clock's, has become single spaces.
NAMED = ["%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %Y", "%Y %b"]
PLAIN = ["%Y %m %d", "%Y %m", "%m %Y", "%G w %V %u", *NAMED, *(form.replace("%b", "%B") for form in NAMED), ""]
SHORT_MONTHS = ["%b %y", "%y %b", "%B %y"]  # as a spreadsheet writes them: Jan-24
ORDERS = {"day": ["%d %m %Y", "%d %m %y"], "month": ["%m %d %Y", "%m %d %y"], "year": ["%y %m %d"]}
CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"]
# Replacements, in order, that bring a time of day to one of CLOCKS, and then lower-case text to one of the formats.
TO_CLOCKS = {
    "(?i)(\\d)[ \xa0\u202f]*([ap])\\.? ?m\\.?$": r"\1 \2m",  # 3 p.m.
    r"(?i)( \d\d?)( [ap]m)$": r"\1:00\2",  # 3 pm
    r"(,? at|,) +(\d\d?:)": r" \2",  # 1 May, at 3:00
}
TO_FORMATS = {
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*": "",
    r"\bsept\b": "sep",
    r"(\d)(st|nd|rd|th)\b": r"\1",
    r"(\d)t(\d)": r"\1 \2",  # ISO's mark between date and time
    r"^([1-4])q": r"q\1 ",  # 1Q24
    r"^(\d{4}) ?m(\d)": r"\1 \2",  # 2024M01
    "q1": " jan ",
    "q2": " apr ",
    "q3": " jul ",
    "q4": " oct ",
    r"(\d)([a-z])": r"\1 \2",
    r"([a-z])(\d)": r"\1 \2",
    "[-/.,'\\s\xa0\u202f]+": " ",
    r"^ ?(.*?) ?$": r"\1",
    r"^(w|wk|week) (\d\d?) (\d{4})$": r"\3 w \2",
    r"^(\d{4}) (w|wk|week) (\d\d?)$": r"\1 w \3 1",  # its Monday
    r"(:\d\d:\d\d) (\d+)$": r"\1.\2",  # the point in a second
}
MONTH_DOT_YEAR = r"(0?[1-9]|1[0-2])\.(19|20)\d\d|(19|20)\d\d\.(0[1-9]|1[0-2])"
MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DAY_SHAPES = [
    r"(19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d",
    r"[0-3]?\d[-/.][0-3]?\d[-/.](19|20)\d\d",
    r"([0-3]?\d/[0-3]?\d/|[0-3]\d[-.][0-3]\d[-.])\d\d",
    rf"\d\d?(st|nd|rd|th)?\W*{MONTH}\W*(19|20)?\d\d",
    rf"{MONTH}\W+\d\d?(st|nd|rd|th)?\W+(19|20)?\d\d",
]
DAY = re.compile(rf"([a-z]+,? )?({'|'.join(DAY_SHAPES)})($|[T ,])", re.IGNORECASE | re.ASCII)
LONGEST_SHORT_YEARS = 90 * 365
DAYS_A_MONTH, CLEARLY_LESS = 30.44, 0.9
SET_FORMAT = 'Set data.read.date_format, such as "%d/%m/%Y" for day first or "%m/%d/%Y" for month first.'


def is_dated(cells: Cells) -> bool:
    return cells.dtype.kind in "Mm" or isinstance(cells.dtype, pd.PeriodDtype)


def holds_dates(column: Column) -> bool:
    """Stored ones, or text that names days. Months and quarters stay levels."""
    if is_dated(column.cells):
        return True
    if column.is_categorical or not column.is_text or not column.has_digits:
        return False
    words = first(column.words())
    return 2 * sum(bool(DAY.match(word)) for word in words) > len(words)


def is_month_dot_year(column: Column) -> bool:
    """Whether text that passes for numbers names months, as 12.2023 and 2023.12 do."""
    return not column.is_stored and bool(matches(column.words().drop_null(), MONTH_DOT_YEAR).all())


def universal(cells: Cells) -> Cells:
    """Stored dates or periods as moments, in universal time where there is a zone."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        return pd.Series(cells.dt.to_timestamp())
    moments = pd.DatetimeIndex(cells)
    return pd.Series(moments.tz_convert(None) if moments.tz else moments)


def days(cells: Cells) -> Floats:
    """Days since 1970; for durations, their length in days."""
    if cells.dtype.kind == "m":
        return np.asarray(pd.to_timedelta(cells).to_numpy() / np.timedelta64(1, "D"))
    return np.asarray((universal(cells).to_numpy() - np.datetime64(0, "D")) / np.timedelta64(1, "D"))


def read_dates(column: Column, orders: Sequence[str]) -> tuple[Cells, tuple[str, ...]]:
    """Each row's moment in universal time, and those of `orders` that fit every row. They must agree."""
    words = column.words().drop_null()
    places = np.where(is_word := is_given(column.words()), is_word.cumsum() - 1, -1)  # among `words`

    def refuse(wrong: Cells, why: str) -> None:
        column.refuse_words(np.append(wrong, False)[places], why)

    if form := column.date_format:
        candidates = dict.fromkeys(orders, _as_stated(words, form))
        unfit = f'which does not fit data.read.date_format "{form}".'
    else:
        candidates = _by_order(words, orders)
        others = "the others" if len(orders) > 1 else f"those of the run's data, which put the {orders[0]} first"
        unfit = f"which is not a date like {others}. Correct it. {SET_FORMAT}"
    best = min(candidates.values(), key=lambda dates: dates.isna().sum())
    refuse(best.isna(), unfit)
    fitting = tuple(order for order, dates in candidates.items() if dates.notna().all())
    if len(monthly := [order for order in fitting if _are_months(candidates[order])]) == 1:
        best, fitting = candidates[monthly[0]], tuple(monthly)
    for order in fitting:
        if candidates[order] is not best:
            refuse(candidates[order] != best, f"where day, month and year fit in more than one order. {SET_FORMAT}")
    if _span(best) > LONGEST_SHORT_YEARS and not contains(words, r"\d{4}").any():
        raise ResampleError("has two-digit years that may lie in either century. Write them with four digits.")
    moments = pd.Series(column.by_row(best.dt.tz_convert(None).reindex(places)))
    return moments, _orders_of(form) if form else fitting


def _are_months(dates: Cells) -> bool:
    """Over twelve firsts of months. In another order they would be the first days of several Januaries."""
    return bool((dates.dt.day == 1).all()) and dates.nunique() > 12


def _orders_of(form: str) -> tuple[str, ...]:
    """The orders of day, month and year that a stated format leaves open."""
    codes = " ".join(re.findall("%[dmyY]", form))
    return tuple(order for order, forms in ORDERS.items() if codes in forms) or tuple(ORDERS)


def _span(dates: Cells) -> float:
    return float(np.ptp(days(dates.dropna()))) if dates.notna().any() else 0


def _parse(words: Words, form: str) -> Cells:
    # pandas reads "now" and "today" under any format.
    cells = as_cells(only(words, ~matches(words, "now|today")))
    dates = pd.to_datetime(cells, format=form, errors="coerce", utc=True)
    # pandas 2 takes a 53rd week that its year lacks for the next year's first.
    return dates.mask(contains(words, " w 53 ") & (dates.dt.strftime("%V") == "01")) if "%V" in form else dates


def _as_stated(words: Words, form: str) -> Cells:
    """A time of day and a zone may follow, though the format has none."""
    try:
        if matches(words, r"\d+(\.0)?").all():  # a date stored as a number has lost its leading zero
            words = pc.utf8_lpad(replaced(words, r"\.0$"), len(datetime(2000, 10, 10, 10).strftime(form)), "0")
        dates = _parse(words, form)
    except (ValueError, re.error) as error:
        raise ResampleError(f'cannot be read with data.read.date_format "{form}": {error}') from None
    if dates.notna().all():
        return dates
    local = _rewritten(without_zones(words), TO_CLOCKS)
    filled = _parse(local, form) if re.search("%[HIXc]", form) else _fill(dates, local, [form])
    return dates.fillna(filled - offsets(words))


def _by_order(words: Words, orders: Sequence[str]) -> dict[str, Cells]:
    """The dates under each order of day, month and year, with NaT for words that do not fit it."""
    iso = _parse(only(words, contains(words, r"^\d{4}-?\d\d")), "ISO8601")
    if iso.notna().all():
        return dict.fromkeys(orders, iso)
    local, ahead = _rewritten(pc.utf8_lower(without_zones(words)), TO_CLOCKS | TO_FORMATS), offsets(words)
    forms = [*PLAIN, *(SHORT_MONTHS if _are_short_months(local) else [])]
    dates = {order: _fill(iso + ahead, local, [*forms, *ORDERS[order]]) - ahead for order in orders}
    # Most dates with two-digit years also fit year first, but then spread over decades.
    rivals = [_span(dates[order]) for order in orders if order != "year" and dates[order].notna().all()]
    if "year" in dates and _span(dates["year"]) > min(rivals, default=np.inf):
        del dates["year"]
    return dates


def _are_short_months(words: Words) -> bool:
    """Whether "jan 24" and the like are months. As days with no year they must be invalid, or lie further apart."""
    if not (form := _format_of(words[0].as_py(), SHORT_MONTHS)):
        return False
    as_days = _parse(replaced(words, "^(.*)$", r"\1 2000"), form.replace("%y", "%d") + " %Y")
    return bool(as_days.isna().any()) or _span(_parse(words, form)) / DAYS_A_MONTH <= CLEARLY_LESS * _span(as_days)


def _rewritten(words: Words, rules: dict[str, str]) -> Words:
    for pattern, replacement in rules.items():
        words = replaced(words, pattern, replacement)
    return words


def _fill(dates: Cells, words: Words, forms: list[str]) -> Cells:
    """Reads all that fits the format of the first unread word, again and again."""
    while (unread := dates.isna().to_numpy()).any():
        form = _format_of(words[unread.argmax()].as_py(), forms)
        if form is None or (more := _parse(only(words, unread), form)).isna().all():
            break
        dates = dates.dt.as_unit("us").fillna(more.dt.as_unit("us"))
    return dates


def _format_of(word: str, forms: list[str]) -> str | None:
    for parts in product(forms, CLOCKS if ":" in word else [""]):
        with suppress(ValueError):
            datetime.strptime(word, form := " ".join(parts).strip())
            return form
    return None
