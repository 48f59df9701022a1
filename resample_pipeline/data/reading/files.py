"""Reads a file of any supported format into a frame of raw cells."""

import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from functools import partial
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.io.common import get_handle, infer_compression  # type: ignore[import-not-found]

from resample_pipeline.data.reading.contents import Contents
from resample_pipeline.data.reading.read_options import ReadOptions as ReadOptions
from resample_pipeline.data.reading.words import LONG
from resample_pipeline.errors import ResampleError, listed, suggest

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
NOT_TABLES = (".json", ".geojson", ".xml", ".html", ".htm", ".yaml", ".yml")  # text that would pass for delimited
COMPRESSIBLE = (".csv", ".jsonl", ".ndjson", ".parquet", ".pq")  # Parquet is compressed within, and often named so
JUDGED_BYTES = 2**22  # of a longer text, the lines up to here tell the encoding
ROUNDED = '{{}} stores "{name}" rounded to about 16 digits, and some values are equal. Save long ids as text.'


def read_file(path: Path, options: ReadOptions, key: str) -> Contents:
    try:
        if path.is_dir():
            raise ResampleError("it is a folder, not a file.")
        if not path.exists():
            beside = [file.name for file in path.parent.glob(f"*{path.suffix}") if file.is_file()]
            raise ResampleError(f"there is no such file. {suggest(path.name, beside) if beside else ''}")
        if not path.stat().st_size:  # so are devices, which may never end, and a system's views of a process
            raise ResampleError("it is empty.")
        return reader_of(path)(path, options)
    except Exception as error:  # each library has its own errors for a damaged file
        raise ResampleError(f"{key}: cannot read {path}: {error}".strip()) from error


def reader_of(path: Path) -> Callable[[Path, ReadOptions], Contents]:
    """By the file's ending, which a compression's may follow."""
    endings = [ending.lower() for ending in reversed(path.suffixes[-2:])]
    ending = next((ending for ending in endings if ending in READERS or ending in NOT_TABLES), ".csv")
    if ending in NOT_TABLES:
        raise ResampleError(
            f"{ending} files are not read. Save the table as .csv, or as .jsonl with one JSON record on each line."
        )
    if ending not in COMPRESSIBLE and infer_compression(path, "infer"):
        raise ResampleError(f"a compressed {ending} file is not read. Unpack it first.")
    return READERS[ending]


def read_utf8(path: Path, options: ReadOptions) -> bytes | mmap:
    from charset_normalizer import from_bytes

    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        # A large plain file is mapped, which spares a copy of it.
        is_mapped = opened.compression["method"] is None and path.stat().st_size > JUDGED_BYTES
        data: bytes | mmap = mmap(opened.handle.fileno(), 0, access=ACCESS_READ) if is_mapped else opened.handle.read()
    start = data[:cut] if (cut := data.find(b"\n", JUDGED_BYTES)) > 0 else data[:]
    # A table is no prose: judged by its symbols or language, a UTF-8 "°C" passes for Windows-1252.
    likely = [options.encoding] if options.encoding else ENCODINGS
    match = from_bytes(start, steps=1, chunk_size=1, threshold=100, cp_isolation=likely, language_threshold=2).best()
    if match is None or "\0" in str(match):
        raise ResampleError(
            f"it is not text in any of {listed(likely)}. Set data.read.encoding (latin_1, say), or give the file "
            f"the ending of its format: {listed(READERS)}."
        )
    if match.encoding != "utf_8":
        return str(data, match.encoding).encode()
    return data[len(BOM_UTF8) :] if start.startswith(BOM_UTF8) else data


def read_csv(path: Path, options: ReadOptions) -> Contents:
    from resample_pipeline.data.reading.delimited import read_delimited

    is_csv = any(suffix.lower() in (".csv", ".tsv") for suffix in path.suffixes)
    return read_delimited(read_utf8(path, options), options, is_csv=is_csv)


