"""What a sample's design means for a job: its strata, and its absorbed effects."""

import numpy as np

from resample_pipeline.analysis.quantities import Statistic
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.expressions import Expression, Variable
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.settings import DataSettings
from resample_pipeline.errors import ResampleError, counted
from resample_pipeline.models import FAMILIES
from resample_pipeline.models.base import Family
from resample_pipeline.models.model import Model
from resample_pipeline.models.regression.absorbed import singletons
from resample_pipeline.runner.draws.inference import Inference
from resample_pipeline.runner.problem import Problem
from resample_pipeline.schemes.draw_base import DrawScheme


def implied_family(settings: DataSettings) -> Family | None:
    """The one that these keys leave, whatever the target holds."""
    name = "poisson" if settings.exposure else "linear" if settings.absorb else None
    return FAMILIES[name].model_validate({}) if name else None


def offsets_exposure(roles: Roles, data: Dataset) -> bool:
    """Whether the formula spells an exposure out, as in `claims ~ area + offset(log(years))`."""
    offsets, target = roles.design.offsets, roles.target
    if not offsets or data.classes or not (target and isinstance(target.root, Variable)):
        return False
    return all(offset.calls("log") for offset in offsets) and bool(data.target.min() >= 0)


def takes_weights(family: Family, data: Dataset) -> bool:
    try:
        family.check(data.with_weights(np.ones(len(data))))
    except ResampleError:
        return False
    return True


def needs_whole_rows(data: Dataset, family: Family | None, statistics: dict[str, Statistic]) -> bool:
    """Whether draws within strata must not weight their rows: a user's function gets rows alone."""
    has_function = not all(isinstance(statistic, Expression) for statistic in statistics.values())
    return data.strata is not None and (has_function or (family is not None and not takes_weights(family, data)))


def check_absorbed(data: Dataset, family: Family) -> None:
    if data.design.absorbed and family.uses_features and not family.absorbs:
        raise ResampleError(
            f"data.absorb: {family.name} cannot absorb effects, as only least squares can. Use model=linear, or make "
            f'"{data.design.absorbed[0]}" a feature, and list it in data.categorical.'
        )


def check_points(plan: Inference) -> None:
    model, scheme, dependence = plan.model, plan.scheme, plan.dependence
    if not (plan.points and model and model.family.absorbs):
        return
    nested = [name for name, codes in model.features.absorbed.items() if dependence.nests(codes)]
    if nested and scheme and scheme.keeps_rows() and not scheme.trusts_model() and not dependence.is_independent:
        raise ResampleError(
            f'at: the effects of "{nested[0]}" take up each {dependence.unit}\'s own noise, so {scheme.method()} '
            "cannot measure a prediction's. Use the pairs bootstrap, or effects=true."
        )
    only_absorbed = set(model.data.design.absorbed) - set(model.data.design.features)
    for name, point in plan.points.items():
        if column := next((column for column in point if column in only_absorbed), None):
            raise ResampleError(
                f'at.{name}: the effects of "{column}" are absorbed, so a point keeps each row\'s own. Remove that key.'
            )


def notes_on_design(problem: Problem, model: Model | None, drawing: DrawScheme | None) -> list[str]:
    data, notes = problem.data, []
    dependence = drawing and drawing.dependence(data)
    if dependence and dependence.strata and (count := dependence.strata.collapsed):
        how = "They are taken as one stratum" if count > 1 else "It joins the smallest other stratum"
        notes.append(
            f'"{data.roles["strata"]}" has {counted(count, "value")} with a single {dependence.unit}, which shows no '
            f"spread. {how}, and that may overstate the standard errors."
        )
    if model and (model.family.has_likelihood or model.family.is_linear):
        notes += _on_absorbed(data, model)
    return notes


def _on_absorbed(data: Dataset, model: Model) -> list[str]:
    absorbed = model.features.absorbed
    notes = [
        f'"{name}" has {codes.max() + 1:,} levels. They are fitted, but neither they nor the intercept are listed.'
        for name, codes in absorbed.items()
        if name not in data.design.absorbed
    ]
    asked = [codes for name, codes in absorbed.items() if name in data.design.absorbed]
    alone = np.any(list(map(singletons, asked)), axis=0)
    if count := int(alone.sum()):
        notes.append(
            f"Singletons: {counted(count, 'row')} alone in a level of data.absorb. Such a row is fitted exactly by its "
            "own effect, so it is counted but moves no coefficient."
        )
    return notes
