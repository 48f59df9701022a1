"""Combinations that make no sense, each refused with the one that does."""

from typing import get_args

import numpy as np

from resample_pipeline.analysis.error_intervals import LEAST_SPLITS
from resample_pipeline.analysis.metrics import METRICS
from resample_pipeline.analysis.quantities import find_term
from resample_pipeline.analysis.statistics import FITTED
from resample_pipeline.arrays import Ints
from resample_pipeline.config.schema import Config, DrawInterval, ErrorInterval
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.expressions import Expression
from resample_pipeline.data.roles import Roles
from resample_pipeline.data.settings import Task
from resample_pipeline.errors import ResampleError, counted, listed, suggest
from resample_pipeline.models.base import Family
from resample_pipeline.models.regression import Regression
from resample_pipeline.runner.planning import choices
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.schemes.base import Scheme, SplitScheme
from resample_pipeline.schemes.bootstrap import AROUND_A_FIT, Bootstrap
from resample_pipeline.schemes.out_of_bag import OutOfBag

MOST_CELLS = 10**9  # 8 GB, for any one array
MOST_COLUMNS, MOST_REPLICATES = 20_000, 10**7
REGRESSIONS = "linear, polynomial, spline, logistic, poisson and mixed"


def check_sections(config: Config, roles: Roles) -> None:
    is_split, scheme = isinstance(config.resampling, SplitScheme), config.resampling.name
    if not roles.target and (is_split or config.model or config.at or not config.statistics):
        raise ResampleError(
            "data.target: name the column to predict. With no target, set statistics and resampling=bootstrap."
        )
    if not is_split and isinstance(config.uncertainty, Scheme):
        raise ResampleError(
            f"uncertainty: this follows a split scheme, and {scheme} gives standard errors itself. Remove it."
        )
    if not is_split and config.assessment.resolved().method not in ("auto", "none"):
        raise ResampleError(f"assessment: {scheme} selects no model. Use resampling=kfold with uncertainty={scheme}.")
    if config.study.datasets and not config.data.simulate:
        raise ResampleError("study.datasets: a study needs a known truth. State one under data.simulate.")
    if config.study.datasets == 1:
        raise ResampleError("study.datasets: one data set has no spread. Set 2 or more, or 0 for no study.")
    if is_split and config.uncertainty.name == "none" and (config.at or config.statistics):
        raise ResampleError(
            "uncertainty: none leaves out the at points and statistics that are set. Use uncertainty=auto."
        )


def agreed_task(config: Config, family: Family | None) -> Task | None:
    needed = family.needed_task() if family else None
    if family and needed and config.data.task and needed != config.data.task:
        instead = "logistic" if needed == "regression" else "linear"
        raise ResampleError(
            f"model: {family.name} does {needed}, and data.task is {config.data.task}. Try model={instead}."
        )
    return config.data.task or needed


def check_test_file(data: Dataset, test_rows: Ints, scheme: Scheme) -> None:
    structure, is_test = scheme.structure(data), np.isin(np.arange(len(data)), test_rows)
    if not len(test_rows) or (~is_test).sum() < 2:
        raise ResampleError("assessment.path: too few rows are left without gaps, in the data or in the test file.")
    labels = structure.labels
    if labels is not None and structure.unit == "group" and np.isin(labels[is_test], labels[~is_test]).any():
        raise ResampleError(
            f"assessment.path: some {data.roles['group']} is in both files, so the test is not of new groups. "
            "Remove those rows or, if known groups are meant, set resampling.unit=row."
        )
    if labels is not None and structure.unit == "time" and labels[is_test].min() <= labels[~is_test].max():
        raise ResampleError(
            f"assessment.path: every {data.roles['time']} of the test file must come after the data's last."
        )


def check_size(job: Job, family: Family) -> None:
    """Before the design matrix is made."""
    data, widths = job.data, {name: int(codes.max()) + 1 for name, codes in job.data.level_codes.items()}
    terms = data.design.terms if family.uses_features else ()
    columns = sum(np.prod([float(widths.get(factor.columns()[0], 1)) for factor in term]) for term in terms)
    dummies = columns - len(terms)
    if dummies > MOST_COLUMNS or columns * len(data) > MOST_CELLS:
        cause = f'"{max(widths, key=widths.__getitem__)}" has {max(widths.values()):,} levels, so ' if dummies else ""
        raise ResampleError(
            f"data.features: {cause}the design is {len(data):,} rows by {columns:,.0f} columns, past the limit of "
            f"{MOST_COLUMNS:,} columns for levels and {MOST_CELLS:,} numbers. Use data.exclude, data.group or "
            "data.sample."
        )


def check_ensemble(jobs: list[Job]) -> None:
    if all(job.config.ensemble.method == "none" for job in jobs):
        return
    for job in jobs:
        if not isinstance(job.scheme, SplitScheme) or isinstance(job.scheme, OutOfBag):
            raise ResampleError(
                f"ensemble: members are blended on held-out rows, and not under {job.scheme.name}. Use "
                "resampling=kfold."
            )
        if len(job.data.classes) > 2:
            raise ResampleError(
                f"ensemble: ebma is for a numeric target or two classes, and there are {len(job.data.classes)}."
            )
        if not job.metrics[0].task:
            raise ResampleError("ensemble: ebma is scored by the first metric, which must be a built-in one.")
    if len({(job.pairing(), job.config.ensemble) for job in jobs}) > 1:
        raise ResampleError(
            "ensemble: members must share their data, splits, metric and ensemble. Sweep over models alone."
        )
    if len(jobs) == 1 and len(jobs[0].model.points) == 1:
        raise ResampleError("ensemble: there is one member. Give a grid, or sweep over models, as in model=linear,knn.")


