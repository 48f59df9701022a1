"""Rows that a bad join or a stacked export has repeated, as against those that repeat by chance."""

import math

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Ints
from resample_pipeline.data.identifiers import is_named_as_id
from resample_pipeline.data.table import Table
from resample_pipeline.data.words import Cells, as_text

LEAST_SHARE, LEAST_DISTINCT = 0.05, 50
MOST_NEAR_COPIES = 0.1
PROBED_PAIRS = 25  # the pairs of copies that a probe should meet, where they are LEAST_SHARE of the rows


def find_copies(table: Table) -> Ints | None:
    """A label that each row shares with its copies. None unless they are beyond chance."""
    return table.remember(("copies",), lambda: _find(table))


def _find(table: Table) -> Ints | None:
    if len(table) <= LEAST_DISTINCT:
        return None
    # A counter that was added after the copying would hide it.
    names = [name for name in table.columns if name not in table.saved_index]
    names = [name for name in names if not (is_named_as_id(name) and _is_unique(table.frame[name]))]
    if not names or not _may_have_copies(table, names):
        return None
    hashes = [_hashed(table.frame[name], place) for place, name in enumerate(names)]
    whole = sum(hashes[1:], hashes[0])
    labels, distinct = pd.factorize(whole)
    if len(distinct) < LEAST_DISTINCT or len(distinct) >= (1 - LEAST_SHARE) * len(table):
        return None
    # Chance repeats rows unevenly, and also makes rows that differ in one column alone.
    is_even = np.bincount(np.bincount(labels))[2:].max() >= (1 - MOST_NEAR_COPIES) * len(distinct)
    near_copies = (len(distinct) - len(pd.unique(whole - column)) for column in hashes)
    return labels if is_even or all(count < MOST_NEAR_COPIES * len(distinct) for count in near_copies) else None


def _may_have_copies(table: Table, names: list[str]) -> bool:
    """By the birthday bound, a probe of about √n rows. In most tables, its first column settles it."""
    size = round(math.sqrt(PROBED_PAIRS * len(table) / LEAST_SHARE))
    rows = np.arange(len(table))
    if size < len(table):
        rows = np.random.default_rng(0).choice(len(table), size, replace=False)
    hashes = np.zeros(len(rows), np.int64)
    for place, name in enumerate(names):
        hashes += _hashed(table.frame[name].take(rows), place)
        if len(pd.unique(hashes)) == len(rows):
            return False
    return True


def _codes(cells: Cells) -> Ints:
    return (as_text(cells) if cells.dtype.kind == "O" else cells).array.factorize()[0]


def _is_unique(cells: Cells) -> bool:
    return bool(_codes(cells).max() == len(cells) - 1)


def _hashed(cells: Cells, place: int) -> Ints:
    """Numbers whose sum over columns tells rows apart."""
    return pd.util.hash_array(_codes(cells) + (place << 32)).view(np.int64)
