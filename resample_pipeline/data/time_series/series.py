"""A data set's rows as series in time, with the values between and before them that a forecast may use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.design import Columns, Values
from resample_pipeline.data.reading.table import Reading
from resample_pipeline.data.time_series.date_parts import DatePart
from resample_pipeline.data.time_series.lags import Lag
from resample_pipeline.data.time_series.paths import Paths
from resample_pipeline.data.time_series.recursion import Feedback
from resample_pipeline.data.time_series.timeline import Timeline, taken


@dataclass(frozen=True, eq=False)
class Series:
    """Of a whole table, whichever of its rows a job keeps. Arrays have a value for each slot of the timeline."""

    timeline: Timeline
    latest: Ints  # the last slot up to there in which the target's columns are known, or −1
    target: Floats | None  # as the formula has it, if it is a number
    seasons: Ints  # each series' period
    lags_target: bool  # whether this job or one beside it does, so that each series counts its own steps
    feedback: Feedback | None = None  # if the features include lags of the target

    def latest_values(self, paths: Paths) -> Floats:
        """For each path, the last target that its origin knows. A new series takes the others' mean."""
        assert self.target is not None
        latest = np.where(paths.is_cold, np.nan, self.timeline.carried(self.target)[paths.starts - 1])
        if (is_unknown := np.isnan(latest)).any():
            latest[is_unknown] = self.timeline.mean_before(self.target, paths.origins[is_unknown])
        return latest

    def naive(self, paths: Paths) -> Floats:
        """For each row, the latest value of the same season that its origin knows, or else the latest of any."""
        assert self.target is not None
        timeline, starts = self.timeline, paths.starts
        series = timeline.series[starts]
        seasons = self.seasons[series][paths.path] if np.ptp(self.seasons) else int(self.seasons[0])
        earlier = np.asarray(paths.slots - (paths.leads // seasons + 1) * seasons, np.intp)
        values = timeline.carried(self.target, self.seasons).take(earlier, mode="clip")
        is_unknown = np.isnan(values) | (earlier < timeline.runs.bounds[series][paths.path])
        return np.where(is_unknown, self.latest_values(paths)[paths.path], values) if is_unknown.any() else values

    def mean_changes(self, seasons: Ints) -> Floats:
        """The target's mean absolute change over its series' season, up to each slot. NaN where there is none."""
        assert self.target is not None
        timeline, lags = self.timeline, seasons[self.timeline.series]
        earlier = taken(self.target, np.where(timeline.steps >= lags, np.arange(len(timeline)) - lags, -1))
        changes = np.abs(self.target - earlier)
        parts = pd.DataFrame({"sum": np.nan_to_num(changes), "count": 1.0 * ~np.isnan(changes)})
        totals = parts.groupby(timeline.series, sort=False).cumsum()
        return (totals["sum"] / totals["count"]).to_numpy()

    @cached_property
    def naive_errors(self) -> Floats:
        """The MAE of the seasonal naive forecast, up to each slot."""
        return self.mean_changes(self.seasons)


def along_timeline(
    timeline: Timeline,
    derived: Mapping[str, Lag | DatePart],
    time: str,
    reading: Reading,
    raw: Callable[[str], Values],
    name: str,
) -> Values:
    """A column by slot. What follows from the time or from earlier slots is known even where there is no row."""
    source = derived.get(name)
    if isinstance(source, Lag):
        return source.along(timeline, np.asarray(timeline.times if source.column == time else raw(source.column)))
    if source and source.column == time:
        return source.of(timeline.times, reading)
    return raw(name)


def bridged(timeline: Timeline, columns: Columns, is_wanted: Mask) -> dict[str, Values]:
    """In the slots that a forecast only passes through, a missing value gives way to its series' latest."""
    slots = np.arange(len(timeline))
    return {
        name: taken(column, np.where(is_wanted, slots, timeline.latest(np.asarray(pd.notna(column)))))
        for name, column in columns.items()
    }
