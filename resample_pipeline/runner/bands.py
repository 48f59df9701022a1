"""The backtest behind a forecast's intervals. It has more origins than a run's own may, and reaches further."""

from collections.abc import Callable, Sequence

import numpy as np

from resample_pipeline.analysis.forecast_bands import forecast_bands
from resample_pipeline.arrays import Floats
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Serial
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.models.bands import Bands
from resample_pipeline.models.base import Refits
from resample_pipeline.models.model import Model
from resample_pipeline.runner.job import Job
from resample_pipeline.schemes.time_series import steps_after
from resample_pipeline.splits import Sets, Splits

LEAST_STEPS, MOST_UNASKED_STEPS = 24, 400
LEAST_ORIGINS, MOST_ORIGINS, MOST_PATHS = 8, 400, 20_000
WANTED_PATHS, ROWS_A_COLUMN = 80, 3
SLOW_REFITS = 8


def bands_of(
    members: Sequence[tuple[Job, list[int]]], blend: Callable[[list[Floats]], Floats] | None, steps: int
) -> Bands | None:
    """For some jobs' candidates, to `steps` ahead or the first job's horizon. None if the errors are too few."""
    job, data = members[0][0], members[0][0].problem.all_rows
    if not data.series or data.series.target is None:
        return None
    models = [member.procedure.model(member.problem.all_rows) for member, _ in members if member.procedure]
    if any(model.data.feedback and not model.data.feedback.recursion.is_solvable for model in models):
        return None
    margins = job.config.resampling.margins()
    usual = max(LEAST_STEPS, int(data.series.seasons.max()), margins.gap + (margins.horizon or 0))
    if not (splits := _splits(data, models, max(steps, min(usual, MOST_UNASKED_STEPS)), margins.window)):
        return None
    seed = job.config.seeds[0]
    forecasts = [_forecasts(model, splits, wanted, seed) for model, (_, wanted) in zip(models, members, strict=True)]
    backtest = HeldOut.of(data, splits, blend(forecasts)[None] if blend else forecasts[0])
    return forecast_bands(backtest, job.config.interval.level, None if blend else models[0].family.log_shift)


def _splits(data: Dataset, models: list[Model], steps: int, window: int | None) -> Splits | None:
    """Origins cover the later half of the times, or three quarters if they are few. A slow fit serves several."""
    dependence = Serial(len(data), data.groups, data.times)
    times, rows_a_time = dependence.count, len(data) / dependence.count
    fittable = ROWS_A_COLUMN * (1 + max(len(model.features.names) for model in models)) / rows_a_time
    wanted = max(times - WANTED_PATHS / rows_a_time, times / 4, fittable)
    first = max(int(min(wanted, times / 2)), 1)
    count = int(np.clip(MOST_PATHS / rows_a_time, LEAST_ORIGINS, MOST_ORIGINS))
    held_out, origins = steps_after(data, np.unique(np.linspace(first, times - 1, count).round().astype(int)), 0, steps)
    if not len(origins):
        return None
    is_quick = all(model.family.refits is Refits.DOWNDATED and model.shortcuts[0].direct for model in models)
    fits = len(origins) if is_quick else SLOW_REFITS
    firsts = np.unique(np.linspace(0, len(origins), fits, endpoint=False).astype(int))  # each fit's first origin
    starts, stops = held_out.starts[firsts], np.append(held_out.starts[firsts[1:]], held_out.stops[-1])
    past = Sets(np.arange(times), (origins[firsts] - (window or times)).clip(0), origins[firsts])
    of_rows = Sets(np.repeat(origins, held_out.sizes), starts, stops)
    return Splits(len(data), Sets(held_out.flat, starts, stops), dependence.rows_of(past), False, origins=of_rows)


def _forecasts(model: Model, splits: Splits, candidates: list[int], seed: int) -> Floats:
    """(candidates, held-out rows)"""
    forecasts = dict[int, Floats]()
    for path in {model.path_of(candidate) for candidate in candidates}:
        parts = [model.predict(splits.take(block), path, seed).values for block in model.blocks(splits, path)]
        forecasts |= dict(zip(model.paths[path], np.concatenate(parts, axis=1), strict=True))
    return np.array([forecasts[candidate] for candidate in candidates])
