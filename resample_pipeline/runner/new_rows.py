"""A job's model, fitted to all its rows and applied to new ones."""

from typing import Any

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.lags import History
from resample_pipeline.data.reader import Reader, feature_kind
from resample_pipeline.data.table import Table
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.model import Model
from resample_pipeline.notes import Notes
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.workers.host import quiet_arithmetic

FILLED = "{count} gap(s) in {names} were filled as in the run: with the mean, or the average effect of the levels."
LEFT_EMPTY = "Rows with a gap in {names} get no prediction ({count} gap(s)). A run with data.missing=impute fills gaps."
UNKNOWN_LAG = "Rows whose {names} is unknown get no prediction. To forecast h steps ahead, use lags of h or more."
UNDEFINED = "{count} row(s) get no prediction, as a term of the formula is not a finite number there."
NEW_LEVEL = "{count} value(s) of {names} are levels that the run's data lack, and take the average effect."
NEW_GROUP = "{count} row(s) are in no {names} that the run's data have, and get no group's intercept."


def predict_points(job: Job, candidates: list[int], table: Table, notes: Notes) -> Floats:
    """(points, rows of `table`), and then classes. NaN for a row that gets no prediction.

    `candidates` are places in the job's grid. Any test set is among the rows that are fitted.
    """
    with quiet_arithmetic():
        model = job.model_of(job.with_test[0] if job.with_test else job.data)
        columns, usable = _columns(job, model, table, notes), np.ones(len(table), dtype=bool)
        for name, column in columns.items():
            gaps, is_lag = np.asarray(pd.isna(column)), name in job.roles.lags
            is_filled = job.config.data.fills_missing and not is_lag
            notes.add(FILLED if is_filled else UNKNOWN_LAG if is_lag else LEFT_EMPTY, name, gaps.sum())
            usable &= is_filled | ~gaps
        features = model.encoder(columns, len(table), _groups(job, model.data, table, notes))
        undefined = usable & ~np.isfinite(features.x).all(axis=1)
        notes.add(UNDEFINED, count=undefined.sum())
        rows, unfit = np.flatnonzero(usable & ~undefined), dict[int, str]()
        predictions = np.full((len(candidates), len(table), *model.class_axis), np.nan)
        for own, candidate in zip(predictions, candidates if len(rows) else [], strict=False):
            own[rows] = model.refit(model.whole, [candidate], features.take(rows), unfit)[0]
    if unfit:
        raise ResampleError(f"predict: the model cannot be fitted to all rows: {next(iter(unfit.values()))}.")
    notes.merge(model.whole.notes)
    return predictions


def _columns(job: Job, model: Model, table: Table, notes: Notes) -> dict[str, Any]:
    """Each feature, read as the run read it."""
    roles, columns = job.roles, dict[str, Any]()
    kinds = {name: feature_kind(name, roles) for name in model.data.design.columns if name not in roles.lags}
    reader = Reader.of(job.table, kinds.items())
    for name in model.data.design.columns:
        if lag := roles.lags.get(name):  # new rows carry on from the run's own
            columns[name] = History.of(lag, roles.settings, job.table).values(table)
            continue
        table.find(name, "predict, which needs every feature of the run")
        columns[name] = reader.read(table, name, kinds[name], "predict")
        if name in model.encoder.levels:
            levels = pd.Series(columns[name]).dropna()
            notes.add(NEW_LEVEL, name, (~levels.isin(model.encoder.levels[name])).sum())
    return columns


def _groups(job: Job, data: Dataset, table: Table, notes: Notes) -> Ints | None:
    """The codes that the fit knows the new rows' groups by, with -1 for a new group. Only `mixed` reads them."""
    name = job.config.data.group
    if not name or data.groups is None or job.model.family.name != "mixed":
        return None
    codes = dict(zip(job.table.levels(name)[data.positions], data.groups, strict=True))
    reader = Reader.of(job.table, [(name, "levels")])
    labels = reader.read(table, name, "levels", "predict") if table.has(name) else [None] * len(table)
    groups = np.array([codes.get(label, -1) for label in labels])
    notes.add(NEW_GROUP, name, (groups < 0).sum())
    return groups
