"""Reads a file of any supported format into a frame of raw cells."""

import json
from codecs import BOM_UTF8
from functools import partial
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pandas.io.common import get_handle  # type: ignore[import-not-found]
from pydantic import BeforeValidator, Field

from resample_pipeline.errors import ResampleError, listed, suggest
from resample_pipeline.settings import Count, Name, Names, Settings

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
JUDGED_BYTES = 2**22  # of a longer text, the lines up to here tell the encoding


def as_tab(value: Any) -> Any:
    return "\t" if value in ("tab", r"\t") else value


Separator = Annotated[str, Field(min_length=1, max_length=1), BeforeValidator(as_tab)]


class ReadOptions(Settings):
    """What a file may leave ambiguous."""

    sheet: Name | None = None
    header: Count | None = None
    encoding: str | None = None
    separator: Separator | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    gaps: Names | None = None


def read_file(path: Path, options: ReadOptions, key: str) -> pd.DataFrame:
    """The file's cells under its own column names."""
    try:
        if path.is_dir():
            raise ResampleError("it is a folder, not a file.")
        if not path.exists():
            beside = [file.name for file in path.parent.glob(f"*{path.suffix}") if file.is_file()]
            raise ResampleError(f"there is no such file. {suggest(path.name, beside) if beside else ''}")
        if not path.stat().st_size:  # so are devices, which may never end, and a system's views of a process
            raise ResampleError("it is empty.")
        suffix = next((end for end in map(str.lower, reversed(path.suffixes[-2:])) if end in READERS), ".csv")
        return READERS[suffix](path, options)
    except Exception as error:  # each library has its own errors for a damaged file
        raise ResampleError(f"{key}: cannot read {path}: {error}".strip()) from error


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
            f"it is not text in any of {listed(likely)}. Set data.read.encoding, or give the file "
            f"the ending of its format: {listed(READERS)}."
        )
    if match.encoding != "utf_8":
        return str(data, match.encoding).encode()
    return data[len(BOM_UTF8) :] if start.startswith(BOM_UTF8) else data


def read_csv(path: Path, options: ReadOptions) -> pd.DataFrame:
    from resample_pipeline.data.delimited import read_delimited

    return read_delimited(read_utf8(path, options), options.separator, options.header, options.decimal)


def read_json_lines(path: Path, options: ReadOptions) -> pd.DataFrame:
    records = [json.loads(line) for line in read_utf8(path, options)[:].splitlines() if line.strip()]
    return pd.DataFrame(records, dtype=object).infer_objects()


def read_workbook(path: Path, options: ReadOptions) -> pd.DataFrame:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    from resample_pipeline.data.margins import HEAD_ROWS, header_row, without_margins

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
        rows = chosen.to_python(skip_empty_area=False) if chosen.height else []
    top = header_row([[str(cell) for cell in row] for row in rows[:HEAD_ROWS]], options.header)
    # A workbook stores 7 as 7.0, which would show in names and levels.
    names, *body = (
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row] for row in rows[top:]
    )
    frame = pd.DataFrame(body, columns=[str(name) for name in names], dtype=object)
    return without_margins(frame.mask(frame == "")).infer_objects()


def sheet_name(wanted: str, names: list[str]) -> str:
    """A sheet is given by its name, or else by its place, counted from 1."""
    known = {str(place): name for place, name in enumerate(names, 1)}
    known |= {name.strip().casefold(): name for name in names}
    if (name := known.get(wanted.strip().casefold())) is None:
        raise ResampleError(f'there is no sheet "{wanted}" (data.read.sheet). {suggest(wanted, names)}')
    return name


def read_arrow(path: Path, options: ReadOptions) -> pd.DataFrame:
    read: Any = pd.read_parquet if path.suffix.lower() in (".parquet", ".pq") else pd.read_feather
    frame: pd.DataFrame = read(path, dtype_backend="numpy_nullable")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def read_labelled(path: Path, options: ReadOptions) -> pd.DataFrame:
    """Stata and SPSS files, with value labels in place of their codes."""
    import pyreadstat

    read: Any = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    frame: pd.DataFrame = read(path, apply_value_formats=True, formats_as_category=False)[0]
    return frame


READERS = {
    ".csv": read_csv,
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".parquet", ".pq", ".feather", ".arrow"], read_arrow),
    **dict.fromkeys([".jsonl", ".ndjson"], read_json_lines),
    **dict.fromkeys([".dta", ".sav", ".zsav"], read_labelled),
}
