"""What the words in cells stand for: missing values, numbers as people write them, and levels."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.extensions import ExtensionArray

from resample_pipeline.arrays import Array, Floats, Mask

Cells: TypeAlias = "pd.Series[Any]"
# A column's distinct texts, with nulls. They are often few, and a call to pandas would cost far more than its work.
Words: TypeAlias = pa.Array

TEXT = pd.StringDtype("pyarrow")
FALSE = pa.scalar(False)
ERROR_CELLS = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]  # as a spreadsheet exports them
MISSING_WORDS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "NaT", *ERROR_CELLS]
MISSING_NUMBERS = [*MISSING_WORDS, "None", "none", "na", "n.a.", "NAN", "Null", "."]
TRUTHS = ("true", "false")
CURRENCIES = "$€£¥₹"
SPACERS = " '’\xa0\u202f"
# A decimal mark that cannot be a thousands separator.
SURE_MARK = re.compile(r"\W*(?![1-9]\d{0,2}[.,]\d{3}\W*$)\d*(?:[.,]\d{3}(?!\d))*?([.,])\d+(?:[eE].\d*)?\W*")
PROBED_ROWS = 200
LONG = 2**53  # from here on, a float merges whole numbers
WHOLE = re.compile(r"[-+]?[0-9]+(\.0*)?")
ODD_SPACE = "  |[\t-\r\x85\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u2060\u3000\ufeff]"
INVISIBLE = "[\u200b\u2060\ufeff]"
# A number beside a bound, a symbol or a note: <5, 3.4*, 12 b, 12 E, 12 (p), 3.4p, $5M. Not the codes 3B and 1234 AB.
_NUMBER = rf"[-+−]?[{CURRENCIES}]?\d+([.,{SPACERS}]\d+)*%?"
_NOTE = r"[ \xa0]*[*†‡§#!?+¹²³ᵃᵇᶜᵉᵖ]+|[ \xa0]+([a-z][a-z,. ]{0,7}|[A-Z])|[ \xa0]*[(\[]\w{1,4}\.?[)\]]"
_AMOUNT = rf"-?(\d+[.,]\d+|[{CURRENCIES}]\d+([.,]\d+)*)"  # a decimal or a sum of money, which starts no code
FLAGGED = rf"([<>≤≥~≈*]=? ?{_NUMBER}({_NOTE})?|{_NUMBER}({_NOTE})|{_AMOUNT}[a-zA-Z]{{1,2}})"
LETTERED = r"\d+[a-z]"  # a flag, or a code such as 3b


def marks_shown(cells: Iterable[object]) -> set[str]:
    """The decimal marks that the first cells leave no doubt about."""
    words = (cell for cell in islice(cells, PROBED_ROWS) if isinstance(cell, str))
    return {found[1] for word in words if (found := SURE_MARK.fullmatch(word)) and word.count(found[1]) == 1}


def as_text(cells: Cells) -> Cells:
    if isinstance(cells.array, pd.arrays.ArrowStringArray):
        return cells
    try:
        return (cells.astype(object) if cells.dtype.kind == "O" else cells).astype(TEXT)
    except UnicodeError:  # bytes of an unknown encoding, as pandas reads a SAS file, still tell levels apart
        return cells.astype(object).map(_escaped, na_action="ignore").astype(TEXT)


def _escaped(cell: object) -> str:
    data = cell if isinstance(cell, bytes) else str(cell).encode(errors="backslashreplace")
    return data.decode(errors="backslashreplace")


def as_words(cells: Cells) -> Words:
    words = pa.array(as_text(cells).array, pa.large_string())
    return words.combine_chunks() if isinstance(words, pa.ChunkedArray) else words


@lru_cache
def listed_words(*words: str) -> Words:
    """Kept, as every column asks for the same few lists, and Arrow is slow to take Python's values."""
    return pa.array(words, pa.large_string())


def as_cells(words: Words) -> Cells:
    return pd.Series(pd.arrays.ArrowStringArray(words))


