"""Finds the table in rows of cells, and reads delimited text as such rows."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from io import StringIO
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow

from resample_pipeline.data.columns import TEXT, TEXT_GAPS, Column, marks_shown
from resample_pipeline.errors import ResampleError, counted

SEPARATORS = [",", ";", "\t", "|"]
HEAD_ROWS = 100
HEAD_BYTES = 2**20
SNIFFED_CHARACTERS = 2**15
NUMBER = re.compile(r"[-+]?[\d.,]*\d")
PLAIN = re.compile(r"-?(0|[1-9]\d{0,17})([.,]\d+)?([eE][-+]?\d+)?")
TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)


def read_delimited(data: bytes, separator: str | None, header: int | None, decimal: str | None) -> pd.DataFrame:
    """The cells of UTF-8 text. The frame's attribute "marks" holds the decimal marks that it speaks for."""
    head = data[:HEAD_BYTES].decode(errors="ignore")
    lines = list(islice(StringIO(head, newline=""), HEAD_ROWS + (header or 0)))
    delimiter = separator or sniff(lines[(header or 1) - 1 :])
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], []
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    top = header_row(rows, header)
    names, body = rows[top], [row for row in rows[top + 1 :] if "".join(row).strip()]
    if separator is None:
        check_separator(names, body, delimiter)
    if body and all(len(row) == len(names) + 1 and not row[-1].strip() for row in body[:-1] or body):
        names.append("")  # every row but the header ends in a separator
    while body and not names[-1].strip() and all(len(row) < len(names) for row in body):
        names.pop()  # or the header alone does
    start = len("".join(lines[: ends[top]]).encode())
    first = list(zip_longest(*body, fillvalue=""))[: len(names)]
    marks = set().union(*map(marks_shown, first), "." if delimiter == "," else "")
    mark = decimal or max(marks, default=".")
    # Cells stay text until they are asked for, but a long file's plain numbers are faster read at once.
    types = {str(place): type_of(cells, mark) for place, cells in enumerate(first) if len(data) > HEAD_BYTES}
    frame = without_margins(read_rows(data, start, names, delimiter, types, mark))
    frame.attrs["marks"] = marks or set(".," if delimiter == ";" else "")
    return frame


def type_of(cells: Sequence[str], mark: str) -> Any:
    """Text for all whose spelling may matter: 007, 1.200, or codes that repeat such as 1.10."""
    words = [cell for cell in cells if cell and cell not in TEXT_GAPS]
    if not words or not all(map(PLAIN.fullmatch, words)):
        return pa.large_string()
    if all(word.lstrip("-").isdigit() for word in words):
        return pa.int64()
    return pa.float64() if marks_shown(words) == {mark} and len(set(words)) > len(words) / 2 else pa.large_string()


def sniff(lines: list[str]) -> str:
    sample = "".join(lines)[:SNIFFED_CHARACTERS]
    present = [separator for separator in SEPARATORS if separator in sample]
    if len(present) < 2:  # nothing to choose, and the sniffer is slow to import
        return min(present, default=",")
    from clevercsv import Sniffer

    dialect = Sniffer().sniff(sample, present)
    return dialect.delimiter if dialect and dialect.delimiter in SEPARATORS else ","


def check_separator(names: list[str], body: list[list[str]], delimiter: str) -> None:
    """Refuses text that a semicolon or a tab divides as evenly as the chosen separator does."""
    for other in {";", "\t"} - {delimiter}:
        counts = {"".join(cell.strip() for cell in row).count(other) for row in [names, *body[:-1]]}
        if len(counts) == 1 and 0 not in counts:
            raise ResampleError(f"both {delimiter!r} and {other!r} divide its rows. Set data.read.separator.")


