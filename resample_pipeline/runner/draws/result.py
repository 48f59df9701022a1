"""A job's table of estimates: classical standard errors, and those from its draws."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtr

from resample_pipeline.analysis.draw_intervals import Distribution, monte_carlo_error
from resample_pipeline.arrays import Floats, Mask
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.grids import label
from resample_pipeline.notes import Notes
from resample_pipeline.results import Estimate, Fit, Params, Run, column_name, number
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.runner.draws.inference import Inference
from resample_pipeline.runner.draws.sampler import Block, Bootstrapper, sampler_of
from resample_pipeline.schemes.draw_base import DrawScheme
from resample_pipeline.workers.pool import Pool

MOST_LOST = 0.2  # a draw lacks any one unit about a third of the time
LOST_DRAWS = (
    "Some draws give no value for {names}, from an absent level, separation or a zero denominator. They are left "
    "out of those rows alone, and `draws` counts the rest."
)
UNDEFINED = "No value on the data themselves for {names}, so no standard error either."
STAND_IN = "The {method} interval is undefined for {{names}}, so percentile stands in."
LONE_UNIT = (
    "One {unit} alone determines {{names}}, so nothing measures its noise, and it gets no standard error, interval or "
    "p-value."
)
LONE_ROW = LONE_UNIT.format(unit="row") + " Merge rare levels, or trust the model's own variance: se_model."
SLOPES_VARY = (
    "The groups disagree on {names} far more than a random intercept allows, so these standard errors are too small. "
    "Use the pairs bootstrap, or covariance cr3."
)
HELD_FIXED = "The columns in {names} are held at their values here: only the fit varies."


@dataclass(frozen=True)
class Estimates:
    fits: list[Fit]
    rows: list[Estimate]
    draws: dict[str, Floats]


def with_estimates(run: Run, plan: Inference, candidates: dict[int, Params], pool: Pool, notes: Notes) -> Run:
    estimates = estimate(plan, candidates, pool, notes)
    run = replace(run, fits=estimates.fits, estimates=estimates.rows)
    if not plan.scheme:
        return run
    tables = {**run.tables, "draws": lambda: pd.DataFrame(estimates.draws)}
    return replace(run, drawing=plan.scheme.describe(plan.problem.data), tables=tables)


def estimate(plan: Inference, candidates: dict[int, Params], pool: Pool, notes: Notes) -> Estimates:
    estimands = Estimands(plan, list(candidates))
    if plan.scheme and plan.model and not estimands.quantities:
        raise ResampleError(
            f"model: {plan.model.family.name} cannot be fitted: {next(iter(estimands.unfit.values()))}."
        )
    for candidate, why in estimands.unfit.items() if plan.scheme else ():
        notes.say(f"No estimates for {label(candidates[candidate])}: {why}.")
    values, estimates, draws = estimands.estimates(), [], dict[str, Floats]()
    resampled = Resampled(plan, plan.scheme, estimands, pool) if plan.scheme else None
    for candidate in values:
        rows = _classical(estimands, candidate, values[candidate], candidates[candidate])
        if resampled:
            rows = resampled.fill(candidate, rows, values[candidate], notes)
            drawn = estimands.quantities[candidate].reported(resampled.drawn[candidate].values)
            draws |= {column_name(row.params, row.term): drawn[:, k] for k, row in enumerate(rows)}
        estimates += rows
    fits = [Fit(candidates[k], fit.r2, fit.sigma) for k, fit in sorted(estimands.fits.items())]
    return Estimates(fits, estimates, draws)


def _classical(estimands: Estimands, candidate: int, values: Floats, params: Params) -> list[Estimate]:
    """The estimates, with the model's own SE: exact for a coefficient, and by the delta method for the rest.

    There is none under weights, which that formula would take for precisions.
    """
    quantities, (se, p_values) = estimands.quantities[candidate], np.full((2, len(values)), np.nan)
    nulls, estimates = quantities.nulls(), quantities.reported(values)
    if (fit := estimands.fits.get(candidate)) and estimands.data.weights is None:
        se = np.where(quantities.reads_rows, np.nan, np.linalg.norm(estimands.slopes(candidate), axis=0))
        p_values = 2 * stdtr(min(fit.model_df, 1e12), -np.abs((values - nulls) / se))
    for k, exponential in quantities.exponentials.items():
        se[k] *= abs(estimates[k] - exponential.shift)
    figures = np.transpose([estimates, se, p_values, quantities.reported(nulls).round(9)]).tolist()
    return [
        Estimate(params, name, kind, number(value), se_model=number(error), p_model=number(p), null=null or None)
        for name, kind, (value, error, p, null) in zip(quantities.names, quantities.kinds, figures, strict=True)
    ]


class Resampled:
    """A job's draws, and what they say of each estimate."""

    def __init__(self, plan: Inference, scheme: DrawScheme, estimands: Estimands, pool: Pool) -> None:
        self.plan, self.scheme, self.estimands, self.method = plan, scheme, estimands, plan.interval
        self.sampler = sampler_of(estimands, scheme, with_errors=self.method in ("symmetric", "studentized"))
        self.drawn = self.sampler.draw(scheme.draws, plan.seeds, pool)
        self.jackknife: dict[int, Block] = {}
        # Without a fit to ask, only the jackknife shows whether many draws are lost for want of one unit.
        is_doubtful = any(
            candidate not in estimands.fits and np.isnan(drawn.values).mean(axis=0).max(initial=0) > MOST_LOST
            for candidate, drawn in self.drawn.items()
        )
        if (self.method == "bca" or is_doubtful) and isinstance(self.sampler, Bootstrapper):
            self.jackknife = self.sampler.jackknife(plan.seeds[0], pool)

    def _lone(self, candidate: int) -> Mask:
        """The quantities that one unit alone determines. A model of independent rows knows a lone row's noise."""
        estimands = self.estimands
        if self.scheme.trusts_model() and estimands.dependence.is_independent:
            return np.zeros(len(estimands.quantities[candidate].names), dtype=bool)
        if candidate in estimands.fits or not self.jackknife:
            return estimands.lone(candidate)
        return np.asarray(np.isnan(self.jackknife[candidate].values).any(axis=0))

    def fill(self, candidate: int, rows: list[Estimate], estimates: Floats, notes: Notes) -> list[Estimate]:
        sampler, drawn, quantities = self.sampler, self.drawn[candidate], self.estimands.quantities[candidate]
        dependence, lone, nulls = self.estimands.dependence, self._lone(candidate), quantities.nulls()
        jackknife_errors = np.full(len(rows), np.nan)
        if isinstance(sampler, Bootstrapper) and sampler.with_errors:
            jackknife_errors = sampler.jackknife_errors(candidate, estimates)
        if self.scheme.trusts_model() and candidate in self.estimands.fits:
            self._doubt_mixed_model(candidate, notes)
        filled, (df, stretches) = [], sampler.tails(candidate, self.plan.level)
        for k, (row, limits) in enumerate(zip(rows, quantities.ranges(), strict=True)):
            if row.estimate is None:
                notes.add(UNDEFINED, row.term, row.kind != "coefficient")
                filled.append(replace(row, draws=0))
                continue
            values = drawn.values[usable := np.isfinite(drawn.values[:, k]), k]
            notes.add(LOST_DRAWS, row.term, not usable.all() and not lone[k])
            notes.add(
                LONE_ROW if dependence.is_independent else LONE_UNIT.format(unit=dependence.unit), row.term, lone[k]
            )
            notes.add(HELD_FIXED, row.term, self.scheme.keeps_rows() and quantities.reads_rows[k])
            if lone[k] and not dependence.is_independent:
                row = replace(row, se_model=None, p_model=None)
            if len(values) < 2 or lone[k]:
                filled.append(replace(row, draws=len(values)))
                continue
            spread = values if drawn.tailed is None else drawn.tailed[np.isfinite(drawn.tailed[:, k]), k]
            jackknife = self.jackknife[candidate].values[:, k] if self.jackknife else None
            shape = Distribution(estimates[k], spread, float(values.std(ddof=1)), df, jackknife=jackknife)
            if drawn.errors is not None:
                shape = shape.studentised(jackknife_errors[k], drawn.errors[usable, k])
            served, *ends, p_value = shape.stretched(stretches[k]).interval(self.method, self.plan.level, nulls[k])
            notes.add(
                STAND_IN.format(method=self.method), row.term, served != self.method and not self.plan.is_automatic
            )
            bounds = np.clip(ends, *limits)
            if exponential := quantities.exponentials.get(k):
                values, bounds = exponential(values), np.sort(exponential(bounds))
            se, bias = float(values.std(ddof=1)), values.mean() - row.estimate
            row = replace(row, se=number(se), se_error=number(monte_carlo_error(values, se)), bias=number(bias))
            row = replace(row, ci_low=number(bounds[0]), ci_high=number(bounds[1]), interval=served)
            filled.append(replace(row, draws=len(values), p_value=p_value))
        return filled

    def _doubt_mixed_model(self, candidate: int, notes: Notes) -> None:
        fit = self.estimands.fits[candidate]
        if fit.mixed and self.estimands.dependence.is_grouped:
            roots = fit.covariance_root("cr3", None)[0], fit.model_root
            clustered, classical = (np.linalg.norm(fit.to_terms @ root, axis=1) for root in roots)
            for term in np.array(fit.terms)[clustered > 1.5 * classical]:
                notes.add(SLOPES_VARY, term)
