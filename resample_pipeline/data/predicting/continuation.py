"""Where a run's series end, and how they go on."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.dataset import Dataset, typed_labels
from resample_pipeline.data.design import Columns, Values, column_values
from resample_pipeline.data.predicting.extended import Extended, typed
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.reading.readings import Levels
from resample_pipeline.data.reading.table import Reading, Table
from resample_pipeline.data.time_series.date_parts import DatePart, as_written
from resample_pipeline.data.time_series.lags import History, Lag
from resample_pipeline.data.time_series.paths import Paths
from resample_pipeline.data.time_series.recursion import Feedback, Recursion
from resample_pipeline.data.time_series.series import Series, along_timeline, bridged
from resample_pipeline.data.time_series.timeline import Timeline, taken
from resample_pipeline.errors import ResampleError, listed

TIMES_KEPT = 24  # of each series, which show its day of the month


@dataclass(frozen=True, eq=False)
class Future:
    """New rows, by how far each lies beyond what is known of its series."""

    timeline: Timeline
    series: Ints  # of each row
    steps: Ints  # of each row, after its series' last known target. 1 for an earlier row
    rows: Ints  # those that come after it
    paths: Paths | None  # to those
    feedback: Feedback | None  # if their lags are forecasts
    target: Floats | None  # by slot, as far as the model knows it
    is_newer: Mask | None = None  # by slot, whether it comes after all that the run knew of its series
    lacking: int = 0  # how many of `rows` have a lag that falls on a missing value


@dataclass(frozen=True, eq=False)
class Continuation:
    ends: History  # the latest times at which each series has a target. It keeps no values
    features: tuple[str, ...]
    derived: dict[str, Lag | DatePart]  # of those
    traits: dict[str, dict[str, str | float]]  # those that never change within a series, by its label
    recursion: Recursion | None
    plans: dict[str, pd.DataFrame] = field(default_factory=dict)  # a feature's values after the targets end

    @classmethod
    def of(cls, table: Table, roles: Roles, data: Dataset) -> Self | None:
        if not data.series or table.is_text(column := roles.observed_columns()[0]):
            return None
        timeline, ends = data.series.timeline, History.of(Lag(column, TIMES_KEPT), roles.settings, table).latest()
        features, traits, plans = data.design.columns, {}, {}
        for name in (name for name in features if name in table.columns and name != ends.time):
            values = timeline.by_slot(roles.read(table, name, roles.feature_kind(name)))
            by_series = pd.Series(np.asarray(values)).groupby(timeline.series)
            if ends.group and by_series.nunique().max() <= 1 < by_series.count().max():
                firsts = by_series.first().dropna()
                traits[name] = dict(zip(timeline.labels[firsts.index], firsts.tolist(), strict=True))
            elif (plan := _plan(data.series, values))["time"].max() > ends.rows["time"].max():
                plans[name] = plan
        ends = replace(ends, rows=ends.rows.assign(value=0.0))
        recursion = data.feedback.recursion if data.feedback and data.feedback.recursion.is_solvable else None
        return cls(ends, tuple(features), roles.derived, traits, recursion, plans)

    @property
    def _reading(self) -> Reading:
        return self.ends.reader.readings[self.ends.time, "times"]

    def needed_columns(self) -> list[str]:
        """The features whose future values only a table can give."""
        dated = [part.column for name in self.features if isinstance(part := self.derived.get(name), DatePart)]
        plain = [name for name in self.features if name not in {*self.derived, *self.traits, *self.plans}]
        return list(dict.fromkeys([*plain, *(name for name in dated if name != self.ends.time)]))

    def by_slot(self, extended: Extended, given: Columns) -> dict[str, Values]:
        """Each feature, from a table's `given` columns."""

        def raw(name: str) -> Values:
            if name in extended.values:
                return extended.values[name]
            column = extended.timeline.by_slot(given[name]) if name in given else None
            if name in self.traits:
                return self._trait(name, extended.timeline, column)
            if (plan := extended.planned.get(name)) is not None:  # a table's value comes before the run's
                return plan if column is None else typed(np.where(pd.isna(column), plan, np.asarray(column, object)))
            if column is None:
                keys = [self.ends.time, *filter(None, [self.ends.group])]
                raise ResampleError(
                    f"predict: the model needs future values of {listed(self.needed_columns())}. Give a file with a "
                    f"row for each step, which has them and {listed(keys)}."
                )
            return column

        timeline, time = extended.timeline, self.ends.time
        return {name: along_timeline(timeline, self.derived, time, self._reading, raw, name) for name in self.features}

    def _trait(self, name: str, timeline: Timeline, given: Values | None) -> Values:
        """A table's latest value comes before the run's."""
        known = pd.Series(np.asarray(timeline.labels)).map(self.traits[name]).to_numpy(object)[timeline.series]
        if given is not None:
            latest = timeline.latest(np.asarray(pd.notna(given)))
            known = np.where(latest < 0, known, np.asarray(taken(given, latest), object))
        return typed(known)

    def future(self, extended: Extended, slots: Ints, columns: Columns) -> Future:
        """Of the rows in `slots`, given the features by slot."""
        timeline, recursion = extended.timeline, self.recursion
        series = timeline.series[slots]
        ends = extended.last_observed[series]
        rows = np.flatnonzero((slots > ends) & (ends >= 0))
        steps = np.where(ends >= 0, slots - ends, 1).clip(1)
        if not recursion:
            return Future(timeline, series, steps, rows, None, None, None)
        values = extended.values[recursion.column]
        lagged = {name: extended.lagged(lag) for name, lag in recursion.lags.items()} | {recursion.column: values}
        target = np.asarray(column_values(recursion.target, lagged.__getitem__))
        lasts = self.ends.rows.groupby("series", observed=True)["time"].max().reindex(timeline.labels).to_numpy()
        is_newer = timeline.times > lasts[timeline.series]
        if not len(rows):
            return Future(timeline, series, steps, rows, None, None, target, is_newer)
        latest = timeline.latest(extended.is_observed)
        paths = Paths.of(timeline, latest, slots[rows], np.zeros(len(rows), np.intp), np.array([np.inf]))
        is_wanted = np.isin(np.arange(len(timeline)), slots)
        known = bridged(timeline, {name: columns[name] for name in columns if name not in recursion.lags}, is_wanted)
        with_forecasts = np.where(np.arange(len(timeline)) > extended.last_observed[timeline.series], 0, values)
        lags = [lag.along(timeline, with_forecasts)[slots[rows]] for lag in recursion.lags.values()]
        lacking = int(np.isnan(lags).any(axis=0).sum())
        feedback = Feedback(recursion, timeline, values, known)
        return Future(timeline, series, steps, rows, paths, feedback, target, is_newer, lacking)

    def order(self, timeline: Timeline) -> Ints:
        """Of the series: as the run's levels are, and then any new ones."""
        reading = self.ends.reader.readings.get((self.ends.group or "", "levels"))
        places = pd.Index(reading.levels if isinstance(reading, Levels) else ()).get_indexer(timeline.labels)
        return np.where(places < 0, np.inf, places).argsort(kind="stable")

    def keys(self, timeline: Timeline, slots: Ints) -> pd.DataFrame:
        """The series and times of some slots, as a table would have them."""
        group = self.ends.group
        labels = {group: typed_labels(tuple(timeline.labels))[timeline.series[slots]]} if group else {}
        return pd.DataFrame(labels | {self.ends.time: as_written(timeline.times[slots], self._reading)})


def _plan(series: Series, values: Values) -> pd.DataFrame:
    """The "series", "time" and "value" of the slots that come after their series' last target, and have a value."""
    timeline = series.timeline
    ends = series.latest[timeline.runs.bounds[1:] - 1]
    slots = np.flatnonzero((np.arange(len(timeline)) > ends[timeline.series]) & np.asarray(pd.notna(values)))
    labels, times = timeline.labels[timeline.series[slots]], timeline.times[slots]
    return pd.DataFrame({"series": labels, "time": times, "value": values[slots]})
