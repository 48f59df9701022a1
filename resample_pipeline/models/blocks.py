"""Cuts splits into runs that each make one task. They depend on sizes alone, so that workers change no number."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from resample_pipeline.arrays import BLOCK_CELLS, Ints, slices
from resample_pipeline.splits import Splits

MOST_CELLS = 2 * BLOCK_CELLS
REFITS = 32  # the most in a block, and the least number of blocks that have several


def of_forecasts(splits: Splits, columns: int) -> Iterable[slice]:
    return slices(len(splits), int(splits.held_out.sizes.max()) + columns**2, MOST_CELLS)


def of_refits(splits: Splits) -> Iterable[slice]:
    step = max(1, min(len(splits) // REFITS, REFITS))
    return [slice(start, start + step) for start in range(0, len(splits), step)]


def together(cells: Ints, counts: tuple[int, int] = (5, 5)) -> Ints:
    """Splits share a block's Python, so it has several. `counts` are the least of short ones, and of middling."""
    count = np.select([cells < MOST_CELLS, cells < 4 * MOST_CELLS], counts, 1)
    return np.asarray(np.minimum(cells, MOST_CELLS // count))


def of_cells(cells: Ints) -> Iterator[slice]:
    """From the numbers that each split needs. A block is padded to its largest split, so that sets its length."""
    start = 0
    while start < len(cells):
        ahead = cells[start : start + max(1, MOST_CELLS // cells[start])]
        length = min(len(ahead), max(1, MOST_CELLS // int(ahead.max())))
        left = len(cells) - start
        length = math.ceil(left / math.ceil(left / length))  # so that the last block is not a short one
        yield slice(start, start + length)
        start += length
