"""The arrangements of a column that a permutation test compares: those that obey groups and blocks."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import gammaln

from resample_pipeline.arrays import Array, Ints
from resample_pipeline.data.dataset import in_order_seen, ranks
from resample_pipeline.errors import ResampleError

MOST_COUNTED = 1e12  # past it, a count from logarithms is no longer whole


@dataclass(frozen=True, eq=False)
class Shuffles:
    """Units trade values within blocks. A unit is a row, or a group in which the column is constant.

    An arrangement gives each unit a donor, whose value it takes.
    """

    codes: Ints  # each unit's value, from 0
    blocks: Ints  # each unit's block, from 0
    firsts: Ints  # each unit's first row
    groups: Ints | None  # each row's unit, if whole groups move

    @classmethod
    def of(cls, column: Array | pd.Categorical, groups: Ints | None, blocks: Ints | None, key: str) -> Self:
        """A column that varies within groups is shuffled within them. `key` names the blocks in a refusal."""
        codes, rows = ranks(np.asarray(column)), np.arange(len(column))
        blocks = np.zeros_like(rows) if blocks is None else in_order_seen(blocks)
        if groups is None:
            return cls(codes, blocks, rows, None)
        groups = in_order_seen(groups)
        firsts = np.unique(groups, return_index=True)[1]
        if (codes != codes[firsts][groups]).any():
            return cls(codes, crossed(groups, blocks), rows, None)
        if (blocks != blocks[firsts][groups]).any():
            raise ResampleError(f"{key}: whole groups are shuffled, so each must lie in one block, and some do not.")
        return cls(codes[firsts], blocks[firsts], firsts, groups)

    @cached_property
    def count(self) -> float:
        """How many arrangements give different columns. Infinite if they are too many to count."""
        sizes, ties = np.bincount(self.blocks), np.bincount(crossed(self.blocks, self.codes))
        logarithm = gammaln(sizes + 1).sum() - gammaln(ties + 1).sum()
        return round(math.exp(logarithm)) if logarithm < math.log(MOST_COUNTED) else math.inf

    @cached_property
    def _members(self) -> list[Ints]:
        """The units, as one array (blocks, size) for each size of block."""
        order, sizes = np.argsort(self.blocks, kind="stable"), np.bincount(self.blocks)
        return [order[sizes[self.blocks[order]] == size].reshape(-1, size) for size in np.unique(sizes)]

    def random(self, draws: int, rng: np.random.Generator) -> Ints:
        """(draws, units): the donors in arrangements drawn at random."""
        donors = np.empty((draws, len(self.codes)), np.intp)
        for members in self._members:
            donors[:, members] = rng.permuted(np.broadcast_to(members, (draws, *members.shape)), axis=2)
        return donors

    def random_codes(self, draws: int, rng: np.random.Generator) -> Ints:
        """(draws, units): the values in arrangements drawn at random."""
        if self.blocks.any() or self.codes.max() != 1:
            return self.codes[self.random(draws, rng)]
        return _subsets(len(self.codes), int(self.codes.sum()), draws, rng)

    def every(self) -> Ints:
        """(count, units): the donors in each different arrangement, the observed one among them."""
        donors = np.arange(len(self.codes))[None]
        for members in (block for blocks in self._members for block in blocks):
            if len(orders := _orders(self.codes[members])) > 1:
                donors = donors.repeat(len(orders), axis=0)
                donors[:, members] = np.tile(members[orders], (len(donors) // len(orders), 1))
        return donors

    def rows(self, donors: Ints) -> Ints:
        """(draws, rows): `column[rows(donors)]` is the column in each arrangement."""
        return donors if self.groups is None else self.spread(self.firsts[donors])

    def spread(self, values: Ints) -> Ints:
        """Gives each row its unit's value, along the last axis."""
        return values if self.groups is None else values.take(self.groups, axis=-1)

    @property
    def row_count(self) -> int:
        return len(self.codes if self.groups is None else self.groups)

    @cached_property
    def examples(self) -> Ints:
        """A row that holds each value."""
        return self.firsts[np.unique(self.codes, return_index=True)[1]]


@dataclass(frozen=True)
class Shuffling:
    column: str
    shuffles: Shuffles


def crossed(first: Ints, second: Ints) -> Ints:
    """A code for each pair of codes that occurs."""
    return in_order_seen(first * (second.max() + 1) + second)


def _subsets(units: int, size: int, draws: int, rng: np.random.Generator) -> Ints:
    """(draws, units) of 0 and 1: the `size` units with the least random keys. That is far quicker than shuffling."""
    keys = rng.bit_generator.random_raw(draws * units // 2 + 1).view("<u4")[: draws * units].reshape(draws, units)
    chosen = (keys < np.partition(keys, size, axis=1)[:, size, None]).view(np.uint8)
    if np.count_nonzero(chosen) < draws * size:  # some draw has a tie at its cut
        tied = chosen.sum(axis=1) < size
        chosen[tied] = _subsets(units, size, int(tied.sum()), rng)
    return chosen


def _orders(codes: Ints) -> Ints:
    """(orders, len(codes)): one permutation for each different order of the codes."""
    orders = np.full((1, len(codes)), -1)
    for code in np.unique(codes):
        alike, free = np.flatnonzero(codes == code), np.nonzero(orders < 0)[1].reshape(len(orders), -1)
        choices = np.array(list(combinations(range(free.shape[1]), len(alike))))
        orders = orders.repeat(len(choices), axis=0)
        np.put_along_axis(orders, free[:, choices].reshape(len(orders), -1), alike, axis=1)
    return orders