def cell_keys(cells: Array | ExtensionArray) -> Array:
    """Numbers that are equal where the cells are."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "iuf":
        return cells
    may_hold_lists = cells.dtype.kind == "O" and not isinstance(cells.dtype, pd.StringDtype | pd.CategoricalDtype)
    hashable: Any = as_text(pd.Series(cells)) if may_hold_lists else cells
    return np.asarray(pd.factorize(hashable)[0])


def as_floats(words: Words) -> Floats:
    return np.asarray(words.cast(pa.float64()))


def is_given(words: Words) -> Mask:
    return np.asarray(words.is_valid())


def only(words: Words, kept: Mask) -> Words:
    """With nulls in place of the others."""
    return words.take(pa.array(np.arange(len(words)), mask=~kept))


def first(words: Words) -> list[str]:
    """Enough of them to judge a column by."""
    return list(words.drop_null()[:PROBED_ROWS].to_pylist())


def contains(words: Words, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(words, pattern).fill_null(FALSE))


def matches(words: Words, pattern: str) -> Mask:
    return contains(words, f"^(?:{pattern})$")


def replaced(words: Words, pattern: str, replacement: str = "") -> Words:
    return pc.replace_substring_regex(words, pattern, replacement)


def parse(words: Words, mark: str) -> Floats:
    """Numbers as spreadsheets show them with this decimal mark, and NaN for all else."""
    words = replaced(pc.replace_substring(words, "−", "-"), r"^\((.*)\)$", r"-\1")
    if (is_percent := contains(words, "%$")).sum() > contains(words, ".").sum() / 2:
        return parse(pc.utf8_rtrim(only(words, is_percent), "%" + SPACERS), mark) / 100
    if len(signs := [sign for sign in CURRENCIES if contains(words, f"[{sign}]").any()]) == 1:
        words = replaced(words, f"[{SPACERS}]*[{signs[0]}][{SPACERS}]*")
    between = f"[{'.,'.replace(mark, '')}{SPACERS}]"
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}({between}[0-9]{{2,3}})*{between}[0-9]{{3}})"
    number = rf"(?i)[-+]?(({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)(e[-+]?[0-9]+)?|inf|infinity)"
    digits = replaced(only(words, matches(words, number)), between)
    return as_floats(pc.replace_substring(digits, mark, "."))


def single_spaced(words: Words) -> Words:
    """Each run of white space, of any kind, as one plain space."""
    if not (is_odd := contains(words, ODD_SPACE)).any():
        return words
    spaced = replaced(replaced(words, INVISIBLE), f"( |{ODD_SPACE})+", " ")
    return pc.if_else(is_odd, pc.utf8_trim_whitespace(spaced), words)


def composed(words: Words) -> list[str]:
    return [normalize("NFC", word) for word in np.asarray(words)]


def labelled(words: Words, numbers: Floats) -> tuple[list[str], list[str]]:
    """Each word's level, and the levels in order: that of their numbers, where all have one."""
    if np.isnan(numbers).any():
        labels = composed(words)
        if all(label.lower() in TRUTHS for label in labels):
            labels = [label.capitalize() for label in labels]
        return labels, sorted(labels)
    # Codes such as 007, or 1.10 beside 1.1, say more than their numbers do.
    spellings = Counter(floats := numbers.tolist())

    def level(word: str, number: float) -> str:
        if word.lstrip("-").isdigit() or (spellings[number] > 1 and not number.is_integer()):
            return word
        return word if abs(number) >= LONG and not WHOLE.fullmatch(word) else label(exact(word, number))

    labels = list(map(level, np.asarray(words), floats))
    return labels, [word for _, word in sorted(zip(map(exact, labels, floats), labels, strict=True))]


def exact(word: str, number: float) -> int | float:
    """The number that `word` was read as, with every digit of a long id."""
    return int(word.partition(".")[0]) if LONG <= abs(number) < np.inf and WHOLE.fullmatch(word) else number


def categories(labels: Iterable[str]) -> "pd.Index[Any]":
    return pd.Index(list(dict.fromkeys(labels)), dtype=object)


def label(number: float) -> str:
    return str(int(number) if float(number).is_integer() else number)
