"""The null distribution of a test statistic, over a column's arrangements."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from resample_pipeline.arrays import Floats, Ints, slices
from resample_pipeline.schemes.base import DRAW_CELLS, Purpose, chunks, stream
from resample_pipeline.schemes.shuffling import Shuffles
from resample_pipeline.workers.pool import Pool, Task

MOST_DRAWS_A_TASK = 500
TIED = 1e-10  # values that differ by this share of their size are the same but for rounding


class TestStatistics(Protocol):
    shuffles: Shuffles
    holds_gil: bool

    def __call__(self, codes: Ints) -> Floats:
        """(draws, statistics), from each unit's value in each arrangement: (draws, units)."""


@dataclass(frozen=True, eq=False)
class Null:
    observed: float
    values: Floats  # NaN where an arrangement gives none
    is_exact: bool  # whether they are those of every arrangement, the observed one among them

    @property
    def usable(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    def p_value(self) -> float:
        """Twice the smaller tail, counting the observed value (Phipson and Smyth, 2010)."""
        values = self.usable if self.is_exact else np.append(self.usable, self.observed)
        tie = TIED * max(abs(self.observed), np.median(np.abs(values)))
        tails = np.mean(values <= self.observed + tie), np.mean(values >= self.observed - tie)
        return float(min(2 * min(tails), 1))


def nulls_of(statistics: TestStatistics, draws: int, seeds: list[int], pool: Pool) -> list[Null]:
    """Over every arrangement if there are no more than `draws`, and else over so many random ones for each seed."""
    shuffles, is_exact = statistics.shuffles, statistics.shuffles.count <= draws
    cells = min(DRAW_CELLS, MOST_DRAWS_A_TASK * shuffles.row_count)
    if is_exact:
        every = shuffles.codes[shuffles.every()]
        tasks = [
            Task((every[part],), (part.stop - part.start) / len(every))
            for part in slices(len(every), shuffles.row_count, cells)
        ]
    else:
        sizes = list(enumerate(chunks(draws, shuffles.row_count, cells)))
        tasks = [Task((seed, index, size), size / draws / len(seeds)) for seed in seeds for index, size in sizes]
    work = statistics if is_exact else _AtRandom(statistics)
    values = np.concatenate([part for _, part in pool.map(work, tasks, "shuffling", holds_gil=statistics.holds_gil)])
    observed = statistics(shuffles.codes[None])[0].tolist()
    return [Null(value, null, is_exact) for value, null in zip(observed, values.T, strict=True)]


@dataclass(frozen=True)
class _AtRandom:
    statistics: TestStatistics

    def __call__(self, seed: int, index: int, draws: int) -> Floats:
        return self.statistics(self.statistics.shuffles.random_codes(draws, stream(seed, Purpose.RESAMPLES, index)))
