"""A job under a split scheme: the curve, the selected point, and its honest error."""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from resample_pipeline.analysis.selection import Corrected, Rule, bias_corrected, select
from resample_pipeline.arrays import Floats
from resample_pipeline.errors import ResampleError
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.notes import Notes
from resample_pipeline.results import Assessment, CurvePoint, Replicate, Selected, number
from resample_pipeline.runner.curves import assessment as assessing
from resample_pipeline.runner.curves import diagnostics, remarks, tables
from resample_pipeline.runner.curves.cross_validation import Trace, trace
from resample_pipeline.runner.curves.intervals import Bounds, bounds, wald
from resample_pipeline.runner.planning import choices
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.schemes.base import Purpose, SplitScheme, stream
from resample_pipeline.workers.pool import Pool


@dataclass(frozen=True)
class Curved:
    candidate: int
    fields: dict[str, Any]  # of the job's Run
    tables: dict[str, Any]


def run_curve(job: Job, scheme: SplitScheme, pool: Pool, notes: Notes) -> Curved:
    model, lead = job.model, job.metrics[0]
    traced = trace(model, scheme, job.config.seeds, job.metrics, pool)
    loss, se = traced.loss[lead.name], traced.se[lead.name]
    if np.isnan(loss).all():
        if traced.unfit:
            raise ResampleError(f"model: {model.family.name} cannot be fitted: {next(iter(traced.unfit.values()))}.")
        raise ResampleError(f"metrics: {lead.name} is undefined on these held-out rows. {remarks.why_undefined(lead)}")
    by_rule = {rule: int(select(loss, se, model.simplest_first, rule)) for rule in get_args(Rule)}
    candidate = by_rule[job.config.select]
    notes.merge(traced.notes)
    remarks.on_curve(job, scheme, traced, candidate, by_rule["min"], notes)

    intervals, corrected = bounds(job, traced, pool), None
    if len(model.candidates) > 1 and job.config.assessment.method != "none":
        rng, order = stream(job.seed, Purpose.ASSESSMENT), model.simplest_first
        corrected = bias_corrected(
            traced.lead.by_row, loss, se, job.data.weights, job.dependence, order, job.config.select, rng
        )
    splits, predicted = traced.first
    long_tables = tables.of_curve(job, traced, candidate) | diagnostics.of_point(job, splits, predicted[candidate])
    assessment: Assessment | None
    if job.with_test:
        test, predictions = assessing.on_test_set(job, candidate, notes)
        long_tables |= tables.of_test_set(job, test, predictions, candidate)
        assessment = _assessment(
            "test", test, test.loss[0], wald(job, test, test.loss, test.se, job.with_test[1])[:, 0]
        )
    else:
        assessment = _assess(job, scheme, traced, candidate, intervals[lead.name], corrected, pool, notes)
    fields = {
        "question": scheme.question(job.data),
        "greater_is_better": lead.is_score,
        "pairing": job.pairing(),
        "curve": _curve_rows(job, traced, intervals, corrected),
        "replicates": _replicates(job, traced),
        "selected": Selected(
            model.candidates[candidate], job.config.select, {rule: model.candidates[k] for rule, k in by_rule.items()}
        ),
        "assessment": assessment,
    }
    return Curved(candidate, fields, long_tables)


def _assess(
    job: Job,
    scheme: SplitScheme,
    traced: Trace,
    candidate: int,
    interval: Bounds,
    corrected: Corrected | None,
    pool: Pool,
    notes: Notes,
) -> Assessment | None:
    """The selected point's own interval, moved by the optimism that selection caused."""
    if job.config.assessment.method == "none":
        return None
    metric = job.metrics[0]
    own, own_se = traced.loss[metric.name][candidate], traced.se[metric.name][candidate]
    method, loss, stretch = "none", own, 1.0
    if len(job.model.candidates) > 1:
        outer, first = assessing.Outer.of(job, scheme), traced.first[0]
        inner = 25 if scheme.name == "out_of_bag" else 10 if job.leaves_one_row_out else len(first) // first.repeats + 1
        if choices.assessment(job, len(outer) * inner) == "nested":
            curve = assessing.nested(job, outer, pool)
            if np.isfinite(curve.loss[0]):
                method, loss, stretch = ("nested", curve.loss[0], np.fmax(1, curve.se[0] / own_se if own_se else 1))
                if len(outer) != traced.lead.folds.shape[1]:  # the luck of other splits must not undercut the curve
                    loss = max(loss, np.nanmin(traced.loss[metric.name]))
            elif job.config.assessment.method == "nested":
                notes.say("The training sets are too small for a nested assessment, so bbc stands in.")
        if method == "none" and corrected:
            method, loss = "bbc", corrected.loss
        elif method == "none":
            notes.say("One held-out unit cannot show how much selection flatters the error, so none is assessed.")
            return None
    ends = metric.report(loss) + stretch * (interval.ends[:, candidate] - metric.report(own))
    return _assessment(method, traced.lead, loss, ends if method != "none" else interval.ends[:, candidate])


def _assessment(method: str, curve: Curve, loss: float, ends: Floats) -> Assessment:
    metric = curve.metric
    return Assessment(method, metric.name, number(metric.clip(metric.report(loss))), *map(number, metric.clip(ends)))


def _curve_rows(job: Job, traced: Trace, intervals: dict[str, Bounds], corrected: Corrected | None) -> list[CurvePoint]:
    columns = {}
    for name, curve in traced.curves.items():
        metric, loss = curve.metric, traced.loss[name]
        of_folds = np.where(np.isnan(loss), np.nan, curve.average(metric.report(curve.folds)))
        shown = [metric.report(loss), metric.report_spread(loss, traced.se[name]), *intervals[name].ends]
        columns[name] = np.transpose([*shown, of_folds, metric.report(traced.train[name])]).tolist()
    rows = []
    for candidate, params in enumerate(job.model.candidates):
        for name in traced.curves:
            value, se, low, high, fold_mean, train = map(number, columns[name][candidate])
            method = None if low is None else intervals[name].methods[candidate]
            chosen = float(corrected.chosen[candidate]) if corrected else None
            rows.append(CurvePoint(params, name, value, se, low, high, method, fold_mean, train, chosen=chosen))
    return rows


def _replicates(job: Job, traced: Trace) -> list[Replicate]:
    repeats = list(range(len(traced.seeds) // len(job.config.seeds))) * len(job.config.seeds)
    values = {name: curve.metric.report(curve.repeats).tolist() for name, curve in traced.curves.items()}
    return [
        Replicate(params, name, seed, repeat, number(value))
        for candidate, params in enumerate(job.model.candidates)
        for name in traced.curves
        for seed, repeat, value in zip(traced.seeds, repeats, values[name][candidate], strict=True)
    ]
