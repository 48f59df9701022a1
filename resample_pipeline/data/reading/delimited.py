"""Reads text whose cells are divided by a separator."""

import csv
import re
from collections.abc import Sequence
from io import StringIO
from itertools import accumulate, zip_longest
from mmap import mmap
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow

from resample_pipeline.data.reading.aligned import is_aligned, is_single_spaced, with_tabs
from resample_pipeline.data.reading.contents import Contents
from resample_pipeline.data.reading.layout import COMMENT, DATE, NUMBER, YEAR, Row
from resample_pipeline.data.reading.margins import HEAD_ROWS, TAIL_ROWS, Margins, without_margins
from resample_pipeline.data.reading.read_options import ReadOptions
from resample_pipeline.data.reading.words import MISSING_WORDS, TEXT, marks_shown
from resample_pipeline.errors import ResampleError, counted

SEPARATORS = [",", ";", "\t", "|"]
HEAD_BYTES = 2**20
TAIL_BYTES = 2**16
MOST_COMMENTS = 1000
SNIFFED_CHARACTERS = 2**15
PLAIN = re.compile(r"-?(0|[1-9]\d{0,14})([.,]\d+)?([eE][-+]?\d+)?")


def read_delimited(data: bytes | mmap, options: ReadOptions, *, is_csv: bool) -> Contents:
    """Of UTF-8 text."""
    lines = first_lines(data, HEAD_ROWS + (options.header or 0) + (options.labels or 0))
    sample = [line for line in lines[(options.header or 1) - 1 :] if line.strip() and not COMMENT.match(line)]
    delimiter = options.separator or sniff(sample)
    is_doubtful = options.separator is None and options.header != 0 and may_be_one_column(sample)
    if is_doubtful:
        delimiter = ";"
    elif options.separator is None and is_aligned(sample, delimiter, is_csv=is_csv):
        delimiter = " "
    if delimiter == " " and not is_single_spaced([line for line in lines if line.strip()]):
        tabbed = options.model_copy(update={"separator": "\t"})
        return read_delimited(with_tabs(str(data, "utf-8")), tabbed, is_csv=is_csv)
    rows, offsets = split(lines, delimiter)
    margins = Margins.above(rows, options)
    start = offsets[margins.start]
    end = end_of_table(data, start, delimiter, margins, options.footer)
    places = [at for at in range(margins.start, len(rows)) if offsets[at] < end]
    body = [rows[at] for at in places if "".join(rows[at]).strip() and not COMMENT.match(rows[at][0])]
    if options.separator is None:
        check_separator(margins.names, body, delimiter)
    names = fitted_names(margins.names, body, delimiter, is_quoted=data[start : start + 1] == b'"')
    first = list(zip_longest(*body, fillvalue=""))[: len(names)]
    marks = set().union(*map(marks_shown, first), "." if delimiter == "," else "")
    mark: str = options.decimal or max(marks or {"."})
    # Cells stay text until they are asked for, but a long file's plain numbers are faster read at once.
    types = {str(place): type_of(cells, mark) for place, cells in enumerate(first) if len(data) > HEAD_BYTES}
    frame, comments = read_rows(data, start, end, names, delimiter, types, mark)
    frame, notes = without_margins(frame, comments)
    marks = marks or set(".," if delimiter == ";" else "")
    return Contents(frame, [*margins.notes, *notes], marks, needs_decimal_comma=is_doubtful)


def may_be_one_column(lines: list[str]) -> bool:
    """Whether commas stand only inside numbers, below a single name. Then they may well be decimal marks."""
    cut = [line.strip() for line in lines[1:] if "," in line]
    if not cut or not all(line.count(",") == 1 and NUMBER.fullmatch(line) for line in cut):
        return False
    return len(next(csv.reader(lines))) == 1


def first_lines(data: bytes | mmap, count: int) -> list[str]:
    """That many, after any opening comments."""
    lines = []
    for line in StringIO(data[:HEAD_BYTES].decode(errors="ignore"), newline=""):
        lines.append(line)
        count -= not line.startswith("#") or len(lines) > MOST_COMMENTS
        if not count:
            break
    return lines


def split(lines: list[str], delimiter: str) -> tuple[list[Row], list[int]]:
    """The rows, and the offsets in bytes at which each starts and the last ends."""
    ends = [0, *accumulate(len(line.encode()) for line in lines)]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows, offsets = [], [0]
    for row in reader:
        rows.append(row)
        offsets.append(ends[reader.line_num])
    return rows, offsets


