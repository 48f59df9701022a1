"""What a split scheme makes: sets of rows, held compactly so that thousands cost no Python loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from resample_pipeline.arrays import Array, Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Segments:
    """Consecutive runs along an array's last axis, such as the folds of a flat list of held-out rows."""

    sizes: Ints

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def bounds(self) -> Ints:
        bounds = np.zeros(len(self) + 1, dtype=np.intp)
        np.cumsum(self.sizes, out=bounds[1:])
        return bounds

    @cached_property
    def owners(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.sizes)

    def slices(self) -> list[slice]:
        return list(map(slice, self.bounds[:-1], self.bounds[1:]))

    def sum(self, values: Any) -> Array:
        if values.shape[-1] == len(self):
            return np.asarray(values)
        return np.asarray(np.add.reduceat(values, self.bounds[:-1], axis=-1))

    def sum_of_squares(self, values: Floats) -> Floats:
        return np.asarray(np.vecdot(values, values)[..., None] if len(self) == 1 else self.sum(np.square(values)))

    def mean(self, values: Floats, weights: Floats | None = None) -> Floats:
        if weights is not None:
            return np.asarray(self.sum(values * weights) / self.sum(weights))
        return values if values.shape[-1] == len(self) else np.asarray(self.sum(values) / self.sizes)

    def spread(self, values: Array) -> Array:
        """One value a segment, in a shape that meets the segment's members."""
        return values if len(self) == 1 else np.repeat(values, self.sizes, axis=-1)


@dataclass(frozen=True, eq=False)
class Sets:
    """Set k is members[starts[k]:stops[k]]. Sets may overlap, and a member may repeat."""

    members: Ints
    starts: Ints
    stops: Ints

    @classmethod
    def consecutive(cls, members: Ints, sizes: Ints | list[int]) -> Self:
        stops = np.cumsum(sizes)
        return cls(members.ravel(), stops - sizes, stops)

    @classmethod
    def by_label(cls, labels: Ints) -> Self:
        """Set k holds the positions whose label is k."""
        return cls.consecutive(np.argsort(labels, kind="stable"), np.bincount(labels))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, k: int) -> Ints:
        return self.members[self.starts[k] : self.stops[k]]

    def take(self, which: Ints | slice) -> "Sets":
        return Sets(self.members, self.starts[which], self.stops[which])

    @cached_property
    def segments(self) -> Segments:
        return Segments(self.stops - self.starts)

    @property
    def sizes(self) -> Ints:
        return self.segments.sizes

    @property
    def firsts(self) -> Ints:
        """Each set's first member."""
        return self.members[self.starts]

    @cached_property
    def flat(self) -> Ints:
        """All the sets, one after another."""
        if np.array_equal(self.starts[1:], self.stops[:-1]):
            return self.members[self.starts[0] : self.stops[-1]]
        shifts = np.repeat(self.starts - self.segments.bounds[:-1], self.sizes)
        return self.members[np.arange(len(shifts)) + shifts]

    @cached_property
    def filled(self) -> Mask:
        """(sets, largest size): where `padded` holds a member."""
        return np.asarray(np.arange(self.sizes.max()) < self.sizes[:, None])

    def padded(self) -> Ints:
        """(sets, largest size), with -1 after a shorter set's end."""
        table = np.full(self.filled.shape, -1)
        table[self.filled] = self.flat
        return table

    @property
    def new_sizes(self) -> Ints:
        """How many members each set adds to the one before, where they are windows that move forward."""
        moved = np.diff(self.stops, prepend=self.starts[0])
        return np.where(moved > 0, np.minimum(moved, self.sizes), self.sizes)

    def totals(self, total: Callable[["Sets"], Array]) -> Array:
        """`total(self)`, which has a first axis of sets. Where they overlap, the members they share count once."""
        if self.sizes.sum() <= 2 * (self.stops.max() - self.starts.min()):
            return total(self)
        edges, (starts, stops) = np.unique([self.starts, self.stops], return_inverse=True)
        pieces = total(Sets(self.members, edges[:-1], edges[1:]))
        totals, left = np.empty((len(self), *pieces.shape[1:]), pieces.dtype), np.arange(len(self))
        while len(left):
            # Sums run outward from a cut that these sets share. A difference of running sums would lose digits.
            cut = stops[left].min()
            sharing, left = left[starts[left] <= cut], left[starts[left] > cut]
            back, ahead = (
                _running(pieces[starts[sharing].min() : cut][::-1]),
                _running(pieces[cut : stops[sharing].max()]),
            )
            totals[sharing] = back[cut - starts[sharing]] + ahead[stops[sharing] - cut]
        return totals

    def counts(self, labels: Ints | None, width: int) -> Ints:
        """(sets, width): how often each set holds each label, or with no labels each member."""

        def tally(sets: Sets) -> Ints:
            keys = sets.segments.owners * width + (sets.flat if labels is None else labels[sets.flat])
            return np.bincount(keys, minlength=len(sets) * width).reshape(len(sets), width)

        return self.totals(tally)


