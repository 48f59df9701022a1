"""How a run read its table, as a value that reads later tables alike."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.data.reading.table import Kind, Reading, Table, Values


@dataclass(frozen=True)
class Reader:
    """Holds decisions and the names of levels, but no rows."""

    options: ReadOptions  # to open a later table with, unless the user states others for it
    readings: dict[tuple[str, Kind], Reading]

    @classmethod
    def of(cls, table: Table, uses: Iterable[tuple[str, Kind]]) -> Self:
        """`uses` pairs each column with what it is read for. One column may have several."""
        return cls(table.options, {use: table.training.reading(*use) for use in uses})

    def read(self, table: Table, name: str, kind: Kind, key: str) -> Values:
        """A column of a later table. A decimal mark or date format among that table's options comes first."""
        return table.read_as(table.find(name, key), self.readings[name, kind], self.options.gaps or (), key)
