"""Which steps a forecast has to take, from each origin, to reach the rows that are wanted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Paths:
    """A path is one series from one origin. It starts after the last value that is known there."""

    origins: Floats  # the first time that each may not know
    starts: Ints  # its first slot
    is_cold: Mask  # whether its series has no value before that
    rows: Ints  # one of its rows
    lengths: Ints
    path: Ints  # of each row
    leads: Ints  # of each row: the slots of its path before it
    steps: Ints  # of each row: how far it is from its origin, from 1

    @classmethod
    def of(cls, timeline: Timeline, latest: Ints, slots: Ints, origins: Ints, moments: Floats) -> Self:
        """For rows in `slots`. Their `origins` are places among the rising times `moments`.

        `latest` is the last slot with a value, up to each slot.
        """
        order = np.argsort(origins * len(timeline) + slots, kind="stable")
        series = timeline.series[slots]
        is_last = np.diff((origins * len(timeline.runs) + series)[order], append=-1) != 0
        rows, path = order[is_last], np.empty(len(slots), np.intp)
        path[order] = is_last.cumsum() - is_last
        firsts, times = timeline.runs.bounds[series[rows]], moments[origins[rows]]
        cuts = timeline.first_from(series[rows], times)
        known = np.where(cuts > firsts, latest[cuts - 1], -1)
        starts = np.where(known < 0, firsts, known + 1)
        lengths = slots[rows] - starts + 1
        return cls(times, starts, known < 0, rows, lengths, path, slots - starts[path], slots - cuts[path] + 1)

    def __len__(self) -> int:
        return len(self.starts)
