"""What a job's draws and its jackknife say of each estimate."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from resample_pipeline.analysis.draw_intervals import Distribution, monte_carlo_error
from resample_pipeline.analysis.null_imposed import NullImposed
from resample_pipeline.analysis.quantities import ANY
from resample_pipeline.analysis.t_interval import TInterval
from resample_pipeline.arrays import Floats, Mask
from resample_pipeline.notes import Notes
from resample_pipeline.results import KINDS, Estimate, number
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.runner.draws.inference import Inference
from resample_pipeline.runner.draws.sampler import Block, Bootstrapper, sampler_of
from resample_pipeline.runner.draws.wild import null_imposed_tests
from resample_pipeline.schemes.draw_base import DrawScheme
from resample_pipeline.workers.pool import Pool

MOST_LOST = 0.2  # a draw lacks any one unit about a third of the time
WITHOUT_CLOSED_FORM = {"t": "expanded", "wild": "expanded"}  # the method for a quantity that is not smooth
LOST_DRAWS = (
    "Some draws give no value for {names}, from an absent level, separation or a zero denominator. They are left "
    "out of those rows alone, and `draws` counts the rest."
)
UNDEFINED = "No value on the data themselves for {names}, so no standard error or p-value either."
STAND_IN = "The {method} interval is undefined for {{names}}, so percentile stands in."
LONE_UNIT = (
    "One {unit} alone determines {{names}}, so nothing measures its noise, and it gets no standard error, interval or "
    "p-value."
)
LONE_ROW = LONE_UNIT.format(unit="row") + " Merge rare levels, or trust the model's own variance: se_model."
SHRUNKEN = (
    "No interval or p-value for {names}: the penalty pulls coefficients toward 0, and the draws do not show how far. "
    "For intervals that hold the true coefficients, use model=linear."
)
SLOPES_VARY = (
    "The groups disagree on {names} far more than a random intercept allows, so these standard errors are too small. "
    "Use the pairs bootstrap, or covariance cr3."
)
HELD_FIXED = "The columns in {names} are held at their values here: only the fit varies."


class Resampled:
    def __init__(self, plan: Inference, scheme: DrawScheme, estimands: Estimands, pool: Pool) -> None:
        self.plan, self.scheme, self.estimands, self.dependence = plan, scheme, estimands, plan.dependence
        self.covariance = scheme.named_covariance(estimands.data)
        self.sampler = sampler_of(estimands, scheme, with_errors=plan.interval in ("symmetric", "studentized"))
        self.drawn = self.sampler.draw(scheme.draws, plan.seeds, pool)
        self.jackknife: dict[int, Block] = {}
        # With no fit to ask, only refits show whether a statistic loses many draws for want of one unit.
        is_doubtful = any(
            (np.isnan(drawn.values[:, estimands.quantities[candidate].reads_rows]).mean(axis=0) > MOST_LOST).any()
            for candidate, drawn in self.drawn.items()
        )
        if (plan.interval == "bca" or is_doubtful) and isinstance(self.sampler, Bootstrapper):
            self.jackknife = self.sampler.jackknife(plan.seeds[0], pool)

    def describe(self) -> str:
        return self.scheme.describe(self.plan.problem.data)

    def draws(self, candidate: int) -> dict[int, Floats]:
        """By place, each quantity in every draw."""
        return dict(enumerate(self.estimands.quantities[candidate].reported(self.drawn[candidate].values).T))

    def fill(self, candidate: int, rows: list[Estimate], estimates: Floats, notes: Notes) -> list[Estimate]:
        estimands, dependence, method = self.estimands, self.dependence, self.plan.interval
        quantities, drawn, filled = estimands.quantities[candidate], self.drawn[candidate], list(rows)
        dfbeta = None
        if (method == "t" and not self.covariance) or drawn.errors is not None or quantities.reads_rows.any():
            dfbeta = estimands.dfbeta(candidate, estimands.fitted[candidate], estimates[None], estimands.whole)[0]
        lone, drifts = self._lone(candidate, dfbeta), estimands.drifts(candidate)
        lone_unit = LONE_ROW if dependence.is_independent else LONE_UNIT.format(unit=dependence.unit)
        normal = self.sampler.normal_variances(candidate)
        intervals = self._closed_forms(candidate, estimates, dfbeta, lone, normal)
        # A note lists only its first few names, so statistics and effects go before coefficients.
        for k in sorted(range(len(rows)), key=lambda k: KINDS.index(rows[k].kind)):
            row, values = rows[k], drawn.values[np.isfinite(drawn.values[:, k]), k]
            if row.estimate is None:
                notes.add(UNDEFINED, row.term, row.kind != "coefficient")
                filled[k] = replace(row, draws=0)
                continue
            notes.add(LOST_DRAWS, row.term, len(values) < len(drawn.values) and not lone[k])
            notes.add(lone_unit, row.term, lone[k])
            notes.add(HELD_FIXED, row.term, self.scheme.keeps_rows() and (quantities.reads_rows[k] or drifts[k]))
            filled[k] = replace(row, draws=len(values))
            if lone[k] and not dependence.is_independent:
                filled[k] = replace(filled[k], se_model=None, p_model=None)
            if len(values) < 2 or lone[k]:
                continue
            scale = quantities.scales[k]
            if k in normal:
                (se, bias), noise = scale.sd_and_bias(estimates[k], normal[k]), 0.0
            else:
                reported = scale(values)
                se, bias = float(reported.std(ddof=1)), reported.mean() - row.estimate
                noise = monte_carlo_error(reported, se)
            filled[k] = replace(filled[k], se=number(se), se_error=number(noise), bias=number(bias))
            if estimands.is_penalised and quantities.made_of_coefficients[k]:
                notes.add(SHRUNKEN, row.term)
                continue
            level, null = self.plan.level, quantities.nulls[k]
            if k in intervals:
                served = method
                *ends, p = intervals[k].interval(level, null, on_link=quantities.made_of_predictions[k])
            else:
                distribution = self._distribution(candidate, k, estimates[k], dfbeta)
                served, *ends, p = distribution.interval(WITHOUT_CLOSED_FORM.get(method, method), level, null)
                notes.add(STAND_IN.format(method=method), row.term, served == "percentile" and method != served)
            low, high = map(number, np.sort(scale(np.clip(ends, *quantities.ranges[k]))))
            filled[k] = replace(filled[k], ci_low=low, ci_high=high, interval=served, p_value=p)
        self._doubt_mixed_model(candidate, notes)
        return filled

    def _closed_forms(
        self, candidate: int, estimates: Floats, dfbeta: Floats | None, lone: Mask, normal: dict[int, float]
    ) -> Mapping[int, TInterval | NullImposed]:
        """By place, the intervals that are not read off the draws. Those of `normal` draws are t by any method."""
        if self.plan.interval == "t":
            return self._t_intervals(candidate, estimates, dfbeta)
        if self.plan.interval == "wild" and isinstance(self.sampler, Bootstrapper):
            places = [k for k in self.estimands.quantities[candidate].smooth if not lone[k]]
            return null_imposed_tests(self.sampler, candidate, estimates, self.plan.seeds, places)
        df, _ = self.sampler.df_and_units(candidate)
        return {k: TInterval(estimates[k], variance, df, ANY, self.dependence.count) for k, variance in normal.items()}

    def _distribution(self, candidate: int, k: int, estimate: float, dfbeta: Floats | None) -> Distribution:
        drawn = self.drawn[candidate]
        usable = np.isfinite(drawn.values[:, k])
        jackknife = self.jackknife[candidate].values[:, k] if self.jackknife else None
        distribution = Distribution(estimate, drawn.values[usable, k], *self.sampler.df_and_units(candidate), jackknife)
        if dfbeta is None or drawn.errors is None:
            return distribution
        se = self.dependence.jackknife_se(dfbeta[None, :, [k]], np.ones((1, len(dfbeta)))).item()
        return distribution.studentised(se, drawn.errors[usable, k])

    def _lone(self, candidate: int, dfbeta: Floats | None) -> Mask:
        """The quantities that one unit alone determines. A model of independent rows knows a lone row's noise."""
        reads_rows = self.estimands.quantities[candidate].reads_rows
        if self.covariance == "model" and self.dependence.is_independent:
            return np.zeros_like(reads_rows)
        lone = self.estimands.lone(candidate)
        for left_out in (dfbeta, self.jackknife[candidate].values if self.jackknife else None):
            if left_out is not None:
                lone |= reads_rows & np.isnan(left_out).any(axis=0) & ~np.isnan(left_out).all(axis=0)
        return lone

    def _t_intervals(self, candidate: int, estimates: Floats, dfbeta: Floats | None) -> dict[int, TInterval]:
        """By place, for the smooth quantities whose variance has a closed form."""
        estimands, dependence = self.estimands, self.dependence
        smooth, fit = estimands.quantities[candidate].smooth, estimands.fits.get(candidate)
        if self.covariance and fit:
            root, df = fit.covariance_root(self.covariance, self.scheme.named_lags())
            variances = np.square(estimands.slopes(candidate, root)).sum(axis=0)
            intervals = {k: TInterval(estimates[k], variances[k], df, smooth[k], dependence.count) for k in smooth}
        elif dependence.strata:
            assert dfbeta is not None
            intervals = {
                k: TInterval.in_strata(estimates[k], dfbeta[:, k], smooth[k], dependence.strata) for k in smooth
            }
        else:
            assert dfbeta is not None
            strata, in_time = self.scheme.unit_strata(estimands.data, dependence), dependence.is_ordered
            intervals = {
                k: TInterval.of_jackknife(estimates[k], dfbeta[:, k], smooth[k], strata, in_time=in_time)
                for k in smooth
            }
        return {k: interval for k, interval in intervals.items() if np.isfinite(interval.variance)}

    def _doubt_mixed_model(self, candidate: int, notes: Notes) -> None:
        fit = self.estimands.fits.get(candidate)
        if self.scheme.trusts_model() and fit and fit.mixed and self.dependence.is_grouped:
            roots = fit.covariance_root("cr3", None)[0], fit.model_root
            clustered, classical = (np.linalg.norm(fit.to_terms @ root, axis=1) for root in roots)
            for term in np.array(fit.terms)[clustered > 1.5 * classical]:
                notes.add(SLOPES_VARY, term)
