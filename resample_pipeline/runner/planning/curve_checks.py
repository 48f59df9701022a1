"""What a split scheme cannot do with a job, refused with what it can."""

from resample_pipeline.analysis.error_intervals import LEAST_SPLITS
from resample_pipeline.arrays import MOST_CELLS
from resample_pipeline.errors import ResampleError, counted, listed
from resample_pipeline.metrics.base import METRICS
from resample_pipeline.runner.planning import choices
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.schemes.out_of_bag import OutOfBag

MOST_REPLICATES = 10**7


def check_curve(job: Job, scheme: SplitScheme) -> None:
    data, family, method = job.data, job.model.family, job.config.interval.method
    task = "classification" if data.classes else "regression"
    for metric in job.metrics:
        if metric.task not in (task, None):
            fitting = listed(name for name, own in METRICS.items() if own.task == task)
            raise ResampleError(
                f'metrics: {metric.name} is for {metric.task}, and "{data.target_name}" is read for {task}. Use '
                f"{fitting}, or set data.task."
            )
        if metric.needs_probabilities and metric.name != "auc" and not family.gives_probabilities():
            raise ResampleError(
                f"metrics: {metric.name} needs probabilities, which this estimator does not give. Use error_rate."
            )
        if metric.name == "auc" and not family.gives_probabilities():
            raise ResampleError(
                "metrics: auc needs probabilities, which this estimator does not give. Use balanced_error."
            )
        if metric.name == "auc" and choices.has_no_pairs(job):
            raise ResampleError(
                f"metrics: auc compares rows of two classes that one fit scored, and {scheme.describe(data)} holds out "
                "no such pair here. Use resampling=kfold with fewer folds, or metrics=brier."
            )
        if metric.name == "poisson_deviance" and data.target.min() < 0:
            raise ResampleError(
                f'metrics: poisson_deviance needs counts, and "{data.target_name}" goes below 0. Use mse.'
            )
    repeats, candidates = scheme.repeat_count() * len(job.config.seeds), len(job.model.candidates)
    if candidates * len(data) * max(len(data.classes), 1) > MOST_CELLS:
        raise ResampleError(
            f"model.grid: {counted(candidates, 'candidate')} on {len(data):,} rows is past the limit of {MOST_CELLS:,} "
            "predictions. Use a coarser grid, or data.sample."
        )
    if candidates * repeats > MOST_REPLICATES:
        raise ResampleError(
            f"resampling.repeats: {repeats:,} repeats over all seeds, at {counted(candidates, 'grid candidate')}, is past the "
            f"limit of {MOST_REPLICATES:,} values. Use fewer."
        )
    if method == "nested" and not choices.nested_folds(job):
        raise ResampleError(
            "interval.method: nested serves kfold (k of 3 or more) and loocv, on 6 units or more and never in time. "
            "Use auto."
        )
    if method == "corrected_t":
        first = next(scheme.splits(data, job.seed))
        count = len(first) // first.repeats * (repeats if scheme.is_random(data) else 1)
        if isinstance(scheme, OutOfBag) or count < LEAST_SPLITS:
            raise ResampleError(
                f"interval.method: corrected_t needs {LEAST_SPLITS} splits or more, without copies of rows. Raise "
                "resampling.repeats, or use wald."
            )
