"""What a job's draws and its jackknife say of each estimate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from resample_pipeline.analysis.draw_intervals import Distribution, monte_carlo_error
from resample_pipeline.analysis.null_imposed import NullImposed
from resample_pipeline.analysis.quantities import ANY, Range
from resample_pipeline.analysis.scales import Scale
from resample_pipeline.analysis.t_interval import TInterval
from resample_pipeline.arrays import Floats, Mask
from resample_pipeline.notes import Notes
from resample_pipeline.results import KINDS, Estimate, number
from resample_pipeline.runner.draws.bootstrapper import Bootstrapper
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.runner.draws.few_units import FEW, uneven_shares
from resample_pipeline.runner.draws.inference import Inference
from resample_pipeline.runner.draws.sampler import Block, Sampler
from resample_pipeline.runner.draws.simulator import Simulator
from resample_pipeline.runner.draws.wild import null_imposed_tests
from resample_pipeline.schemes.draw_base import CoefficientDraws, DataDraws, DrawScheme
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
RARE_LEVEL = " Merge rare levels, or trust the model's own variance: se_model."
SHRUNKEN = (
    "No interval or p-value for {names}: the penalty pulls coefficients toward 0, and the draws do not show how far. "
    "For intervals that hold the true coefficients, use model=linear."
)
SLOPES_VARY = (
    "The groups disagree on {names} far more than a random intercept allows, so these standard errors are too small. "
    "Use the pairs bootstrap, or covariance cr3."
)
FEW_UNITS = "In effect, fewer than {count} {unit}s determine {{names}}, so the standard error is itself unsure. {so}"
WIDENED = "The interval and p-value allow for that."
NOT_WIDENED = "This interval may be too narrow: the default one, with covariance left at auto, allows for that."
HELD_FIXED = "The columns in {names} are held at their values here: only the fit varies."


@dataclass(frozen=True, eq=False)
class ClosedForms:
    """What is known of one candidate's quantities without their draws. Its dicts are by place."""

    dfbeta: Floats | None  # (units, quantities)
    lone: Mask  # those that one unit alone determines
    uneven: dict[int, Floats]  # the units' partial leverages, where a few hold nearly all
    normal: dict[int, float]  # the variances of those whose draws are normal
    intervals: Mapping[int, TInterval | NullImposed]


