"""Which rows a missing value costs, and when it is filled in instead."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Ints, Mask
from resample_pipeline.data.dataset import has_missing
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.settings import Missing
from resample_pipeline.errors import ResampleError, counted, listed

# The shares of rows that `auto` may drop: for an error, past which it fills, and for standard errors.
MOST_DROPPED, MOST_DROPPED_FOR_INFERENCE = 0.05, 0.5

Uses = list[tuple[Table, Roles]]  # one table, as each of a sweep's jobs reads it. They share data.where


@dataclass(frozen=True)
class Complete:
    rows: Ints
    costly: list[str]  # the columns that cost rows
    notes: list[str]
    dropped: int = 0  # of the rows that data.where keeps


def automatic_treatment(uses: Uses, *, for_inference: bool) -> Missing:
    """What `data.missing: auto` means for these jobs. Filling keeps the population, but would bias a coefficient."""
    table, kept = uses[0][0], uses[0][1].kept(uses[0][0])
    optional = _missing(uses, [[*roles.design.columns, *roles.extras] for _, roles in uses])
    if not optional:
        return "drop"
    eligible = kept & ~_in_any(_missing(uses, [roles.essential_columns() for _, roles in uses]), len(table))
    lost = eligible & _in_any(optional, len(table))
    if lost.sum() <= (MOST_DROPPED_FOR_INFERENCE if for_inference else MOST_DROPPED) * eligible.sum():
        return "drop"
    if not for_inference:
        return "indicate"
    raise ResampleError(
        f"data.missing: dropping incomplete rows would lose {lost.sum():,} of {eligible.sum():,}, and the rest may not "
        f"stand for the whole. Values are missing in {_blame({name: rows & lost for name, rows in optional.items()})}. "
        "Leave those columns out, or set data.missing=drop to accept the loss."
    )


def complete_rows(uses: Uses) -> Complete:
    """The rows with a value in every column that one of the jobs needs."""
    table, roles = uses[0]
    kept, notes = roles.kept(table), _on_subset(table, roles)
    for use in uses:
        if use[1].settings.missing == "error":
            _refuse_missing(*use)
    missing = _missing(uses, [roles.complete_columns() for _, roles in uses])
    if not missing:
        return Complete(np.flatnonzero(kept), [], notes)
    rows = np.flatnonzero(kept & ~_in_any(missing, len(table)))
    dropped, blame = int(kept.sum()) - len(rows), _blame(_lags_as_one(missing, uses))
    if len(rows) < 2:
        raise ResampleError(
            f"data: {table.name} has {counted(len(rows), 'complete row')}; values are missing in {blame}. "
            + _remedy(missing, kept, uses)
        )
    notes.append(f"Dropped {dropped:,} of {kept.sum():,} rows for missing values in {blame}.")
    return Complete(rows, list(missing), notes, dropped)


def _remedy(missing: dict[str, Mask], kept: Mask, uses: Uses) -> str:
    """For too few complete rows, by the first kind of column that leaves too few."""

    def leave_too_few(names: Iterable[str]) -> bool:
        return bool((kept & ~_in_any({name: missing[name] for name in names if name in missing}, len(kept))).sum() < 2)

    jobs = [roles for _, roles in uses]
    if leave_too_few(name for roles in jobs for name in roles.observed_columns()):
        return "A model learns only from rows that have a target. Fill it in, or name another column as the target."
    if leave_too_few(name for roles in jobs for name in roles.essential_columns() if name not in roles.lags):
        return "A row needs a value in each column that has a role. Fill them in, or give the role to another column."
    if leave_too_few(name for roles in jobs for name in roles.essential_columns()):
        return "A row needs all its lags, so use shorter or fewer ones."
    return "Leave such features out with data.exclude, or set data.missing=indicate."


def _on_subset(table: Table, roles: Roles) -> list[str]:
    """Refuses a condition that keeps too little, and notes the rows for which it is open."""
    if not roles.subset:
        return []
    if (count := int(roles.kept(table).sum())) < 2:
        raise roles.subset.condition.refuse(f"{count} of {len(table):,} rows are kept, and resampling needs 2.")
    unknown = int(np.isnan(roles.subset.truth(table)).sum())
    return [f"Left out {counted(unknown, 'row')} where a missing value leaves data.where open."] if unknown else []


def _refuse_missing(table: Table, roles: Roles) -> None:
    names = [name for name in roles.complete_columns() if name in table.columns]
    for name, rows in _missing([(table, roles)], [names]).items():
        raise ResampleError(
            f'data.missing: "{name}" has {counted(rows.sum(), "missing value")} in {table.name}, first in '
            f"data row {rows.argmax() + 1}. Fill them in, or set data.missing to auto, drop or impute."
        )


def _missing(uses: Uses, names: list[list[str]]) -> dict[str, Mask]:
    """Where values are missing, for each of the jobs' columns that lacks any."""
    missing: dict[str, Mask] = {}
    for (table, roles), columns in zip(uses, names, strict=True):
        for name in filterfalse(table.stores_finite, columns):
            column = roles.read(table, name, kind := roles.role_kind(name))
            key = (name, kind, roles.lags.get(name), roles.settings.time, roles.settings.group, "lacks values")
            lacks_any = table.remember(key, partial(has_missing, column))
            if lacks_any and (rows := np.asarray(pd.isna(column)) & roles.kept(table)).any():
                missing[name] = rows | missing.get(name, False)
    return missing


def _in_any(missing: dict[str, Mask], rows: int) -> Mask:
    return np.asarray(np.any([np.zeros(rows, dtype=bool), *missing.values()], axis=0))


def _lags_as_one(missing: dict[str, Mask], uses: Uses) -> dict[str, Mask]:
    """Of each column's lags, only the one that reaches furthest is worth naming, unless the others cost more rows."""
    lags = {name: lag for _, roles in uses for name, lag in roles.lags.items() if name in missing}
    longest = {lags[name].column: name for name in sorted(lags, key=lambda name: lags[name].furthest)}
    named = {name: rows for name, rows in missing.items() if name not in lags}
    for column, name in longest.items():
        rows = np.any([missing[other] for other, lag in lags.items() if lag.column == column], axis=0)
        named[name if np.array_equal(rows, missing[name]) else f"the lags of {column}"] = rows
    return named


def _blame(missing: dict[str, Mask]) -> str:
    counts = sorted(((int(rows.sum()), name) for name, rows in missing.items()), key=lambda pair: -pair[0])
    return listed(f"{name} ({count:,})" for count, name in counts if count)
