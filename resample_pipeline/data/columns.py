"""Turns one column's raw cells into numbers or levels."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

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


def marks_shown(cells: Cells) -> set[str]:
    """The decimal marks that the first cells leave no doubt about."""
    words = (cell for cell in cells.iloc[:PROBED_ROWS].tolist() if isinstance(cell, str))
    return {found[1] for word in words if (found := SURE_MARK.fullmatch(word)) and word.count(found[1]) == 1}


def as_floats(text: Cells) -> Floats:
    return np.asarray(pa.array(text).cast(pa.float64()))


def parse(words: Cells, mark: str) -> Floats:
    """Numbers as spreadsheets show them with this decimal mark, and NaN for all else."""
    words = words.str.replace("−", "-").str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    if words.str.endswith("%").mean() > 0.5:
        return parse(words.where(words.str.endswith("%")).str.rstrip("%" + SPACERS).fillna(""), mark) / 100
    if len(signs := [sign for sign in CURRENCIES if words.str.contains(sign, regex=False).any()]) == 1:
        words = words.str.replace(f"[{SPACERS}]*[{signs[0]}][{SPACERS}]*", "", regex=True)
    between = f"[{'.,'.replace(mark, '')}{SPACERS}]"
    whole = rf"(\d+|[1-9]\d?\d?({between}\d\d\d?)*{between}\d\d\d)"
    number = rf"[-+]?(({whole}(\{mark}\d*)?|\{mark}\d+)(e[-+]?\d+)?|inf|infinity)"
    digits = words.where(words.str.fullmatch(number, case=False)).str.replace(between, "", regex=True)
    return as_floats(digits.str.replace(mark, "."))


class Column:
    """Cells that are not dates. `marks` gives the whole table's decimal marks, for cells that fit both."""

    def __init__(
        self,
        cells: Cells,
        decimal: str | None = None,
        gaps: Sequence[str] = (),
        marks: Callable[[], set[str]] = set,
    ) -> None:
        self.cells, self.decimal, self.gaps, self.marks = cells, decimal, ["", *gaps], marks
        self.is_stored = cells.dtype.kind in "iuf"
        self.doubt: Mask | None = None  # cells that are other numbers with the other mark

    @cached_property
    def words(self) -> Cells:
        words = self.cells.astype(
            object if self.cells.dtype.kind == "O" and self.cells.dtype != TEXT else TEXT
        )
        words = words.astype(TEXT).str.strip()
        return words.mask(words.isin(self.gaps))

    @cached_property
    def numbers(self) -> Floats:
        """NaN for gaps and words."""
        if self.is_stored:
            numbers: Floats = self.cells.to_numpy(np.float64)
            return np.where(self.words.isna(), np.nan, numbers) if self.gaps[1:] else numbers
        if self.cells.dtype != object:
            return self._read(self.words)
        # Numbers stored among text stay as they are, whatever the text's decimal mark.
        kinds = (int, float, Decimal, np.integer, np.floating)
        stored = np.array([isinstance(cell, kinds) for cell in self.cells], bool)
        exact = parse(self.words.where(stored).fillna(""), ".")
        return np.where(stored, exact, self._read(self.words.mask(stored)))

    def _read(self, words: Cells) -> Floats:
        marks = {self.decimal} if self.decimal else marks_shown(words)
        if marks == {"."} or not words.str.contains(".", regex=False).any():
            with suppress(pa.ArrowInvalid):  # plain numbers, the usual case, need only a cast
                plain = words.str.replace(",", ".") if marks == {","} else words
                plain = plain.mask(plain.isin(NUMBER_GAPS))
                as_floats(plain.iloc[:PROBED_ROWS])  # text fails sooner here
                return as_floats(plain)
        if not words.str.contains("[0-9]").any():
            return np.full(len(words), np.nan)
        codes, distinct = words.mask(words.isin(NUMBER_GAPS)).factorize()
        read: dict[str, Floats] = {
            mark: np.append(parse(pd.Series(distinct), mark), np.nan)[codes] for mark in self.decimal or ".,"
        }
        unread = {mark: np.isnan(numbers).sum() for mark, numbers in read.items()}
        best = [mark for mark in read if unread[mark] == min(unread.values())]
        if len(best) == 1 or not (differ := ~np.isnan(read["."]) & (read["."] != read[","])).any():
            return read[best[0]]
        marks = self.marks() or (set() if words.str.contains(",").any() else {"."})
        if len(marks) == 1:
            return read[min(marks)]
        self.doubt = differ
        return read["."]

    @cached_property
    def strays(self) -> Mask:
        """The cells that are neither numbers nor gaps."""
        strays = np.isnan(self.numbers)
        if strays.any():
            strays &= ~(self.words.isna() | self.words.isin(NUMBER_GAPS)).to_numpy(bool)
        return strays

    @cached_property
    def is_text(self) -> bool:
        """Words are strays, not text, where numbers outnumber them, unless they are many and common."""
        if self.is_stored or isinstance(self.cells.dtype, pd.CategoricalDtype):
            return not self.is_stored
        numbers = self.numbers[~np.isnan(self.numbers)]
        if not (strays := int(self.strays.sum())):
            return not len(numbers) and bool(self.words.mask(self.words.isin(TEXT_GAPS)).notna().any())
        words = self.words[self.strays].drop_duplicates()
        if len(numbers) and words.str.fullmatch(r"\W*\d+[.,]?\d*\W*").all():
            return False  # such as 1.5 beside 2,5, or <5 beside 7
        if len(words) > MANY_WORDS and strays > len(numbers) / 10:
            return True
        return len(numbers) <= strays and len(pd.unique(numbers)) <= len(words)

    def checked_numbers(self) -> Floats:
        numbers = self.numbers
        if not self.is_stored:
            self.refuse(
                self.strays,
                "among numbers. Correct it, list it in data.read.gaps if it marks a gap, "
                "or list the column in data.categorical if it holds levels.",
            )
            self.refuse(
                self.doubt,
                'where the mark may be for decimals or thousands. Set data.read.decimal to "." or ",".',
            )
        self.refuse(
            np.isinf(numbers), "which is infinite. Correct it, or list the column in data.categorical."
        )
        return numbers

    def refuse(self, wrong: Mask | None, why: str) -> None:
        if wrong is not None and wrong.any():
            row = int(wrong.argmax())
            raise ResampleError(
                f'has "{str(self.cells.iloc[row]).strip()[:80]}" in data row {row + 1}, {why}'
            )

    def levels(self, *, keep_na: bool) -> pd.Categorical:
        """With `keep_na`, words such as NA are levels of a text column."""
        if self.is_stored:
            codes, distinct = self.cells.mask(np.isnan(self.numbers)).factorize(sort=True)
            labels = [label(number) for number in np.asarray(distinct)]
            return coded(codes, labels, labels)
        gaps = NUMBER_GAPS if not self.is_text else [] if keep_na else TEXT_GAPS
        codes, distinct = self.words.mask(self.words.isin(gaps)).factorize()
        labels = [normalize("NFC", str(word)) for word in distinct.tolist()]
        numbers = np.empty(len(labels) + 1)
        numbers[codes] = self.numbers
        if np.isnan(numbers[:-1]).any():
            if {word.lower() for word in labels} <= {"true", "false"}:
                labels = [word.capitalize() for word in labels]
            order = sorted(set(labels))
        else:
            # Codes such as 007, or 1.10 beside 1.1, say more than their numbers do.
            spellings = Counter(numbers[:-1])
            labels = [
                word
                if word.lstrip("-").isdigit() or (spellings[number] > 1 and not number.is_integer())
                else label(number)
                for word, number in zip(labels, numbers, strict=False)
            ]
            order = list(dict.fromkeys(word for _, word in sorted(zip(numbers, labels, strict=False))))
        return coded(codes, labels, order)


def coded(codes: Ints, labels: list[str], order: list[str]) -> pd.Categorical:
    categories: Any = pd.Index(order, dtype=str)
    return pd.Categorical.from_codes(np.append(categories.get_indexer(labels), -1)[codes], categories)


def label(number: Any) -> str:
    return str(int(number) if float(number).is_integer() else number)
