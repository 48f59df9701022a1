"""From a table and its roles to its series."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.design import Values, column_values
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.time_series.recursion import Feedback, Recursion
from resample_pipeline.data.time_series.series import Series, along_timeline, bridged
from resample_pipeline.data.time_series.table_timeline import seasons_of, timeline_of
from resample_pipeline.data.time_series.timeline import Timeline
from resample_pipeline.errors import ResampleError


def series_of(table: Table, roles: Roles, data: Dataset) -> Series | None:
    """None unless there is a target, and one row for each time and group."""
    settings, target = roles.settings, roles.target
    if not (settings.time and target) or settings.simulate:
        return None
    try:
        timeline = timeline_of(table, settings, "data.season")
    except ResampleError:  # a lag would have refused it by now
        if settings.season:
            raise
        return None
    derived, reading = roles.derived, table.training.reading(settings.time, "times")

    def raw(name: str) -> Values:
        return timeline.by_slot(
            roles.read(table, name, roles.feature_kind(name) if name in data.design.columns else "values")
        )

    read = partial(along_timeline, timeline, derived, settings.time, reading, raw)
    is_observed = np.all([pd.notna(read(name)) for name in roles.observed_columns()], axis=0)
    values = None if data.classes or table.is_text(roles.observed_columns()[0]) else column_values(target, read)
    return Series(
        timeline,
        timeline.latest(is_observed),
        None if values is None else np.where(np.isfinite(values), values, np.nan),
        seasons_of(table, settings, timeline),
        lags_target=any(lag.column in target.columns() and not lag.season for lag in roles.lags.values()),
        feedback=_feedback(roles, data, timeline, read),
    )


def _feedback(roles: Roles, data: Dataset, timeline: Timeline, read: Callable[[str], Values]) -> Feedback | None:
    if not (data.latest_lag and roles.target):
        return None
    used, column = [*data.design.columns, *roles.target.columns()], data.latest_lag.column
    lags = {name: lag for name, lag in roles.lags.items() if name in used and lag.column in roles.observed_columns()}
    recursion = Recursion(roles.target, column, lags, tuple(map(float, data.classes)))
    is_kept = np.zeros(len(timeline), bool)
    is_kept[timeline.slots[data.positions]] = True
    known = bridged(timeline, {name: read(name) for name in data.design.columns if name not in lags}, is_kept)
    return Feedback(recursion, timeline, np.asarray(read(column)), known)
