"""One request to one job, with every default filled in and every choice made."""

import os
from dataclasses import replace
from pathlib import Path

from resample_pipeline.config.schema import Config, NoDraws
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.settings import DataSettings
from resample_pipeline.errors import listed
from resample_pipeline.models import FAMILIES
from resample_pipeline.models.base import Family
from resample_pipeline.models.model import Model
from resample_pipeline.models.tunable import HYPERPARAMETER_SECTIONS
from resample_pipeline.runner import memory
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.planning import checks
from resample_pipeline.runner.planning.choices import choose_metrics
from resample_pipeline.runner.planning.curves import plan_validation
from resample_pipeline.runner.planning.decisions import NO_THRESHOLD, plan_decision
from resample_pipeline.runner.planning.designs import (
    check_absorbed,
    implied_family,
    needs_whole_rows,
    notes_on_design,
    offsets_exposure,
)
from resample_pipeline.runner.planning.draws import plan_inference
from resample_pipeline.runner.planning.lacking import LEFT_OUT, lacking_in, without
from resample_pipeline.runner.planning.problems import Problems, notes_on
from resample_pipeline.runner.planning.requests import Request
from resample_pipeline.runner.planning.totals import check_totals, notes_on_totals
from resample_pipeline.runner.problem import Problem
from resample_pipeline.runner.procedure import Procedure
from resample_pipeline.schemes.base import Scheme, SplitScheme
from resample_pipeline.schemes.bootstrap import Bootstrap
from resample_pipeline.schemes.draw_base import DataDraws, DrawScheme
from resample_pipeline.usercode import load_trusted

NO_FEATURE = (
    "There is no feature, so the model is a constant. For a trend, list data.time in data.features. For lags, set "
    "data.formula, as in {target} ~ lag({target}, 1)."
)


def plan_job(request: Request, problems: Problems, *, is_frame: bool, trust: bool) -> Job:
    config = request.plan.config
    checks.check_sections(config, request.roles)
    check_totals(request, problems.complete)
    config = config.model_copy(update={"assessment": config.assessment.resolved()})
    family = config.model.with_user_code(trust=trust) if config.model else implied_family(config.data)
    family = family.with_exposure() if family and config.data.exposure else family
    problem, scheme = problems.of(request, config, checks.agreed_task(config, family))
    data, seed = problem.data, config.seeds[0]
    notes = problem.table.notes_on(problem.roles.source_columns())
    notes += [*problem.roles.notes, *problems.complete.notes, *notes_on(problem, scheme, family)]
    filled: dict[str, object] = {"name": _experiment(config, problem, is_frame=is_frame)}

    model = procedure = validation = None
    if problem.roles.target:
        family = family or FAMILIES["logistic" if data.classes else "linear"].model_validate({})
        family = family.with_exposure() if offsets_exposure(problem.roles, data) else family
        model = _model(family, problem, scheme, config)
        given = [load_trusted(metric, "metrics", trust=trust) for metric in config.metrics or []]
        metrics = choose_metrics(given, data, model.family, scheme, seed, config.decision)
        decision = plan_decision(config, data, model.family, metrics)
        if config.decision.costs and not decision.has_threshold:
            notes.append(NO_THRESHOLD)
        procedure = Procedure(model.family, metrics[0], config.select, seed, config.execution.fast, decision)
        tuning = {key: getattr(model.family, key) for key in (*HYPERPARAMETER_SECTIONS, "trials")}
        filled["model"] = (config.model or family).model_copy(update=tuning)  # it names the user's code as it was given
        filled["metrics"] = config.metrics or [metric.name for metric in metrics]
        if family.uses_features and not (data.design.columns or config.data.formula or request.statistics):
            notes.append(NO_FEATURE.format(target=data.target_name))
    if lacking := lacking_in(request, model):
        request = without(request, lacking)
        filled |= {"at": request.plan.config.at, "statistics": request.plan.config.statistics}
        notes.append(LEFT_OUT.format(keys=listed(lacking)))
    filled["data"] = _data_settings(request.roles, data, problems.complete.costly, is_frame=is_frame)
    filled["resampling"] = _for_model(scheme, data, family, request)
    filled["uncertainty"] = _for_model(_uncertainty(config, data), data, family, request)
    config = config.model_copy(update=filled)
    notes += notes_on_design(problem, model, config.drawing) + notes_on_totals(request)

    footprint = memory.of_job(problem, model, config.drawing)
    if model and procedure and isinstance(scheme, SplitScheme):
        validation = plan_validation(config, problem, procedure, model, scheme, metrics)
    inference = plan_inference(config, problem, model, request.points, request.statistics)
    return Job(request.plan, config, problem, procedure, validation, inference, footprint, notes, lacking)


def _experiment(config: Config, problem: Problem, *, is_frame: bool) -> str:
    source = "resample-pipeline" if is_frame else config.data.name or Path(problem.table.name).stem
    return config.name or (config.tracking.enabled and os.environ.get("MLFLOW_EXPERIMENT_NAME")) or source


def _data_settings(roles: Roles, data: Dataset, costly: list[str], *, is_frame: bool) -> DataSettings:
    filled: dict[str, object] = {"name": None, "path": None, "simulate": None} if is_frame else {}
    # A job that loses rows to its siblings' missing values must lose them when it is run alone, too.
    filled["complete"] = [*roles.settings.complete, *(name for name in costly if name not in roles.complete_columns())]
    if roles.target:
        filled["task"] = "classification" if data.classes else "regression"
        filled["positive"] = data.classes[data.positive] if len(data.positives) == 1 else None
    return roles.settings.model_copy(update=filled)


def _model(family: Family, problem: Problem, scheme: Scheme, config: Config) -> Model:
    data = problem.data
    check_absorbed(data, family)
    family.check(data)
    memory.check_design(replace(data, design=family.design(data)))
    is_one_row_out = scheme.is_exhaustive and problem.dependence.count == len(data)
    model = Model(family, data, config.seeds[0], fast=config.execution.fast, leave_one_out=is_one_row_out)
    checks.check_features(model)
    return model


def _uncertainty(config: Config, data: Dataset) -> Scheme | NoDraws:
    scheme = config.uncertainty
    if isinstance(scheme, NoDraws):
        if not (isinstance(config.resampling, SplitScheme) and config.has_draws):
            return scheme
        scheme = Bootstrap()
    unit = scheme.unit if "unit" in scheme.model_fields_set else config.resampling.unit
    return scheme.model_copy(update={"unit": unit}).resolved(data)


def _for_model(scheme: Scheme | NoDraws, data: Dataset, family: Family | None, request: Request) -> Scheme | NoDraws:
    if isinstance(scheme, DataDraws) and needs_whole_rows(data, family, request.statistics):
        scheme = scheme.with_whole_rows()
    if family and isinstance(scheme, DrawScheme):
        return scheme.for_model(data, knows_its_variance=family.knows_its_variance(data))
    return scheme
