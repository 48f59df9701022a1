"""Drawing units with replacement."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from resample_pipeline.arrays import Array, Floats, Ints, slices, weighted_sums
from resample_pipeline.data.strata import Strata
from resample_pipeline.splits import Sets

FEW_UNITS, MOST_COUNT, UNDECIDED = 100, 24, 2**16 - 1
MOST_PICKS = 2**21  # at a time


class Draws:
    """A block of draws. `counts` (draws, units) says how often each holds each unit, or gives its weights."""

    def __init__(self, counts: Array) -> None:
        self.counts = counts

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(np.concatenate([part.counts for part in parts]))

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, part: slice) -> "Draws":
        return Draws(self.counts[part])

    @property
    def is_whole(self) -> bool:
        return bool(self.counts.dtype.kind != "f")

    def picks(self, k: int) -> Ints:
        """Draw k's units, in order. Under fractional weights, each that has any, once."""
        units = np.arange(self.counts.shape[1])
        return np.repeat(units, self.counts[k]) if self.is_whole else np.flatnonzero(self.counts[k])

    def totals(self, values: Floats) -> Floats:
        """(draws, any) from the units' values (any, units)."""
        return weighted_sums(self.counts, values)


@dataclass(eq=False)
class Runs(Draws):
    """Draws made of runs of times, which wrap round at the end. Arrays are (draws, runs)."""

    starts: Ints
    lengths: Ints
    units: int

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        most = max(part.starts.shape[1] for part in parts)
        starts, lengths = np.hstack(
            [np.pad([p.starts, p.lengths], [(0, 0), (0, 0), (0, most - p.starts.shape[1])]) for p in parts]
        )
        return cls(starts, lengths, parts[0].units)

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, part: slice) -> "Runs":
        return Runs(self.starts[part], self.lengths[part], self.units)

    @cached_property
    def counts(self) -> Array:  # type: ignore[override]
        """They rise by one where a run starts, and fall where it stops."""
        stops, rows = self.starts + self.lengths, np.arange(len(self))[:, None] * self.units
        changes = np.zeros((len(self), self.units), dtype=np.int8)
        changes[:, 0] = (stops >= self.units).sum(axis=1)
        np.add.at(changes.ravel(), (self.starts + rows).ravel(), np.int8(1))
        np.add.at(changes.ravel(), (stops % self.units + rows).ravel(), np.int8(-1))
        return changes.cumsum(axis=1, dtype=np.int8).view(np.uint8)

    def picks(self, k: int) -> Ints:
        return Sets(np.tile(np.arange(self.units), 2), self.starts[k], self.starts[k] + self.lengths[k]).flat

    def totals(self, values: Floats) -> Floats:
        """A run's total is a difference of running sums. They keep their digits if taken about the mean."""
        if not np.isfinite(means := values.mean(axis=1)).all():
            return super().totals(values)
        running = np.pad(np.tile(values - means[:, None], 2).cumsum(axis=1), [(0, 0), (1, 0)])
        stops = self.starts + self.lengths
        sums = np.column_stack([(series.take(stops) - series.take(self.starts)).sum(axis=1) for series in running])
        return np.asarray(sums + self.units * means)


def independent(units: int, draws: int, strata: Ints | None, rng: np.random.Generator) -> Draws:
    """Each pick is any unit, or any unit of one stratum."""
    if strata is None:
        return Draws(_multinomial(units, draws, rng))
    counts = np.empty((draws, units), dtype=np.uint8)
    for stratum in np.unique(strata):
        members = np.flatnonzero(strata == stratum)
        counts[:, members] = _multinomial(len(members), draws, rng)
    return Draws(counts)


def within_strata(strata: Strata, draws: int, rng: np.random.Generator, *, rescaled: bool) -> Draws:
    """Picking all n of a stratum's units would give (n − 1) / n of the variance, so n − 1 are picked.

    Rao and Wu (1988) rescale those by n / (n − 1). Whole rows are kept by one more pick instead, which repeats the
    first with chance n / (2 (n − 1)): that gives a total the same variance.
    """
    members, units = strata.members, len(strata.labels)
    if len(parts := list(slices(draws, units, MOST_PICKS))) > 1:  # the empty units may be far more than the rest
        return Draws.join([within_strata(strata, part.stop - part.start, rng, rescaled=rescaled) for part in parts])
    places = members.segments.owners
    offsets = (rng.random((draws, units)) * members.sizes[places]).astype(np.intp)
    picks = members.flat[members.starts[places] + offsets]
    if rescaled:
        picks = np.delete(picks, members.stops - 1, axis=1)
    else:
        repeats = rng.random((draws, len(members))) < strata.inflation[members.firsts] / 2
        picks[:, members.stops - 1] = np.where(repeats, picks[:, members.starts], picks[:, members.stops - 1])
    picks += units * np.arange(draws)[:, None]
    tallies = np.bincount(picks.ravel(), minlength=draws * units).reshape(draws, units)[:, : strata.units]
    counts: Array = tallies * strata.inflation[: strata.units] if rescaled else tallies.astype(np.uint8)
    if (is_empty := ~counts.any(axis=1)).any():  # nothing could be fitted to such a draw
        counts[is_empty] = within_strata(strata, int(is_empty.sum()), rng, rescaled=rescaled).counts
    return Draws(counts)


