"""Plans a job's error curve. What a split scheme cannot do is refused, with what it can."""

from resample_pipeline.analysis.error_intervals import LEAST_SPLITS
from resample_pipeline.arrays import MOST_CELLS
from resample_pipeline.config.schema import Config
from resample_pipeline.errors import ResampleError, counted, listed
from resample_pipeline.metrics import METRICS
from resample_pipeline.metrics.base import Metric
from resample_pipeline.models.model import Model
from resample_pipeline.runner.curves.validation import ErrorInterval, Validation
from resample_pipeline.runner.planning import choices
from resample_pipeline.runner.planning.diagnostics import plan_diagnostics
from resample_pipeline.runner.problem import Problem
from resample_pipeline.runner.procedure import Procedure
from resample_pipeline.schemes.base import SplitScheme

MOST_REPLICATES, NESTED_REPEATS = 10**7, 30


def plan_validation(
    config: Config, problem: Problem, procedure: Procedure, model: Model, scheme: SplitScheme, metrics: list[Metric]
) -> Validation:
    for metric in metrics:
        _check_metric(metric, model, scheme)
    _check_size(model, scheme.repeat_count() * len(config.seeds))
    interval = _interval(config, problem, scheme)
    assessment = choices.assessment(
        config.assessment.method, model, scheme, problem.dependence, config.seeds, selects=procedure.selects
    )
    diagnostics = plan_diagnostics(config, problem, model, scheme) if config.diagnostics.are_asked else None
    return Validation(problem, procedure, model, scheme, config.seeds, metrics, interval, *assessment, diagnostics)


def _interval(config: Config, problem: Problem, scheme: SplitScheme) -> ErrorInterval:
    method, level, data, units = config.interval.method, config.interval.level, problem.data, problem.dependence.count
    if method == "nested":  # on 3 folds or more, each of 2 units or more
        is_possible = problem.dependence.times is None and units >= 6
        folds = scheme.nested_folds(min(10, units // 2), NESTED_REPEATS) if is_possible else None
        if not folds or (folds.split_count() or 0) < 3 * NESTED_REPEATS:
            raise ResampleError(
                "interval.method: nested serves kfold (k of 3 or more) and loocv, on 6 units or more and never in "
                "time. Use auto."
            )
        return ErrorInterval(method, level, folds)
    if method == "corrected_t":
        first = next(scheme.splits(data, config.seeds[0]))
        each_seed = len(first) // min(first.repeats, scheme.repeat_count()) * scheme.repeat_count()
        if scheme.with_replacement or each_seed * (len(config.seeds) if scheme.is_random(data) else 1) < LEAST_SPLITS:
            raise ResampleError(
                f"interval.method: corrected_t needs {LEAST_SPLITS} splits or more, without copies of rows. Raise "
                "resampling.repeats, or use auto or wald."
            )
    return ErrorInterval(method if method in ("corrected_t", "wald") else "adaptive", level)


def _check_metric(metric: Metric, model: Model, scheme: SplitScheme) -> None:
    data, task = model.data, "classification" if model.data.classes else "regression"
    if metric.task not in (task, None):
        fitting = listed(name for name, other in METRICS.items() if other.task == task)
        raise ResampleError(
            f'metrics: {metric.name} is for {metric.task}, and "{data.target_name}" is read for {task}. Use '
            f"{fitting}, or set data.task."
        )
    if metric.needs_probabilities and not model.family.gives_probabilities():
        raise ResampleError(
            f"metrics: {metric.name} needs probabilities, which this estimator does not give. Use error_rate or "
            "balanced_error."
        )
    if metric.needs_pairs and not choices.has_pairs(data, scheme, model.seed):
        raise ResampleError(
            f"metrics: {metric.name} compares rows of two classes that one fit scored, and {scheme.describe(data)} "
            "holds out no such pair here. Use resampling=kfold with fewer folds, or metrics=brier."
        )
    if metric.needs_series and not (data.series and scheme.forecasts(data)):
        raise ResampleError(
            f"metrics: {metric.name} scales each error by its series before the origin. It needs "
            "resampling=time_series, and a table with one row for each data.time and data.group. Or use mae."
        )
    if metric.needs_counts and data.target.min() < 0:
        raise ResampleError(f'metrics: {metric.name} needs counts, and "{data.target_name}" goes below 0. Use mse.')


def _check_size(model: Model, repeats: int) -> None:
    data, candidates = model.data, counted(len(model.candidates), "candidate")
    if len(model.candidates) * len(data) * max(len(data.classes), 1) > MOST_CELLS:
        raise ResampleError(
            f"model.grid: {candidates} on {len(data):,} rows is past the limit of {MOST_CELLS:,} predictions. Use a "
            "coarser grid, or data.sample."
        )
    if len(model.candidates) * repeats > MOST_REPLICATES:
        raise ResampleError(
            f"resampling.repeats: {repeats:,} repeats over all seeds, of {candidates}, is past the limit of "
            f"{MOST_REPLICATES:,} values. Use fewer."
        )
