"""The table behind a job, read once however many jobs use it."""

import hashlib
from dataclasses import dataclass, field
from threading import Thread
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from resample_pipeline.data.files import ReadOptions
from resample_pipeline.data.roles import Roles
from resample_pipeline.data.settings import DataSettings
from resample_pipeline.data.simulation import simulate
from resample_pipeline.data.table import Table
from resample_pipeline.errors import ResampleError
from resample_pipeline.schemes.base import Purpose, stream

MANY_CELLS = 100_000


@dataclass
class Sources:
    frame: Any = None  # stands in for data.path
    tables: dict[Any, Table] = field(default_factory=dict)

    def table(self, settings: DataSettings, seed: int) -> Table:
        key = repr(
            settings.read
            if self.frame is not None
            else (settings.file, settings.read, settings.simulate and (settings.simulate, seed))
        )
        if key not in self.tables:
            self.tables[key] = table = self._read(settings, seed)
            if table.frame.size > MANY_CELLS:  # hashing releases the GIL, so another core can do it meanwhile
                Thread(target=lambda: table.sha256, daemon=True).start()
        return self.tables[key]

    def _read(self, settings: DataSettings, seed: int) -> Table:
        if self.frame is not None:
            return Table.from_frame(self.frame, settings.read)
        if settings.file:
            return Table.from_file(settings.file, settings.read)
        if not settings.simulate:
            raise ResampleError(
                "data: no data are named. Set data.path=FILE and data.target=COLUMN, choose a built-in set with "
                "data=auto, or try experiment=auto_polynomial."
            )
        table = Table.from_frame(simulate(settings.simulate, stream(seed, Purpose.SIMULATION)), ReadOptions())
        table.name = "simulated"
        return table


def stacked(first: Table, second: Table, roles: Roles) -> Table:
    """The columns in use of one table, and below them those of a test file."""
    columns: dict[str, Any] = {}
    used = [*roles.complete_columns(), *roles.design.columns]
    for name in dict.fromkeys(roles.lags[name].column if name in roles.lags else name for name in used):
        own = second.find(name, "assessment.path") if name != roles.folds else None
        if name == roles.settings.time and own:
            columns[name] = np.concatenate([first.times(name), second.times(own)])
        elif own and not roles.reads_as_levels(name) and not first.is_text(name):
            columns[name] = np.concatenate([first.values(name), numbers(second, own, "assessment.path")])
        else:
            top = first.levels(name)  # the test rows are in no fold, so any one will do for them
            columns[name] = union_categoricals([top, second.levels(own) if own else top.dropna()[[0] * len(second)]])
    table = Table.from_frame(pd.DataFrame(columns), ReadOptions())
    table.name, table.sha256 = first.name, hashlib.sha256((first.sha256 + second.sha256).encode()).hexdigest()
    if time := roles.settings.time:
        table.spellings[time] = pd.concat([first.spelled(time), second.spelled(second.find(time, "assessment.path"))])
    return table


def numbers(table: Table, name: str, key: str) -> Any:
    if table.is_text(name):
        raise ResampleError(
            f'{key}: "{name}" holds text in {table.name}, and numbers in the data that the model is fitted to.'
        )
    return table.values(name)
