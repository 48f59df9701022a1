"""The tables behind the pictures of a fit, for one numeric feature, or for two and two classes."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from resample_pipeline.analysis.at_points import Point
from resample_pipeline.arrays import Floats, evenly_spaced
from resample_pipeline.data.simulation import World
from resample_pipeline.errors import ResampleError
from resample_pipeline.runner.curves.tables import Tables
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.runner.draws.resampled import sampler_of
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.problem import Problem
from resample_pipeline.runner.procedure import Procedure
from resample_pipeline.schemes.base import Purpose, stream
from resample_pipeline.workers.host import quiet_arithmetic
from resample_pipeline.workers.pool import Pool

STEPS, BAND_DRAWS, FAN_DRAWS, MOST_DOTS = 80, 400, 60, 2000


def of_fit(job: Job, candidates: list[int]) -> Tables:
    data, procedure, names = job.problem.data, job.procedure, job.problem.data.design.columns
    is_plane = len(names) == 2 and len(data.classes) == 2
    if not procedure or not procedure.family.uses_features or procedure.family.only_forecasts:
        return {}
    if data.level_codes or not (len(names) == 1 or is_plane):
        return {}
    shown = evenly_spaced(len(data), MOST_DOTS)
    target = (data.target == data.positive) * 1.0 if data.classes else data.target
    dots = {name: np.asarray(data.columns[name])[shown] for name in names} | {data.target_name: target[shown]}
    scatter: Tables = {"scatter": partial(pd.DataFrame, dots)}
    if is_plane:
        return scatter | {"boundary": cache(partial(_boundary, job.problem, procedure, candidates[0]))}
    has_band = job.inference.scheme and not job.inference.shuffling and not procedure.family.fits_logs
    return scatter | {"fit": cache(partial(_banded_curves if has_band else _curves, job, procedure, candidates))}


def _steps(problem: Problem) -> dict[str, Floats]:
    values = {name: np.asarray(problem.data.columns[name]) for name in problem.data.design.columns}
    return {name: np.linspace(np.nanmin(column), np.nanmax(column), STEPS) for name, column in values.items()}


def _truth(problem: Problem, columns: dict[str, Floats]) -> dict[str, Floats]:
    """The simulated mean or probability at these values, if they settle it."""
    simulation, rows = problem.roles.settings.simulate, len(next(iter(columns.values())))
    if not simulation or problem.data.target_name != "y":
        return {}
    world = World.sample(simulation.model_copy(update={"n": rows}), stream(0, Purpose.SIMULATION))
    try:
        truth = world.truth(columns)
    except ResampleError:  # it depends on a feature that the model lacks
        return {}
    return {"truth": 1 - truth if problem.data.positive == 0 else truth}


@quiet_arithmetic()
def _boundary(problem: Problem, procedure: Procedure, selected: int) -> pd.DataFrame:
    """The chance of the positive class over the plane: of the most and least flexible candidates, and the selected."""
    steps, order = _steps(problem), procedure.simplest_first.tolist()
    x, y = (axis.ravel() for axis in np.meshgrid(*steps.values()))
    columns, shown = dict(zip(steps, (x, y), strict=True)), list(dict.fromkeys([order[-1], selected, order[0]]))
    chances = procedure.fit(problem, problem.data, shown).predict_columns(columns, len(x))[..., problem.data.positive]
    truth = _truth(problem, columns)
    parts = [
        pd.DataFrame({"point": k, "x": x, "y": y, "fit": fit, **truth}) for k, fit in zip(shown, chances, strict=True)
    ]
    return pd.concat(parts, ignore_index=True)


@quiet_arithmetic()
def _curves(job: Job, procedure: Procedure, candidates: list[int]) -> pd.DataFrame:
    """Each candidate's fit along the feature."""
    problem = job.problem
    ((name, steps),) = _steps(problem).items()
    fits = procedure.fit(problem, problem.data, candidates).predict_columns({name: steps}, STEPS)
    fits = fits[..., problem.data.positive] if problem.data.classes else fits
    along = pd.DataFrame({"x": steps, "fit": np.nan, **_truth(problem, {name: steps})})
    parts = [along.assign(fit=fit, point=k) for k, fit in zip(candidates, fits, strict=True)]
    return pd.concat(parts, ignore_index=True).dropna(subset="fit")[["point", *along]]


@quiet_arithmetic()
def _banded_curves(job: Job, procedure: Procedure, candidates: list[int]) -> pd.DataFrame:
    """The same, with a pointwise band and some draws."""
    ((name, steps),) = _steps(job.problem).items()
    points: dict[str, Point] = {str(k): {name: step} for k, step in enumerate(steps.tolist())}
    plan = replace(job.inference, model=procedure.model(job.problem.data), points=points, statistics={}, effects=False)
    assert plan.scheme
    estimands, parts = Estimands(plan, candidates), []
    # A band for a model that is refitted draw by draw should cost little beside the job itself.
    draws = max(2, plan.scheme.draws // 10) if estimands.holds_gil else min(plan.scheme.draws, BAND_DRAWS)
    drawn = sampler_of(estimands, plan.scheme).draw(draws, plan.seeds[:1], Pool(job.config.execution.workers))
    for candidate, values in estimands.estimates().items():
        part = pd.DataFrame(
            {"point": candidate, "x": steps, "fit": values[-STEPS:], **_truth(job.problem, {name: steps})}
        )
        if candidate in drawn:
            lines, tail = pd.DataFrame(drawn[candidate].values[:, -STEPS:]), (1 - plan.level) / 2
            band = part.assign(low=lines.quantile(tail), high=lines.quantile(1 - tail))
            part = band.join(lines[:FAN_DRAWS].T.add_prefix("draw_"))
        parts.append(part)
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["point", "x", "fit"])