def end_of_table(data: bytes | mmap, start: int, delimiter: str, margins: Margins, footer: int | None) -> int:
    """The offset at which the notes below the table start."""
    cut = max(start, len(data) - TAIL_BYTES)
    last = data[cut:].splitlines(keepends=True)[cut > start :][-TAIL_ROWS - (footer or 0) :]
    while sum(line.count(b'"') for line in last) % 2:  # these start inside a quoted cell
        del last[0]
    rows, offsets = split([line.decode(errors="replace") for line in last], delimiter)
    count = margins.below(rows, footer)
    return len(data) - (offsets[-1] - offsets[-1 - count])


def fitted_names(names: Row, body: list[Row], delimiter: str, *, is_quoted: bool) -> Row:
    """A name for each cell of a row, where the header has one too few, or ends in separators."""
    whole = body[:-1] or body  # the head may end inside a row
    if body and all(len(row) == len(names) + 1 for row in whole):
        if not any(row[-1].strip() for row in whole):
            return [*names, ""]
        first = [row[0] for row in body]
        if len(set(first)) == len(first) and (is_quoted or are_row_names(first, len(names), delimiter)):
            return ["", *names]
    while body and not names[-1].strip() and all(len(row) < len(names) for row in body):
        names = names[:-1]
    return names


def are_row_names(cells: list[str], columns: int, delimiter: str) -> bool:
    """R gives them no header. But so may a faulty header leave out a column, or a decimal comma cut a number."""
    if not any(NUMBER.fullmatch(cell) or DATE.fullmatch(cell) for cell in cells):
        return True
    if delimiter == ",":
        return columns > 1 and cells == [str(place + 1) for place in range(len(cells))]
    return all(map(str.isdigit, cells)) and not all(map(YEAR.fullmatch, cells))


def type_of(cells: Sequence[str], mark: str) -> pa.DataType:
    """Text for all whose spelling may matter: whole numbers, as 007 may follow, 1.200, or codes such as 1.10."""
    words = [cell for cell in cells if cell and cell not in MISSING_WORDS]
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
    data: bytes | mmap, start: int, end: int, names: Row, delimiter: str, types: dict[str, pa.DataType], mark: str
) -> tuple[pd.DataFrame, list[Row]]:
    """The rows between two offsets, and the comments that were among them."""
    ragged, comments = [], []

    def skip_if_no_data(row: Any) -> str:
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        if row.text.startswith("#") and not row.text[1:2].isdigit():
            comments.append([row.text])
            return "skip"
        ragged.append(row)
        return "error"

    places = [str(place) for place in range(len(names))]
    try:
        table = arrow.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:end] if start < end else b"\n"),
            arrow.ReadOptions(column_names=places, block_size=HEAD_BYTES),
            arrow.ParseOptions(
                delimiter=delimiter, newlines_in_values=data.find(b'"', start) >= 0, invalid_row_handler=skip_if_no_data
            ),
            arrow.ConvertOptions(
                column_types=dict.fromkeys(places, pa.large_string()) | types,
                null_values=["", *MISSING_WORDS],
                decimal_point=mark,
            ),
        )
    except pa.ArrowInvalid as error:
        if "invalid UTF8" in str(error):
            raise ResampleError("it starts as UTF-8 text but does not stay so. Set data.read.encoding.") from None
        if types and not ragged:  # a later cell is not as plain as the first ones
            return read_rows(data, start, end, names, delimiter, {}, mark)
        if not ragged:
            raise
        raise ResampleError(
            f"the header has {counted(len(names), 'cell')} divided by {delimiter!r}, but the row "
            f"{ragged[0].text[:80]!r} has {ragged[0].actual_columns}. "
            "Correct that row, or set data.read.separator, data.read.header or, for notes at the end, "
            "data.read.footer."
        ) from None
    # The reader lets a quote that is never closed swallow the rest of the file.
    last = str(table[-1][-1].as_py()) if len(table) else ""
    if len(lines := last.strip().splitlines()) > 1 and not data[max(0, end - 100) : end].rstrip().endswith(b'"'):
        raise ResampleError(f"the quote before {lines[0][:80]!r} is never closed.")
    frame: pd.DataFrame = table.to_pandas(
        types_mapper=lambda kind: TEXT if kind == "large_string" else pd.ArrowDtype(kind)
    )
    frame.columns = pd.Index(names)
    return frame, comments
