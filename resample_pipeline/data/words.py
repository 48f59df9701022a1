"""What the words in cells stand for: gaps, numbers as people write them, and levels."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from resample_pipeline.arrays import Floats

Cells: TypeAlias = "pd.Series[Any]"

TEXT = pd.StringDtype("pyarrow")
ERROR_CELLS = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]  # as a spreadsheet exports them
TEXT_GAPS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "NaT", *ERROR_CELLS]
NUMBER_GAPS = [*TEXT_GAPS, "None", "none", "na", "n.a.", "NAN", "Null", "."]
CURRENCIES = "$€£¥₹"
SPACERS = " '’\xa0\u202f"
# A decimal mark that cannot be a thousands separator.
SURE_MARK = re.compile(r"\W*(?![1-9]\d{0,2}[.,]\d{3}\W*$)\d*(?:[.,]\d{3}(?!\d))*?([.,])\d+(?:[eE].\d*)?\W*")
PROBED_ROWS = 200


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
