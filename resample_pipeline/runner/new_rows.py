"""A job's model, fitted to all its rows and applied to new ones."""

from typing import Any

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.table import Table
from resample_pipeline.errors import ResampleError, listed
from resample_pipeline.models.model import Model
from resample_pipeline.notes import Notes
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.runner.workers.pool import quiet_arithmetic

FILLED = "{count} gap(s) in {names} were filled as in the run: with the mean, or the average effect of the levels."
LEFT_EMPTY = "Rows with a gap in {names} get no prediction ({count} gap(s)). A run with data.missing=impute fills gaps."
UNKNOWN_LAG = "Rows whose {names} is unknown get no prediction. To forecast h steps ahead, use lags of h or more."
UNDEFINED = "{count} row(s) get no prediction, as a term of the formula is not a finite number there."
NEW_LEVEL = "{count} value(s) of {names} are levels that the run's data lack, and take the average effect."
NEW_GROUP = "{count} row(s) are in no {names} that the run's data have, and get no group's intercept."


def predict_points(job: Job, points: list[int], table: Table, notes: Notes) -> Floats:
    """(points, rows of `table`), and then classes. NaN for a row that gets no prediction.

    `points` are places in the job's grid. Any test set is among the rows that are fitted.
    """
    with quiet_arithmetic():
        model = job.model_of(job.with_test[0] if job.with_test else job.data)
        columns, usable = _columns(job, model, table, notes), np.ones(len(table), dtype=bool)
        for name, column in columns.items():
            gaps, is_lag = np.asarray(pd.isna(column)), name in job.roles.lags
            is_filled = job.config.data.missing == "impute" and not is_lag
            notes.add(FILLED if is_filled else UNKNOWN_LAG if is_lag else LEFT_EMPTY, name, gaps.sum())
            usable &= is_filled | ~gaps
        features = model.encoder(columns, len(table), _groups(job, model.data, table, notes))
        undefined = usable & ~np.isfinite(features.x).all(axis=1)
        notes.add(UNDEFINED, count=undefined.sum())
        rows, unfit = np.flatnonzero(usable & ~undefined), dict[int, str]()
        classes = [len(model.data.classes)] if model.data.classes else []
        predictions = np.full((len(points), len(table), *classes), np.nan)
        for own, point in zip(predictions, points if len(rows) else [], strict=False):
            own[rows] = model.refit(model.whole, [point], features.take(rows), unfit)[0]
    if unfit:
        raise ResampleError(f"predict: the model cannot be fitted to all rows: {next(iter(unfit.values()))}.")
    notes.merge(model.whole.notes)
    return predictions


def _columns(job: Job, model: Model, table: Table, notes: Notes) -> dict[str, Any]:
    """Each feature, read as the run read it."""
    roles, columns = job.roles, dict[str, Any]()
    for name in model.data.design.columns:
        if lag := roles.lags.get(name):  # new rows carry on from the run's own
            columns[name] = lag.values(roles.settings, table, job.table)
            continue
        own = table.find(name, "predict, which needs every feature of the run")
        if name in model.encoder.levels:
            columns[name] = column = table.values(own, levels=name in roles.levels or not table.is_text(own))
            levels = pd.Series(column).dropna()
            notes.add(NEW_LEVEL, name, (~levels.isin(model.encoder.levels[name])).sum())
        elif name == roles.settings.time:
            columns[name] = table.times(own)
        elif table.is_text(own) and table.levels(own).notna().any():
            words = listed(table.levels(own).categories)
            raise ResampleError(
                f'predict: "{own}" holds text in {table.name} ({words}), and numbers in the run\'s data. Correct it, '
                "or list the mark for a gap in data.read.gaps."
            )
        else:
            columns[name] = np.full(len(table), np.nan) if table.is_text(own) else table.values(own)
    return columns


def _groups(job: Job, data: Dataset, table: Table, notes: Notes) -> Ints | None:
    """The codes that the fit knows the new rows' groups by, with -1 for a new group. Only `mixed` reads them."""
    name = job.config.data.group
    if not name or data.groups is None or job.model.family.name != "mixed":
        return None
    codes = dict(zip(job.table.levels(name)[data.positions], data.groups, strict=True))
    is_given = name.casefold() in map(str.casefold, table.columns)
    labels = table.levels(table.find(name, "predict")) if is_given else [None] * len(table)
    groups = np.array([codes.get(label, -1) for label in labels])
    notes.add(NEW_GROUP, name, (groups < 0).sum())
    return groups
