"""The timeline, calendars and seasons of a table's rows, each found once."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Ints
from resample_pipeline.data.reading.table import Kind, Table, Values
from resample_pipeline.data.reading.times import Times
from resample_pipeline.data.settings import DataSettings
from resample_pipeline.data.subset import Subset
from resample_pipeline.data.time_series.date_parts import zone_of
from resample_pipeline.data.time_series.panels import Calendars, are_in_order
from resample_pipeline.data.time_series.timeline import Timeline
from resample_pipeline.errors import ResampleError


def timeline_of(table: Table, settings: DataSettings, user: str) -> Timeline:
    """`user` names what needs it, in a refusal."""
    time, group = str(settings.time), settings.group

    def make() -> Timeline:
        check_distinct(rows := table_keys(table, settings), user, time, table)
        subject = f'{"data.time" if table.training is table else "assessment.path"}: a "{time}"'
        return Timeline.of(rows, len(table), calendars_of(table, settings), subject)

    return table.remember(("timeline", time, group, settings.where), make)


def seasons_of(table: Table, settings: DataSettings, timeline: Timeline) -> Ints:
    """Each series' period: data.season, or else its calendar's, if some series runs through more than two."""
    if settings.season:
        return np.full(len(timeline.runs), settings.season)
    firsts = pd.DataFrame({"series": timeline.labels, "time": timeline.times[timeline.runs.bounds[:-1]]})
    seasons = calendars_of(table, settings).seasons(firsts)
    return np.where(2 * seasons < timeline.runs.sizes.max(), seasons, 1)


def check_distinct(rows: pd.DataFrame, user: str, time: str, table: Table) -> None:
    if are_in_order(rows["series"].factorize()[0], rows["time"].to_numpy()):
        return
    if (is_repeat := rows.duplicated()).any():
        raise ResampleError(
            f"{user} needs one row for each {time}, and data row {rows.index[is_repeat][0] + 1} of "
            f"{table.name} repeats one. If there are several series, data.group must tell them apart."
        )


def calendars_of(table: Table, settings: DataSettings) -> Calendars:
    """Those of the training rows, with any holidays of a test file. No two rows of a series share a time."""
    time, group = str(settings.time), settings.group

    def make() -> Calendars:
        rows, reading = table_keys(table, settings), table.training.reading(time, "times")
        if table.training is not table:
            return calendars_of(table.training, settings).meeting(rows)
        calendars = Calendars.of(rows, are_days=isinstance(reading, Times) and reading.counts_days)
        return replace(calendars, zone=zone_of(reading))

    return table.remember(("calendars", time, group, settings.where), make)


def table_keys(table: Table, settings: DataSettings) -> pd.DataFrame:
    """Of the rows that data.where keeps."""
    time, group, where = str(settings.time), settings.group, settings.where

    def make() -> pd.DataFrame:
        rows = keys(table.typed, time, group)
        return rows[Subset.parse(where, table).truth(table)[rows.index] == 1] if where else rows

    return table.remember(("keys", time, group, where), make)


def keys(read: Callable[[str, Kind], Values], time: str, group: str | None) -> pd.DataFrame:
    """The "time" and "series" of the rows that have both, indexed by their places."""
    return pd.DataFrame({"time": read(time, "times"), "series": read(group, "levels") if group else 0}).dropna()
