"""Takes away what surrounds a table, and says which rows are left out."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.reading.columns import Column
from resample_pipeline.data.reading.layout import COMMENT, Grid, Row, filled_places
from resample_pipeline.data.reading.read_options import ReadOptions
from resample_pipeline.data.reading.words import TEXT, Cells
from resample_pipeline.errors import counted

HEAD_ROWS = 100
TAIL_ROWS = 60
TOTAL = re.compile(r"(grand |sub-? ?)?(totals?|sum|summe|gesamt):?", re.IGNORECASE)
MEAN = re.compile(r"(grand |overall )?(averages?|avg\.?|means?|mittelwert|durchschnitt):?", re.IGNORECASE)
SUMMARY = re.compile(
    rf"{TOTAL.pattern}|{MEAN.pattern}|(count|n|anzahl|median|min(imum)?|max(imum)?|range|variance|sd"
    r"|(std?|standard)\.? ?(dev|deviation|error)?)\.?:?",
    re.IGNORECASE,
)
MOST_SUMMARIES = 10
TOLERANCE = 1e-3  # relative, for a total of rounded numbers


@dataclass
class Margins:
    """The columns' names, and the place of the first row of data. In `notes`, {} stands for the file's name."""

    grid: Grid
    names: Row
    start: int
    notes: list[str]

    @classmethod
    def above(cls, head: Sequence[Row], options: ReadOptions) -> "Margins":
        grid = Grid(head, options.gaps or ())
        if options.header == 0:
            top = start = grid.first_row()
            names = [f"column{place + 1}" for place in range(len(head[top]))]
            labels = []
        else:
            top = grid.header(options.header)
            start, names = top + 1, list(head[top])
            labels = grid.label_rows(top) if options.labels is None else []
        if options.labels:
            labels = [at for at in grid.filled if at >= start][: options.labels]
        notes = []
        titles = [head[at] for at in grid.filled if at < top and not COMMENT.match(head[at][0])]
        if not options.header and any(len(filled_places(row)) > 1 or options.header == 0 for row in titles):
            notes.append(left_out(titles, "titles", "data.read.header"))
        if labels:
            notes.append(left_out([head[at] for at in labels], "labels under the header", "data.read.labels"))
        return cls(grid, names, labels[-1] + 1 if labels else start, notes)

    def below(self, tail: Sequence[Row], footer: int | None) -> int:
        """Notes the rows at the end that are no data, and gives their number."""
        filled = [at for at, row in enumerate(tail) if filled_places(row)]
        if footer is None:
            count = self.grid.note_rows(tail, self.start - 1)
        else:
            count = len(tail) - min(filled[::-1][:footer], default=len(tail))
        if rows := [tail[at] for at in filled if at >= len(tail) - count]:
            self.notes.append(left_out(rows, "notes below the table", "data.read.footer"))
        return count


def left_out(rows: Sequence[Row], what: str, key: str | None = None) -> str:
    first = " ".join(next(cell for cell in rows[0] if cell.strip()).split())
    remedy = f" {key} overrides this." if key else ""
    return f'Left out of {{}} as {what}: {counted(len(rows), "row")}, starting "{first[:40]}".{remedy}'


def without_margins(frame: pd.DataFrame, comments: Sequence[Row] = ()) -> tuple[pd.DataFrame, list[str]]:
    """Drops empty rows, comments, empty unnamed columns and last rows of totals, with notes that say so.

    `comments` are already gone.
    """
    remarks = comment_rows(frame)
    comments = [*comments, *([str(cell)] for cell in frame.iloc[remarks, 0])]
    notes = [left_out(comments, "comments")] if comments else []
    if len(unwanted := np.union1d(blank_rows(frame), remarks)):
        frame = frame.iloc[np.delete(np.arange(len(frame)), unwanted)]
    frame = frame.loc[:, [bool(str(name).strip()) or not is_blank(cells).all() for name, cells in frame.items()]]
    if count := summary_rows(frame):
        rows = "row of {} holds totals, and is" if count == 1 else f"{count} rows of {{}} hold totals, and are"
        notes.append(f"The last {rows} left out.")
        frame = frame.iloc[:-count]
    return frame, notes


def blank_rows(frame: pd.DataFrame) -> Ints:
    blank = np.arange(len(frame))
    for _, cells in frame.items():
        if len(blank):
            blank = blank[is_blank(cells.iloc[blank] if len(blank) < len(frame) else cells)]
    return blank


def comment_rows(frame: pd.DataFrame) -> Ints:
    """Rows that start with "# " and fill no other column, or that stand among numbers."""
    first = frame.iloc[:, 0]
    if first.dtype.kind in "if":
        return np.arange(0)
    marked = np.flatnonzero(first.astype(TEXT).str.startswith("# ", na=False))
    if not len(marked) or not np.isnan(Column(first).numbers).all():
        return marked
    return marked[blank_rows(frame.iloc[marked, 1:])] if frame.shape[1] > 1 else np.arange(0)


def is_blank(cells: Cells) -> Mask:
    missing = cells.isna() if cells.dtype.kind in "if" else cells.astype(TEXT).fillna("").str.strip() == ""
    return missing.to_numpy(bool)


def summary_rows(frame: pd.DataFrame) -> int:
    """How many last rows are called a total, mean, count or the like, if one is the sum or mean of those above."""
    last = (frame.iloc[-count] for count in range(1, min(MOST_SUMMARIES + 1, len(frame) - 1)))
    names = list(takewhile(bool, map(summary_name, last)))
    if not any(TOTAL.fullmatch(name) or MEAN.fullmatch(name) for name in names):
        return 0
    above = (cells.iloc[: -len(names)].astype(str) for _, cells in frame.items() if cells.dtype.kind not in "biuf")
    if not any(map(TOTAL.fullmatch, names)) and any(cells.isin(names).any() for cells in above):
        return 0  # a level, as in Good, Average and Poor
    numbers = np.column_stack([Column(cells).numbers for _, cells in frame.items()])
    # A row of data may bear such a name too, as Max does. The count under which the numbers agree best tells.
    errors = {}
    for count in range(1, len(names) + 1):
        rows = zip(names[:count], numbers[::-1], strict=False)
        found = np.concatenate([summary_errors(name, row, numbers[:-count]) for name, row in rows])
        if (agreeing := found[found <= TOLERANCE]).size:
            errors[count] = (-agreeing.size, agreeing.sum().round(12))
    return min(errors, key=errors.__getitem__, default=0)


def summary_name(row: Iterable[object]) -> str:
    return next(filter(SUMMARY.fullmatch, (str(cell).strip() for cell in row)), "")


def summary_errors(name: str, row: Floats, above: Floats) -> Floats:
    """For each column that can tell, the relative distance of `row` from the sum or mean that its name promises."""
    columns = pd.DataFrame(above)
    if TOTAL.fullmatch(name):
        expected = [columns.sum()]
    elif MEAN.fullmatch(name):
        means = columns.mean().where(columns.nunique() > 1)
        expected = [means, means.round(2), means.round(1)]
    else:
        return np.empty(0)
    return np.asarray(np.abs(np.array(expected)[:, row != 0] / row[row != 0] - 1).min(axis=0))
