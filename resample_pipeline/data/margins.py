"""Finds the table in rows of cells: below any titles, and less its empty margins and a row of totals."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from resample_pipeline.data.columns import Column
from resample_pipeline.data.words import TEXT
from resample_pipeline.errors import ResampleError

HEAD_ROWS = 100
NUMBER = re.compile(r"[-+]?[\d.,]*\d")
TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.IGNORECASE)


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
