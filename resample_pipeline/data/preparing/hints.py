"""Columns that look like groups or times. These are guesses to show the user, and never decide a run.

A word in a name is not enough: `customer_service_calls` counts, and `total_day_minutes` measures.
"""

import re

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Ints
from resample_pipeline.data.preparing.identifiers import NUMBER, WORDS_IN_ID, words_of
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.reading.table import Table
from resample_pipeline.errors import ResampleError

OWNERS = (
    "cluster|subject|patient|participant|respondent|person|user|customer|client|student|household|family|school|firm"
    "|company|store|site|hospital|clinic|batch"
)
KEY_NAME = re.compile(rf"(.* )?((?!{WORDS_IN_ID}$)\w*id|({OWNERS}|group) ?({NUMBER}|name))|id ({OWNERS})")
OWNER_NAME = re.compile(rf"{OWNERS}|group")
PLACE_NAME = re.compile(r"(country|state|province|county|region|city|village|district)( name| code)?")
TIME_WORDS = re.compile(r"\b(date|datetime|time|timestamp|year|quarter|month|week|day|period|wave)\b")
YEAR_NAME = re.compile(r"((sale|survey|fiscal|calendar|order|purchase) )?(year|yr)( sold)?")
BIRTH_WORDS = re.compile(r"birth|\b(born|dob)\b")
SOME_GROUPS, MANY_GROUPS, MONTHS = 5, 10, 12
MOST_HINTS = 3


def group_like(table: Table, roles: Roles) -> list[str]:
    """Values that repeat, under a name such as `patient_id`, or as the series of a panel."""
    times = [_codes(table, name) for name in time_like(table, roles)]
    names = _candidates(table, roles)
    return [name for name in names if _is_named_group(table, name) or _is_series(table, name, times)][:MOST_HINTS]


def unheeded_groups(table: Table, roles: Roles) -> list[str]:
    """Warnings for columns with no role that are named as groups, and whose values repeat."""
    return [
        f'"{name}" looks like groups of rows. If it is, set data.group: rows are now taken as independent.'
        for name in ([] if roles.settings.group else roles.unnamed)
        if _is_named_group(table, name) and _repeats(table, name, MANY_GROUPS)
    ]


def time_like(table: Table, roles: Roles) -> list[str]:
    """Dates, the years of observation, or what is named as a time and rises down the file or down each group."""
    names = _candidates(table, roles)
    orders = [np.zeros(len(table), np.intp), *(_codes(table, name) for name in names if _is_named_group(table, name))]
    return [name for name in names if _is_time(table, name, orders)][:MOST_HINTS]


def _is_named_group(table: Table, name: str) -> bool:
    words = words_of(name)
    return bool(KEY_NAME.fullmatch(words) or OWNER_NAME.fullmatch(words)) and _repeats(table, name, SOME_GROUPS)


def _is_series(table: Table, name: str, times: list[Ints]) -> bool:
    """Text whose rows come level by level, or whose levels meet each time once. Unless of places, more than months."""
    least = SOME_GROUPS if PLACE_NAME.fullmatch(words_of(name)) else MONTHS + 1
    if not table.is_text(name) or TIME_WORDS.search(words_of(name)) or not _repeats(table, name, least):
        return False
    codes = _codes(table, name)
    shared = [time for time in times if time.max() < len(table) / 3]
    is_panel = any(not pd.MultiIndex.from_arrays([codes, time]).has_duplicates for time in shared)
    return is_panel or np.count_nonzero(np.diff(codes)) == codes.max()


def _is_time(table: Table, name: str, orders: list[Ints]) -> bool:
    words = words_of(name)
    if table.holds_dates(name):
        return not BIRTH_WORDS.search(words)
    if not (TIME_WORDS.search(words) or YEAR_NAME.fullmatch(words)):
        return False
    try:
        times = pd.Series(table.times(name))
    except ResampleError:
        return False
    rises = any((times.groupby(groups).diff().dropna() >= 0).all() for groups in orders)
    return times.nunique() > 2 and (rises or bool(YEAR_NAME.fullmatch(words)))


def _repeats(table: Table, name: str, least: int) -> bool:
    return least <= len(table.levels(name).categories) <= len(table) / 1.5


def _codes(table: Table, name: str) -> Ints:
    return table.levels(name).codes.astype(np.intp)


def _candidates(table: Table, roles: Roles) -> list[str]:
    return [name for name in table.columns if name != roles.settings.target and name not in table.saved_index]
