"""A table as a CSV file that is safe to open in a spreadsheet."""

import re
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from resample_pipeline.data.reading.words import Cells

FORMULA = re.compile(
    r"""\s* (?: =
      | (?= [-+@] ) (?! .[\d.,]+ \s+ \w ) .*? (?:            # a number and then a word, as in -5 dB, is no formula
          \b [a-z][\w.]* \( | [-+@*/^&=<>(] \s* [a-z][\w.]* \s+ \(  # a call
        | \| \s* ' | \S ! [\w$']                             # another program or sheet
        | [-+@*/^&=<>(] \s* \$? [a-z]{1,3} \$? \d+ \b          # a cell
    ))""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def write_csv(frame: pd.DataFrame, path: Path | BinaryIO, *, exact: bool = False) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it, unless cells must be `exact`."""
    import pyarrow as pa
    from pyarrow import csv

    def inert(cell: object) -> str:
        text = str(cell)
        return f"'{text}" if not exact and FORMULA.match(text) else text

    def column(cells: Cells) -> pa.Array:
        if cells.dtype.kind == "M":  # as text, with no time of day if none has one
            cells = cells.astype(str).mask(cells.isna())
        values = cells.values
        if cells.dtype.kind in "biuf":
            return pa.array(values, from_pandas=True)
        if isinstance(values, pd.Categorical):  # as the text of the long tables is
            levels = pa.array(list(map(inert, values.categories)), pa.string())
            return levels.take(pa.array(values.codes, mask=values.isna()))
        pairs = zip(cells.tolist(), pd.isna(values), strict=True)
        return pa.array([None if is_missing else inert(cell) for cell, is_missing in pairs], pa.string())

    csv.write_csv(pa.table([column(cells) for _, cells in frame.items()], names=list(map(inert, frame.columns))), path)
