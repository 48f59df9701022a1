"""Drawing units with replacement. A draw is a row of counts: how often it holds each unit."""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.schemes.splits import Sets

FEW_UNITS = 100
UNDECIDED = 255


@dataclass(frozen=True, eq=False)
class Draws:
    counts: Any  # (draws, units): small whole numbers, or the Bayesian bootstrap's weights
    runs: list[tuple[Ints, Ints]] = field(default_factory=list)  # in time: each draw's starts and lengths

    @classmethod
    def join(cls, parts: list["Draws"]) -> "Draws":
        return cls(np.concatenate([part.counts for part in parts]), [run for part in parts for run in part.runs])

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, part: slice) -> "Draws":
        return Draws(self.counts[part], self.runs[part])

    @property
    def is_whole(self) -> bool:
        return bool(self.counts.dtype.kind != "f")

    def picks(self, k: int) -> Ints:
        """Draw k's units, in order. Under fractional weights, every unit once."""
        units = np.arange(self.counts.shape[1])
        if self.runs:
            starts, lengths = self.runs[k]
            return Sets(np.tile(units, 2), starts, starts + lengths).flat
        return np.repeat(units, self.counts[k]) if self.is_whole else units


def independent(units: int, draws: int, strata: Ints | None, rng: np.random.Generator) -> Draws:
    """Each pick is any unit, or any unit of one stratum."""
    if strata is None:
        return Draws(_multinomial(units, draws, rng))
    counts = np.empty((draws, units), dtype=np.uint8)
    for stratum in np.unique(strata):
        own = np.flatnonzero(strata == stratum)
        counts[:, own] = _multinomial(len(own), draws, rng)
    return Draws(counts)


def _multinomial(units: int, draws: int, rng: np.random.Generator) -> Any:
    """Exact multinomial counts, at a third of the cost of picking and tallying.

    Independent Poisson counts are multinomial given their sum. So draw those at a rate a little under 1,
    from a table, and pick only the few that are still owed. A row that overshoots is picked from nothing.
    """
    counts = np.zeros(draws * units, dtype=np.uint8)
    if units > FEW_UNITS:
        table, remainder = _poisson_table(1 - 2 / math.sqrt(units))
        table.take(
            rng.bit_generator.random_raw(-(-len(counts) // 4)).view("<u2")[: len(counts)],
            out=counts,
            mode="wrap",
        )
        undecided = np.flatnonzero(counts == UNDECIDED)
        counts[undecided] = remainder.searchsorted(rng.random(len(undecided)))
    rows = counts.reshape(draws, units)
    owed = units - rows.sum(axis=1, dtype=np.int32)
    rows[owed < 0], owed[owed < 0] = 0, units
    picks = rng.integers(units, size=owed.sum()) + np.repeat(np.arange(0, len(counts), units), owed)
    np.add.at(counts, picks, np.uint8(1))
    return rows


@cache
def _poisson_table(rate: float) -> tuple[Any, Floats]:
    """The count for each 16-bit number, and the distribution that settles the few marked UNDECIDED."""
    cells = np.array([math.exp(-rate) * rate**count / math.factorial(count) for count in range(25)]) * 2**16
    table = np.repeat(np.arange(25, dtype=np.uint8), cells.astype(int))
    return np.pad(table, (0, 2**16 - len(table)), constant_values=UNDECIDED), np.cumsum(cells % 1) / sum(cells % 1)


def dirichlet(units: int, draws: int, rng: np.random.Generator) -> Draws:
    """Rubin's Bayesian bootstrap, with weights of mean 1."""
    weights = rng.standard_exponential((draws, units), dtype=np.float32) + np.float32(1e-20)
    return Draws(weights / weights.mean(axis=1, keepdims=True))


def blocks(units: int, draws: int, length: float, rng: np.random.Generator, *, stationary: bool) -> Draws:
    """Runs of times from random starts, wrapping round at the end.

    Their length is `length`, or if `stationary` is geometric with that mean (Politis and Romano).
    """
    lengths = np.empty((draws, 0), dtype=np.intp)
    while lengths.sum(axis=1).min() < units:
        expected = units / length if stationary else units / round(length)
        shape = (draws, math.ceil(expected + stationary * 4 * math.sqrt(expected)))
        if stationary and length > 1:
            more = 1 + (rng.standard_exponential(shape) / -math.log1p(-1 / length)).astype(np.intp)
        else:
            more = np.full(shape, round(length))
        lengths = np.hstack([lengths, more])
    lengths = np.diff(lengths.cumsum(axis=1).clip(max=units), prepend=0)
    starts = rng.integers(units, size=lengths.shape)
    # Counts rise by one where a run starts, and fall where it stops.
    wraps, rows = starts + lengths >= units, np.arange(0, draws * units, units)[:, None]
    changes = np.zeros((draws, units), dtype=np.int8)
    changes[:, 0] = wraps.sum(axis=1)
    np.add.at(changes.ravel(), (starts + rows).ravel(), np.int8(1))
    np.add.at(changes.ravel(), (starts + lengths - units * wraps + rows).ravel(), np.int8(-1))
    return Draws(changes.cumsum(axis=1, dtype=np.int8).view(np.uint8), list(zip(starts, lengths, strict=True)))
