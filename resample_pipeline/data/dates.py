"""Reads dates written as text, and turns dates into numbers."""

import re
from contextlib import suppress
from datetime import datetime
from itertools import product

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.columns import Column
from resample_pipeline.data.words import PROBED_ROWS, Cells
from resample_pipeline.errors import ResampleError

# Formats are for text whose punctuation, but for the clock's, has become single spaces.
NAMED = ["%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %Y", "%Y %b"]
PLAIN = ["%Y %m %d", "%Y %m", "%m %Y", *NAMED, *(form.replace("%b", "%B") for form in NAMED), ""]
ORDERS = {"day": ["%d %m %Y", "%d %m %y"], "month": ["%m %d %Y", "%m %d %y"], "year": ["%y %m %d"]}
CLOCKS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"]
WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
MONTH_DOT_YEAR = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d")
MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DAY_SHAPES = [
    r"(19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d",
    r"[0-3]?\d[-/.][0-3]?\d[-/.](19|20)\d\d",
    r"([0-3]?\d/[0-3]?\d/|[0-3]\d[-.][0-3]\d[-.])\d\d",
    rf"\d\d?(st|nd|rd|th)?\W*{MONTH}\W*(19|20)?\d\d",
    rf"{MONTH}\W+\d\d?(st|nd|rd|th)?\W+(19|20)?\d\d",
]
DAY = rf"([a-z]+,? )?({'|'.join(DAY_SHAPES)})($|[T ,])"
LONGEST_SHORT_YEARS = 90 * 365
SET_FORMAT = 'Set data.read.date_format, such as "%d/%m/%Y" for day first or "%m/%d/%Y" for month first.'


def is_dated(cells: Cells) -> bool:
    return cells.dtype.kind in "Mm" or isinstance(cells.dtype, pd.PeriodDtype)


def is_written_as_dates(column: Column) -> bool:
    """Whether text names days, as a workbook would store them. Months and quarters stay levels."""
    if isinstance(column.cells.dtype, pd.CategoricalDtype) or not column.is_text:
        return False
    words = column.words().dropna().head(PROBED_ROWS)
    return len(words) > 0 and bool(words.str.match(DAY, case=False).mean() > 0.5)


