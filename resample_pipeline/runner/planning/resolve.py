"""One plan to one job, with every default that depends on the data filled in."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from resample_pipeline.arrays import Ints
from resample_pipeline.config.compose import Plan
from resample_pipeline.config.schema import Config, NoDraws, section_class
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.hints import unheeded_groups
from resample_pipeline.data.leaks import series_date, target_twins
from resample_pipeline.data.loading import load
from resample_pipeline.data.missing import Complete
from resample_pipeline.data.roles import Roles
from resample_pipeline.data.settings import DataSettings
from resample_pipeline.data.table import Table
from resample_pipeline.errors import ResampleError, counted, listed
from resample_pipeline.models.base import Family
from resample_pipeline.runner.planning import checks
from resample_pipeline.runner.planning.choices import choose_covariance, choose_metrics
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.schemes.base import Purpose, Scheme, SplitScheme, stream
from resample_pipeline.schemes.holdout import Holdout
from resample_pipeline.schemes.pseudo_bayes import PseudoBayes
from resample_pipeline.usercode import is_users, load_trusted


@dataclass(frozen=True, eq=False)
class Request:
    """What a plan asks of its table."""

    plan: Plan
    table: Table
    test_from: int | None  # the first row of a test file
    roles: Roles
    statistics: dict[str, Any]
    at: dict[str, dict[str, Any]]
    is_frame: bool
    trust: bool


def resolve(request: Request, complete: Complete, datasets: dict[Any, Dataset]) -> Job:
    """`datasets` holds those already loaded, for the jobs of a sweep to share."""
    config, table, roles = request.plan.config, request.table, request.roles
    checks.check_sections(config, roles)
    config = config.model_copy(update={"assessment": config.assessment.resolved()})
    family = _with_own_code(config.model, request.trust) if config.model else None
    task = checks.agreed_task(config, family)
    key = (id(table), repr(roles.settings), roles.folds, roles.extras, task, config.data.sample and config.seeds[0])
    if key not in datasets:
        datasets[key] = load(table, roles, _sampled(complete.rows, config, request.test_from), task)
        _refuse_undeclared_series(table.training, roles, datasets[key])
    data, with_test = datasets[key], None
    if config.assessment.method == "test":
        test_rows = _test_rows(data, config, request.test_from)
        others = np.setdiff1d(np.arange(len(data)), test_rows)
        if data.weights is not None:  # the test rows have no say even in the weights' scale
            scale = data.weights[others].mean()
            data = replace(data, weights=data.weights / scale, weight_scale=data.weight_scale * scale)
        data, with_test = data.take(others), (data, test_rows)
    source = "resample-pipeline" if request.is_frame else config.data.name or Path(table.name).stem
    filled = {
        "name": config.name or (config.tracking.enabled and os.environ.get("MLFLOW_EXPERIMENT_NAME")) or source,
        "data": _data_settings(request, complete, data),
        "resampling": config.resampling.resolved(data),
        "uncertainty": _uncertainty(config, data),
    }
    job = Job(
        config=config.model_copy(update=filled),
        plan=request.plan,
        table=table,
        roles=roles,
        data=data,
        with_test=with_test,
        dropped=len(table) - len(complete.rows),
        notes=[*table.notes, *roles.notes, *complete.notes],
        statistics=request.statistics,
        at_points=request.at,
        runs_own_code=_runs_own_code(config),
    )
    if config.data.sha256 and config.data.sha256 != table.sha256:
        job.notes.append(f"The data in {table.name} have changed since this config was saved: data.sha256 differs.")
    job.notes += _notes_on_data(job)
    if config.resampling.unit != "row" and data.copies is None:
        job.notes += unheeded_groups(table.training, roles)
    if roles.target:
        _add_model(job, family or section_class("model", "logistic" if data.classes else "linear")(), request.trust)
    checks.check_job(job)
    return job


def _refuse_undeclared_series(table: Table, roles: Roles, data: Dataset) -> None:
    if not roles.settings.time and not roles.settings.simulate and (date := series_date(table, roles.unnamed, data)):
        raise ResampleError(
            f'data.time: rows that are close in "{date}" have alike targets, so shuffling them would flatter every '
            f"result. If they are a series, set data.time={date}. If they are independent, name that column in "
            "data.features or data.exclude."
        )


def _notes_on_data(job: Job) -> list[str]:
    data, notes = job.data, []
    if job.dependence.of_copies:
        notes.append(
            f"{len(data) - job.dependence.count:,} of {len(data):,} rows are exact copies of others, far beyond chance. "
            "Each counts as one unit with its copies. If they are real, set data.copies=keep."
        )
    if filled := data.missing_counts():
        marked = ", and marked by an indicator where they are not rare" if data.design.indicates_missing else ""
        columns = listed(f"{name} ({filled[name]:,})" for name in sorted(filled, key=lambda name: -filled[name]))
        notes.append(
            f"Filled {counted(sum(filled.values()), 'missing value')} from the training rows{marked}: {columns}."
        )
    features = [name for name in data.design.columns if name not in job.roles.lags and name != data.roles.get("time")]
    if features and not job.config.data.simulate and (twins := target_twins(data, features)):
        notes.append(
            f"The target follows {listed(twins)} almost exactly. If that is the target in another form, the results "
            "mean nothing: leave it out with data.exclude."
        )
    return notes


def _data_settings(request: Request, complete: Complete, data: Dataset) -> DataSettings:
    roles = request.roles
    filled: dict[str, Any] = {"name": None, "path": None, "simulate": None} if request.is_frame else {}
    # A job that loses rows to its siblings' gaps must lose them when it is run alone, too.
    others = [name for name in complete.costly if name not in roles.complete_columns()]
    filled["complete"] = [*roles.settings.complete, *others]
    if roles.target:
        filled["task"] = "classification" if data.classes else "regression"
        filled["positive"] = data.classes[data.positive] if data.classes else None
    return roles.settings.model_copy(update=filled)


def _add_model(job: Job, family: Family, trust: bool) -> None:
    config, job.family = job.config, family
    family.check(job.data)
    checks.check_size(job, family)
    job.family = job.model.family
    if family.uses_features and not job.data.design.terms and not config.data.formula and not job.statistics:
        job.notes.append(
            "There is no feature, so the model is a constant. For a trend, list data.time in data.features. For lags, "
            f"set data.formula, as in {job.data.target_name} ~ lag({job.data.target_name}, 1)."
        )
    job.metrics = choose_metrics(job, [load_trusted(given, "metrics", trust=trust) for given in config.metrics or []])
    named = (config.model or family).model_copy(update={"grid": job.family.grid, "params": job.family.params})
    filled = {"model": named, "metrics": config.metrics or [metric.name for metric in job.metrics]}
    if isinstance(job.drawing, PseudoBayes):
        section = "resampling" if job.drawing is job.scheme else "uncertainty"
        filled[section] = job.drawing.model_copy(update={"covariance": choose_covariance(job, job.drawing)})
    job.config = config.model_copy(update=filled)


def _with_own_code(family: Family, trust: bool) -> Family:
    if family.name != "sklearn":
        return family
    given = dict(family)
    estimator = load_trusted(given["estimator"], "model.estimator", trust=trust)
    steps = [load_trusted(step, "model.steps", trust=trust) for step in given["steps"]]
    return family.model_copy(update={"estimator": estimator, "steps": steps})


def _runs_own_code(config: Config) -> bool:
    model = dict(config.model or {})
    estimators = [model["estimator"], *model["steps"]] if "estimator" in model else []
    values = [*model.get("params", {}).values(), *(value for own in model.get("grid", {}).values() for value in own)]
    named = [*estimators, *(config.metrics or []), *config.statistics.values()]
    return (
        config.resampling.name == "sklearn"
        or any(map(is_users, named))
        or any(callable(value) or hasattr(value, "get_params") for value in values)
    )


def _sampled(rows: Ints, config: Config, test_from: int | None) -> Ints:
    if not (size := config.data.sample):
        return rows
    own = rows[rows < (test_from or np.inf)]
    if size > len(own):
        raise ResampleError(f"data.sample: {size:,} rows are asked for, and the data have {len(own):,}. Lower it.")
    return np.append(
        np.sort(stream(config.seeds[0], Purpose.SAMPLE).choice(own, size, replace=False)), rows[len(own) :]
    )


def _test_rows(data: Dataset, config: Config, test_from: int | None) -> Ints:
    if test_from:
        rows = np.flatnonzero(data.positions >= test_from)
        checks.check_test_file(data, rows, config.resampling)
        return rows
    holdout = Holdout(fraction=config.assessment.fraction, unit=config.resampling.unit)
    return np.sort(
        holdout.draw(data, config.resampling.dependence(data), 1, stream(config.seeds[0], Purpose.TEST_SET)).held_out[0]
    )


def _uncertainty(config: Config, data: Dataset) -> Scheme | NoDraws:
    scheme = config.uncertainty
    if scheme.name == "auto" and isinstance(config.resampling, SplitScheme) and (config.at or config.statistics):
        scheme = section_class("uncertainty", "bootstrap")()
    if isinstance(scheme, NoDraws):
        return scheme
    unit = scheme.unit if "unit" in scheme.model_fields_set else config.resampling.unit
    return scheme.model_copy(update={"unit": unit}).resolved(data)
