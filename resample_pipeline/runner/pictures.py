"""The tables behind the pictures of a fit, for one numeric feature, or for two and two classes."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.design import Columns
from resample_pipeline.data.simulation import World
from resample_pipeline.errors import ResampleError
from resample_pipeline.runner.curves.tables import Tables
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.runner.draws.sampler import sampler_of
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.schemes.base import Purpose, stream
from resample_pipeline.workers.host import quiet_arithmetic
from resample_pipeline.workers.pool import Pool

STEPS, BAND_DRAWS, FAN_DRAWS, MOST_DOTS = 80, 400, 60, 2000


def of_fit(job: Job, candidates: list[int]) -> Tables:
    data, names = job.data, job.data.design.columns
    is_plane = len(names) == 2 and len(data.classes) == 2
    if not (len(names) == 1 or is_plane) or data.level_codes or not (job.family and job.family.uses_features):
        return {}
    shown = np.linspace(0, len(data) - 1, min(len(data), MOST_DOTS)).astype(int)
    target = (data.target == data.positive) * 1.0 if data.classes else data.target
    dots = {name: np.asarray(data.columns[name])[shown] for name in names} | {data.target_name: target[shown]}
    own = (
        {"boundary": lambda: _boundary(job, candidates)}
        if is_plane
        else {"fit": lambda: _fit(job, names[0], candidates)}
    )
    return {"scatter": lambda: pd.DataFrame(dots)} | {name: cache(table) for name, table in own.items()}


def _truth(job: Job, columns: dict[str, Floats]) -> dict[str, Floats]:
    """The simulated mean or probability at these values, if they settle it."""
    simulation, rows = job.config.data.simulate, len(next(iter(columns.values())))
    if not simulation or job.data.target_name != "y":
        return {}
    world = World.sample(simulation.model_copy(update={"n": rows}), stream(0, Purpose.SIMULATION))
    try:
        truth = world.truth(columns)
    except ResampleError:  # it depends on a feature that the model lacks
        return {}
    return {"truth": 1 - truth if job.data.positive == 0 else truth}


def _boundary(job: Job, candidates: list[int]) -> pd.DataFrame:
    """The chance of the positive class over the plane: at the most and least flexible points, and the selected."""
    values = [np.asarray(job.data.columns[name]) for name in job.data.design.columns]
    x, y = (own.ravel() for own in np.meshgrid(*(np.linspace(np.nanmin(own), np.nanmax(own), STEPS) for own in values)))
    columns, parts = dict(zip(job.data.design.columns, (x, y), strict=True)), []
    with quiet_arithmetic():
        model = job.model_of(job.data)
        new = model.encoder(columns, len(x))
        for candidate in dict.fromkeys([int(model.simplest_first[-1]), *candidates[:1], int(model.simplest_first[0])]):
            chances = model.refit(model.whole, [candidate], new, {})[0, :, job.data.positive]
            parts.append(pd.DataFrame({"point": candidate, "x": x, "y": y, "fit": chances} | _truth(job, columns)))
    return pd.concat(parts, ignore_index=True)


def _fit(job: Job, name: str, candidates: list[int]) -> pd.DataFrame:
    """The fit at each grid point along the feature, with a pointwise band and some draws where there are draws."""
    values = np.asarray(job.data.columns[name])
    steps = np.linspace(np.nanmin(values), np.nanmax(values), STEPS)
    at: dict[str, Columns] = {str(k): {name: steps[k : k + 1]} for k in range(STEPS)}
    tail, parts = (1 - job.config.interval.level) / 2, []
    with quiet_arithmetic():
        scheme, drawn = job.drawing, {}
        estimands = Estimands(
            job, job.model_of(job.data), candidates, (scheme or job.scheme).dependence(job.data), at, {}
        )
        if scheme:
            # A band for a model that is refitted draw by draw should cost little beside the job itself.
            draws = dict(scheme)["draws"]
            draws = max(2, draws // 10) if estimands.holds_gil else min(draws, BAND_DRAWS)
            drawn = sampler_of(estimands, scheme).draw(draws, [job.seed], Pool(job.config.execution.workers))
        for candidate, values in estimands.estimates().items():
            columns: dict[str, Any] = {"point": candidate, "x": steps, "fit": values[-STEPS:]}
            columns |= _truth(job, {name: steps})
            if candidate in drawn:
                lines = pd.DataFrame(drawn[candidate].values[:, -STEPS:])
                columns |= {"low": lines.quantile(tail), "high": lines.quantile(1 - tail)}
                columns |= {f"draw_{k}": line for k, line in enumerate(lines.to_numpy()[:FAN_DRAWS])}
            parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["point", "x", "fit"])
