"""Tells a header, labels and notes from rows of data, by the kinds of their cells."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise, takewhile
from statistics import mode
from typing import Literal, TypeAlias

from resample_pipeline.data.reading.words import MISSING_NUMBERS
from resample_pipeline.errors import ResampleError

Row: TypeAlias = list[str]
Kind = Literal["missing", "number", "date", "word"]

MOST_LABEL_ROWS = 4
NOTHING = re.compile(r"[-–—.:?*]*")
NUMBER = re.compile(r"[-+−(]?[$€£¥₹]?[\d.,]*\d\.?([eE][-+]?\d+)? ?[%€)]?")
DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T]\d.*)?|\d{4}-\d\d|\d\d?:\d\d.*")
YEAR = re.compile(r"(1[89]|20)\d\d|2100")
AMOUNT = re.compile(r"\W*\d")  # such as <5, 12 b or 3 or more
RULE = re.compile(r"([+|: ]*[-=]){2,}[+|: ]*")  # a line under the header, or dashes for no units
COMMENT = re.compile(r"#+\s|#{2}|//\s")
SOURCE = re.compile(r"(data )?(sources?|(foot)?notes?|quellen?|fuente)\s*:", re.IGNORECASE)
FOOTNOTE = re.compile(r"[#*†©]|(\(\w\)|\[\w\]|//)\s|\(\d+ rows?\)")


class Grid:
    """The first rows of a text or a sheet. `marks` are the user's own for a missing value."""

    def __init__(self, rows: Sequence[Row], marks: Sequence[str] = ()) -> None:
        self.rows = [[cell.strip() for cell in row] for row in rows]
        self.marks = {*MISSING_NUMBERS, *marks}
        self.filled = {at: places for at, row in enumerate(self.rows) if (places := filled_places(row))}
        if not self.filled:
            raise ResampleError("it is empty.")

    def header(self, asked: int | None) -> int:
        """The place of the row that names the columns."""
        if asked:
            if asked - 1 not in self.filled:
                raise ResampleError(f"row {asked} (data.read.header) is empty.")
            return asked - 1
        top = self._below_titles()
        if not self._is_data(top):
            return top
        # The header may leave some columns unnamed, or be one cell short.
        above = [at for at in self.filled if at < top and self._may_name_columns(at)]
        if not above:
            first = self.first_row() + 1
            raise ResampleError(
                f"row {first} looks like data, where the names of columns should be. Set data.read.header=0 to call "
                f"the columns column1, column2 and so on, or data.read.header={first} if these are the names."
            )
        return max(above, key=lambda at: (len(self.filled[at]), at))

    def first_row(self) -> int:
        """Where a table without a header starts."""
        table = (at for at in self._plain if at in self._full or len(self.filled[at]) > 1 or self._has_values(at))
        return next(table, self._plain[0])

    def label_rows(self, top: int) -> list[int]:
        """The rows under the header that hold labels or units: words, above columns of nothing but values."""
        below = [at for at in self.filled if at > top and not COMMENT.match(self._first_cell(at))]
        wordy = list(takewhile(lambda at: not self._has_values(at), below[: MOST_LABEL_ROWS + 1]))
        if not wordy or len(wordy) > MOST_LABEL_ROWS:
            return list(takewhile(self._is_rule, below[:1]))
        return list(takewhile(lambda at: self._is_rule(at) or self._is_label_row(at, wordy[-1]), wordy))

    def note_rows(self, tail: Sequence[Row], top: int) -> int:
        """How many of the last rows, `tail`, are notes or empty rows among them. The data lie below `top`."""
        count = 0
        for at in reversed(range(len(tail))):
            row = [cell.strip() for cell in tail[at]]
            if not any(row):
                continue
            signs = self._signs_of_note(row, top, is_apart=at > 0 and not filled_places(tail[at - 1]))
            if signs is None:
                break
            if signs >= 2:  # one sign alone may be a faulty row of data, which must stay to be seen
                count = len(tail) - at
        return count

    def kind(self, cell: str) -> Kind:
        if cell in self.marks or NOTHING.fullmatch(cell):
            return "missing"
        if DATE.fullmatch(cell):
            return "date"
        return "number" if NUMBER.fullmatch(cell) else "word"

    @cached_property
    def length(self) -> int:
        """The number of cells in a usual row."""
        return mode(len(self.rows[at]) for at in reversed(self._usual))

    @cached_property
    def _plain(self) -> list[int]:
        """The rows that are neither empty nor comments."""
        return [at for at in self.filled if not COMMENT.match(self._first_cell(at))] or list(self.filled)

    @cached_property
    def _usual(self) -> list[int]:
        """Without lines of one cell, which may outnumber the rows of a short table."""
        wide = [at for at in self._plain if len(self.filled[at]) > 1]
        return wide if len(wide) > max(1, len(self._plain) / 4) else self._plain

    @cached_property
    def _used(self) -> list[int]:
        """The columns that most rows fill."""
        uses = Counter(place for at in self._usual for place in self.filled[at])
        most = max(uses.values())
        return sorted(place for place, count in uses.items() if count >= most / 2)

    @cached_property
    def _full(self) -> list[int]:
        needed = set(self._used[1:] or self._used)  # the first column may be a saved index, which has no name
        return [at for at in self._plain if needed <= self.filled[at]]

    def _below_titles(self) -> int:
        """The first full row, unless a later one that is set apart from it plainly names columns."""
        top = min(self._full or self._plain)
        for above, at in pairwise(self._full):
            is_title = max(self.filled[above]) >= self.length or self._is_aside(above)
            is_apart = at - 1 not in self.filled
            if (is_title or is_apart) and self._names_values(at):
                top = at
            elif not is_title and self._has_values(above) and self._has_values(at):
                break
        return top

    def _is_data(self, at: int) -> bool:
        """Whether the row is like those below it: in the kinds of its values, or else in its very words."""
        if any(self._differs(at, place) for place in self.filled[at]):
            return False
        if self._has_values(at):
            return not self._numbers_columns(at)
        return self._recurring(at) > len(self.filled[at]) / 2

    def _names_values(self, at: int) -> bool:
        is_wordy = not self._has_values(at) or self._numbers_columns(at)
        return is_wordy and any(self._differs(at, place) for place in self.filled[at])

    def _may_name_columns(self, at: int) -> bool:
        is_wide = len(self.filled[at]) > 1 or len(self.rows[at]) == self.length - 1
        if at not in self._plain:
            is_wide = len(self.rows[at]) == self.length and at + 1 in self._plain
        return is_wide and not self._is_data(at)

    def _numbers_columns(self, at: int) -> bool:
        """Whether the row's values are years above other numbers, or 0, 1, 2 as pandas names columns."""
        values = {place: cell for place, cell in enumerate(self.rows[at]) if self._is_value(cell)}
        names = list(values.values())
        if names == [str(place) for place in range(len(names))]:
            return at == self._plain[0] and len(names) >= min(3, len(self.filled[at]))
        if not all(map(YEAR.fullmatch, names)) or sorted(set(names)) not in (names, names[::-1]):
            return False
        below = [cell for place in values for cell in self._below(at, place)]
        return sum(bool(YEAR.fullmatch(cell)) for cell in below) <= len(below) / 2

    def _is_label_row(self, at: int, last: int) -> bool:
        """`last` is the last row that may be one."""
        words = {place: cell for place, cell in enumerate(self.rows[at]) if self._is_word(cell)}
        below = {place: self._below(last, place) for place in words}
        if any(words[place] in below[place] for place in words):
            return False
        labels = [words[place] for place, cells in below.items() if cells and "word" not in map(self.kind, cells)]
        if len(set(labels)) == 1 and labels[0].isalnum():  # "Ann, absent, absent" is data, and ", cm, cm" is not
            return len(labels) == len(words) and len(self._used) > 1
        return bool(labels)

    def _signs_of_note(self, row: Row, top: int, *, is_apart: bool) -> int | None:
        """None for a row that can only be data."""
        cells = [cell for cell in row if cell]
        if SOURCE.match(cells[0]) and (is_apart or len(self._used) > 1):
            return 2
        words = [place for place, cell in enumerate(row) if self.kind(cell) == "word"]
        is_ragged = len(row) != self.length
        is_sparse = len(cells) <= len(self._used) / 2
        is_stray = any(self._kind_below(top, place) != "word" for place in words[:2])
        if not words or not (is_ragged or is_sparse or is_stray):
            return None
        is_marked = bool(FOOTNOTE.match(cells[0]))
        is_prose = " " in cells[0] and self._is_word(cells[0])
        is_like_data = any(map(self._is_value, cells)) or not (is_ragged or is_sparse)
        return (is_ragged or is_stray) + is_apart + is_prose + is_marked - is_like_data

    def _recurring(self, at: int) -> int:
        """How many of the row's cells come again in their columns, other than in a copy of the row."""
        row = self.rows[at]
        others = [other for other in self.rows[at + 1 :] if other != row]
        return sum(any(other[place : place + 1] == [row[place]] for other in others) for place in self.filled[at])

    def _differs(self, at: int, place: int) -> bool:
        """Whether the cell stands above numbers or dates, and is something else."""
        kind = self.kind(self.rows[at][place])
        return kind != "missing" and self._kind_below(at, place) not in ("word", kind)

    def _kind_below(self, at: int, place: int) -> Kind:
        return mode([self.kind(cell) for cell in reversed(self._below(at, place))] or ["word"])

    def _below(self, at: int, place: int) -> list[str]:
        rows = (self.rows[other] for other in self._usual if other > at and place in self.filled[other])
        return [row[place] for row in rows if len(row) == self.length and self.kind(row[place]) != "missing"]

    def _has_values(self, at: int) -> bool:
        return any(map(self._is_value, self.rows[at]))

    def _is_value(self, cell: str) -> bool:
        return self.kind(cell) in ("number", "date")

    def _is_word(self, cell: str) -> bool:
        return self.kind(cell) == "word" and not (AMOUNT.match(cell) and len(cell.split()) <= 3)

    def _is_rule(self, at: int) -> bool:
        return bool(RULE.fullmatch("".join(self.rows[at]))) and self._first_cell(at) not in self.marks

    def _is_aside(self, at: int) -> bool:
        first = self._first_cell(at)
        return first.startswith(("#", "%")) or bool(SOURCE.match(first))

    def _first_cell(self, at: int) -> str:
        return self.rows[at][min(self.filled[at])]


def filled_places(row: Row) -> set[int]:
    return {place for place, cell in enumerate(row) if cell.strip()}
