"""Turns one column's raw cells into numbers or levels."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from itertools import islice
from numbers import Real
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.types import is_bool

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.errors import ResampleError

Cells: TypeAlias = "pd.Series[Any]"

TEXT = pd.StringDtype("pyarrow")
TEXT_GAPS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "NaT"]
NUMBER_GAPS = [*TEXT_GAPS, "None", "none", "na", "n.a.", "NAN", "Null", "."]
CURRENCIES = "$€£¥₹"
SPACERS = " '’\xa0\u202f"
# A decimal mark that cannot be a thousands separator.
SURE_MARK = re.compile(r"\W*(?![1-9]\d{0,2}[.,]\d{3}\W*$)\d*(?:[.,]\d{3}(?!\d))*?([.,])\d+(?:[eE].\d*)?\W*")
PROBED_ROWS = 200
MANY_WORDS = 20
INFINITE = "which is infinite. Correct it, or list the column in data.categorical."
STRAY = "among numbers. Correct it, list it in data.read.gaps, or list the column in data.categorical."
DOUBTFUL = 'where the mark may be for decimals or thousands. Set data.read.decimal to "." or ",".'


def marks_shown(cells: Iterable[Any]) -> set[str]:
    """The decimal marks that the first cells leave no doubt about."""
    words = (cell for cell in islice(cells, PROBED_ROWS) if isinstance(cell, str))
    return {found[1] for word in words if (found := SURE_MARK.fullmatch(word)) and word.count(found[1]) == 1}


def as_text(cells: Cells) -> Cells:
    is_nested = cells.dtype.kind == "O" and not isinstance(cells.dtype, pd.StringDtype)
    return (cells.astype(object) if is_nested else cells).astype(TEXT)


def as_floats(text: Cells) -> Floats:
    return np.asarray(pa.array(text).cast(pa.float64()))


def parse(words: Cells, mark: str) -> Floats:
    """Numbers as spreadsheets show them with this decimal mark, and NaN for all else."""
    words = words.str.replace("−", "-").str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    if words.str.endswith("%").sum() > (words != "").sum() / 2:
        return parse(words.where(words.str.endswith("%")).str.rstrip("%" + SPACERS).fillna(""), mark) / 100
    if len(signs := [sign for sign in CURRENCIES if words.str.contains(sign, regex=False).any()]) == 1:
        words = words.str.replace(f"[{SPACERS}]*[{signs[0]}][{SPACERS}]*", "", regex=True)
    between = f"[{'.,'.replace(mark, '')}{SPACERS}]"
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}({between}[0-9]{{2,3}})*{between}[0-9]{{3}})"
    number = rf"[-+]?(({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)(e[-+]?[0-9]+)?|inf|infinity)"
    digits = words.where(words.str.fullmatch(number, case=False)).str.replace(between, "", regex=True)
    return as_floats(digits.str.replace(mark, "."))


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
    def _factors(self) -> tuple[Ints, Cells]:
        codes, distinct = as_text(self.cells).factorize()
        return codes, pd.Series(distinct).str.strip().reindex(range(len(distinct) + 1))  # a gap for code -1

    def words(self, gaps: Sequence[str] = NUMBER_GAPS) -> Cells:
        words = self._factors[1]
        return words.mask(words.isin(["", *self.gaps, *gaps]))

    def by_row(self, by_word: Any) -> NDArray[Any]:
        return np.asarray(by_word)[self._factors[0]]

    @cached_property
    def numbers(self) -> Floats:
        """NaN for gaps and words."""
        if not self.is_stored:
            return self.by_row(self._word_numbers)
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
        if not self.is_stored:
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
        words = self.words(NUMBER_GAPS if not self.is_text else [] if keep_na else TEXT_GAPS)
        filled = words.notna().to_numpy(bool)
        labels, order = labelled(words[filled].tolist(), self._word_numbers[filled])
        codes = np.full(len(words), -1)
        codes[filled] = order.get_indexer(labels)
        return pd.Categorical.from_codes(self.by_row(codes), order)


def labelled(words: list[str], numbers: Floats) -> tuple[list[str], Any]:
    """Each word's level, and the levels in order: that of their numbers, where all have one."""
    if np.isnan(numbers).any():
        truths = all(word.lower() in ("true", "false") for word in words)
        labels = [word.capitalize() if truths else normalize("NFC", word) for word in words]
        return labels, categories(sorted(labels))
    # Codes such as 007, or 1.10 beside 1.1, say more than their numbers do.
    spellings = Counter(numbers)
    labels = [
        word if word.lstrip("-").isdigit() or (spellings[number] > 1 and not number.is_integer()) else label(number)
        for word, number in zip(words, numbers, strict=True)
    ]
    return labels, categories(word for _, word in sorted(zip(numbers, labels, strict=True)))


def categories(labels: Iterable[str]) -> Any:
    return pd.Index(list(dict.fromkeys(labels)), dtype=str)


def label(number: Any) -> str:
    return str(int(number) if float(number).is_integer() else number)
