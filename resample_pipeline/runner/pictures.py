"""The tables behind the pictures of a fit, for models of one numeric feature."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from resample_pipeline.data.design import Columns
from resample_pipeline.runner.estimating import draw
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.pool import Pool, quiet_arithmetic
from resample_pipeline.runner.sampler import Sampler
from resample_pipeline.runner.tables import Tables
from resample_pipeline.schemes.base import Scheme

STEPS, BAND_DRAWS, FAN_DRAWS, MOST_DOTS = 80, 400, 60, 2000


def of_fit(job: Job, points: list[int]) -> Tables:
    data = job.data
    if len(data.design.columns) != 1 or data.level_codes or not (job.family and job.family.uses_features):
        return {}
    (name,) = data.design.columns
    shown = np.linspace(0, len(data) - 1, min(len(data), MOST_DOTS)).astype(int)
    target = (data.target == data.positive) * 1.0 if data.classes else data.target
    return {
        "scatter": lambda: pd.DataFrame({name: np.asarray(data.columns[name])[shown], data.target_name: target[shown]}),
        "fit": cache(lambda: _fit(job, name, points)),
    }


def _fit(job: Job, name: str, points: list[int]) -> pd.DataFrame:
    """The fit at each grid point along the feature, with a pointwise band and some draws where there are draws."""
    values = np.asarray(job.data.columns[name])
    steps = np.linspace(np.nanmin(values), np.nanmax(values), STEPS)
    at: dict[str, Columns] = {str(k): {name: steps[k : k + 1]} for k in range(STEPS)}
    tail, parts = (1 - job.config.interval.level) / 2, []
    with quiet_arithmetic():
        sampler = Sampler(job, job.model_of(job.data), points, job.drawing or Scheme(name="none"), at, {})
        # A band for a model that is refitted draw by draw should cost little beside the job itself.
        most = BAND_DRAWS if not sampler.holds_gil else max(2, dict(job.drawing or {}).get("draws", 0) // 10)
        drawn = (
            draw(sampler, [job.seed], Pool(job.config.execution.workers), with_errors=False, most=most)
            if job.drawing
            else {}
        )
        for point, whole in sampler.estimates(with_errors=False).items():
            columns: dict[str, Any] = {"point": point, "x": steps, "fit": whole.values[0, -STEPS:]}
            if point in drawn:
                lines = pd.DataFrame(drawn[point].values[:, -STEPS:])
                columns |= {"low": lines.quantile(tail), "high": lines.quantile(1 - tail)}
                columns |= {f"draw_{k}": line for k, line in enumerate(lines.to_numpy()[:FAN_DRAWS])}
            parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["point", "x", "fit"])
