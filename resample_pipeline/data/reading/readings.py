"""Ways to read a column as numbers or as levels.

A reading starts undecided. `read` gives a column's values, and `fit` gives the reading with all that those cells
decided. That one reads a later column in the same way, or refuses it.
"""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.reading.columns import Column
from resample_pipeline.data.reading.words import (
    CURRENCIES,
    ERROR_CELLS,
    LONG,
    MISSING_NUMBERS,
    MISSING_WORDS,
    TEXT,
    TRUTHS,
    Words,
    as_words,
    composed,
    contains,
    exact,
    is_given,
    label,
    matches,
    parse,
    replaced,
    single_spaced,
)
from resample_pipeline.errors import listed

OTHER_MARK = {".": ",", ",": "."}
NO_NUMBER = (
    "so it holds text or dates where the run's data have numbers. Correct it, or list the mark for a missing value "
    "in data.read.gaps."
)
ONLY_NUMBERS = "and only numbers, where the run's data have the levels {}. Write those."
SEVERAL_LEVELS = "which could be any of the run's levels {}. Write it as one of those, in text."


@dataclass(frozen=True)
class Numbers:
    mark: str | None = None  # for decimals
    units: frozenset[str] = frozenset()  # percent and currency signs, with "" for a bare number

    def fit(self, column: Column) -> Self:
        units = set() if column.is_stored else set(_units(column.words().drop_null()).unique().to_pylist())
        return replace(self, mark=_mark(column), units=frozenset(units or {""}))

    def read(self, column: Column) -> Floats:
        if not self.units:
            return column.checked_numbers()
        column = column.under(self.mark)
        if column.is_stored and "" in self.units:
            return column.checked_numbers()
        self._check_units(column)
        if mark := column.decimal:
            fits_other = column.strays & ~np.isnan(parse(column.words(), OTHER_MARK[mark]))
            why = f'but is read with the decimal mark "{mark}". Set data.read.decimal to "{OTHER_MARK[mark]}".'
            column.refuse_words(fits_other, why)
        # A category called None is a level, such as the label of a count's 0.
        is_word = is_given(column.words(MISSING_WORDS if column.is_categorical else MISSING_NUMBERS))
        column.refuse_words(is_word & np.isnan(column.word_numbers), NO_NUMBER)
        return column.checked_numbers()

    def _check_units(self, column: Column) -> None:
        """A currency sign may come or go, but not change. A percent sign may do neither."""
        allowed = self.units if "%" in self.units else self.units | {""}
        allowed |= set(CURRENCIES if self.units == {""} else "")
        is_other = contains(column.words(), r"\d") & ~matches(_units(column.words()), "|".join(map(re.escape, allowed)))
        shown = f"numbers with {listed(sorted(self.units - {''}))}" if any(self.units) else "bare numbers"
        column.refuse_words(is_other, f"where the run's data have {shown}. Write it as they do.")


def _units(words: Words) -> Words:
    return replaced(words, f"[^%{CURRENCIES}]+")


def _mark(column: Column) -> str | None:
    """The decimal mark that a column was read with, or else the one that its table speaks for."""
    marks = column.marks()
    if not column.is_stored:
        words = column.words()
        has_mark = contains(words, "[.,]") & ~np.isnan(column.word_numbers)
        if has_mark.any():
            fits = {mark: (parse(words, mark) == column.word_numbers)[has_mark].sum() for mark in OTHER_MARK}
            marks = {mark for mark in fits if fits[mark] == max(fits.values())}
    return column.decimal or (min(marks) if len(marks) == 1 else None)


@dataclass(frozen=True)
class Levels:
    missing: tuple[str, ...]  # the words that are no levels
    levels: tuple[str, ...] = ()  # in order
    mark: str | None = None  # for decimals, in levels that are numbers

    @classmethod
    def of(cls, column: Column, *, keep_na: bool) -> Self:
        """With `keep_na`, words such as NA are levels of a text column. Those among a categorical's always are."""
        if column.is_categorical:
            named = set(column.words(ERROR_CELLS).to_pylist())
            return cls(tuple(word for word in MISSING_WORDS if word not in named))
        return cls(tuple(MISSING_NUMBERS if not column.is_text else ERROR_CELLS if keep_na else MISSING_WORDS))

    def fit(self, column: Column) -> Self:
        return replace(self, levels=tuple(self.read(column).categories), mark=_mark(column))

    def read(self, column: Column) -> pd.Categorical:
        """Known levels keep their spelling and their order, and new ones follow them."""
        if not self.levels:
            return column.levels(self.missing)
        column = column.under(self.mark)
        places, words = column.level_words(self.missing)
        labels = self._labels(column, places, single_spaced(words))
        return column.coded(places, labels, [*self.levels, *sorted(labels)])

    def _labels(self, column: Column, places: Ints, words: Words) -> list[str]:
        """A word is the level that is spelled so, or else the only one that means the same: 007 for 7."""

        def refuse(wrong: Ints | int, why: str) -> None:
            column.refuse_words(np.isin(np.arange(len(column.words())), wrong), why)

        levels = single_spaced(as_words(pd.Series(self.levels, dtype=TEXT)))
        spellings = dict(zip(levels.to_pylist(), self.levels, strict=True))
        known, numbers = parse(levels, "."), column.word_numbers[places]
        if np.isnan(known).all() and not np.isnan(numbers).any() and spellings.keys().isdisjoint(words.to_pylist()):
            refuse(places, ONLY_NUMBERS.format(listed(self.levels)))
        if np.isnan(known).any() and column.cells.dtype == TEXT:  # among text, 1.10 and 1.1 are two codes
            numbers = np.full(len(words), np.nan)
        synonyms: dict[str | float, list[str]] = {}
        for level, number in zip(levels.to_pylist(), known.tolist(), strict=True):
            synonyms.setdefault(_meaning(level, number), []).append(level)

        def level_of(place: int, word: str, number: float) -> str:
            meaning = _meaning(word, number)
            plain = word if isinstance(meaning, str) or word.isdigit() or abs(number) >= LONG else label(meaning)
            spelled = [spelling for spelling in (word, plain) if spelling in spellings]
            # A stored number has lost its spelling.
            alike = spelled[:1] if spelled and not column.is_stored else synonyms.get(meaning, [plain])
            if len(alike) > 1:
                refuse(place, SEVERAL_LEVELS.format(listed(alike)))
            return spellings.get(alike[0], alike[0])

        return list(map(level_of, places.tolist(), composed(words), numbers.tolist()))


def _meaning(word: str, number: float) -> str | float:
    if np.isnan(number):
        return word.lower() if word.lower() in TRUTHS else word
    return exact(word, number)
