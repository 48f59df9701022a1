"""Reads text whose cells are divided by a separator."""

import csv
import re
from collections.abc import Sequence
from io import StringIO
from itertools import islice, zip_longest
from mmap import mmap
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow

from resample_pipeline.data.margins import HEAD_ROWS, header_row, without_margins
from resample_pipeline.data.words import TEXT, TEXT_GAPS, marks_shown
from resample_pipeline.errors import ResampleError, counted

SEPARATORS = [",", ";", "\t", "|"]
HEAD_BYTES = 2**20
SNIFFED_CHARACTERS = 2**15
PLAIN = re.compile(r"-?(0|[1-9]\d{0,17})([.,]\d+)?([eE][-+]?\d+)?")


def read_delimited(data: bytes | mmap, separator: str | None, header: int | None, decimal: str | None) -> pd.DataFrame:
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
    """Text for all whose spelling may matter: whole numbers, as 007 may follow, 1.200, or codes such as 1.10."""
    words = [cell for cell in cells if cell and cell not in TEXT_GAPS]
    if not words or not all(map(PLAIN.fullmatch, words)):
        return pa.large_string()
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
    data: bytes | mmap, start: int, names: list[str], delimiter: str, types: dict[str, Any], mark: str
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
            arrow.ParseOptions(
                delimiter=delimiter, newlines_in_values=data.find(b'"', start) >= 0, invalid_row_handler=skip_if_blank
            ),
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