def days(cells: Cells) -> Floats:
    """Days since 1970, in universal time where there is a zone; for durations, their length in days."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = pd.Series(cells.dt.to_timestamp())
    if cells.dtype.kind == "M":
        moments = pd.DatetimeIndex(cells)
        return np.asarray(
            ((moments.tz_convert(None) if moments.tz else moments).to_numpy() - np.datetime64(0, "D"))
            / np.timedelta64(1, "D")
        )
    return np.asarray(pd.to_timedelta(cells).to_numpy() / np.timedelta64(1, "D"))


def ranks(cells: Cells) -> Floats:
    codes = cells.factorize(sort=True)[0]
    return np.where(codes < 0, np.nan, codes)


def sortable(column: Column, date_format: str | None) -> Floats:
    """Numbers as they are and dates as days; or ranks, where a float would merge two times."""
    cells = column.cells
    if not is_dated(cells):
        if date_format or column.is_text or (not column.is_stored and _is_month_dot_year(column.words())):
            cells = read_dates(column, date_format)
        elif (np.abs(numbers := column.checked_numbers()) >= 2**53).any():
            return ranks(pd.Series(column.levels(keep_na=False)))
        else:
            return numbers
    numbers = days(cells)
    return numbers if pd.Series(numbers).nunique() == cells.nunique() else ranks(cells)


def _is_month_dot_year(words: Cells) -> bool:
    return all(MONTH_DOT_YEAR.fullmatch(word) for word in words.dropna())


def read_dates(column: Column, date_format: str | None, *, only_order: bool = True) -> Cells:
    """With `only_order`, readings that differ but sort alike are as good as each other."""
    all_words = column.words()
    words = all_words.dropna()

    def refuse(wrong: Cells, why: str) -> None:
        column.refuse(column.by_row(wrong.reindex(all_words.index, fill_value=False)), why)

    readings = [_as_stated(words, date_format)] if date_format else _readings(words)
    best = min(readings, key=lambda dates: dates.isna().sum())
    refuse(
        best.isna(),
        f'which does not fit data.read.date_format "{date_format}".'
        if date_format
        else f"which is not a date like the others. Correct it. {SET_FORMAT}",
    )
    for other in readings:
        if other.notna().all():
            refuse(
                (other != best) & ((ranks(other) != ranks(best)) | (not only_order)),
                f"where day, month and year fit in more than one order. {SET_FORMAT}",
            )
    if _span(best) > LONGEST_SHORT_YEARS and not words.str.contains(r"\d{4}").any():
        raise ResampleError("has two-digit years that may lie in either century. Write them with four digits.")
    return pd.Series(column.by_row(best.dt.tz_convert(None).reindex(all_words.index)))


def _span(dates: Cells) -> float:
    return float(np.ptp(days(dates.dropna()))) if dates.notna().any() else 0


def _parse(words: Cells, form: str) -> Cells:
    # pandas reads "now" and "today" under any format.
    return pd.to_datetime(words.mask(words.isin(["now", "today"])), format=form, errors="coerce", utc=True)


def _as_stated(words: Cells, form: str) -> Cells:
    try:
        if words.str.fullmatch(r"\d+(\.0)?").all():  # a date stored as a number has lost its leading zero
            words = words.str.removesuffix(".0").str.zfill(len(datetime(2000, 10, 10, 10).strftime(form)))
        return _parse(words, form)
    except (ValueError, re.error) as error:
        raise ResampleError(f'cannot be read with data.read.date_format "{form}": {error}') from None


def _readings(words: Cells) -> list[Cells]:
    """The dates under each order of day, month and year, with NaT for words that do not fit it."""
    dates = _parse(words.where(words.str.match(r"\d{4}-?\d\d")), "ISO8601")
    if dates.notna().all():
        return [dates]
    words = words.str.lower().str.replace(WEEKDAY, "", regex=True).str.replace(r"\bsept\b", "sep", regex=True)
    words = words.str.replace(r"(\d)(st|nd|rd|th)\b", r"\1", regex=True)
    for quarter, start in enumerate(["jan", "apr", "jul", "oct"], 1):
        words = words.str.replace(f"q{quarter}", f" {start} ")
    words = words.str.replace(r"(\d)([a-z])", r"\1 \2", regex=True).str.replace(r"([a-z])(\d)", r"\1 \2", regex=True)
    words = words.str.replace("[-/.,\\s\xa0\u202f]+", " ", regex=True).str.strip()
    words = words.str.replace(r"(:\d\d:\d\d) (\d+)$", r"\1.\2", regex=True)
    day, month, year = (_fill(dates, words, [*PLAIN, *forms]) for forms in ORDERS.values())
    # Most dates with two-digit years also fit year first, but then spread over decades.
    rivals = [_span(other) for other in (day, month) if other.notna().all()]
    return [day, month, year] if _span(year) <= min(rivals, default=np.inf) else [day, month]


def _fill(dates: Cells, words: Cells, forms: list[str]) -> Cells:
    """Reads all that fits the format of the first unread word, again and again."""
    while (unread := dates.isna()).any():
        form = _format_of(words[unread].iloc[0], forms)
        if form is None or (more := _parse(words.where(unread), form)).isna().all():
            break
        dates = dates.dt.as_unit("us").fillna(more.dt.as_unit("us"))
    return dates


def _format_of(word: str, forms: list[str]) -> str | None:
    for parts in product(forms, CLOCKS if ":" in word else [""]):
        with suppress(ValueError):
            datetime.strptime(word, form := " ".join(parts).strip())
            return form
    return None
