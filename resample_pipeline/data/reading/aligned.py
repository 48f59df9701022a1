"""Text whose cells are divided by spaces."""

import csv
import re
from collections import Counter
from io import StringIO
from itertools import groupby
from statistics import median_high, median_low

import pandas as pd

from resample_pipeline.data.reading.layout import COMMENT, NUMBER, Row

WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
PHRASE = re.compile(r'"((?:[^"]|"")*)"(?! ?\S)|(\S+(?: \S+)*)')  # ends at two spaces
JOINED = re.compile(r"\S\s{2,}\S|^[-+.\d]+ [-+.\d]+$")


def is_aligned(lines: list[str], delimiter: str, *, is_csv: bool) -> bool:
    """Whether spaces divide the lines, where the delimiter does not. One column of phrases has spaces too."""
    if not lines:
        return False
    divided = median_low(len(row) for row in csv.reader(lines, delimiter=delimiter))
    if divided > 1 and " " not in lines[-1]:
        return False
    rows = [cells(line, WORD) for line in lines]
    counts = [sum(bool(NUMBER.fullmatch(cell)) for cell in row) for row in rows]
    first = next((at for at, count in enumerate(counts) if count), 0)
    header = max(first - 1, 0)
    width, numbers = median_low(map(len, rows[first:])), median_high(counts[first:])
    if divided > 1:  # by commas inside numbers, or by a tab among the spaces
        is_even = len(rows[header]) == width
        return is_even and numbers > width / 2 and (width > divided or delimiter not in lines[header])
    is_quoted = width > 1 and all(line.startswith('"') for line in lines[first:])
    if is_quoted or median_low(len(cells(line, PHRASE)) for line in lines) > 1:
        return True
    if is_csv:
        return numbers > 1 and len(rows[header]) == width
    return numbers > 0 and width > 1 and len(rows[header]) > 1


def is_single_spaced(lines: list[str]) -> bool:
    """Whether each space is a separator, so that two of them enclose a missing value."""
    rows = list(csv.reader(lines, delimiter=" "))
    return not rows or (all(rows[0]) and len(set(map(len, rows))) == 1 and "\t" not in "".join(lines))


def with_tabs(text: str) -> bytes:
    """The same lines, with a tab between cells."""
    lines = [line.rstrip() for line in StringIO(text, newline=None)]
    splits = [(cells(line, WORD), cells(line, PHRASE)) for line in lines]
    places = [at for at, line in enumerate(lines) if line and not COMMENT.match(line)]
    votes = Counter(width for at in places for width in set(map(len, splits[at])) if width > 1)
    width = max(votes, key=lambda width: (votes[width], width), default=1)
    rows = [nearest(words, phrases, width) for words, phrases in splits]
    for at in (at for at, line in enumerate(lines) if COMMENT.match(line)):
        rows[at] = splits[at][0][1:] if is_header(at, splits, places, width) else [lines[at]]
    runs = (list(run) for _, run in groupby(enumerate(places), lambda pair: pair[1] - pair[0]))
    block = [at for _, at in max(runs, key=len, default=[])]
    if any(len(rows[at]) != width for at in block[1:]) and (fixed := by_position([lines[at] for at in block])):
        rows[block[0] : block[-1] + 1] = fixed
    csv.writer(out := StringIO(), delimiter="\t", quoting=csv.QUOTE_ALL).writerows(rows)
    return out.getvalue().encode()


def cells(line: str, pattern: re.Pattern[str]) -> Row:
    return [bare or quoted.replace('""', '"') for quoted, bare in pattern.findall(line)]


def nearest(words: Row, phrases: Row, width: int) -> Row:
    """The split that fills the row, or all but its first cell as R's header does."""
    for wanted in (width, width - 1):
        for row in (words, phrases):
            if len(row) == wanted:
                return row
    return phrases


def is_header(at: int, splits: list[tuple[Row, Row]], places: list[int], width: int) -> bool:
    """Whether the line is a comment with a word for each column, just above the first row of numbers."""
    if places[:1] != [at + 1] or len(splits[at][0]) != width + 1:
        return False
    return any(map(NUMBER.fullmatch, splits[at + 1][0]))


def by_position(lines: list[str]) -> list[Row] | None:
    """Columns of fixed width, whose cells may be empty or hold spaces. None if the lines do not form them."""
    frame = pd.read_fwf(StringIO("\n".join(lines)), header=None, dtype=str, na_filter=False, infer_nrows=len(lines))
    rows: list[Row] = frame.to_numpy().tolist()
    is_sound = len(rows[0]) > 1 and all(rows[0][1:]) and not any(JOINED.search(cell) for row in rows for cell in row)
    return rows if is_sound else None
