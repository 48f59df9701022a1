"""Combinations that make no sense, each refused with the one that does."""

from typing import get_args

import numpy as np

from resample_pipeline.arrays import Ints
from resample_pipeline.config.schema import Config, DrawInterval, ErrorInterval
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.settings import TaskType
from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.metrics import METRICS
from resample_pipeline.models.base import Family
from resample_pipeline.models.model import Model
from resample_pipeline.runner.job import Job
from resample_pipeline.schemes.base import Scheme, SplitScheme


def check_sections(config: Config, roles: Roles) -> None:
    is_split, scheme = isinstance(config.resampling, SplitScheme), config.resampling.name
    if not roles.target and (is_split or config.model or config.at or config.effects or not config.statistics):
        raise ResampleError(
            "data.target: name the column to predict. With no target, set statistics and resampling=bootstrap."
        )
    if not is_split and isinstance(config.uncertainty, Scheme):
        raise ResampleError(
            f"uncertainty: this follows a split scheme, and {scheme} gives standard errors itself. Remove it."
        )
    if not is_split and config.assessment.resolved().method not in ("auto", "none"):
        raise ResampleError(f"assessment: {scheme} selects no model. Use resampling=kfold with uncertainty={scheme}.")
    if not is_split and config.model and (config.model.space or config.model.trials):
        raise ResampleError(f"model.space: {scheme} selects no trial. Use resampling=kfold with uncertainty={scheme}.")
    if not is_split and config.diagnostics.are_asked:
        raise ResampleError(f"diagnostics: these are of held-out rows. Use resampling=kfold with uncertainty={scheme}.")
    if config.study.datasets and not config.data.simulate:
        raise ResampleError("study.datasets: a study needs a known truth. State one under data.simulate.")
    if config.study.datasets == 1:
        raise ResampleError("study.datasets: one data set has no spread. Set 2 or more, or 0 for no study.")
    if is_split and not config.wants_estimates and config.names_quantities:
        raise ResampleError(
            "uncertainty: none leaves out the effects, at points and statistics that are set. Use uncertainty=auto."
        )
    method, of_errors, of_draws = config.interval.method, get_args(ErrorInterval), get_args(DrawInterval)
    if method in of_errors and not is_split:
        raise ResampleError(f"interval.method: {method} is for error curves. {suggest('', ['auto', *of_draws])}")
    if method in of_draws and not config.has_draws:
        raise ResampleError(f"interval.method: {method} is for bootstrap draws. {suggest('', ['auto', *of_errors])}")


def agreed_task(config: Config, family: Family | None) -> TaskType | None:
    needed = family.needed_task() if family else None
    if family and family.fits_logs:
        if "classification" in (needed, config.data.task) or np.isfinite(family.prediction_limits[0]):
            raise ResampleError(f"model.transform: {family.name} predicts classes or counts here. Use model=linear.")
        needed = "regression"
    if family and needed and config.data.task and needed != config.data.task:
        instead = "logistic" if needed == "regression" else "linear"
        raise ResampleError(
            f"model: {family.name} does {needed}, and data.task is {config.data.task}. Try model={instead}."
        )
    return config.data.task or needed


def check_test_file(data: Dataset, test_rows: Ints, scheme: Scheme) -> None:
    dependence, is_test = scheme.dependence(data), np.isin(np.arange(len(data)), test_rows)
    if not len(test_rows) or (~is_test).sum() < 2:
        raise ResampleError("assessment.path: too few complete rows are left, in the data or in the test file.")
    labels = dependence.labels
    if labels is not None and dependence.is_grouped and np.isin(labels[is_test], labels[~is_test]).any():
        raise ResampleError(
            f"assessment.path: some {dependence.name} is in both files, so the test is not of new ones. "
            f"Remove those rows or, if that is meant, set {dependence.undoing}."
        )
    if labels is not None and dependence.is_ordered and labels[is_test].min() <= labels[~is_test].max():
        raise ResampleError(
            f"assessment.path: every {dependence.name} of the test file must come after the data's last."
        )


def check_forecasts(family: Family | None, data: Dataset, scheme: Scheme) -> None:
    if family and family.only_forecasts and not scheme.forecasts(data):
        raise ResampleError(
            f"model: {family.name} can only forecast, and {scheme.name} does not. Use resampling=time_series."
        )


def check_features(model: Model) -> None:
    family = model.family
    if family.uses_features and not (model.features.names or model.features.absorbed or family.has_likelihood):
        name, advice = model.data.target_name, "With none, use model=baseline."
        if model.data.series:
            advice = f"To forecast, give it lags in data.formula, as in {name} ~ lag({name}, 1)."
        raise ResampleError(f"data.features: {family.name} needs a feature that varies. {advice}")


def check_ensemble(jobs: list[Job]) -> None:
    if all(job.config.ensemble.method == "none" for job in jobs):
        return
    for job in jobs:
        if not job.validation or job.validation.scheme.with_replacement:
            raise ResampleError(
                f"ensemble: members are blended on held-out rows, and not under {job.config.resampling.name}. Use "
                "resampling=kfold."
            )
        if job.problem.test_rows is not None:
            raise ResampleError(
                "ensemble: ebma is scored in folds of the held-out rows, and not on a test set. Remove assessment, and "
                "score the test rows with `predict`."
            )
        if (classes := len(job.problem.data.classes)) > 2:
            raise ResampleError(f"ensemble: ebma is for a numeric target or two classes, and there are {classes}.")
        if job.validation.procedure.metric.name not in METRICS:
            raise ResampleError("ensemble: ebma is scored by the first metric, which must be given by name.")
        if (metric := job.validation.procedure.metric).needs_series:
            raise ResampleError(
                f"ensemble: ebma is scored by the first metric, which cannot be {metric.name}. Put mae first."
            )
        if len(jobs) == 1 and len(job.validation.procedure.candidates) == 1:
            raise ResampleError(
                "ensemble: there is one member. Give a grid, or sweep over models, as in model=linear,knn."
            )
    if len({(job.pairing(), job.config.ensemble) for job in jobs}) > 1:
        raise ResampleError(
            "ensemble: members must share their data, splits, metric and ensemble. Sweep over models alone."
        )
