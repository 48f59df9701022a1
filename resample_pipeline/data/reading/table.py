"""A user's file or data frame, with its columns typed on demand."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar, cast
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from resample_pipeline.arrays import Array, Floats
from resample_pipeline.data.reading.columns import Column
from resample_pipeline.data.reading.contents import Contents
from resample_pipeline.data.reading.dates import holds_dates, is_dated, is_month_dot_year
from resample_pipeline.data.reading.files import ReadOptions, read_file
from resample_pipeline.data.reading.readings import Levels, Numbers
from resample_pipeline.data.reading.times import Dates, Durations, Times
from resample_pipeline.data.reading.words import Cells, as_text, marks_shown
from resample_pipeline.errors import ResampleError, listed, suggest

FAR_CODES = "In {name}, these labelled values count as numbers: {codes}. List any that mean missing in data.read.gaps."
UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)?")
DATE_OBJECTS = ("date", "datetime")
NO_WORD = np.uint64(2**64 - 1)  # its hash, as in pandas

Kind = Literal["values", "levels", "times"]  # what a column is asked for
Reading = Numbers | Levels | Dates | Durations | Times
Values = Floats | pd.Categorical
Frame: TypeAlias = Any  # a DataFrame of pandas, or of Polars, which need not be installed
Typed = TypeVar("Typed")


class Table:
    """Raw cells under clean names. Columns are typed on demand, so an unused one is never refused."""

    def __init__(self, contents: Contents, name: str, options: ReadOptions, key: str, path: Path | None = None) -> None:
        frame = contents.frame
        self.name, self.options, self._path = name, options, path
        self.columns = [clean(column) or f"Unnamed: {place}" for place, column in enumerate(frame.columns)]
        self.saved_index = [column for column in self.columns if UNNAMED.fullmatch(column)]
        if repeated := [f'"{column}"' for column, count in Counter(self.columns).items() if count > 1]:
            raise ResampleError(f"{key}: {name} has several columns called {listed(repeated)}. Rename them.")
        if frame.empty:
            raise ResampleError(f"{key}: {name} has no {'rows of data' if self.columns else 'columns'}.")
        self.frame = frame.copy(deep=False)
        self.frame.index = pd.RangeIndex(len(frame))
        self.frame.columns = pd.Index(self.columns, dtype=object)
        self._file_marks, self._needs_decimal_comma = contents.marks, contents.needs_decimal_comma
        self.notes = [note.replace("{}", name, 1) for note in contents.notes]
        self._far_codes = {clean(column): codes for column, codes in contents.far_codes.items()}
        self._typed: dict[tuple[Hashable, ...], Any] = {}

    @classmethod
    def from_file(cls, path: Path, options: ReadOptions, key: str = "data.path") -> "Table":
        return cls(read_file(path, options, key), path.name, options, key, path)

    @classmethod
    def from_frame(cls, frame: Frame, options: ReadOptions) -> "Table":
        if type(frame).__module__.startswith("polars.dataframe"):
            frame = frame.to_pandas(use_pyarrow_extension_array=True)
        if not isinstance(frame, pd.DataFrame):
            raise ResampleError(f"data: expected a pandas or Polars DataFrame, not {type(frame).__name__}.")
        return cls(Contents(frame), "the data frame", options, "data")

    @cached_property
    def sha256(self) -> str:
        """Of the file's bytes, or of the frame's names and values."""
        if self._path:
            with self._path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        digest = hashlib.sha256(repr((self.columns, len(self))).encode())
        for cells in map(self._series, self.columns):
            digest.update(str(cells.dtype).encode())
            digest.update(buffer_of(cells))
        return digest.hexdigest()

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def training(self) -> "Table":
        """The table whose cells decide how this one is read."""
        return self

    def has(self, name: str) -> bool:
        return name.casefold() in map(str.casefold, self.columns)

    def notes_on(self, columns: Iterable[str]) -> list[str]:
        """For a reader of these columns. A survey's many others would crowd theirs out of a list."""
        far = [f"{code} in {name}" for name in columns for code in self._far_codes.get(name, ())]
        return self.notes + ([FAR_CODES.format(name=self.name, codes=listed(far))] if far else [])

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

    def values(self, name: str) -> Values:
        """Numbers with NaN for missing values, or levels for text and booleans."""
        return self.typed(name, "values")

    def levels(self, name: str) -> pd.Categorical:
        """Any column as levels. In a text column, NA is then one of them."""
        return cast(pd.Categorical, self.typed(name, "levels"))

    def times(self, name: str) -> Floats:
        """Numbers that sort as the times do, with NaN for missing values."""
        return cast(Floats, self.typed(name, "times"))

    def is_text(self, name: str) -> bool:
        """Whether `values` gives levels."""
        return not self.holds_dates(name) and self.training._column(name).is_text

    def holds_dates(self, name: str) -> bool:
        return self.remember((name, "holds dates"), lambda: holds_dates(self.training._column(name)))

    def cells(self, name: str) -> Array | ExtensionArray:
        """Untyped."""
        cells = self._series(name)
        return cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells.array

    def stores_finite(self, name: str) -> bool:
        """Whether every row stores a finite number, so that no reading lacks a value."""
        return name in self.columns and self._column(name).is_finite

    def spelled(self, name: str) -> Cells:
        return self.frame[name].astype(str)

    def typed(self, name: str, kind: Kind) -> Values:
        with self._naming(name, "data"):
            return self.remember((name, kind), lambda: self._undecided(name, kind).read(self._column(name)))

    def reading(self, name: str, kind: Kind) -> Reading:
        """All that `typed` decides in reading a column."""
        with self._naming(name, "data"):
            return self.remember((name, kind, "reading"), lambda: self._undecided(name, kind).fit(self._column(name)))

    def read_as(self, name: str, reading: Reading, missing: Sequence[str], key: str) -> Values:
        """A column under the decisions made for another table, and its marks for a missing value."""
        with self._naming(name, key):
            self._check_commas(reading.mark if isinstance(reading, Numbers | Levels) else None)
            return reading.read(self._new_column(name, missing))

    def typed_frame(self) -> pd.DataFrame:
        """For a user's function: their own frame, or a file's columns typed as far as they can be."""
        frame = self.frame.copy(deep=False)
        for name in self.columns if self._path else ():
            with suppress(ResampleError):
                frame[name] = frame[name] if is_dated(frame[name]) else self.values(name)
        return frame

    def remember(self, key: tuple[Hashable, ...], make: Callable[[], Typed]) -> Typed:
        """What is made from the columns is made once, however many jobs read it."""
        if key not in self._typed:
            self._typed[key] = make()
        typed: Typed = self._typed[key]
        return typed

    def _undecided(self, name: str, kind: Kind) -> Reading:
        self._check_commas(None)
        column = self._column(name)
        if kind == "levels" or (kind == "values" and self.is_text(name)):
            return Levels.of(column, keep_na=kind == "levels")
        if column.cells.dtype.kind == "m":
            return Durations()
        if kind == "values":
            return Dates() if self.holds_dates(name) else Numbers()
        is_date = is_dated(column.cells) or column.date_format or column.is_text or is_month_dot_year(column)
        return Times(Dates() if is_date or np.isnan(column.numbers).all() else Numbers())

    def _check_commas(self, mark: str | None) -> None:
        """`mark` is the decimal mark of the table that this one is read like."""
        if self._needs_decimal_comma and (self.options.decimal or mark) != ",":
            raise ResampleError(
                'may have decimal commas, or be two columns under one name. Set data.read.decimal to ",", or else '
                "name each column and set data.read.separator."
            )

    @contextmanager
    def _naming(self, name: str, key: str) -> Iterator[None]:
        try:
            yield
        except ResampleError as error:
            raise ResampleError(f'{key}: column "{name}" of {self.name} {error}') from None

    def _series(self, name: str) -> Cells:
        return self.remember((name, "series"), lambda: self.frame[name])

    def _column(self, name: str) -> Column:
        return self.remember((name, "column"), lambda: self._new_column(name))

    def _new_column(self, name: str, missing: Sequence[str] = ()) -> Column:
        cells, options = self._series(name), self.options
        if cells.dtype == object and pd.api.types.infer_dtype(cells) in DATE_OBJECTS:
            with suppress(ValueError):  # dates in several zones are read as their text is
                cells = pd.to_datetime(cells)
        if isinstance(cells.dtype, pd.ArrowDtype) and getattr(cells.dtype.pyarrow_dtype, "ordered", False):
            cells = pa.array(cells).to_pandas()  # a Polars Enum, as a categorical
        missing = [*missing, *(options.gaps or ())]
        return Column(cells, options.decimal, missing, lambda: self._marks, options.date_format)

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
    if cells.dtype.kind != "O":
        return pd.util.hash_pandas_object(cells, index=False).to_numpy().data
    codes, words = as_text(cells).array.factorize()  # as text, since lists and the like have no hash
    hashes = pd.util.hash_array(np.asarray(words, dtype=object), categorize=False)
    return np.append(hashes, NO_WORD).take(codes).data
