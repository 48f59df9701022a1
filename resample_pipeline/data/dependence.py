"""Which rows depend on each other: the units that resampling keeps whole, and the variance of a sum over them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from resample_pipeline.arrays import BLOCK_CELLS, Floats, Ints
from resample_pipeline.data.dataset import Target, in_order_seen, ranks, take
from resample_pipeline.data.long_run import long_window, newey_west
from resample_pipeline.data.strata import Strata
from resample_pipeline.errors import counted
from resample_pipeline.splits import Segments, Sets, Splits

FEW_TIMES = 30


@dataclass(frozen=True, eq=False)
class Dependence:
    """A unit is a row, a group, or all the rows of one time. Rows may have groups and times beside their units."""

    unit: ClassVar[str]
    key: ClassVar[str]  # the setting that makes these units
    undoing: ClassVar[str] = "resampling.unit=row"  # the override that makes each row a unit
    sandwiches: ClassVar[tuple[str, ...]]  # the covariances that allow for them, the best first
    is_independent: ClassVar[bool] = False
    is_grouped: ClassVar[bool] = False
    is_ordered: ClassVar[bool] = False

    rows: int
    groups: Ints | None = None
    times: Ints | None = None
    name: str = "row"  # of a unit, as the user knows it
    row_strata: Ints | None = None
    empty_units: Ints | None = None  # for each row, how many of its stratum's have no row left

    @property
    def labels(self) -> Ints | None:
        """Each row's unit, unless each row is its own."""
        return None

    @property
    def row_units(self) -> Ints:
        """Each row's unit."""
        return np.arange(self.rows) if self.labels is None else self.labels

    @cached_property
    def count(self) -> int:
        return self.rows if self.labels is None else int(self.labels.max()) + 1

    @cached_property
    def members(self) -> Sets:
        """The rows of each unit."""
        if self.labels is None:
            bounds = np.arange(self.rows + 1)
            return Sets(bounds[:-1], bounds[:-1], bounds[1:])
        return Sets.by_label(self.labels)

    @cached_property
    def strata(self) -> Strata | None:
        if self.row_strata is None:
            return None
        return Strata.of(self.row_strata[firsts := self.members.firsts], take(self.empty_units, firsts))

    def __str__(self) -> str:
        return counted(self.count, self.unit)

    def question(self) -> str | None:
        """What an error is the error of, when these units are held out. None if only of new rows."""
        return None

    def of_rows(self, rows: Ints) -> Self:
        groups = None if self.groups is None else in_order_seen(self.groups[rows])
        times = None if self.times is None else ranks(self.times[rows])
        strata, empty = take(self.row_strata, rows), take(self.empty_units, rows)
        return replace(self, rows=len(rows), groups=groups, times=times, row_strata=strata, empty_units=empty)

    def units_among(self, rows: Ints) -> int:
        return len(rows if self.labels is None else np.unique(self.labels[rows]))

    def nests(self, levels: Ints) -> bool:
        """Whether all the rows of each level are in one unit."""
        units, unit_of = self.row_units, np.empty(levels.max() + 1, dtype=np.intp)
        unit_of[levels] = units
        return np.array_equal(unit_of[levels], units)

    def rows_of(self, units: Sets) -> Sets:
        if self.labels is None:
            return units
        rows = self.members.take(units.members)
        return Sets(rows.flat, rows.segments.bounds[units.starts], rows.segments.bounds[units.stops])

    def hold_out(self, units: Sets, repeats: int = 1) -> Splits:
        """Splits that each predict one set of units from all the rest."""
        rows = self.rows_of(units)
        return Splits(self.rows, rows, rows, repeats=repeats)

    def drawn_groups(self, drawn: Sets, groups: Ints | None) -> Ints | None:
        """The groups that a model should see in the rows of some units, drawn with replacement."""
        return None if groups is None else groups[drawn.flat]

    def sum(self, values: Target) -> Target:
        """Sums rows into units, along the last axis."""
        if self.labels is None:
            return values
        series, members = values.reshape(-1, self.rows), self.members
        blocks = np.array_split(series, 1 + series.size // BLOCK_CELLS)  # each is sorted by unit in the cache
        sums = [members.segments.sum(block.take(members.flat, axis=1)) for block in blocks]
        return np.concatenate(sums).reshape(*values.shape[:-1], self.count)

    def spread(self, values: Target) -> Target:
        """Gives each row its unit's value, along the last axis."""
        return values if self.labels is None else values.take(self.labels, axis=-1)

    def class_counts(self, strata: Ints) -> Floats:
        """(units, strata)"""
        return self.members.counts(strata, int(strata.max()) + 1).astype(float)

    def unit_strata(self, strata: Ints | None) -> Ints | None:
        """Each unit's commonest stratum."""
        return strata if strata is None or self.labels is None else self.class_counts(strata).argmax(axis=1)

    def bundles(self, most: int, rng: np.random.Generator) -> "Dependence":
        """Joins units at random into at most `most` independent ones."""
        return self if self.count <= most else self._joined(rng.permutation(self.count), most)

    def _joined(self, order: Ints, count: int) -> "Dependence":
        return Grouped(self.rows, self.spread(order * count // self.count))

    def standard_errors(
        self, losses: Floats, means: Floats, rows: Ints, weights: Floats | None, pools: Segments
    ) -> Floats:
        """Of the `means` (candidates, pools) of `losses` (candidates, rows). NaN for a single unit.

        Between groups it is the cluster variance, along times Newey and West's, and with both the larger.
        """
        if self.is_independent and weights is None:
            squares = pools.sum_of_squares(losses) - pools.sizes * np.square(means)
            return np.asarray(np.sqrt(squares.clip(0) / pools.sizes / _less_one(pools.sizes)))
        deviations = losses - pools.spread(means)
        if weights is not None:
            deviations *= weights / pools.spread(pools.mean(weights))
        variances = _between(deviations, pools) if self.is_independent else np.full(means.shape, np.nan)
        if self.groups is not None:
            variances = _between(*_unit_sums(deviations, self.groups[rows], pools))
        if self.times is not None:
            sums, times = _unit_sums(deviations, self.times[rows], pools)
            for pool, stretch in enumerate(times.slices()):
                if times.sizes[pool] > 1:
                    variances[:, pool] = np.fmax(variances[:, pool], newey_west(sums[:, stretch]))
        return np.asarray(np.sqrt(variances) / pools.sizes)

    def df(self, rows: Ints) -> float:
        """The degrees of freedom of that standard error, where `rows` are one repeat's held-out rows."""
        counts = [np.inf]
        if self.groups is not None:
            counts.append(len(np.unique(self.groups[rows])))
        if self.times is not None and (times := len(np.unique(self.times[rows]))) < FEW_TIMES:
            counts.append(times)
        return float(min(count for count in counts if count > 1) - 1)

    def jackknife_se(self, dfbeta: Floats, counts: Floats) -> Floats:
        """(draws, quantities), from their changes (draws, units, quantities) when one copy of a unit is removed."""
        counts, total = counts[:, None, :], counts.sum(axis=1, keepdims=True)
        dfbeta = dfbeta.mT if np.isfinite(dfbeta.sum()) else np.where(counts > 0, dfbeta.mT, 0)
        weighted = dfbeta * counts
        squares = np.vecdot(weighted, dfbeta) - np.square(weighted.sum(axis=2)) / total
        return np.asarray(np.sqrt(squares.clip(0) * (total - 1) / total))


class Independent(Dependence):
    unit, key, is_independent = "row", "data.path", True
    sandwiches = ("hc3", "hc0", "hc1", "hc2")


class Grouped(Dependence):
    unit, key, is_grouped = "group", "data.group", True
    sandwiches = ("cr3", "cr1")

    @property
    def labels(self) -> Ints | None:
        return self.groups

    def question(self) -> str | None:
        return f"new groups: no {self.name} is on both sides of a split"

    def drawn_groups(self, drawn: Sets, groups: Ints | None) -> Ints | None:
        """A group that is drawn twice counts as two."""
        return drawn.segments.owners


class Copies(Grouped):
    """Each group is a row and its exact copies. They are none of a model's groups."""

    key, undoing = "data.copies", "data.copies=keep"
    question, drawn_groups = Dependence.question, Dependence.drawn_groups


class Serial(Dependence):
    unit, key, is_ordered = "time", "data.time", True
    sandwiches = ("hac",)

    @property
    def labels(self) -> Ints | None:
        return self.times

    def question(self) -> str | None:
        return f"the past: held-out times ({self.name}) are predicted from earlier and later ones, not forecast"

    def bundles(self, most: int, rng: np.random.Generator) -> Dependence:
        """Long runs of times."""
        most = min(most, math.ceil(self.count ** (2 / 3)))
        return self if self.count <= most else self._joined(np.arange(self.count), most)

    def jackknife_se(self, dfbeta: Floats, counts: Floats) -> Floats:
        """Newey and West's, with a long window, for changes in the order in which their times were drawn.

        Its noise does no harm, as the draws' own standard errors share it (Gonçalves and Vogelsang, 2011).
        """
        series = (dfbeta - dfbeta.mean(axis=1, keepdims=True)).mT.reshape(-1, dfbeta.shape[1])
        return np.sqrt(newey_west(series, long_window(dfbeta.shape[1]))).reshape(len(dfbeta), -1)


BY_UNIT = {kind.unit: kind for kind in (Independent, Grouped, Serial)}


def _less_one(counts: Ints) -> Floats:
    return np.where(counts > 1, counts - 1, np.nan)


def _between(sums: Floats, pools: Segments) -> Floats:
    return np.asarray(pools.sum_of_squares(sums) * pools.sizes / _less_one(pools.sizes))


def _unit_sums(values: Floats, labels: Ints, pools: Segments) -> tuple[Floats, Segments]:
    """The sums for each label within each pool, in order, and the pools as runs of those sums."""
    if len(pools) == 1:
        is_present = np.bincount(labels) > 0
        sums: Floats = np.array([np.bincount(labels, row)[is_present] for row in values])
        return sums, Segments(np.array([is_present.sum()]))
    width = labels.max() + 1
    distinct, places = np.unique(pools.owners * width + labels, return_inverse=True)
    members = Sets.by_label(places)
    return members.segments.sum(values.take(members.flat, axis=1)), Segments(np.bincount(distinct // width))
