"""What a job is about: its rows, their roles, and how they depend on each other."""

from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from resample_pipeline.arrays import Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.preparing.identifiers import id_columns
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.reading.words import Cells
from resample_pipeline.errors import ResampleError
from resample_pipeline.results import DataSummary


@dataclass(frozen=True, eq=False)
class Problem:
    table: Table
    roles: Roles
    data: Dataset  # less any test set
    dependence: Dependence  # of those rows, under the job's scheme
    all_rows: Dataset
    test_rows: Ints | None = None  # among all rows
    dropped: int = 0

    def summary(self) -> DataSummary:
        data = self.all_rows
        return DataSummary(
            rows=len(data),
            dropped=self.dropped,
            sha256=self.table.sha256,
            name=self.roles.settings.name or self.table.name,
            target=data.target_name or None,
            classes=data.classes,
            positive=data.classes[data.positive] if data.classes else None,
            groups=None if data.groups is None else int(data.groups.max()) + 1,
            copies=self.copies,
            strata=None if data.strata is None else int(data.strata.max()) + 1,
            absorbed={name: len(pd.unique(data.columns[name])) for name in data.design.absorbed},
            filled=sum(data.missing_counts.values()),
            is_lagged=data.latest_lag is not None,
        )

    def key_columns(self) -> dict[str, Cells]:
        """The ids, groups and times, as the table has them. With a test file they are text, as far as it has them."""
        table, target, found = self.table, self.roles.target, {}
        for name in [*id_columns(table.training), *self.data.roles.values()]:
            if not target or name not in target.columns():
                with suppress(ResampleError):
                    cells = table.frame[name] if table is table.training else table.spelled(name)
                    found[name] = cells.astype("string") if cells.dtype == object else cells
        return found

    @property
    def copies(self) -> int:
        """The rows that are one unit with an earlier copy of themselves."""
        are_joined = self.data.copies is not None and self.dependence.groups is self.data.copies
        return len(self.data) - self.dependence.count if are_joined else 0
