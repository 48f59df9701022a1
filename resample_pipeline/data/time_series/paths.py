"""Which steps a forecast has to take, from each origin, to reach the rows that are wanted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.time_series.timeline import Timeline
from resample_pipeline.splits import Segments


@dataclass(frozen=True, eq=False)
class Paths:
    """A path is one series from one origin. It starts after the last value that is known there."""

    origins: Floats  # the first time that each may not know
    cuts: Ints  # its series' first slot from then on
    starts: Ints  # its own first slot
    is_cold: Mask  # whether its series has no value before that
    rows: Ints  # its last row
    path: Ints  # of each row
    slots: Ints  # of each row

    @classmethod
    def of(cls, timeline: Timeline, latest: Ints, slots: Ints, origins: Ints, moments: Floats) -> Self:
        """For rows in `slots`. Their `origins` are places among the rising times `moments`.

        `latest` is the last slot with a value, up to each slot.
        """
        keys = origins * len(timeline) + slots
        if (keys[1:] < keys[:-1]).any():
            order = keys.argsort(kind="stable")
            paths = cls.of(timeline, latest, slots[order], origins[order], moments)
            return replace(paths, rows=order[paths.rows], path=paths.path[order.argsort()], slots=slots)
        series = timeline.series[slots]
        rows = np.flatnonzero(np.append((series[1:] != series[:-1]) | (origins[1:] != origins[:-1]), True))
        firsts, times = timeline.runs.bounds[series[rows]], moments[origins[rows]]
        cuts = timeline.first_from(series[rows], times)
        known = np.where(cuts > firsts, latest[cuts - 1], -1)
        path = Segments(np.diff(rows, prepend=-1)).owners
        return cls(times, cuts, np.where(known < 0, firsts, known + 1), known < 0, rows, path, slots)

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def lengths(self) -> Ints:
        return self.slots[self.rows] - self.starts + 1

    @cached_property
    def leads(self) -> Ints:
        """Of each row: the slots of its path before it."""
        return self.slots - self.starts[self.path]

    @cached_property
    def steps(self) -> Ints:
        """Of each row: how far it is from its origin, from 1."""
        return self.slots - (self.cuts - 1)[self.path]