def _multinomial(units: int, draws: int, rng: np.random.Generator) -> Array:
    """Exact multinomial counts, at a fifth of the cost of picking and tallying.

    Independent Poisson counts are multinomial given their sum. So draw those at a rate a little under 1, two at
    a time from a table, and pick only the few that are still owed. A row that overshoots is picked from nothing.
    """
    counts = np.zeros(draws * units, dtype=np.uint8)
    if units > FEW_UNITS:
        table, every_pair, remainder = _poisson_pairs(1 - 2 / math.sqrt(units))
        pairs = table.take(rng.bit_generator.random_raw(len(counts) // 8 + 1).view("<u2"), mode="wrap")
        undecided = np.flatnonzero(pairs == UNDECIDED)
        pairs[undecided] = every_pair[remainder.searchsorted(rng.random(len(undecided)))]
        counts = pairs.view(np.uint8)[: len(counts)]
    rows = counts.reshape(draws, units)
    owed = units - rows.sum(axis=1, dtype=np.uint16 if units < 2**15 else np.uint32).astype(np.intp)
    rows[owed < 0], owed[owed < 0] = 0, units
    picks = rng.integers(units, size=owed.sum()) + np.repeat(np.arange(0, len(counts), units), owed)
    np.add.at(counts, picks, np.uint8(1))
    return rows


@cache
def _poisson_pairs(rate: float) -> tuple[Array, Array, Floats]:
    """Two counts, as two bytes, for each 16-bit number; and the pairs and chances that settle those UNDECIDED."""
    counts = np.arange(MOST_COUNT)
    chances = math.exp(-rate) * rate**counts / np.cumprod(counts.clip(1), dtype=float)
    cells, pairs = np.outer(chances, chances).ravel() * 2**16, np.add.outer(counts * 2**8, counts).ravel().astype("<u2")
    table, left = np.repeat(pairs, cells.astype(int)), np.cumsum(cells % 1)
    return np.pad(table, (0, 2**16 - len(table)), constant_values=UNDECIDED), pairs, left / left[-1]


def dirichlet(units: int, draws: int, rng: np.random.Generator) -> Draws:
    """Rubin's Bayesian bootstrap, with weights of mean 1."""
    weights = rng.standard_exponential((draws, units), dtype=np.float32) + np.float32(1e-20)
    return Draws(weights / weights.mean(axis=1, keepdims=True))


def wild(units: int, draws: int, rng: np.random.Generator, *, six_points: bool) -> Array:
    """(draws, units) of mean 0 and variance 1: signs or, as few units have too few patterns of those, Webb's six."""
    if six_points:
        return rng.choice(np.outer([-1, 1], np.sqrt([0.5, 1, 1.5])).ravel(), (draws, units))
    return 2 * rng.integers(2, size=(draws, units), dtype=np.int8) - 1


def blocks(units: int, draws: int, length: float, rng: np.random.Generator, *, stationary: bool) -> Runs:
    """Runs from random starts: of `length`, or if `stationary` geometric with that mean (Politis and Romano)."""
    ends: Ints
    if stationary and length > 1:
        shape, ends = (draws, math.ceil(units / length + 4 * math.sqrt(units / length))), np.zeros((draws, 1), np.intp)
        while ends[:, -1].min() < units:
            more = 1 + (rng.standard_exponential(shape) / -math.log1p(-1 / length)).astype(np.intp)
            ends = np.hstack([ends, ends[:, -1:] + more.cumsum(axis=1)])
    else:
        ends = np.arange(0, units + round(length), round(length))
    lengths = np.diff(ends.clip(max=units))
    starts = rng.integers(units, size=(draws, lengths.shape[-1]))
    return Runs(starts, np.broadcast_to(lengths, starts.shape), units)
