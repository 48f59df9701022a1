"""The table behind the forecast picture: a few series' history, their backtests, and their next steps."""

from functools import cache, partial

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, evenly_spaced, weights_or_ones
from resample_pipeline.data.dataset import typed_labels
from resample_pipeline.data.predicting.continuation import Continuation
from resample_pipeline.data.time_series.date_parts import as_written
from resample_pipeline.data.time_series.series import Series
from resample_pipeline.errors import ResampleError
from resample_pipeline.notes import Notes
from resample_pipeline.results import Run, column_name
from resample_pipeline.runner.curves.tables import Tables
from resample_pipeline.runner.final import Contribution, final_model
from resample_pipeline.runner.job import Job
from resample_pipeline.workers.host import quiet_arithmetic

MOST_SERIES, LEAST_TIMES, TIMES_A_STEP = 4, 150, 10
LEAST_STEPS, MOST_STEPS = 12, 400


def of_job(job: Job, run: Run, selected: int) -> Tables:
    data = job.problem.data
    if not (job.validation and job.validation.scheme.forecasts(data)) or len(data.classes) > 2:
        return {}
    is_numeric = data.series and data.series.target is not None
    return {"forecast": cache(partial(_by_series if is_numeric else _by_time, job, run, selected))}


def _backtests(job: Job, run: Run, selected: int) -> tuple[Ints, Ints, Floats]:
    """The held-out rows, with their splits and the selected candidate's forecasts."""
    data, table = job.problem.data, run.tables["predictions"]()
    term = f"p_{data.classes[data.positive]}" if data.classes else "prediction"
    forecasts = table[column_name(job.candidates[selected], term)].to_numpy()
    return data.positions.searchsorted(table["row"] - 1), table["fold"].to_numpy(), forecasts


@quiet_arithmetic()
def _by_series(job: Job, run: Run, selected: int) -> pd.DataFrame:
    """A row for each recent step. Of overlapping backtests it has the earlier, whose split `origin` counts from 0."""
    data, (rows, folds, forecasts) = job.problem.data, _backtests(job, run, selected)
    assert data.series
    assert data.series.target is not None
    timeline = data.series.timeline
    backtests = pd.DataFrame({"slot": data.slots[rows], "origin": folds, "prediction": forecasts})
    steps = int(np.clip(max((point.step for point in run.horizons), default=0), LEAST_STEPS, MOST_STEPS))
    owners, future, parts = timeline.series[backtests["slot"]], _future(job, run, selected, steps), []
    group = job.problem.roles.settings.group
    for series in _shown(data.series, np.unique(owners)):
        last = data.series.latest[timeline.runs.bounds[series + 1] - 1]
        slots = np.arange(max(timeline.runs.bounds[series], last - max(LEAST_TIMES, TIMES_A_STEP * steps)), last + 1)
        past = pd.DataFrame({"time": _written(job, timeline.times[slots]), "observed": data.series.target[slots]})
        past = past.set_axis(slots).join(_end_to_end(backtests[owners == series]))
        ahead = future.get(typed_labels(tuple(timeline.labels))[series] if group else None)
        part = past if ahead is None else pd.concat([past, ahead])
        parts.append(part.assign(series=timeline.labels[series]) if group else part)
    return pd.concat(parts, ignore_index=True)


def _shown(series: Series, tested: Ints) -> list[int]:
    """From the largest series to the smallest, at even steps."""
    sizes = pd.Series(series.target).abs().groupby(series.timeline.series).mean().to_numpy()
    ranked = tested[np.argsort(-sizes[tested], kind="stable")]
    return list(ranked[evenly_spaced(len(ranked), MOST_SERIES)])


def _end_to_end(backtests: pd.DataFrame) -> pd.DataFrame:
    """By slot: those of one series that start where the last one ended."""
    kept, end = [], -1
    for origin, first, last in backtests.groupby("origin")["slot"].agg(["min", "max"]).itertuples():
        if first > end:
            kept.append(origin)
            end = last
    return backtests[backtests["origin"].isin(kept)].set_index("slot")


def _future(job: Job, run: Run, selected: int, steps: int) -> dict[object, pd.DataFrame]:
    """By each series' label, or None for a lone one. Empty if the model needs future values of other features."""
    assert job.validation
    problem, group = job.problem, job.problem.roles.settings.group
    continuation = Continuation.of(problem.table, problem.roles, job.validation.model.data)
    if not continuation or continuation.needed_columns():
        return {}
    try:
        model = final_model([Contribution(job, run, [selected])], None, steps, Notes())
        ahead = model.forecast_table(steps, None, Notes())
    except ResampleError:  # it cannot be fitted to all rows
        return {}
    table = ahead[["prediction", "prediction_low", "prediction_high"]].assign(time=ahead[continuation.ends.time])
    table = table.dropna(subset="prediction")
    return dict(list(table.groupby(ahead[group]))) if group else {None: table}


def _by_time(job: Job, run: Run, selected: int) -> pd.DataFrame:
    """Of classes, and of rows that share their times: the weighted means at each time."""
    data, (rows, _, forecasts) = job.problem.data, _backtests(job, run, selected)
    times, weights = np.asarray(data.times), weights_or_ones(data.weights, len(data))

    def means(values: Floats, rows: Ints | slice) -> Floats:
        totals = np.bincount(times[rows], weights[rows], times.max() + 1)
        return np.bincount(times[rows], weights[rows] * values, len(totals)) / np.where(totals > 0, totals, np.nan)

    distinct = np.unique(job.problem.table.times(data.roles["time"])[data.positions])
    observed = means(1.0 * (data.target == data.positive) if data.classes else data.target, slice(None))
    return pd.DataFrame({"time": _written(job, distinct), "observed": observed, "prediction": means(forecasts, rows)})


def _written(job: Job, times: Floats) -> "pd.Index[float] | pd.DatetimeIndex | pd.TimedeltaIndex":
    return as_written(times, job.problem.table.training.reading(job.problem.data.roles["time"], "times"))
