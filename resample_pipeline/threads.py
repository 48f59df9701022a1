"""Lets one long computation use the cores that no worker is using.

A product that sums many rows into few numbers is written `np.dot`. `@` keeps the GIL unless it gives over 500.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import numpy as np

from resample_pipeline.arrays import slices

LEAST_CELLS = 2**20  # that repay starting a thread
Out = TypeVar("Out")

_spare = ContextVar[Callable[[], int]]("spare_threads", default=lambda: 1)


@contextmanager
def spare_threads(count: Callable[[], int]) -> Iterator[None]:
    """`count` says how many threads this one may become, at the time of asking."""
    token = _spare.set(count)
    try:
        yield
    finally:
        _spare.reset(token)


def over_blocks(work: Callable[[slice], Out], blocks: Iterable[slice], cells: int) -> list[Out]:
    """`work` for each block, in order, where all hold so many `cells`. The threads change no result."""
    blocks = list(blocks)
    if (count := min(_spare.get()(), len(blocks), cells // LEAST_CELLS + 1)) < 2:
        return list(map(work, blocks))

    @spare_threads(lambda: 1)  # a helper must never wait for another
    @np.errstate(**np.geterr())
    def of_run(run: slice) -> list[Out]:
        return list(map(work, blocks[run]))

    first, *others = slices(len(blocks), cells=-(-len(blocks) // count))
    later = _helpers(os.getpid()).map(of_run, others)
    return [*of_run(first), *(result for results in later for result in results)]


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """They outlast a call, which may be one of many short steps. A forked `process` has none of its parent's."""
    return ThreadPoolExecutor(os.cpu_count())
