"""Rows that a bad join or a stacked export has repeated, as against those that repeat by chance."""

import math
from collections.abc import Callable
from random import Random

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from resample_pipeline.arrays import Array, Ints, Rows
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.reading.words import cell_keys

LEAST_SHARE, LEAST_DISTINCT, LEAST_REPEATED = 0.05, 50, 5
MOST_NEAR_COPIES, MOST_CROWDED, LEAST_EVEN = 0.1, 0.5, 0.9
HEAP = 10  # times as many as a repeated row usually has: a common case, such as all zeros, and no copies
PROBED_PAIRS = 25  # the pairs of copies that a probe should meet, where they are just enough to count
FEW_PAIRS = 5  # it then meets no more than these about once in a million tables
Values = Array | ExtensionArray


def find_copies(table: Table) -> Ints | None:
    """A label that each row shares with its copies in all the file's columns. None unless they are beyond chance."""
    names = [name for name in table.columns if name not in table.saved_index]

    return table.remember(("copies",), lambda: _find(list(map(table.cells, names)), LEAST_SHARE, _are_isolated))


def find_stacked(columns: list[Values]) -> Ints | None:
    """The same for the columns in use, where a whole table stands several times, each with ids or a source added."""
    return _find(columns, LEAST_EVEN / 2, lambda labels, _: _are_even(labels))


def _find(
    columns: list[Values], least_share: float, are_beyond_chance: Callable[[Ints, list[Ints]], bool]
) -> Ints | None:
    rows = len(columns[0]) if columns else 0
    if rows <= LEAST_DISTINCT or not _may_have_copies(columns, rows, least_share):
        return None
    hashes = [_hashed(cells, place) for place, cells in enumerate(columns)]
    labels = pd.factorize(sum(hashes[1:], hashes[0]))[0]
    counts = np.bincount(labels)
    if len(counts) < LEAST_DISTINCT or np.count_nonzero(counts > 1) < LEAST_REPEATED:
        return None
    in_heap = counts[labels] > HEAP * np.median(counts[counts > 1])
    parted = pd.factorize(np.where(in_heap, -1 - np.arange(rows), labels))[0]
    return parted if parted.max() + 1 < (1 - LEAST_SHARE) * rows and are_beyond_chance(labels, hashes) else None


def _are_even(labels: Ints) -> bool:
    """Chance repeats rows unevenly."""
    return bool(np.bincount(np.bincount(labels))[2:].max() >= LEAST_EVEN * (labels.max() + 1))


def _are_isolated(labels: Ints, hashes: list[Ints]) -> bool:
    """Chance also makes rows that differ in one column alone, and most of all beside those that it repeats."""
    if _are_even(labels):
        return True
    _, firsts, counts = np.unique(labels, return_index=True, return_counts=True)
    whole, repeated = sum(column[firsts] for column in hashes), np.flatnonzero(counts > 1)
    is_crowded = np.zeros(len(repeated), bool)
    for column in hashes:
        ordered = np.sort(rest := whole - column[firsts])
        shared = ordered[1:][ordered[1:] == ordered[:-1]]
        if len(shared) >= MOST_NEAR_COPIES * len(firsts):
            return False
        is_crowded |= np.isin(rest[repeated], shared)
    return bool(is_crowded.mean() < MOST_CROWDED)


def _may_have_copies(columns: list[Values], rows: int, least_share: float) -> bool:
    """By the birthday bound, a probe of about √n rows. In most tables, a few columns of numbers settle it."""
    size = round(math.sqrt(PROBED_PAIRS * rows / least_share))
    probed: Rows = np.random.default_rng(0).choice(rows, size, replace=False) if size < rows else slice(None)
    hashes, too_few = np.zeros(min(size, rows), np.int64), FEW_PAIRS if size < rows else least_share * rows
    for place, cells in enumerate(sorted(columns, key=lambda cells: cells.dtype.kind not in "iuf")):
        hashes += _hashed(cells[probed], place)
        is_due = (place + 1).bit_count() == 1 or place + 1 == len(columns)  # after 1, 2, 4 and so on, and all
        if is_due and len(hashes) - len(pd.unique(hashes)) <= too_few:
            return False
    return True


def _hashed(cells: Values, place: int) -> Ints:
    """Numbers whose sum over columns tells rows apart, as each column has its own odd multiplier."""
    return pd.util.hash_array(cell_keys(cells)).view(np.int64) * (Random(place).getrandbits(63) | 1)
