"""The `at` entries and statistics that name a column or a term which the model lacks.

A lone job is refused. In a sweep, such as one over formulas, a job goes without those that another job has.
"""

from collections.abc import Iterator
from dataclasses import replace

from resample_pipeline.analysis.at_points import entry_key
from resample_pipeline.analysis.effects import effect_terms
from resample_pipeline.analysis.quantities import find_term
from resample_pipeline.data.expressions import Expression
from resample_pipeline.errors import ResampleError, listed, suggest
from resample_pipeline.models.model import Model
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.planning.requests import Request

Lacking = dict[str, ResampleError]  # each one's refusal, by its key in the config
SECTIONS = ("at", "statistics")
LEFT_OUT = "Left out of this job, whose model lacks a column or term that is named: {keys}."


def lacking_in(request: Request, model: Model | None) -> Lacking:
    lacking, features = Lacking(), request.roles.design.columns
    for term, point in request.points.items():
        if absent := [name for name in point if name not in features]:
            cause = f'"{absent[0]}" is not a feature of the model. {suggest(absent[0], features)}'
            lacking[entry_key(term)] = ResampleError(f"{entry_key(term)}: {cause}")
    points = [term for term in request.points if entry_key(term) not in lacking]
    for statistic in request.statistics.values():
        if isinstance(statistic, Expression) and (cause := next(_causes(statistic, model, points), "")):
            lacking[statistic.key] = statistic.refuse(cause)
    if lacking and not request.plan.varied:
        raise next(iter(lacking.values()))
    return lacking


def _causes(statistic: Expression, model: Model | None, points: list[str]) -> Iterator[str]:
    for call in statistic.calls("at"):
        if call.arguments[0] not in points:
            yield f"{call.text} names no point under at. {suggest(call.arguments[0], points)}"
    for function, terms_of in {"coef": Model.terms, "effect": effect_terms}.items():
        for call in statistic.calls(function):
            terms = terms_of(model) if model else []
            if find_term(str(call.arguments[0]), terms) is None:
                yield f"{call.text} names no term of the model. Its terms are: {listed(terms) or 'none'}."


def without(request: Request, lacking: Lacking) -> Request:
    """Its config loses them too, so that the job can be run again alone."""
    config = request.plan.config
    kept = {
        section: {name: given for name, given in getattr(config, section).items() if f"{section}.{name}" not in lacking}
        for section in SECTIONS
    }
    return replace(request, plan=replace(request.plan, config=config.model_copy(update=kept))).asking(
        {name: request.statistics[name] for name in kept["statistics"]},
        {term: point for term, point in request.points.items() if entry_key(term) not in lacking},
    )


def refuse_if_all_lack(jobs: list[Job]) -> None:
    kept = {f"{section}.{name}" for job in jobs for section in SECTIONS for name in getattr(job.config, section)}
    for job in jobs:
        for key, refusal in job.lacking.items():
            if key not in kept:
                raise refusal
