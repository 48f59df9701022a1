"""A user's file or data frame, with its columns typed on demand."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar
from unicodedata import normalize

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.columns import Column
from resample_pipeline.data.dates import days, is_dated, is_written_as_dates, read_dates, sortable
from resample_pipeline.data.files import ReadOptions, read_file
from resample_pipeline.data.words import Cells, as_text, marks_shown
from resample_pipeline.errors import ResampleError, listed, suggest

UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")
TOTALS = "The last row of {} holds totals, and is left out."
DATE_OBJECTS = ("date", "datetime")

Typed = TypeVar("Typed")


class Table:
    """Raw cells under clean names. Columns are typed on demand, so an unused one is never refused."""

    def __init__(
        self, frame: pd.DataFrame, name: str, options: ReadOptions, key: str, path: Path | None = None
    ) -> None:
        self.name, self._options, self._path = name, options, path
        self.columns = [clean(column) or f"Unnamed: {place}" for place, column in enumerate(frame.columns)]
        self.saved_index = [column for column in self.columns if UNNAMED.fullmatch(column)]
        if repeated := [f'"{column}"' for column, count in Counter(self.columns).items() if count > 1]:
            raise ResampleError(f"{key}: {name} has several columns called {listed(repeated)}. Rename them.")
        if frame.empty:
            raise ResampleError(f"{key}: {name} has no {'rows of data' if self.columns else 'columns'}.")
        self.frame = frame.copy(deep=False)
        self.frame.index = pd.RangeIndex(len(frame))
        self.frame.columns = pd.Index(self.columns, dtype=object)
        self._file_marks: set[str] | None = self.frame.attrs.pop("marks", None) if path else None
        self.notes = [TOTALS.format(name)] if path and self.frame.attrs.pop("had_totals", False) else []
        self.spellings: dict[str, Cells] = {}  # for columns whose cells are no longer as the user wrote them
        self._columns: dict[str, Column] = {}
        self._typed: dict[tuple[Any, ...], Any] = {}

    @classmethod
    def from_file(cls, path: Path, options: ReadOptions, key: str = "data.path") -> "Table":
        return cls(read_file(path, options, key), path.name, options, key, path)

    @classmethod
    def from_frame(cls, frame: Any, options: ReadOptions) -> "Table":
        if type(frame).__module__.startswith("polars.dataframe"):
            frame = frame.to_pandas(use_pyarrow_extension_array=True)
        if not isinstance(frame, pd.DataFrame):
            raise ResampleError(f"data: expected a pandas or Polars DataFrame, not {type(frame).__name__}.")
        return cls(frame, "the data frame", options, "data")

    @cached_property
    def sha256(self) -> str:
        """Of the file's bytes, or of the frame's names and values."""
        if self._path:
            with self._path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        digest = hashlib.sha256(repr((self.columns, len(self))).encode())
        for _, cells in self.frame.items():
            digest.update(str(cells.dtype).encode())
            digest.update(buffer_of(cells))
        return digest.hexdigest()

    def __len__(self) -> int:
        return len(self.frame)

    def find(self, name: str, key: str) -> str:
        """The column's real name: the exact one, or else the only one that differs in case or spacing."""
        if (wanted := clean(name)) in self.columns:
            return wanted
        alike = [column for column in self.columns if column.casefold() == wanted.casefold()]
        if len(alike) > 1:
            raise ResampleError(f'{key}: "{name}" could be any of {listed(alike)} in {self.name}. Match its case.')
        if not alike:
            raise ResampleError(f'{key}: no column "{name}" in {self.name}. {suggest(name, self.columns)}')
        return alike[0]

    def values(self, name: str, *, levels: bool = False) -> Floats | pd.Categorical:
        """Numbers with NaN for gaps, or sorted levels for text, for booleans, and on request."""
        if levels:
            return self.levels(name)
        if self.is_text(name):
            return self._once(name, "text", partial(Column.levels, keep_na=False))
        if is_dated(self._column(name).cells):
            return self._once(name, "days", lambda column: days(column.cells))
        if self.holds_dates(name):
            form = self._options.date_format
            return self._once(name, "days", lambda column: days(read_dates(column, form, only_order=False)))
        return self._once(name, "numbers", Column.checked_numbers)

    def levels(self, name: str) -> pd.Categorical:
        """Any column as levels. In a text column, NA is then one of them."""
        return self._once(name, "levels", partial(Column.levels, keep_na=True))

    def is_text(self, name: str) -> bool:
        """Whether `values` gives levels without being asked to."""
        return not self.holds_dates(name) and self._column(name).is_text

    def holds_dates(self, name: str) -> bool:
        return self._once(name, "is dated", lambda column: is_dated(column.cells) or is_written_as_dates(column))

    def times(self, name: str) -> Floats:
        """Numbers that sort as the times do, with NaN for gaps."""
        return self._once(name, "times", partial(sortable, date_format=self._options.date_format))

    def spelled(self, name: str) -> Cells:
        return self.spellings.get(name, self.frame[name]).astype(str)

    def typed_frame(self) -> pd.DataFrame:
        """For a user's function: their own frame, or a file's columns typed as far as they can be."""
        frame = self.frame.copy(deep=False)
        for name in self.columns if self._path else ():
            with suppress(ResampleError):
                frame[name] = frame[name] if is_dated(frame[name]) else self.values(name)
        return frame

    def remember(self, key: tuple[Any, ...], make: Callable[[], Typed]) -> Typed:
        """What is made from the columns is made once, however many jobs read it."""
        if key not in self._typed:
            self._typed[key] = make()
        typed: Typed = self._typed[key]
        return typed

    def _once(self, name: str, kind: str, convert: Callable[[Column], Typed]) -> Typed:
        try:
            return self.remember((name, kind), lambda: convert(self._column(name)))
        except ResampleError as error:
            raise ResampleError(f'data: column "{name}" of {self.name} {error}') from None

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            cells = self.frame[name]
            if cells.dtype == object and pd.api.types.infer_dtype(cells) in DATE_OBJECTS:
                cells = pd.to_datetime(cells, utc=True)
            options = self._options
            self._columns[name] = Column(cells, options.decimal, options.gaps or (), lambda: self._marks)
        return self._columns[name]

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the table speaks for."""
        return self._file_marks or set().union(*(marks_shown(cells) for _, cells in self.frame.items()))


def clean(name: object) -> str:
    """A name with single spaces and composed accents. The levels of a layered header are joined."""
    text = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
    return normalize("NFC", " ".join(text.replace("\ufeff", "").split()))


def buffer_of(cells: Cells) -> memoryview:
    if isinstance(cells.dtype, np.dtype) and cells.dtype != object:
        return np.ascontiguousarray(cells).view(np.uint8).data
    if cells.dtype.kind == "O":
        cells = as_text(cells)  # lists and the like have no hash
    return pd.util.hash_pandas_object(cells, index=False).to_numpy().data