def check_job(job: Job) -> None:
    if (
        job.family
        and job.family.uses_features
        and not job.model.features.names
        and not isinstance(job.family, Regression)
    ):
        raise ResampleError(
            f"data.features: {job.family.name} needs a feature that varies. With none, use model=baseline."
        )
    if isinstance(job.family, Regression):
        widest = min(
            max(job.family.size(job.model.features, job.family.params | point) for point in job.model.points),
            len(job.data),
        )
        if widest * len(job.data) > MOST_CELLS:
            raise ResampleError(
                f"model.grid: {widest:,} columns on {len(job.data):,} rows is past the limit of {MOST_CELLS:,} "
                "numbers. Use a less flexible grid, or data.sample."
            )
    method = job.config.interval.method
    if isinstance(job.scheme, SplitScheme):
        _check_curve(job, job.scheme)
    elif method in get_args(ErrorInterval):
        raise ResampleError(
            f"interval.method: {method} is for error curves. {suggest('', ['auto', *get_args(DrawInterval)])}"
        )
    if job.drawing:
        _check_draws(job, job.drawing)
    elif method in get_args(DrawInterval):
        raise ResampleError(
            f"interval.method: {method} is for bootstrap draws. {suggest('', ['auto', *get_args(ErrorInterval)])}"
        )


def _check_curve(job: Job, scheme: SplitScheme) -> None:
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
    repeats, points = scheme.repeat_count() * len(job.config.seeds), len(job.model.points)
    if points * len(data) * max(len(data.classes), 1) > MOST_CELLS:
        raise ResampleError(
            f"model.grid: {counted(points, 'point')} on {len(data):,} rows is past the limit of {MOST_CELLS:,} "
            "predictions. Use a coarser grid, or data.sample."
        )
    if points * repeats > MOST_REPLICATES:
        raise ResampleError(
            f"resampling.repeats: {repeats:,} repeats over all seeds, at {counted(points, 'grid point')}, is past the "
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


def _check_draws(job: Job, scheme: Scheme) -> None:
    family, kind = job.family, getattr(scheme, "kind", scheme.name)
    is_regression = isinstance(family, Regression)
    keeps_rows = not isinstance(scheme, Bootstrap) or kind in AROUND_A_FIT
    if keeps_rows and not is_regression:
        subject = f"and not {family.name}" if family else "and there is no model"
        raise ResampleError(
            f"{scheme.name}: {kind} draws around the fits of {REGRESSIONS}, {subject}. Use the pairs bootstrap."
        )
    if family and kind in ("residual", "wild") and (job.data.classes or family.name in ("poisson", "mixed")):
        raise ResampleError(
            f"bootstrap: kind {kind} is for least squares, and not {family.name}. Use kind pairs or parametric."
        )
    if family and kind == "parametric" and scheme.structure(job.data).unit == "group" and family.name != "mixed":
        raise ResampleError(
            "bootstrap: kind parametric would ignore data.group. Use kind pairs or wild, or model=mixed."
        )
    if family and kind == "bayesian":
        if family.name in ("mixed", "lda", "qda"):
            raise ResampleError(
                f"bootstrap: kind bayesian weights the rows, which {family.name} cannot take. Use kind pairs."
            )
        family.check(job.data.with_weights(np.ones(len(job.data))))
    if scheme.name == "pseudo_bayes" and job.config.interval.method in ("bca", "studentized", "symmetric"):
        raise ResampleError(
            f"interval.method: {job.config.interval.method} needs the bootstrap. Use percentile or normal."
        )
    if family and not (is_regression or family.is_linear or job.at or job.statistics):
        raise ResampleError(
            f"{scheme.name}: {family.name} has no coefficients. Name a point to predict at, as in at.low.FEATURE=1, "
            "or use resampling=kfold for its error."
        )
    for name, statistic in job.statistics.items():
        if isinstance(statistic, Expression):
            _check_names(job, statistic)
        if keeps_rows and not (isinstance(statistic, Expression) and statistic.calls(*FITTED)):
            raise ResampleError(
                f"statistics.{name}: {kind} keeps the rows as they are, so this would never vary. Use the pairs "
                "bootstrap."
            )
        if kind == "bayesian" and not isinstance(statistic, Expression):
            raise ResampleError(
                f"statistics.{name}: a function gets rows, and kind bayesian draws weights. Use kind pairs."
            )
    if clash := job.at.keys() & job.statistics.keys():
        raise ResampleError(f"statistics.{min(clash)}: an at point has the same name. Rename one of them.")
    quantities = (family.width(len(job.model.features.names)) * len(job.model.points) if family else 0) + len(
        job.statistics
    )
    if dict(scheme)["draws"] * len(job.config.seeds) * quantities > MOST_CELLS:
        raise ResampleError(
            f"{scheme.name}: so many draws of {quantities:,} quantities is past the limit on a job's memory. Lower "
            "draws."
        )


def _check_names(job: Job, statistic: Expression) -> None:
    for call in statistic.calls("at"):
        if call.arguments[0] not in job.at:
            raise statistic.refuse(f"{call.text} names no point under at. {suggest(call.arguments[0], job.at)}")
    terms = job.model.terms() if job.family and statistic.calls("coef") else []
    for call in statistic.calls("coef"):
        if find_term(str(call.arguments[0]), terms) is None:
            raise statistic.refuse(f"{call.text} names no term of the model. Its terms are: {listed(terms) or 'none'}.")