class Resampled:
    def __init__(self, plan: Inference, scheme: DrawScheme, estimands: Estimands, pool: Pool) -> None:
        self.plan, self.scheme, self.estimands, self.dependence = plan, scheme, estimands, plan.dependence
        self.covariance = scheme.named_covariance(estimands.data)
        self.classes = scheme.unit_strata(estimands.data, self.dependence)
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
        estimands, dependence = self.estimands, self.dependence
        quantities, drawn, filled = estimands.quantities[candidate], self.drawn[candidate], list(rows)
        known, drifts = self._closed_forms(candidate, estimates), estimands.drifts(candidate)
        lone_unit = LONE_UNIT.format(unit=dependence.unit)
        # A note lists only its first few names, so statistics and effects go before coefficients.
        for k in sorted(range(len(rows)), key=lambda k: KINDS.index(rows[k].kind)):
            row, values, is_lone = rows[k], drawn.values[np.isfinite(drawn.values[:, k]), k], known.lone[k]
            if row.estimate is None:
                notes.add(UNDEFINED, row.term, row.kind != "coefficient")
                filled[k] = replace(row, draws=0)
                continue
            notes.add(LOST_DRAWS, row.term, len(values) < len(drawn.values) and not is_lone)
            advice = RARE_LEVEL if dependence.is_independent and not quantities.reads_rows[k] else ""
            notes.add(lone_unit + advice, row.term, is_lone)
            notes.add(HELD_FIXED, row.term, self.scheme.keeps_rows() and (quantities.reads_rows[k] or drifts[k]))
            filled[k] = replace(row, draws=len(values))
            if is_lone and not dependence.is_independent:
                filled[k] = replace(filled[k], se_model=None, p_model=None)
            if len(values) < 2 or is_lone:
                continue
            filled[k] = _with_se(filled[k], quantities.scales[k], estimates[k], values, known.normal.get(k))
            if estimands.is_penalised and quantities.made_of_coefficients[k]:
                notes.add(SHRUNKEN, row.term)
            else:
                filled[k] = self._with_interval(filled[k], candidate, k, estimates[k], known, notes)
        self._doubt_mixed_model(candidate, notes)
        return filled

    def _with_interval(
        self, row: Estimate, candidate: int, k: int, estimate: float, known: ClosedForms, notes: Notes
    ) -> Estimate:
        quantities, method = self.estimands.quantities[candidate], self.plan.interval
        level, null = self.plan.level, quantities.nulls[k]
        if k in known.intervals:
            served = method
            *ends, p = known.intervals[k].interval(level, null, on_link=quantities.made_of_predictions[k])
        else:
            distribution = self._distribution(candidate, k, estimate, known.dfbeta)
            served, *ends, p = distribution.interval(WITHOUT_CLOSED_FORM.get(method, method), level, null)
            notes.add(STAND_IN.format(method=method), row.term, served == "percentile" and method != served)
        if k in known.uneven:
            is_widened = served in ("t", "wild") and not self.covariance
            sentence = FEW_UNITS.format(count=FEW, unit=self.dependence.unit, so=WIDENED if is_widened else NOT_WIDENED)
            notes.add(sentence, row.term, self.dependence.is_grouped or not is_widened)
        low, high = map(number, np.sort(quantities.scales[k](np.clip(ends, *quantities.ranges[k]))))
        return replace(row, ci_low=low, ci_high=high, interval=served, p_value=p)

    def _closed_forms(self, candidate: int, estimates: Floats) -> ClosedForms:
        estimands, method, dfbeta = self.estimands, self.plan.interval, None
        quantities, has_pivots = estimands.quantities[candidate], self.drawn[candidate].errors is not None
        if (method == "t" and not self.covariance) or has_pivots or quantities.reads_rows.any():
            dfbeta = estimands.dfbeta(candidate, estimands.fitted[candidate], estimates[None], estimands.whole)[0]
        lone, normal = self._lone(candidate, dfbeta), self.sampler.normal_variances(candidate)
        uneven = {} if self.scheme.trusts_model() else uneven_shares(estimands, candidate)
        intervals: Mapping[int, TInterval | NullImposed]
        if method == "t":
            intervals = self._t_intervals(candidate, estimates, dfbeta, uneven)
        elif method == "wild" and isinstance(self.sampler, Bootstrapper):
            places = [k for k in quantities.smooth if not lone[k]]
            intervals = null_imposed_tests(self.sampler, candidate, estimates, self.plan.seeds, places)
        else:  # normal draws have the t interval by any method
            df, _ = self.sampler.df_and_units(candidate)
            intervals = {k: TInterval(estimates[k], normal[k], df, ANY, self.dependence.count) for k in normal}
        return ClosedForms(dfbeta, lone, uneven, normal, intervals)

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

    def _t_intervals(
        self, candidate: int, estimates: Floats, dfbeta: Floats | None, uneven: dict[int, Floats]
    ) -> dict[int, TInterval]:
        """By place, for the smooth quantities whose variance has a closed form."""
        estimands, dependence = self.estimands, self.dependence
        smooth, fit = estimands.quantities[candidate].smooth, estimands.fits.get(candidate)
        if self.covariance and fit:
            root, df = fit.covariance_root(self.covariance, self.scheme.named_lags())
            variances = np.square(estimands.slopes(candidate, root)).sum(axis=0)
            intervals = {k: TInterval(estimates[k], variances[k], df, smooth[k], dependence.count) for k in smooth}
        else:
            assert dfbeta is not None
            intervals = {k: self._by_jackknife(estimates[k], dfbeta[:, k], smooth[k]) for k in smooth}
            intervals |= {k: intervals[k].allowing_for(uneven[k]) for k in uneven if k in smooth}
        return {k: interval for k, interval in intervals.items() if np.isfinite(interval.variance)}

    def _by_jackknife(self, estimate: float, dfbeta: Floats, limits: Range) -> TInterval:
        if strata := self.dependence.strata:
            return TInterval.in_strata(estimate, dfbeta, limits, strata)
        return TInterval.of_jackknife(estimate, dfbeta, limits, self.classes, in_time=self.dependence.is_ordered)

    def _doubt_mixed_model(self, candidate: int, notes: Notes) -> None:
        fit = self.estimands.fits.get(candidate)
        if self.scheme.trusts_model() and fit and fit.mixed and self.dependence.is_grouped:
            roots = fit.covariance_root("cr3", None)[0], fit.model_root
            clustered, classical = (np.linalg.norm(fit.to_terms @ root, axis=1) for root in roots)
            for term in np.array(fit.terms)[clustered > 1.5 * classical]:
                notes.add(SLOPES_VARY, term)


def sampler_of(estimands: Estimands, scheme: DrawScheme, *, with_errors: bool = False) -> Sampler:
    if isinstance(scheme, CoefficientDraws):
        return Simulator(estimands, scheme)
    return Bootstrapper(estimands, cast(DataDraws, scheme), with_errors=with_errors)


def _with_se(row: Estimate, scale: Scale, inner: float, draws: Floats, variance: float | None) -> Estimate:
    """From the draws of the inner value or, if they are normal with this `variance`, by the delta method."""
    if variance is not None:
        se, bias = scale.slope(inner) * np.sqrt(variance), scale.bias(inner, variance)
        return replace(row, se=number(se), se_error=0.0, bias=number(bias))
    reported = scale(draws)
    se, bias = float(reported.std(ddof=1)), reported.mean() - row.estimate
    return replace(row, se=number(se), se_error=number(monte_carlo_error(reported, se)), bias=number(bias))
