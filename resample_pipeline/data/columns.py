"""Turns one column's raw cells into numbers or levels."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.api.types import is_bool

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.words import (
    CURRENCIES,
    ERROR_CELLS,
    NUMBER_GAPS,
    TEXT,
    TEXT_GAPS,
    Cells,
    as_floats,
    as_text,
    categories,
    label,
    labelled,
    marks_shown,
    parse,
)
from resample_pipeline.errors import ResampleError

MANY_WORDS = 20
INFINITE = "which is infinite. Correct it, or list the column in data.categorical."
STRAY = "among numbers. Correct it, list it in data.read.gaps, or list the column in data.categorical."
DOUBTFUL = 'where the mark may be for decimals or thousands. Set data.read.decimal to "." or ",".'


class Column:
    """Reads each distinct word once. `marks` gives the table's decimal marks, for words that fit both."""

    def __init__(
        self,
        cells: Cells,
        decimal: str | None = None,
        gaps: Sequence[str] = (),
        marks: Callable[[], set[str]] = set,
    ) -> None:
        self.cells, self.decimal, self.marks = cells, decimal, marks
        self.gaps = [*gaps, *(f"{gap}.0" for gap in gaps)]  # -99 also as a float shows it
        self.is_stored = cells.dtype.kind in "iuf"
        self.doubtful: Mask | None = None  # words that are other numbers under the other mark

    @cached_property
    def _factors(self) -> tuple[Ints, Any]:
        codes, distinct = as_text(self.cells).factorize()
        words = pa.chunked_array([pa.array(distinct), pa.nulls(1, pa.large_string())])  # a gap for code -1
        return codes, pc.utf8_trim_whitespace(words)

    def words(self, gaps: Sequence[str] = NUMBER_GAPS) -> Cells:
        words = self._factors[1]
        is_gap = pc.is_in(words, pa.array(["", *self.gaps, *gaps], words.type))
        return pd.Series(pd.arrays.ArrowStringArray(pc.if_else(is_gap, None, words)))

    def by_row(self, by_word: Any) -> NDArray[Any]:
        return np.asarray(by_word)[self._factors[0]]

    @cached_property
    def _whole(self) -> Floats | None:
        """Text that is nothing but digits needs no look at each distinct word, which is slow in a long file."""
        if self.cells.dtype != TEXT or self.gaps or not self.cells[:1].str.isdigit().all():
            return None
        with suppress(pa.ArrowInvalid):
            if pc.all(pc.ascii_is_decimal(text := pa.array(self.cells))).as_py():
                return np.asarray(text.cast(pa.uint64()), dtype=float)
        return None

    @cached_property
    def numbers(self) -> Floats:
        """NaN for gaps and words."""
        if not self.is_stored:
            return self.by_row(self._word_numbers) if self._whole is None else self._whole
        numbers = self.cells.to_numpy(np.float64)
        return np.where(self.by_row(self.words().isna()), np.nan, numbers) if self.gaps else numbers

    @cached_property
    def _word_numbers(self) -> Floats:
        words = self.words()
        if self.cells.dtype != object:
            return self._read(words)
        # Numbers stored among text stay as they are, whatever the text's decimal mark.
        stored = words.isin(
            [str(cell) for cell in self.cells if isinstance(cell, Real | Decimal) and not is_bool(cell)]
        )
        return np.where(stored, as_floats(words.where(stored)), self._read(words.mask(stored)))

    def _read(self, words: Cells) -> Floats:
        marks = {self.decimal} if self.decimal else marks_shown(words)
        if marks == {"."} or not words.str.contains(".", regex=False).any():
            with suppress(pa.ArrowInvalid):  # plain numbers, the usual case, need only a cast
                return as_floats(words.str.replace(",", ".") if marks == {","} else words)
        if not words.str.contains("[0-9]").any():
            return np.full(len(words), np.nan)
        read = {mark: parse(words.fillna(""), mark) for mark in self.decimal or ".,"}
        unread = {mark: np.isnan(numbers).sum() for mark, numbers in read.items()}
        best = [mark for mark in read if unread[mark] == min(unread.values())]
        if len(best) == 1 or not (differ := ~np.isnan(read["."]) & (read["."] != read[","])).any():
            return read[best[0]]
        marks = self.marks() or ({".", ","} if words.str.contains(",").any() else {"."})
        self.doubtful = differ if len(marks) > 1 else None
        return read[min(marks)]

    @cached_property
    def _strays(self) -> Mask:
        """The words that are neither numbers nor gaps."""
        return np.isnan(self._word_numbers) & self.words().notna().to_numpy(bool)

    @cached_property
    def is_text(self) -> bool:
        """Words are strays, not text, where numbers outnumber them, unless they are many and common."""
        if self.is_stored or isinstance(self.cells.dtype, pd.CategoricalDtype):
            return not self.is_stored
        if self._whole is not None:
            return False
        is_number, strays = ~np.isnan(self._word_numbers), self.words()[self._strays]
        if strays.empty:
            return not is_number.any() and bool(self.words(TEXT_GAPS).notna().any())
        amounts = is_number.any() or strays.str.contains(f"[{CURRENCIES}]").all()
        if amounts and strays.str.fullmatch(r"\W*\d[\d.,]*\W*").all():
            return False  # such as 1.5 beside 2,5, or <5 beside 7
        number_rows, stray_rows = self.by_row(is_number).sum(), self.by_row(self._strays).sum()
        common = len(strays) > MANY_WORDS and stray_rows > number_rows / 10
        return bool(common or (number_rows <= stray_rows and is_number.sum() <= len(strays)))

    def checked_numbers(self) -> Floats:
        if not self.is_stored and self._whole is None:
            self.refuse(self.by_row(self._strays), STRAY)
        if self.doubtful is not None:
            self.refuse(self.by_row(self.doubtful), DOUBTFUL)
        self.refuse(np.isinf(self.numbers), INFINITE)
        return self.numbers

    def refuse(self, rows: Mask, why: str) -> None:
        if rows.any():
            row = int(rows.argmax())
            raise ResampleError(f'has "{str(self.cells.iloc[row]).strip()[:80]}" in data row {row + 1}, {why}')

    def levels(self, *, keep_na: bool) -> pd.Categorical:
        """With `keep_na`, words such as NA are levels of a text column."""
        if self.is_stored:
            codes, distinct = self.cells.mask(np.isnan(self.numbers)).factorize(sort=True)
            return pd.Categorical.from_codes(codes, categories(map(label, np.asarray(distinct))))
        words = self.words(NUMBER_GAPS if not self.is_text else ERROR_CELLS if keep_na else TEXT_GAPS)
        filled = words.notna().to_numpy(bool)
        labels, order = labelled(words[filled].tolist(), self._word_numbers[filled])
        codes = np.full(len(words), -1)
        codes[filled] = order.get_indexer(labels)
        return pd.Categorical.from_codes(self.by_row(codes), order)
