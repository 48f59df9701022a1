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
from numpy.typing import ArrayLike
from pandas.api.types import is_bool

from resample_pipeline.arrays import Array, Floats, Ints, Mask
from resample_pipeline.data.reading.words import (
    CURRENCIES,
    FLAGGED,
    LETTERED,
    MISSING_NUMBERS,
    MISSING_WORDS,
    PROBED_ROWS,
    TEXT,
    Cells,
    any_holds,
    as_floats,
    as_text,
    categories,
    label,
    labelled,
    marks_shown,
    parse,
    single_spaced,
)
from resample_pipeline.errors import ResampleError

NUMBER_LIKE = "(?i)^[^a-df-z]*$|inf"  # any other letter makes a word of it
MANY_WORDS = 20
MANY_NUMBERS = 12  # fewer may well be classes, as 36 months and 60 months are
INFINITE = "which is infinite. Correct it, or list the column in data.categorical."
STRAY = "among numbers. Correct it, list it in data.read.gaps, or list the column in data.categorical."
FLAG = "which is a number with a flag or a unit. Keep only the numbers, or list the column in data.categorical."
DOUBTFUL = 'where the mark may be for decimals or thousands. Set data.read.decimal to "." or ",".'


class Column:
    """Reads each distinct word once. `marks` gives the table's decimal marks, for words that fit both."""

    def __init__(
        self,
        cells: Cells,
        decimal: str | None = None,
        missing: Sequence[str] = (),
        marks: Callable[[], set[str]] = set,
        date_format: str | None = None,
    ) -> None:
        self.cells, self.decimal, self.marks = cells, decimal, marks
        self.missing, self.date_format = missing, date_format
        self.is_categorical = isinstance(cells.dtype, pd.CategoricalDtype)
        self.is_stored = cells.dtype.kind in "iuf"
        self.doubtful: Mask | None = None  # words that are other numbers under the other mark
        self._words: dict[tuple[str, ...], Cells] = {}
        self._levels: dict[bytes, pd.Categorical] = {}  # by which words are missing

    def under(self, mark: str | None) -> "Column":
        """The same cells under a decimal mark, unless the user has stated one."""
        if self.decimal or not mark:
            return self
        return Column(self.cells, mark, self.missing, self.marks, self.date_format)

    @cached_property
    def _factors(self) -> tuple[Ints, pa.ChunkedArray]:
        distinct: Any
        if self.is_categorical:  # its words keep their order
            used = self.cells.cat.remove_unused_categories().cat
            codes, distinct = used.codes.to_numpy(), as_text(pd.Series(used.categories))
        else:
            codes, distinct = as_text(self.cells).factorize()
        words = pa.chunked_array([pa.array(distinct), pa.nulls(1, pa.large_string())])  # code -1 is missing
        return codes, pc.utf8_trim_whitespace(words)

    def words(self, missing: Sequence[str] = MISSING_NUMBERS) -> Cells:
        if (key := tuple(missing)) not in self._words:
            words = self._factors[1]
            as_floats_show = [f"{word}.0" for word in self.missing]
            is_missing = pc.is_in(words, pa.array(["", *self.missing, *as_floats_show, *missing], words.type))
            self._words[key] = pd.Series(pd.arrays.ArrowStringArray(pc.if_else(is_missing, None, words)))
        return self._words[key]

    @cached_property
    def has_digits(self) -> bool:
        return any_holds(self.words(), "[0-9]")

    def by_row(self, by_word: ArrayLike) -> Array:
        return np.asarray(by_word)[self._factors[0]]

    @cached_property
    def _whole(self) -> Floats | None:
        """Text that is nothing but digits needs no look at each distinct word, which is slow in a long file."""
        if self.cells.dtype != TEXT or self.missing or not self.cells[:1].str.isdigit().all():
            return None
        with suppress(pa.ArrowInvalid):
            if pc.all(pc.ascii_is_decimal(text := pa.array(self.cells))).as_py():
                return np.asarray(text.cast(pa.uint64()), dtype=float)
        return None

    @cached_property
    def numbers(self) -> Floats:
        """NaN for missing values and words."""
        if not self.is_stored:
            return self.by_row(self.word_numbers) if self._whole is None else self._whole
        numbers = self.cells.to_numpy(np.float64)
        return np.where(self.by_row(self.words().isna()), np.nan, numbers) if self.missing else numbers

    @cached_property
    def word_numbers(self) -> Floats:
        words = self.words()
        cells = self.cells.cat.categories if self.is_categorical else self.cells
        if cells.dtype.kind in "iuf":
            return as_floats(words)
        if cells.dtype != object or pd.api.types.infer_dtype(cells) == "string":
            return self._read(words)
        # Numbers stored among text stay as they are, whatever the text's decimal mark.
        stored = words.isin([str(cell) for cell in cells if isinstance(cell, Real | Decimal) and not is_bool(cell)])
        return np.where(stored, as_floats(words.where(stored)), self._read(words.mask(stored)))

    def _read(self, words: Cells) -> Floats:
        marks = {self.decimal} if self.decimal else marks_shown(words)
        if marks == {"."} or not any_holds(words, "[.]"):
            with suppress(pa.ArrowInvalid):  # plain numbers, the usual case, need only a cast
                return as_floats(words.str.replace(",", ".") if marks == {","} else words)
        if not self.has_digits or not any_holds(words, NUMBER_LIKE):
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
    def strays(self) -> Mask:
        """The words that are neither numbers nor missing."""
        return np.isnan(self.word_numbers) & self.words().notna().to_numpy(bool)

    @cached_property
    def is_text(self) -> bool:
        """Words are strays, not text, where numbers outnumber them, unless they are many and common."""
        if self.is_stored or self.is_categorical:
            return self.is_categorical
        if self._whole is not None:
            return False
        if not self.has_digits and self.strays.any():
            return True
        is_number, strays = ~np.isnan(self.word_numbers), self.words()[self.strays]
        if strays.empty:
            return not is_number.any() and bool(self.words(MISSING_WORDS).notna().any())
        amounts = is_number.any() or strays.str.contains(f"[{CURRENCIES}]").all()
        if amounts and strays.str.fullmatch(r"\W*\d[\d.,]*\W*").all():
            return False  # such as 1.5 beside 2,5, or <5 beside 7
        if strays.head(PROBED_ROWS).str.fullmatch(f"({FLAGGED}|{LETTERED})").any():
            is_number |= self._flagged(is_number)
        is_word = self.strays & ~is_number
        number_rows, word_rows = self.by_row(is_number).sum(), self.by_row(is_word).sum()
        common = is_word.sum() > MANY_WORDS and word_rows > number_rows / 10
        return bool(common or (number_rows <= word_rows and is_number.sum() <= is_word.sum()))

    def _flagged(self, is_number: Mask) -> Mask:
        """The words that are numbers with a flag. A few of them beside other words are levels: 0, 1-5 and >5."""
        words = self.words().fillna("")
        is_flagged = words.str.fullmatch(FLAGGED).to_numpy(bool)
        is_lettered = words.str.fullmatch(LETTERED).to_numpy(bool) & is_number.any()
        digits = words[is_number | is_flagged | is_lettered].str.replace(r"\D", "", regex=True)
        if digits.nunique() > MANY_NUMBERS:
            return is_flagged | is_lettered
        is_alone = not words[self.strays & ~is_flagged].str.contains(r"\w").any()
        return is_flagged & (is_alone and (is_number.any() or digits.nunique() > len(self.cells) / 2))

    def checked_numbers(self) -> Floats:
        if not self.is_stored and self._whole is None and self.strays.any():
            is_flagged = self.words()[self.strays].head(1).str.fullmatch(FLAGGED).all()
            strays = self.by_row(self.strays)
            hint = " If that row holds labels, set data.read.labels=1." if strays[0] else ""
            self.refuse(strays, (FLAG if is_flagged else STRAY) + hint)
        if self.doubtful is not None:
            self.refuse(self.by_row(self.doubtful), DOUBTFUL)
        self.refuse(np.isinf(self.numbers), INFINITE)
        return self.numbers

    def refuse(self, rows: Mask, why: str) -> None:
        if rows.any():
            row = int(rows.argmax())
            raise ResampleError(f'has "{str(self.cells.iloc[row]).strip()[:80]}" in data row {row + 1}, {why}')

    def levels(self, missing: Sequence[str]) -> pd.Categorical:
        """`missing` lists the words that are no levels."""
        if self.is_stored:
            codes, distinct = self.cells.factorize(sort=True)
            levels = pd.Categorical.from_codes(codes, categories(map(label, np.asarray(distinct))))
            levels[is_missing := np.isnan(self.numbers)] = np.nan
            return levels.remove_unused_categories() if is_missing.any() else levels
        if (key := self.words(missing).array.isna().tobytes()) not in self._levels:
            words = self.level_words(missing)
            labels, order = labelled(words, self.word_numbers[words.index])
            self._levels[key] = self.coded(words, labels, categories(labels) if self.is_categorical else order)
        return self._levels[key]

    def level_words(self, missing: Sequence[str]) -> Cells:
        """The words that are levels, by their places among all. Those that differ only in white space become one."""
        words = self.words(missing).dropna()
        if (spaced := single_spaced(words)) is words:
            return words
        return words.mask(spaced.duplicated(keep=False), spaced)[spaced != ""]

    def coded(self, words: Cells, labels: list[str], order: "pd.Index[Any]") -> pd.Categorical:
        """The rows' levels, given a label for each of `level_words`."""
        codes = np.full(len(self._factors[1]), -1)
        places = {label: place for place, label in enumerate(order.tolist())}
        codes[words.index] = [places.get(label, -1) for label in labels]
        return pd.Categorical.from_codes(self.by_row(codes), order, validate=False)
