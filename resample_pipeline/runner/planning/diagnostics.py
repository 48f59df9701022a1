"""Plans a job's diagnostics. One that its rows or its scheme cannot give is refused."""

import numpy as np

from resample_pipeline.arrays import MOST_CELLS
from resample_pipeline.config.schema import Config
from resample_pipeline.data.dataset import in_order_seen
from resample_pipeline.data.preparing.segments import segments_of
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.model import Model
from resample_pipeline.runner.curves.validation import Diagnostics
from resample_pipeline.runner.diagnostics.importance import raw_columns, shuffle_count
from resample_pipeline.runner.planning.choices import outer_loop
from resample_pipeline.runner.problem import Problem
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.schemes.shuffling import Shuffles, crossed
from resample_pipeline.splits import Splits


def plan_diagnostics(config: Config, problem: Problem, model: Model, scheme: SplitScheme) -> Diagnostics:
    asked, data, table = config.diagnostics, problem.data, problem.table.training
    seed, names = config.seeds[0], [table.find(name, "diagnostics.segments") for name in asked.segments]
    splits = outer_loop(data, scheme, problem.dependence, next(scheme.splits(data, seed)), [seed])[0][1]
    if asked.importance:
        _check_importance(model, splits)
    shuffles = _shuffles(config, problem, splits) if asked.permutations else None
    segments = {
        name: segments_of(table, name, data.positions, is_categorical=problem.roles.role_kind(name) == "levels")
        for name in names
    }
    return Diagnostics(asked, splits, segments, shuffles)


def _check_importance(model: Model, splits: Splits) -> None:
    columns, rows = len(raw_columns(model.data.design)), len(splits.held_out.flat)
    if model.feeds_back(splits):
        raise ResampleError(
            "diagnostics.importance: later steps take the model's own forecasts as lags, which cannot be shuffled. "
            "Set resampling.horizon=1."
        )
    if columns * rows * shuffle_count(rows) * max(len(model.data.classes), 1) > MOST_CELLS // 4:
        raise ResampleError(
            f"diagnostics.importance: {columns:,} columns of {rows:,} rows are past the limit of {MOST_CELLS // 4:,} "
            "predictions. Use data.sample."
        )


def _shuffles(config: Config, problem: Problem, splits: Splits) -> Shuffles:
    """Classes are shuffled within folds, since folds that were balanced by them would favour the true order."""
    data, dependence, key = problem.data, problem.dependence, "diagnostics.permutations"
    if dependence.times is not None or data.latest_lag:
        raise ResampleError(f"{key}: shuffled targets would lose their order in data.time, so the test would not hold.")
    if config.assessment.method == "none":
        raise ResampleError(f"{key}: the p-value is part of the assessment. Remove assessment.method=none.")
    blocks = np.zeros(len(data), np.intp) if data.strata is None else data.strata
    if data.classes and dependence.count >= 2 * len(splits):
        folds = np.zeros(len(data), np.intp)
        folds[splits.held_out.flat] = 1 + splits.held_out.segments.owners
        blocks = crossed(blocks, folds)
    shuffles = Shuffles.of(data.target, dependence.groups, blocks, key)
    if dependence.is_grouped and shuffles.groups is None and not _has_feature_within_groups(problem):
        raise ResampleError(
            f"{key}: targets are shuffled within each {dependence.name}, where no feature varies, so no shuffle would "
            "change the fit. Compare with model=baseline instead."
        )
    return shuffles


def _has_feature_within_groups(problem: Problem) -> bool:
    data, dependence = problem.data, problem.dependence
    codes = (in_order_seen(np.asarray(data.columns[name])) for name in raw_columns(data.design))
    return any((column != dependence.spread(column[dependence.members.firsts])).any() for column in codes)
