"""The table behind a job, read once however many jobs use it."""

import hashlib
from dataclasses import dataclass, field
from threading import Thread

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.reading.contents import Contents
from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.data.reading.reader import Reader
from resample_pipeline.data.reading.table import Kind, Table, Values
from resample_pipeline.data.reading.words import Cells
from resample_pipeline.data.settings import DataSettings
from resample_pipeline.data.simulation import simulate
from resample_pipeline.errors import ResampleError, listed
from resample_pipeline.schemes.base import Purpose, stream

MANY_CELLS = 100_000
TEST_KEY = "assessment.path"


@dataclass
class Sources:
    frame: object = None  # stands in for data.path
    tables: dict[str, Table] = field(default_factory=dict)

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


class Stacked(Table):
    """The columns in use of one table, and below them those of a test file, which is read as the first was."""

    def __init__(self, first: Table, second: Table, roles: Roles) -> None:
        self._first, self._second, self._folds = first, second, roles.folds
        kinds = {name: roles.role_kind(name) for name in roles.source_columns()}
        columns = {name: self._both(name, kind) for name, kind in kinds.items()}
        for name in kinds.keys() & (roles.target.columns() if roles.target else []):
            _check_classes(first.typed(name, kinds[name]), columns[name], name, second)
        super().__init__(Contents(pd.DataFrame(columns)), first.name, first.options, "data")
        self._typed |= {(name, kind): columns[name] for name, kind in kinds.items()}
        self.notes = [*first.notes_on(kinds), *second.notes_on(kinds)]
        self.sha256 = hashlib.sha256((first.sha256 + second.sha256).encode()).hexdigest()

    @property
    def training(self) -> Table:
        return self._first

    def typed(self, name: str, kind: Kind) -> Values:
        return self.remember((name, kind), lambda: self._both(name, kind))

    def spelled(self, name: str) -> Cells:
        return pd.concat([self._first.spelled(name), self._second.spelled(self._second.find(name, TEST_KEY))])

    def _both(self, name: str, kind: Kind) -> Values:
        top = self._first.typed(name, kind)
        if name == self._folds:  # the test rows are in no fold, so any one will do for them
            bottom = top[np.full(len(self._second), pd.notna(top).argmax())]
        else:
            bottom = Reader.of(self._first, [(name, kind)]).read(self._second, name, kind, TEST_KEY)
        if isinstance(top, pd.Categorical):
            return union_categoricals([top, pd.Categorical(bottom)])
        return np.concatenate([top, bottom])


def _check_classes(training: Values, both: Values, name: str, test: Table) -> None:
    """A third class would change the metrics and the positive class of the whole run."""
    if not isinstance(training, pd.Categorical) or not isinstance(both, pd.Categorical):
        return
    if len(training.categories) == 2 < len(both.categories):
        raise ResampleError(
            f'{TEST_KEY}: column "{name}" of {test.name} has the class "{both.categories[2]}", and the data have only '
            f"{listed(training.categories)}. Spell it as they do, or remove its rows."
        )
