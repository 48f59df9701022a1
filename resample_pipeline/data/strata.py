"""Strata of a sample's design: units were drawn within each, so only their spread within each is noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import in_order_seen
from resample_pipeline.splits import Sets


@dataclass(frozen=True, eq=False)
class Strata:
    labels: Ints  # each unit's stratum, from 0, and then each empty unit's
    units: int  # that have rows. An empty one was sampled too, and its total of 0 is part of the spread
    collapsed: int = 0  # how many strata had a single unit

    @classmethod
    def of(cls, labels: Ints, empty: Ints | None = None) -> Self:
        """`empty` gives, for each unit, the number of empty ones in its stratum.

        A single unit has no spread. Such strata are collapsed into one or, if there is just one, with the smallest
        other. That can only overstate the variance.
        """
        units, labels = len(labels), in_order_seen(labels)
        if empty is not None:
            strata, firsts = np.unique(labels, return_index=True)
            labels = np.append(labels, strata.repeat(empty[firsts]))
        sizes = np.bincount(labels)
        lone = np.flatnonzero(sizes == 1)
        if not len(lone):
            return cls(labels, units)
        host = lone[0] if len(lone) > 1 else np.where(sizes > 1, sizes, np.inf).argmin()
        return cls(in_order_seen(np.where(sizes[labels] == 1, host, labels)), units, len(lone))

    @cached_property
    def members(self) -> Sets:
        return Sets.by_label(self.labels)

    @property
    def df(self) -> int:
        return len(self.labels) - len(self.members)

    @cached_property
    def inflation(self) -> Floats:
        """n / (n − 1) for each unit, where its stratum has n."""
        sizes = self.members.sizes[self.labels]
        return np.asarray(sizes / (sizes - 1))

    def deviations(self, values: Floats) -> Floats:
        """From each stratum's mean, along the last axis, and scaled so that their squares add up to the variance
        of the values' total. The empty units' follow."""
        values = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, len(self.labels) - self.units)])
        means = self.members.segments.mean(values.take(self.members.flat, axis=-1))
        return np.asarray((values - means.take(self.labels, axis=-1)) * np.sqrt(self.inflation))
