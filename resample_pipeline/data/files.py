"""Reads a file of any supported format into a frame of raw cells."""

from io import StringIO
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pandas.io.common import get_handle  # type: ignore[import-not-found]
from pydantic import BeforeValidator, Field

from resample_pipeline.errors import ResampleError, listed, suggest
from resample_pipeline.settings import Count, Name, Names, Settings

ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def as_tab(value: Any) -> Any:
    return "\t" if value in ("tab", r"\t") else value


Separator = Annotated[str, Field(min_length=1, max_length=1), BeforeValidator(as_tab)]


class ReadOptions(Settings):
    """What a file may leave ambiguous."""

    sheet: Name | None = None
    header: Count | None = None
    separator: Separator | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    gaps: Names | None = None


def read_file(path: Path, options: ReadOptions, key: str) -> pd.DataFrame:
    """The file's cells under its own column names. Those of delimited text are all still text."""
    try:
        if path.is_dir():
            raise ResampleError("it is a folder, not a file.")
        if not path.exists():
            beside = [file.name for file in path.parent.glob(f"*{path.suffix}") if file.is_file()]
            raise ResampleError(f"there is no such file. {suggest(path.name, beside) if beside else ''}")
        suffix = next((end for end in map(str.lower, reversed(path.suffixes[-2:])) if end in READERS), ".csv")
        return READERS[suffix](path, options)
    except Exception as error:  # each library has its own errors for a damaged file
        raise ResampleError(f"{key}: cannot read {path}: {error}".strip()) from error


def read_text(path: Path) -> str:
    from charset_normalizer import from_bytes

    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        # A table is no prose: judged by its symbols or language, a UTF-8 "°C" passes for Windows-1252.
        match = from_bytes(
            opened.handle.read(), cp_isolation=ENCODINGS, steps=1, chunk_size=1, language_threshold=2
        ).best()
    if match is None or "\0" in (text := str(match)):
        raise ResampleError(
            "it is not text in UTF-8, UTF-16 with a byte-order mark, or Windows-1252. "
            f"Other formats are known by the name's ending: {listed(READERS)}."
        )
    return text


def read_csv(path: Path, options: ReadOptions) -> pd.DataFrame:
    from resample_pipeline.data.delimited import read_delimited

    return read_delimited(read_text(path).encode(), options.separator, options.header)


def read_json_lines(path: Path, options: ReadOptions) -> pd.DataFrame:
    return pd.read_json(
        StringIO(read_text(path)),
        lines=True,
        dtype=False,
        convert_axes=False,
        convert_dates=False,
        precise_float=True,
    )


def read_workbook(path: Path, options: ReadOptions) -> pd.DataFrame:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    from resample_pipeline.data.delimited import HEAD_ROWS, header_row, without_margins

    with CalamineWorkbook.from_path(path) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if options.sheet is None:
            visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
            read = {name: book.get_sheet_by_name(name) for name in visible}
            filled = {name: sheet for name, sheet in read.items() if sheet.height > 1} or read
            if len(filled) > 1:
                raise ResampleError(
                    f"it has several sheets. Set data.read.sheet to one of: {listed(filled)}."
                )
            [chosen] = filled.values()
        else:
            chosen = book.get_sheet_by_name(sheet_name(options.sheet, [sheet.name for sheet in sheets]))
        rows = chosen.to_python(skip_empty_area=False) if chosen.height else []
    top = header_row([[str(cell) for cell in row] for row in rows[:HEAD_ROWS]], options.header)
    # A workbook stores 7 as 7.0, which would show in names and levels.
    names, *body = (
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in rows[top:]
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
