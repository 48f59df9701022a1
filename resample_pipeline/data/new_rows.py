"""Reads the features of later rows as the run read its own."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Ints, Mask
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.design import Columns
from resample_pipeline.data.lags import History
from resample_pipeline.data.reader import Reader
from resample_pipeline.data.roles import Roles
from resample_pipeline.data.table import Kind, Table, Values
from resample_pipeline.notes import Notes

FILLED = "{count} missing value(s) of {names} were filled as in the run."
LEFT_EMPTY = "Rows that lack {names} get no prediction ({count} value(s)). A run with data.missing=impute fills them."
UNKNOWN_LAG = "Rows whose {names} is unknown get no prediction. To forecast h steps ahead, use lags of h or more."
NEW_GROUP = "{count} row(s) are in no {names} that the run's data have, and get no group's intercept."


@dataclass(frozen=True, eq=False)
class RowReader:
    reader: Reader
    kinds: dict[str, Kind]  # of the features that are columns
    histories: dict[str, History]  # of those that are lags: new rows carry on from the run's own
    fills_missing: bool
    group: str | None  # if the model knows groups
    group_codes: dict[str, int]
    strata: str | None = None  # within which the groups are numbered
    offsets: tuple[str, ...] = ()  # columns that are never filled

    @classmethod
    def of(cls, table: Table, roles: Roles, data: Dataset, *, with_groups: bool) -> Self:
        names, group = data.design.columns, roles.settings.group if with_groups else None
        kinds = {name: roles.feature_kind(name) for name in names if name not in roles.lags}
        histories = {name: History.of(roles.lags[name], roles.settings, table) for name in names if name in roles.lags}
        uses, codes, strata = list(kinds.items()), {}, None
        if group and data.groups is not None:
            is_renumbered = len(table.levels(group)[data.positions].unique()) <= data.groups.max()
            strata = roles.settings.strata if is_renumbered else None
            naming = [strata, group] if strata else [group]
            uses += [(name, "levels") for name in naming]
            labels = _joined([table.levels(name)[data.positions] for name in naming])
            codes = dict(zip(labels, data.groups.tolist(), strict=True))
        fills, offsets = roles.settings.fills_missing, tuple(data.design.offset_columns)
        return cls(Reader.of(table, uses), kinds, histories, fills, group, codes, strata, offsets)

    def features(self, table: Table, notes: Notes) -> tuple[Columns, Mask]:
        """The columns, and the rows that they let a model predict."""
        for name in self.kinds:
            table.find(name, "predict, which needs every feature of the run")
        columns = {name: self.reader.read(table, name, kind, "predict") for name, kind in self.kinds.items()}
        columns |= {name: history.values(table) for name, history in self.histories.items()}
        usable = np.ones(len(table), dtype=bool)
        for name, column in columns.items():
            if name in self.offsets:
                continue
            missing = np.asarray(pd.isna(column))
            if self.fills_missing and name in self.kinds:
                notes.add(FILLED, name, missing.sum())
            else:
                notes.add(LEFT_EMPTY if name in self.kinds else UNKNOWN_LAG, name, missing.sum())
                usable &= ~missing
        return columns, usable

    def groups(self, table: Table, notes: Notes) -> Ints | None:
        """The codes that the fit knows the rows' groups by, with −1 for a new group."""
        if not self.group:
            return None
        naming, labels = [self.strata, self.group] if self.strata else [self.group], [""] * len(table)
        if all(map(table.has, naming)):
            labels = _joined([self.reader.read(table, name, "levels", "predict") for name in naming])
        groups = np.array([self.group_codes.get(label, -1) for label in labels])
        notes.add(NEW_GROUP, self.group, (groups < 0).sum())
        return groups


def _joined(columns: list[Values]) -> list[str]:
    """Each row's labels as one key. A missing one is empty, as no level is."""
    return ["\n".join(cell if isinstance(cell, str) else "" for cell in row) for row in zip(*columns, strict=True)]
