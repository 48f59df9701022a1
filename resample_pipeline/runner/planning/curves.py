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
from resample_pipeline.runner.problem import Problem
from resample_pipeline.runner.procedure import Procedure
from resample_pipeline.schemes.base import SplitScheme

MOST_REPLICATES = 10**7


def plan_validation(
    config: Config, problem: Problem, procedure: Procedure, model: Model, scheme: SplitScheme, metrics: list[Metric]
) -> Validation:
    for metric in metrics:
        _check_metric(metric, model, scheme)
    _check_size(model, scheme.repeat_count() * len(config.seeds))
    interval = _interval(config, problem, model, scheme, metrics)
    assessment = choices.assessment(config.assessment.method, model, scheme, problem.dependence, config.seeds)
    return Validation(problem, procedure, model, scheme, config.seeds, metrics, interval, *assessment)


def _interval(
    config: Config, problem: Problem, model: Model, scheme: SplitScheme, metrics: list[Metric]
) -> ErrorInterval:
    method, folds, data = str(config.interval.method), None, problem.data
    if method == "nested":
        if not (folds := choices.nested_folds(scheme, problem.dependence, 10, choices.ASKED_REPEATS)):
            raise ResampleError(
                "interval.method: nested serves kfold (k of 3 or more) and loocv, on 6 units or more and never in "
                "time. Use auto."
            )
    elif method == "corrected_t":
        splits = choices.distinct_splits(scheme, data, next(scheme.splits(data, model.seed)), config.seeds)
        if scheme.with_replacement or splits < LEAST_SPLITS:
            raise ResampleError(
                f"interval.method: corrected_t needs {LEAST_SPLITS} splits or more, without copies of rows. Raise "
                "resampling.repeats, or use wald."
            )
    elif method != "wald":  # auto, or a method for the draws that follow
        method, folds = choices.error_interval(model, scheme, problem.dependence, metrics, config.seeds)
    return ErrorInterval(method, config.interval.level, config.interval.method == "auto", folds)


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
