"""Plans a job's estimates. What its draws cannot do is refused, with what they can."""

from dataclasses import replace
from typing import get_args

from resample_pipeline.analysis.at_points import Point
from resample_pipeline.analysis.effects import effect_terms
from resample_pipeline.analysis.quantities import Statistic
from resample_pipeline.analysis.statistics import FITTED
from resample_pipeline.arrays import MOST_CELLS
from resample_pipeline.config.schema import Config, DrawInterval
from resample_pipeline.data.expressions import Expression
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.model import Model
from resample_pipeline.runner.draws.inference import Inference
from resample_pipeline.runner.planning.designs import check_points, takes_weights
from resample_pipeline.runner.planning.permutation import check_permutation
from resample_pipeline.runner.problem import Problem
from resample_pipeline.schemes.draw_base import DataDraws, DrawScheme

REGRESSIONS = "linear, polynomial, spline, logistic, poisson and mixed"


def plan_inference(
    config: Config, problem: Problem, model: Model | None, points: dict[str, Point], statistics: dict[str, Statistic]
) -> Inference:
    scheme, asked = config.drawing, config.interval
    dependence = scheme.dependence(problem.data) if scheme else problem.dependence
    usual = scheme.default_interval(dependence) if scheme else "t"
    method = asked.method if asked.method in get_args(DrawInterval) else usual
    if model and (points or config.effects) and model.family.fits_logs:
        raise ResampleError(
            f"{'at' if points else 'effects'}: under model.transform, a prediction has no standard error on the "
            f"target's scale. Use predict, or model {model.family.transform}({problem.data.target_name}) in "
            "data.formula."
        )
    model = model and model.on_its_scale()
    plan = Inference(problem, model, scheme, dependence, points, statistics, config.seeds, method, asked.level)
    shuffling = scheme.shuffling(problem.data, problem.table.find) if scheme else None
    plan = replace(plan, effects=config.effects, shuffling=shuffling)
    if scheme and shuffling:
        check_permutation(config, plan, scheme, shuffling)
    if scheme:
        _check_model(plan, scheme)
        _check_quantities(plan, scheme)
        _check_averages(plan)
        check_points(plan)
    return plan


def _check_model(plan: Inference, scheme: DrawScheme) -> None:
    family, data, subject = plan.model and plan.model.family, plan.problem.data, f"{scheme.name}: {scheme.method()}"
    if scheme.keeps_rows() and not (family and family.has_likelihood):
        instead = f"and not {family.name}" if family else "and there is no model"
        raise ResampleError(f"{subject} draws around the fits of {REGRESSIONS}, {instead}. Use the pairs bootstrap.")
    if plan.interval not in scheme.intervals:
        raise ResampleError(f"interval.method: {plan.interval} needs the bootstrap. Use auto or percentile.")
    if not family or not isinstance(scheme, DataDraws):
        return
    if scheme.needs_residuals() and (data.classes or not family.has_additive_noise):
        raise ResampleError(f"{subject} is for least squares, and not {family.name}. Use kind pairs or parametric.")
    if scheme.trusts_model() and plan.dependence.is_grouped and not family.models_groups:
        raise ResampleError(f"{subject} would ignore {plan.dependence.key}. Use kind pairs or wild, or model=mixed.")
    if scheme.weights_rows() and not takes_weights(family, data):
        raise ResampleError(f"{subject} weights the rows, which {family.name} cannot take. Use kind pairs.")


def _check_quantities(plan: Inference, scheme: DrawScheme) -> None:
    model = plan.model
    is_named = plan.at or plan.effects or plan.statistics
    if model and not (is_named or model.family.has_likelihood or model.family.is_linear):
        raise ResampleError(
            f"{scheme.name}: {model.family.name} has no coefficients. Set effects=true, name a point to predict at, "
            "as in at.low.FEATURE=1, or use resampling=kfold for its error."
        )
    for name, statistic in plan.statistics.items():
        subject, is_function = f"statistics.{name}", not isinstance(statistic, Expression)
        if name in plan.points:
            raise ResampleError(f"{subject}: an at point has the same name. Rename one of them.")
        if isinstance(statistic, Expression) and statistic.calls("effect") and not plan.effects:
            raise statistic.refuse("an effect is named, and none is computed. Set effects=true.")
        if scheme.keeps_rows() and not (isinstance(statistic, Expression) and statistic.calls(*FITTED)):
            raise ResampleError(
                f"{subject}: {scheme.method()} keeps the rows as they are, so this would never vary. "
                "Use the pairs bootstrap."
            )
        if is_function and isinstance(scheme, DataDraws) and scheme.weights_rows():
            raise ResampleError(
                f"{subject}: a function gets rows, and {scheme.method()} draws weights. Use kind pairs."
            )
    terms = model.family.width(len(model.features.names)) * len(model.candidates) if model else 0
    quantities = terms * (3 if plan.effects else 1) + len(plan.points) + len(plan.statistics)
    if scheme.draws * len(plan.seeds) * quantities > MOST_CELLS:
        raise ResampleError(
            f"{scheme.name}: so many draws of {quantities:,} quantities is past the limit on memory. Lower draws."
        )


def _check_averages(plan: Inference) -> None:
    """A regression keeps the few columns that each scenario changes, and any other family keeps them all."""
    if not (model := plan.model):
        return
    columns = 1 if model.family.has_likelihood else len(model.features.names)
    rows = sum(point.rows for point in plan.at.values())
    if plan.effects and not (model.family.is_linear and not model.data.classes):
        rows += 2 * len(model.data) * len(effect_terms(model))
    if rows * columns > MOST_CELLS / 4:
        raise ResampleError(
            f"{'effects' if plan.effects else 'at'}: each draw of {model.family.name} would predict {rows:,} rows, "
            "past the limit on memory. Use fewer features or points, or data.sample."
        )
