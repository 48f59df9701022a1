"""A job's table of estimates: classical standard errors, and those from its draws."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtr

from resample_pipeline.arrays import Floats
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.grids import label
from resample_pipeline.notes import Notes
from resample_pipeline.results import Estimate, Fit, Params, Run, column_name, number
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.runner.draws.inference import Inference
from resample_pipeline.runner.draws.permuted import Permuted
from resample_pipeline.runner.draws.resampled import Resampled
from resample_pipeline.workers.pool import Pool

MOST_UNASKED_ERRORS = 1500  # of the terms of many classes, whose covariance would take longer than their curve
STEPPED = "The prediction moves in steps along {names}, so each such effect is the mean slope across one SD."


@dataclass(frozen=True)
class Estimates:
    fits: list[Fit]
    rows: list[Estimate]
    draws: dict[str, Floats]
    drawing: str | None  # in words


def with_estimates(run: Run, plan: Inference, candidates: dict[int, Params], pool: Pool, notes: Notes) -> Run:
    estimates = estimate(plan, candidates, pool, notes)
    run = replace(run, fits=estimates.fits, estimates=estimates.rows)
    if not plan.scheme:
        return run
    tables = {**run.tables, "draws": lambda: _draws_table(estimates.draws)}
    return replace(run, drawing=estimates.drawing, tables=tables)


def _draws_table(draws: dict[str, Floats]) -> pd.DataFrame:
    """An exact test may have fewer draws than the test beside it."""
    return pd.DataFrame({name: pd.Series(values) for name, values in draws.items()})


def estimate(plan: Inference, candidates: dict[int, Params], pool: Pool, notes: Notes) -> Estimates:
    estimands = Estimands(plan, list(candidates))
    if plan.scheme and plan.model:
        for candidate, why in estimands.unfit.items():
            if not estimands.quantities:
                raise ResampleError(f"model: {plan.model.family.name} cannot be fitted: {why}.")
            notes.say(f"No estimates for {label(candidates[candidate])}: {why}.")
    values, estimates, draws = estimands.estimates(), [], dict[str, Floats]()
    for feature in estimands.effects.stepped:
        notes.add(STEPPED, feature)
    resampled = _drawn(plan, estimands, pool)
    for candidate in values:
        rows = _classical(plan, estimands, candidate, values[candidate], candidates[candidate])
        if resampled:
            rows = resampled.fill(candidate, rows, values[candidate], notes)
            drawn = resampled.draws(candidate)
            draws |= {column_name(rows[k].params, rows[k].term): drawn[k] for k in drawn}
        estimates += rows
    fits = [Fit(candidates[k], **fit.summary()) for k, fit in sorted(estimands.fits.items())]
    return Estimates(fits, estimates, draws, resampled.describe() if resampled else None)


def _drawn(plan: Inference, estimands: Estimands, pool: Pool) -> Resampled | Permuted | None:
    if plan.scheme and plan.shuffling:
        return Permuted(plan, plan.scheme, plan.shuffling, estimands, pool)
    return Resampled(plan, plan.scheme, estimands, pool) if plan.scheme else None


def _classical(plan: Inference, estimands: Estimands, candidate: int, values: Floats, params: Params) -> list[Estimate]:
    """The estimates, with the model's own SE: exact for a coefficient, and by the delta method for the rest."""
    quantities, (se, p_values) = estimands.quantities[candidate], np.full((2, len(values)), np.nan)
    nulls, estimates = quantities.nulls, quantities.reported(values)
    is_too_costly = not plan.scheme and len(estimands.data.classes) > 2 and len(values) > MOST_UNASKED_ERRORS
    if (fit := estimands.fits.get(candidate)) and plan.has_classical_errors and not is_too_costly:
        se = np.linalg.norm(estimands.slopes(candidate, fit.model_root), axis=0)
        se[quantities.reads_rows] = np.nan
        p_values = 2 * stdtr(fit.model_df, -np.abs((values - nulls) / se))
        se *= [scale.slope(value) for scale, value in zip(quantities.scales, values, strict=True)]
    figures = np.transpose([estimates, se, p_values, quantities.reported_nulls()]).tolist()
    return [
        Estimate(params, name, kind, number(value), se_model=number(error), p_model=number(p), null=null or None)
        for name, kind, (value, error, p, null) in zip(quantities.names, quantities.kinds, figures, strict=True)
    ]