def _running(values: Array) -> Array:
    """The sums of the first 0, 1, 2 and so on."""
    sums = np.zeros((len(values) + 1, *values.shape[1:]), values.dtype)
    np.cumsum(values, axis=0, out=sums[1:])
    return sums


@dataclass(frozen=True, eq=False)
class Splits:
    """Split k predicts held_out[k]. It trains on listed[k] or, if `complement`, on all other rows."""

    rows: int
    held_out: Sets
    listed: Sets
    complement: bool = True
    repeats: int = 1  # the splits are this many repeats, of equally many splits each
    origins: Sets | None = None  # of forecasts: beside each held-out row, the first time whose target it may not know

    @classmethod
    def everything(cls, rows: int) -> Self:
        """The one split that trains on all rows and predicts them all."""
        members = np.arange(rows)
        return cls(rows, Sets.consecutive(members, [rows]), Sets.consecutive(members, [0]))

    def __len__(self) -> int:
        return len(self.held_out)

    def take(self, which: Ints | slice) -> "Splits":
        held_out = self.held_out.take(which)
        listed = held_out if self.listed is self.held_out else self.listed.take(which)
        return Splits(self.rows, held_out, listed, self.complement, origins=self.origins and self.origins.take(which))

    def from_origins(self, origins: Ints) -> "Splits":
        """As forecasts, given each split's origin."""
        sizes = self.held_out.sizes
        return replace(self, origins=Sets.consecutive(np.repeat(origins, sizes), sizes))

    def training(self, k: int) -> Ints:
        if not self.complement:
            return self.listed[k]
        kept = np.ones(self.rows, dtype=bool)
        kept[self.listed[k]] = False
        return np.flatnonzero(kept)

    @property
    def training_sizes(self) -> Ints:
        return self.rows - self.listed.sizes if self.complement else self.listed.sizes

    def training_totals(self, total: Callable[[Sets], Array], of_all_rows: Array | float) -> Array:
        """A `total` over each split's training rows."""
        listed = self.listed.totals(total)
        return of_all_rows - listed if self.complement else listed

    def training_counts(self, labels: Ints | None = None, totals: Ints | None = None) -> Ints:
        """(splits, rows): how often each split trains on each row. Or on each label, given their `totals`."""
        counts = self.listed.counts(labels, self.rows if totals is None else len(totals))
        return (1 if totals is None else totals) - counts if self.complement else counts

    @property
    def leave_one_out(self) -> bool:
        return self.complement and self.listed is self.held_out and len(self.held_out.flat) == len(self)

    @property
    def is_everything(self) -> bool:
        return self.complement and not self.listed.sizes.any()

    @cached_property
    def repeat_segments(self) -> Segments:
        """The repeats, as runs of held_out.flat."""
        return Segments(self.held_out.sizes.reshape(self.repeats, -1).sum(axis=1))