def read_rows(
    data: bytes, start: int, names: list[str], delimiter: str, types: dict[str, Any], mark: str
) -> pd.DataFrame:
    ragged = []

    def skip_if_blank(row: Any) -> str:
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    places = [str(place) for place in range(len(names))]
    try:
        table = arrow.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:] if start < len(data) else b"\n"),
            arrow.ReadOptions(column_names=places, block_size=HEAD_BYTES),
            arrow.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in data, invalid_row_handler=skip_if_blank),
            arrow.ConvertOptions(
                column_types=dict.fromkeys(places, pa.large_string()) | types,
                null_values=["", *TEXT_GAPS],
                decimal_point=mark,
            ),
        )
    except pa.ArrowInvalid as error:
        if "invalid UTF8" in str(error):
            raise ResampleError("it starts as UTF-8 text but does not stay so. Set data.read.encoding.") from None
        if types and not ragged:  # a later cell is not as plain as the first ones
            return read_rows(data, start, names, delimiter, {}, mark)
        if not ragged:
            raise
        raise ResampleError(
            f"the header has {counted(len(names), 'cell')} divided by {delimiter!r}, but the row "
            f"{ragged[0].text[:80]!r} has {ragged[0].actual_columns}. "
            "Correct that row, or set data.read.separator or data.read.header."
        ) from None
    # The reader lets a quote that is never closed swallow the rest of the file.
    last = str(table[-1][-1].as_py()) if len(table) else ""
    if len(lines := last.strip().splitlines()) > 1 and not data[-100:].rstrip().endswith(b'"'):
        raise ResampleError(f"the quote before {lines[0][:80]!r} is never closed.")
    frame: pd.DataFrame = table.to_pandas(
        types_mapper=lambda kind: TEXT if kind == "large_string" else pd.ArrowDtype(kind)
    )
    frame.columns = pd.Index(names)
    return frame


def header_row(rows: list[list[str]], header: int | None) -> int:
    """The place of the first row that names the table's columns; those above it are titles."""
    filled = {top: {place for place, cell in enumerate(row) if cell.strip()} for top, row in enumerate(rows)}
    filled = {top: places for top, places in filled.items() if places}
    if not filled:
        raise ResampleError("it is empty.")
    if header is not None:
        if header - 1 not in filled:
            raise ResampleError(f"row {header} (data.read.header) is empty.")
        return header - 1

    def numbers(top: int) -> list[str]:
        return [cell for cell in rows[top] if NUMBER.fullmatch(cell.strip())]

    uses = Counter(place for places in filled.values() for place in places)
    usual = sorted(place for place, count in uses.items() if count >= max(uses.values()) / 2)
    needed = set(usual[1:] or usual)  # the first column may be a saved index, which has no name
    top = next((top for top in filled if needed <= filled[top]), min(filled))
    if numbers(top):  # these are data if a row above can be a header that leaves some columns unnamed
        above = [row for row in filled if row < top and len(filled[row]) > 1 and not numbers(row)]
        top = max(above, default=top)
    counting = [str(place) for place in range(len(filled[top]))]  # as pandas names columns by default
    if len(numbers(top)) == len(filled[top]) and numbers(top) != counting:
        raise ResampleError(
            f"row {top + 1} holds only numbers, where the names of columns should be. Add a header, set "
            f"data.read.header={top + 1} if these are the names, or set data.read.separator."
        )
    return top


def without_margins(frame: pd.DataFrame) -> pd.DataFrame:
    """Drops empty rows, empty columns that have no name, and a last row of totals ("had_totals")."""
    blank = np.arange(len(frame))
    for _, cells in frame.items():
        if len(blank):
            blank = blank[is_blank(cells.iloc[blank] if len(blank) < len(frame) else cells)]
    if len(blank):
        frame = frame.iloc[np.delete(np.arange(len(frame)), blank)]
    frame = frame.loc[:, [bool(str(name).strip()) or not is_blank(cells).all() for name, cells in frame.items()]]
    if ends_in_totals(frame):
        frame = frame.iloc[:-1]
        frame.attrs["had_totals"] = True
    return frame


def is_blank(cells: "pd.Series[Any]") -> Any:
    gaps = cells.isna() if cells.dtype.kind in "if" else cells.astype(TEXT).fillna("").str.strip() == ""
    return gaps.to_numpy(bool)


def ends_in_totals(frame: pd.DataFrame) -> bool:
    """Whether the last row is called a total, and in some column is the sum of the rows above."""
    if len(frame) < 3 or not any(TOTAL.fullmatch(str(cell).strip()) for cell in frame.iloc[-1]):
        return False
    columns = (Column(cells).numbers for _, cells in frame.items())
    return any(column[-1] != 0 and np.isclose(np.nansum(column[:-1]), column[-1], 1e-3) for column in columns)
