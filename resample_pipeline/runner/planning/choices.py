"""What `auto` means. Every choice follows from sizes alone, never from a clock or from execution.fast."""

from dataclasses import replace
from itertools import count
from typing import Any, get_args

import numpy as np

from resample_pipeline.analysis.error_intervals import LEAST_SPLITS, MANY_UNITS
from resample_pipeline.config.schema import DrawInterval, ErrorInterval
from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.metrics.base import METRICS, Metric
from resample_pipeline.metrics.user_function import own_metric
from resample_pipeline.models.regression import Regression
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.schemes.bootstrap import Bootstrap
from resample_pipeline.schemes.kfold import KFold
from resample_pipeline.schemes.loocv import LeaveOneOut
from resample_pipeline.schemes.out_of_bag import OutOfBag
from resample_pipeline.schemes.pseudo_bayes import PseudoBayes

RARE_CLASS = 0.2
MANY_UNITS_A_COLUMN = 20
LEAST_NESTED_UNITS = 20
AUTO_REPEATS, ASKED_REPEATS = 10, 30  # of the nested interval
BUDGET_MICROSECONDS = 6e5  # for the interval, and again for the assessment
MOST_SYMMETRIC_UNITS = 500


def choose_metrics(job: Job, given: list[Any]) -> list[Metric]:
    data, gives_probabilities = job.data, job.model.family.gives_probabilities()
    if not given:
        is_rare = len(data.classes) == 2 and np.bincount(data.target, minlength=2).min() < RARE_CLASS * len(data)
        given = ["error_rate"] if data.classes else ["mse"]
        if is_rare and gives_probabilities:
            given = ["brier", "error_rate"] if has_no_pairs(job) else ["brier", "auc", "error_rate"]
        elif is_rare:
            given = ["balanced_error", "error_rate"]
    for name in given:
        if not callable(name) and (not isinstance(name, str) or name not in METRICS):
            hint = "It is 1 − error_rate." if name == "accuracy" else suggest(name, METRICS)
            raise ResampleError(f'metrics: there is no "{name}". {hint}')
    metrics = [own_metric(name, data) if callable(name) else METRICS[name] for name in given]
    taken = set(METRICS)
    for place, metric in enumerate(metrics):
        if not metric.task:  # a user's function never takes the name of another metric
            name = next(own for k in count() if (own := "own_" * k + metric.name) not in taken)
            metrics[place] = replace(metric, name=name)
            taken.add(name)
    return metrics


def choose_covariance(job: Job, scheme: PseudoBayes) -> str:
    unit, name = scheme.dependence(job.data).unit, job.model.family.name
    if scheme.covariance != "auto":
        return scheme.covariance
    if unit == "time":
        return "hac"
    if unit == "row" and (name == "mixed" or (job.data.classes and job.data.weights is None)):
        return "model"
    return "cr3" if unit == "group" else "hc3"


def has_no_pairs(job: Job) -> bool:
    """Whether no fit scores rows of two classes, which leaves AUC undefined."""
    if not isinstance(job.scheme, SplitScheme):
        return False
    held_out = next(job.scheme.splits(job.data, job.seed)).held_out
    return bool((held_out.counts(job.data.target, len(job.data.classes)).max(axis=1) == held_out.sizes).all())


def has_many_units(job: Job) -> bool:
    columns = len(job.model.features.names)
    return job.dependence.count >= max(MANY_UNITS, MANY_UNITS_A_COLUMN * columns)


def split_cost(job: Job) -> float:
    """Microseconds, roughly, for one split of the whole grid."""
    model, data = job.model, job.model.data
    cost = model.family.cost(len(data), len(model.features.names))
    if isinstance(model.family, Regression) and model.family.uses_features:  # a Hessian block for each pair of classes
        cost *= max(len(data.classes) - 1, 1) ** 2
    # Gaps, a formula's scales and rare levels make each split learn its own features.
    totals = (np.bincount(codes + 1) for codes in data.level_codes.values())
    has_rare_level = any((counts[counts > 0] < 4).any() for counts in totals)
    return cost + 1500 * (data.has_missing or data.design.learns or has_rare_level)


def nested_folds(job: Job) -> KFold | None:
    """The folds of the nested interval, if it serves this job: 10 at most, each of 2 units or more."""
    k = min(getattr(job.scheme, "k", 10), 10, job.dependence.count // 2)
    if not isinstance(job.scheme, KFold | LeaveOneOut) or job.dependence.times is not None or k < 3:
        return None
    repeats = ASKED_REPEATS if job.config.interval.method == "nested" else AUTO_REPEATS
    if repeats == AUTO_REPEATS and repeats * k * (k + 1) / 2 * split_cost(job) > BUDGET_MICROSECONDS / 10:
        k = min(k, 5)  # a quarter of the fits
    return KFold(k=k, repeats=repeats, unit=job.scheme.unit, stratify=getattr(job.scheme, "stratify", None))


def error_interval(job: Job, held_out_sizes: Any, is_separated: bool) -> str:
    if job.config.interval.method in get_args(ErrorInterval):
        return job.config.interval.method
    if isinstance(job.scheme, OutOfBag) or has_many_units(job):
        return "wald"
    folds = nested_folds(job)
    refits = folds.repeats * folds.k * (folds.k + 1) / 2 if folds else np.inf
    is_quick = refits * split_cost(job) <= BUDGET_MICROSECONDS and all(metric.task for metric in job.metrics)
    has_fast_path = not (is_separated or job.model.data.has_missing or job.model.data.design.learns)
    if is_quick and has_fast_path and job.dependence.count >= LEAST_NESTED_UNITS:
        return "nested"
    splits = len(held_out_sizes) // (1 if job.scheme.is_random(job.data) else len(job.config.seeds))
    # It centres on the mean of the splits, which strays from the value where their sizes differ much.
    is_even = held_out_sizes.std() <= held_out_sizes.mean() / 2
    return "corrected_t" if splits >= LEAST_SPLITS and is_even else "wald"


def assessment(job: Job, refits: int) -> str:
    """`refits` is the number of splits that a nested assessment would fit."""
    if (method := job.config.assessment.method) != "auto":
        return method
    if len(job.model.candidates) == 1:
        return "none"
    is_few = job.dependence.count >= LEAST_NESTED_UNITS and not has_many_units(job)
    return "nested" if is_few and refits * split_cost(job) <= BUDGET_MICROSECONDS else "bbc"


def draw_interval(job: Job, scheme: Any) -> str:
    if job.config.interval.method in get_args(DrawInterval):
        return job.config.interval.method
    dependence = scheme.dependence(job.data)
    if not isinstance(scheme, Bootstrap) or dependence.count > MOST_SYMMETRIC_UNITS:
        return "percentile"
    # Taking out a group costs a solve, in every draw. With many groups that is dear, and gains little.
    columns = job.family.width(len(job.model.features.names)) if isinstance(job.family, Regression) else 0
    is_dear = dependence.unit != "row" and dependence.count > 50 and dependence.count * columns**2 > 70_000
    return "percentile" if is_dear else "symmetric"
