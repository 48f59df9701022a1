"""A file's cells, and what else the file says of them."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True, eq=False)
class Contents:
    frame: pd.DataFrame  # raw cells, under the file's own column names
    notes: list[str] = field(default_factory=list)  # for the user. In each, {} stands for the file's name
    marks: set[str] = field(default_factory=set)  # the decimal marks that the layout allows, if it tells
    needs_decimal_comma: bool = False  # whether commas were taken for decimal marks, and may be separators
    far_codes: dict[str, list[str]] = field(default_factory=dict)  # each column's labelled values that may mean missing
