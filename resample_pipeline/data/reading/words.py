"""What the words in cells stand for: missing values, numbers as people write them, and levels."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from resample_pipeline.arrays import Floats

Cells: TypeAlias = "pd.Series[Any]"

TEXT = pd.StringDtype("pyarrow")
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
# A number beside a bound, a symbol or a note: <5, 3.4*, 12 b, 12 E, 12 (p), 3.4p. Not the codes 3B and 1234 AB.
_NUMBER = rf"[-+−]?[{CURRENCIES}]?\d+([.,{SPACERS}]\d+)*%?"
_NOTE = r"[ \xa0]*[*†‡§#!?+¹²³ᵃᵇᶜᵉᵖ]+|[ \xa0]+([a-z][a-z,. ]{0,7}|[A-Z])|[ \xa0]*[(\[]\w{1,4}\.?[)\]]"
FLAGGED = rf"([<>≤≥~≈*]=? ?{_NUMBER}({_NOTE})?|{_NUMBER}({_NOTE})|-?\d+[.,]\d+[a-zA-Z]{{1,2}})"
LETTERED = r"\d+[a-z]"  # a flag, or a code such as 3b


def marks_shown(cells: Iterable[object]) -> set[str]:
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


def any_holds(words: Cells, pattern: str) -> bool:
    """Far quicker on a few words than pandas, which parses the pattern in Python each time."""
    return bool(pc.any(pc.match_substring_regex(pa.array(words.array), pattern)).as_py())


def single_spaced(words: Cells) -> Cells:
    """Each run of white space, of any kind, as one plain space."""
    if not any_holds(words, ODD_SPACE):
        return words
    is_odd = words.str.contains(ODD_SPACE)
    spaced = words.str.replace(INVISIBLE, "", regex=True).str.replace(f"( |{ODD_SPACE})+", " ", regex=True)
    return words.mask(is_odd, spaced.str.strip())


def composed(words: Cells) -> list[str]:
    return [normalize("NFC", word) for word in words.to_numpy(object)]


def labelled(words: Cells, numbers: Floats) -> tuple[list[str], "pd.Index[Any]"]:
    """Each word's level, and the levels in order: that of their numbers, where all have one."""
    if np.isnan(numbers).any():
        labels = composed(words)
        if all(label.lower() in TRUTHS for label in labels):
            labels = [label.capitalize() for label in labels]
        return labels, categories(sorted(labels))
    # Codes such as 007, or 1.10 beside 1.1, say more than their numbers do.
    spellings = Counter(floats := numbers.tolist())

    def level(word: str, number: float) -> str:
        if word.lstrip("-").isdigit() or (spellings[number] > 1 and not number.is_integer()):
            return word
        return word if abs(number) >= LONG and not WHOLE.fullmatch(word) else label(exact(word, number))

    labels = list(map(level, words.tolist(), floats))
    return labels, categories(word for _, word in sorted(zip(map(exact, labels, floats), labels, strict=True)))


def exact(word: str, number: float) -> int | float:
    """The number that `word` was read as, with every digit of a long id."""
    return int(word.partition(".")[0]) if LONG <= abs(number) < np.inf and WHOLE.fullmatch(word) else number


def categories(labels: Iterable[str]) -> "pd.Index[Any]":
    return pd.Index(list(dict.fromkeys(labels)), dtype=str)


def label(number: float) -> str:
    return str(int(number) if float(number).is_integer() else number)
