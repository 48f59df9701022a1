"""From plans to jobs. Whatever can be refused is refused here, before any work."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from resample_pipeline.analysis.at_points import at_columns, parse_at
from resample_pipeline.analysis.statistics import parse_statistic
from resample_pipeline.arrays import Ints
from resample_pipeline.config.compose import Plan
from resample_pipeline.config.schema import Config, NoDraws, section_class
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.expressions import Expression
from resample_pipeline.data.loading import Complete, complete_rows, load
from resample_pipeline.data.roles import Roles, assign_roles
from resample_pipeline.data.table import Table
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import Family
from resample_pipeline.runner import checks
from resample_pipeline.runner.choices import choose_covariance, choose_metrics
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.sources import Sources, stacked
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


def prepare(plans: list[Plan], frame: Any = None, *, trust: bool = False) -> list[Job]:
    sources = Sources(frame)
    requests = [_request(plan, sources, trust) for plan in plans]
    # Jobs on one table drop the same rows, so that they can be compared.
    users: dict[Any, list[Request]] = {}
    for request in requests:
        users.setdefault(request.table.sha256 if request.test_from else id(request.table), []).append(request)
    jobs, datasets = {}, dict[Any, Dataset]()
    for same in users.values():
        complete = complete_rows([(request.table, request.roles) for request in same])
        for request in same:
            jobs[request] = job = _job(request, complete, datasets, frame is not None, trust)
            if len(requests) > 1:
                job.release()
    return [jobs[request] for request in requests]


def _request(plan: Plan, sources: Sources, trust: bool) -> Request:
    config = plan.config
    table = sources.table(config.data)
    statistics = {
        name: load_trusted(given, f"statistics.{name}", trust=trust)
        if callable(given) or (isinstance(given, str) and is_users(given))
        else parse_statistic(str(given), f"statistics.{name}", table.find)
        for name, given in config.statistics.items()
    }
    roles = assign_roles(table, config.data, config.resampling.fold_column())
    at = {name: parse_at(point, f"at.{name}", table, roles) for name, point in config.at.items()}
    parts = [*statistics.values(), *(value for point in at.values() for value in point.values())]
    roles = roles.also_reading([name for part in parts if isinstance(part, Expression) for name in part.columns()])
    if not config.assessment.path:
        return Request(plan, table, None, roles, statistics, at)
    test = Table.from_file(config.assessment.path, config.data.read, "assessment.path")
    return Request(plan, stacked(table, test, roles), len(table), roles, statistics, at)


def _job(request: Request, complete: Complete, datasets: dict[Any, Dataset], is_frame: bool, trust: bool) -> Job:
    config, table, roles = request.plan.config, request.table, request.roles
    checks.check_sections(config, roles)
    family = _with_own_code(config.model, trust) if config.model else None
    dropped, rows = len(table) - len(complete.rows), _sampled(complete.rows, config, request.test_from)
    task = checks.agreed_task(config, family)
    key = (
        id(table),
        repr(roles.settings),
        roles.folds,
        *roles.extras,
        task,
        config.data.sample and config.seeds[0],
    )
    data = datasets[key] = datasets.get(key) or load(table, roles, rows, task)
    if roles.target and not family:
        name = "logistic" if data.classes else "linear"
        family = section_class("model", name)()
    config = config.model_copy(update={"assessment": config.assessment.resolved()})
    with_test = (data, _test_rows(data, config, request.test_from)) if config.assessment.method == "test" else None
    if with_test:
        data = data.take(np.setdiff1d(np.arange(len(data)), with_test[1]))

    settings: dict[str, Any] = {"name": None, "path": None} if is_frame else {}
    # A job that loses rows to its siblings' gaps must lose them when it is run alone, too.
    settings["complete"] = [
        *roles.settings.complete,
        *(name for name in complete.gapped if name not in roles.complete_columns()),
    ]
    if roles.target:
        settings["task"] = "classification" if data.classes else "regression"
        settings["positive"] = data.classes[data.positive] if data.classes else None
    config = config.model_copy(
        update={
            "name": config.name or config.data.name or (Path(table.name).stem if not is_frame else "resample-pipeline"),
            "data": roles.settings.model_copy(update=settings),
            "resampling": config.resampling.resolved(data),
            "uncertainty": _uncertainty(config, data),
        }
    )
    job = Job(
        config,
        request.plan.varied,
        table,
        data,
        with_test,
        dropped,
        [*table.notes, *roles.notes, *complete.notes],
        family,
    )
    if config.data.sha256 and config.data.sha256 != table.sha256:
        job.notes.append(
            f"The data in {table.name} have changed since this config was saved: data.sha256 no longer matches."
        )
    job.statistics = request.statistics
    job.at = {name: at_columns(point, f"at.{name}", data) for name, point in request.at.items()}
    if family:
        family.check(data)
        checks.check_size(job, family)
        job.family = job.model.family
        job.metrics = choose_metrics(
            job, [load_trusted(given, "metrics", trust=trust) for given in config.metrics or []]
        )
        named = (config.model or family).model_copy(update={"grid": job.family.grid, "params": job.family.params})
        filled = {"model": named, "metrics": config.metrics or [metric.name for metric in job.metrics]}
        if isinstance(job.drawing, PseudoBayes):
            section = "resampling" if job.drawing is job.scheme else "uncertainty"
            filled[section] = job.drawing.model_copy(update={"covariance": choose_covariance(job, job.drawing)})
        job.config = config.model_copy(update=filled)
    job.runs_own_code = _runs_own_code(config)
    checks.check_job(job)
    return job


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
    values = [
        *model.get("params", {}).values(),
        *(value for own in model.get("grid", {}).values() for value in own),
    ]
    named = [
        *estimators,
        *(config.metrics or []),
        *config.statistics.values(),
    ]
    return any(map(is_users, named)) or any(callable(value) or hasattr(value, "get_params") for value in values)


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
        holdout.draw(data, config.resampling.structure(data), 1, stream(config.seeds[0], Purpose.TEST_SET)).held_out[0]
    )


def _uncertainty(config: Config, data: Dataset) -> Scheme | NoDraws:
    scheme = config.uncertainty
    if scheme.name == "auto" and isinstance(config.resampling, SplitScheme) and (config.at or config.statistics):
        scheme = section_class("uncertainty", "bootstrap")()
    if isinstance(scheme, NoDraws):
        return scheme
    unit = scheme.unit if "unit" in scheme.model_fields_set else config.resampling.unit
    return scheme.model_copy(update={"unit": unit}).resolved(data)
