"""Columns that look like groups or times. These are guesses to show the user, and never decide a run."""

import re

from resample_pipeline.data.identifiers import words_of
from resample_pipeline.data.roles import Roles
from resample_pipeline.data.table import Table
from resample_pipeline.errors import ResampleError

GROUP_WORDS = re.compile(
    r"\b(id|group|cluster|subject|patient|participant|person|user|customer|household|family|school|firm|company"
    r"|store|site|hospital|batch)\b"
)
TIME_WORDS = re.compile(r"\b(date|datetime|time|timestamp|year|quarter|month|week|day|period)\b")
MANY_GROUPS = 10  # text with fewer levels is more likely a plain feature
MOST_HINTS = 3


def group_like(table: Table, roles: Roles) -> list[str]:
    """Values that repeat, under a name such as `patient_id` or as text with many levels."""

    def fits(name: str) -> bool:
        is_named = bool(GROUP_WORDS.search(words_of(name)))
        if not is_named and (not table.is_text(name) or _is_time(table, name)):
            return False
        return (2 if is_named else MANY_GROUPS) <= len(table.levels(name).categories) <= len(table) / 1.5

    return [name for name in _candidates(table, roles) if fits(name)][:MOST_HINTS]


def unheeded_groups(table: Table, roles: Roles) -> list[str]:
    """Warnings for columns with no role that are named as groups, and whose values repeat."""
    named = [] if roles.settings.group else [name for name in roles.unnamed if GROUP_WORDS.search(words_of(name))]
    return [
        f'"{name}" looks like groups of rows. If it is, set data.group: rows are now taken as independent.'
        for name in named
        if MANY_GROUPS <= len(table.levels(name).categories) <= len(table) / 1.5
    ]


def time_like(table: Table, roles: Roles) -> list[str]:
    """Dates, or what can be sorted under a name such as `year`."""
    return [name for name in _candidates(table, roles) if _is_time(table, name)][:MOST_HINTS]


def _is_time(table: Table, name: str) -> bool:
    if table.holds_dates(name):
        return True
    try:
        return bool(TIME_WORDS.search(words_of(name))) and len(set(table.times(name)[:10_000])) > 2
    except ResampleError:
        return False


def _candidates(table: Table, roles: Roles) -> list[str]:
    return [name for name in table.columns if name != roles.settings.target and name not in table.saved_index]