def read_json_lines(path: Path, options: ReadOptions) -> Contents:
    records = [json.loads(line) for line in read_utf8(path, options)[:].splitlines() if line.strip()]
    return Contents(with_dtypes(pd.DataFrame(records, dtype=object)))


def with_dtypes(cells: pd.DataFrame) -> pd.DataFrame:
    """Types columns of objects, but for whole numbers that a float would round, as beside a missing value."""
    frame = cells.infer_objects()
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "f" and column.abs().max() >= LONG:
            frame.isetitem(place, cells.iloc[:, place].array)
    return frame


def read_workbook(path: Path, options: ReadOptions) -> Contents:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    from resample_pipeline.data.reading.margins import HEAD_ROWS, TAIL_ROWS, Margins, without_margins

    with CalamineWorkbook.from_path(path) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        if options.sheet is None:
            visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            read = {name: load(name) for name in visible}
            filled = {name: sheet for name, sheet in read.items() if sheet.height > 1} or read
            filled = {name: sheet for name, sheet in filled.items() if sheet.width > 1} or filled  # less notes
            if len(filled) > 1:
                raise ResampleError(f"it has several sheets. Set data.read.sheet to one of: {listed(filled)}.")
            [chosen] = filled.values()
        else:
            chosen = load(sheet_name(options.sheet, [sheet.name for sheet in sheets]))
        stored = chosen.to_python(skip_empty_area=False) if chosen.height else []
    # A workbook stores 7 as 7.0, which would show in names and levels.
    rows = [[int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row] for row in stored]
    head = rows[: HEAD_ROWS + (options.header or 0) + (options.labels or 0)]
    margins = Margins.above([list(map(str, row)) for row in head], options)
    body = rows[margins.start :]
    tail = body[-TAIL_ROWS - (options.footer or 0) :]
    footer = margins.below([list(map(str, row)) for row in tail], options.footer)
    frame = pd.DataFrame(body[: len(body) - footer], columns=margins.names, dtype=object)
    frame, notes = without_margins(frame.mask(frame == ""))
    frame = with_dtypes(frame)
    return Contents(frame, [*margins.notes, *notes, *rounded_ids(frame)])


def rounded_ids(frame: pd.DataFrame) -> Iterator[str]:
    """Notes for formats that store all numbers as floats, and so have lost the last digits of a long id."""
    for name, cells in frame.items():
        if pd.api.types.infer_dtype(cells) in ("integer", "floating"):
            numbers = cells.astype(float)
            if numbers[numbers.abs() >= LONG].duplicated().any():
                yield ROUNDED.format(name=name)


def sheet_name(wanted: str, names: list[str]) -> str:
    """A sheet is given by its name, or else by its place, counted from 1."""
    known = {str(place): name for place, name in enumerate(names, 1)}
    known |= {name.strip().casefold(): name for name in names}
    if (name := known.get(wanted.strip().casefold())) is None:
        raise ResampleError(f'there is no sheet "{wanted}" (data.read.sheet). {suggest(wanted, names)}')
    return name


def read_arrow(read: Callable[..., pd.DataFrame], path: Path, options: ReadOptions) -> Contents:
    frame = read(path, dtype_backend="numpy_nullable")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return Contents(frame.reset_index(named) if named else frame)


def read_labelled(path: Path, options: ReadOptions) -> Contents:
    import pyreadstat

    from resample_pipeline.data.reading.value_labels import apply_labels

    read: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    frame, about = read(path)  # user-defined and extended missing values come as NaN
    far_codes = apply_labels(frame, about.variable_value_labels, options.gaps or [])
    return Contents(frame, list(rounded_ids(frame)), far_codes=far_codes)


READERS: dict[str, Callable[[Path, ReadOptions], Contents]] = {
    ".csv": read_csv,
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".parquet", ".pq"], partial(read_arrow, pd.read_parquet)),
    **dict.fromkeys([".feather", ".arrow"], partial(read_arrow, pd.read_feather)),
    **dict.fromkeys([".jsonl", ".ndjson"], read_json_lines),
    **dict.fromkeys([".dta", ".sav", ".zsav"], read_labelled),
}
