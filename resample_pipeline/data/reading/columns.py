"""Turns one column's raw cells into numbers or levels."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from numbers import Real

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
    TEXT,
    Cells,
    Words,
    as_floats,
    as_words,
    categories,
    contains,
    first,
    is_given,
    label,
    labelled,
    listed_words,
    marks_shown,
    matches,
    only,
    parse,
    replaced,
    single_spaced,
)
from resample_pipeline.errors import ResampleError

NUMBER_LIKE = "(?i)^[^a-df-z]*$|inf"  # any other letter makes a word of it
MAYBE_FLAGGED = re.compile(f"{FLAGGED}|{LETTERED}", re.ASCII)
NO_WORD = pa.scalar(-1, pa.int32())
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
        self._words: dict[tuple[str, ...], Words] = {}
        self._levels: dict[bytes, pd.Categorical] = {}  # by which words are missing

    def under(self, mark: str | None) -> "Column":
        """The same cells under a decimal mark, unless the user has stated one."""
        if self.decimal or not mark:
            return self
        return Column(self.cells, mark, self.missing, self.marks, self.date_format)

    @cached_property
    def _factors(self) -> tuple[Ints, Words]:
        """Each row's place among the distinct words, and those. The last is null, for a row that has none."""
        if self.is_categorical:  # its words keep their order
            used = self.cells.cat.remove_unused_categories().cat
            codes, distinct = used.codes.to_numpy(), as_words(pd.Series(used.categories))
        else:
            encoded = as_words(self.cells).dictionary_encode()
            codes, distinct = np.asarray(encoded.indices.fill_null(NO_WORD)), encoded.dictionary
        return codes, pc.utf8_trim_whitespace(pa.concat_arrays([distinct, pa.nulls(1, distinct.type)]))

    def words(self, missing: Sequence[str] = MISSING_NUMBERS) -> Words:
        """With nulls for those that mean a missing value."""
        if (key := tuple(missing)) not in self._words:
            words = self._factors[1]
            as_floats_show = [f"{word}.0" for word in self.missing]
            is_missing = pc.is_in(words, listed_words("", *self.missing, *as_floats_show, *missing))
            self._words[key] = only(words, ~np.asarray(is_missing)) if is_missing.true_count else words
        return self._words[key]

    @cached_property
    def has_digits(self) -> bool:
        return bool(contains(self.words(), "[0-9]").any())

    def by_row(self, by_word: ArrayLike) -> Array:
        return np.asarray(by_word).take(self._factors[0])

    @cached_property
    def _whole(self) -> Floats | None:
        """Text that is nothing but digits needs no look at each distinct word, which is slow in a long file."""
        if self.cells.dtype != TEXT or self.missing or not str(self.cells.iloc[0]).isdigit():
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
        return np.where(self.by_row(is_given(self.words())), numbers, np.nan) if self.missing else numbers

    @cached_property
    def is_finite(self) -> bool:
        """Whether every row stores a finite number."""
        return self.is_stored and bool(np.isfinite(self.numbers).all())

    @cached_property
    def word_numbers(self) -> Floats:
        words = self.words()
        cells = self.cells.cat.categories if self.is_categorical else self.cells
        if cells.dtype.kind in "iuf":
            return as_floats(words)
        if cells.dtype != object or pd.api.types.infer_dtype(cells) == "string":
            return self._read(words)
        # Numbers stored among text stay as they are, whatever the text's decimal mark.
        stored = [str(cell) for cell in cells if isinstance(cell, Real | Decimal) and not is_bool(cell)]
        is_stored = np.asarray(pc.is_in(words, pa.array(stored, words.type)))
        return np.where(is_stored, as_floats(only(words, is_stored)), self._read(only(words, ~is_stored)))

    def _read(self, words: Words) -> Floats:
        if not contains(words, NUMBER_LIKE).any():
            return np.full(len(words), np.nan)
        marks = {self.decimal} if self.decimal else marks_shown(first(words))
        if marks == {"."} or not contains(words, "[.]").any():
            with suppress(pa.ArrowInvalid):  # plain numbers, the usual case, need only a cast
                return as_floats(pc.replace_substring(words, ",", ".") if marks == {","} else words)
        if not self.has_digits:
            return np.full(len(words), np.nan)
        read = {mark: parse(words, mark) for mark in self.decimal or ".,"}
        unread = {mark: np.isnan(numbers).sum() for mark, numbers in read.items()}
        best = [mark for mark in read if unread[mark] == min(unread.values())]
        if len(best) == 1 or not (differ := ~np.isnan(read["."]) & (read["."] != read[","])).any():
            return read[best[0]]
        marks = self.marks() or ({".", ","} if contains(words, ",").any() else {"."})
        self.doubtful = differ if len(marks) > 1 else None
        return read[min(marks)]

    @cached_property
    def strays(self) -> Mask:
        """The words that are neither numbers nor missing."""
        return np.isnan(self.word_numbers) & is_given(self.words())

    @cached_property
    def is_text(self) -> bool:
        """Words are strays, not text, where numbers outnumber them, unless they are many and common."""
        if self.is_stored or self.is_categorical:
            return self.is_categorical
        if self._whole is not None:
            return False
        if not self.has_digits and self.strays.any():
            return True
        is_number, strays = ~np.isnan(self.word_numbers), pc.filter(self.words(), self.strays)
        if not len(strays):
            return not is_number.any() and bool(is_given(self.words(MISSING_WORDS)).any())
        amounts = is_number.any() or contains(strays, f"[{CURRENCIES}]").all()
        if amounts and matches(strays, r"\W*\d[\d.,]*\W*").all():
            return False  # such as 1.5 beside 2,5, or <5 beside 7
        if any(map(MAYBE_FLAGGED.fullmatch, first(strays))):
            is_number |= self._flagged(is_number)
        is_word = self.strays & ~is_number
        number_rows, word_rows = self.by_row(is_number).sum(), self.by_row(is_word).sum()
        common = is_word.sum() > MANY_WORDS and word_rows > number_rows / 10
        return bool(common or (number_rows <= word_rows and is_number.sum() <= is_word.sum()))

    def _flagged(self, is_number: Mask) -> Mask:
        """The words that are numbers with a flag. A few of them beside other words are levels: 0, 1-5 and >5."""
        words = self.words()
        is_flagged, is_lettered = matches(words, FLAGGED), matches(words, LETTERED) & is_number.any()
        distinct = len(replaced(pc.filter(words, is_number | is_flagged | is_lettered), r"\D").unique())
        if distinct > MANY_NUMBERS:
            return is_flagged | is_lettered
        is_alone = not contains(pc.filter(words, self.strays & ~is_flagged), r"\w").any()
        return is_flagged & (is_alone and (is_number.any() or distinct > len(self.cells) / 2))

    def checked_numbers(self) -> Floats:
        if self.is_finite:
            return self.numbers
        if not self.is_stored and self._whole is None and self.strays.any():
            is_flagged = matches(pc.filter(self.words(), self.strays)[:1], FLAGGED).all()
            strays = self.by_row(self.strays)
            hint = " If that row holds labels, set data.read.labels=1." if strays[0] else ""
            self.refuse(strays, (FLAG if is_flagged else STRAY) + hint)
        if self.doubtful is not None:
            self.refuse_words(self.doubtful, DOUBTFUL)
        self.refuse(np.isinf(self.numbers), INFINITE)
        return self.numbers

    def refuse(self, rows: Mask, why: str) -> None:
        if rows.any():
            row = int(rows.argmax())
            raise ResampleError(f'has "{str(self.cells.iloc[row]).strip()[:80]}" in data row {row + 1}, {why}')

    def refuse_words(self, words: Mask, why: str) -> None:
        self.refuse(self.by_row(words), why)

    def levels(self, missing: Sequence[str]) -> pd.Categorical:
        """`missing` lists the words that are no levels."""
        if self.is_stored:
            codes, distinct = self.cells.factorize(sort=True)
            levels = pd.Categorical.from_codes(codes, categories(map(label, np.asarray(distinct))))
            levels[is_missing := np.isnan(self.numbers)] = np.nan
            return levels.remove_unused_categories() if is_missing.any() else levels
        if (key := is_given(self.words(missing)).tobytes()) not in self._levels:
            places, words = self.level_words(missing)
            labels, order = labelled(words, self.word_numbers[places])
            self._levels[key] = self.coded(places, labels, labels if self.is_categorical else order)
        return self._levels[key]

    def level_words(self, missing: Sequence[str]) -> tuple[Ints, Words]:
        """The places of the words that are levels, and those. Words that differ only in white space become one."""
        places, words = np.flatnonzero(is_given(self.words(missing))), self.words(missing).drop_null()
        if (spaced := single_spaced(words)) is words:
            return places, words
        codes, is_visible = np.asarray(spaced.dictionary_encode().indices), contains(spaced, ".")
        merged = pc.if_else(np.bincount(codes)[codes] > 1, spaced, words)
        return places[is_visible], pc.filter(merged, is_visible)

    def coded(self, places: Ints, labels: list[str], order: list[str]) -> pd.Categorical:
        """The rows' levels, given a label for each of `level_words`. `order` has them all, and may repeat some."""
        levels = {label: code for code, label in enumerate(dict.fromkeys(order))}
        codes = np.full(len(self._factors[1]), -1, np.min_scalar_type(-len(levels) - 1))
        codes[places] = [levels[label] for label in labels]
        return pd.Categorical.from_codes(self.by_row(codes), categories(levels), validate=False)
