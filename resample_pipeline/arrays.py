"""Array types, and the block size that keeps work in the processor's cache."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # of any type, such as counts or a target that may be classes
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Rows = Ints | slice

BLOCK_CELLS = 2**17
MOST_CELLS = 10**9  # 8 GB: the limit on any one array of a job


def weights_or_ones(weights: Floats | None, rows: int) -> Floats:
    """The ones take no memory, and cannot be written to."""
    return np.broadcast_to(1.0, rows) if weights is None else weights


def snapped(values: Floats | float, size: Floats | float) -> Floats:
    """0 where a value is only the rounding of parts of this `size`, so that dividing by it gives no number."""
    return np.where(np.abs(values) < 1e-12 * size, 0, values)


def slices(length: int, width: int = 1, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Cuts `length` items of `width` numbers each into runs of about `cells` numbers."""
    step = max(1, cells // max(1, width))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def evenly_spaced(length: int, most: int) -> Ints:
    """At most so many of `length` places, from the first to the last."""
    return np.linspace(0, length - 1, min(most, length)).round().astype(int)


def is_constant(x: Floats) -> Mask:
    """For each column. The first rows rule out most."""
    may_be: Mask = np.all(x[:64] == x[0], axis=0)
    may_be[may_be] = np.all(x[:, may_be] == x[0, may_be], axis=0)
    return may_be


def weighted_sums(weights: Array, values: Floats) -> Floats:
    """weights @ values.T, for counts of any type. They take the values' type a tile at a time, in the cache."""
    sums = np.zeros((len(weights), len(values)))
    for columns in slices(values.shape[1], cells=2**12):
        for rows in slices(len(weights), columns.stop - columns.start, 2**18 if len(values) < 16 else 2**20):
            tile, part = weights[rows, columns].astype(values.dtype, copy=False), values[:, columns]
            # A matrix product first packs its operands, which very few values do not repay.
            sums[rows] += np.vecdot(tile[:, None], part) if len(part) <= 3 else tile @ part.T
    return sums
