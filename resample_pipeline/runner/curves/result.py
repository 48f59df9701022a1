"""A job under a split scheme: the curve, the selected candidate, and its honest error."""

from dataclasses import replace
from functools import partial
from typing import get_args

import numpy as np

from resample_pipeline.analysis.adaptive import overlap_of
from resample_pipeline.analysis.selection import Corrected, Rule, bias_corrected
from resample_pipeline.errors import ResampleError
from resample_pipeline.notes import Notes
from resample_pipeline.results import Assessment, CurvePoint, Replicate, Run, Selected, Splitting, number
from resample_pipeline.runner.cross_validation import CrossValidation, cross_validate
from resample_pipeline.runner.curves import classes, remarks, tables
from resample_pipeline.runner.curves.assessment import assess
from resample_pipeline.runner.curves.horizons import with_horizons
from resample_pipeline.runner.curves.intervals import Intervals, intervals_of
from resample_pipeline.runner.curves.on_test_set import assess_on_test_set
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.runner.procedure import Choice
from resample_pipeline.schemes.base import Purpose, stream
from resample_pipeline.workers.pool import Pool


def measure(plan: Validation, pool: Pool) -> CrossValidation:
    return cross_validate(plan.model, plan.scheme, plan.seeds, plan.metrics, pool, decision=plan.procedure.decision)


def with_curve(run: Run, plan: Validation, measured: CrossValidation, pool: Pool, notes: Notes) -> tuple[Run, int]:
    """Also gives the selected candidate."""
    problem, procedure, scheme = plan.problem, plan.procedure, plan.scheme
    lead, candidates = measured.lead, procedure.candidates
    _refuse_empty(plan, measured)
    by_rule = {rule: int(procedure.choose(lead.loss, lead.se, rule)) for rule in get_args(Rule)}
    selected = by_rule[procedure.rule]
    choice = Choice(selected, measured.threshold(selected))
    notes.merge(measured.notes)
    remarks.on_curve(plan, measured, selected, by_rule["min"], notes)

    intervals, assessments = intervals_of(plan, measured, pool), list[Assessment]()
    corrected = _bias_corrected(plan, measured) if procedure.selects and plan.assessment != "none" else None
    long_tables = tables.of_curve(plan, measured, selected)
    if problem.data.classes:
        long_tables |= classes.of_candidate(plan, measured.first, selected, choice.threshold)
    test = None
    if problem.test_rows is not None:
        assessments, curves, test = assess_on_test_set(plan, problem.test_rows, choice, notes)
        long_tables |= tables.of_test_set(plan, curves, test, selected, candidates[selected])
    elif plan.assessment != "none":
        assessments = assess(plan, intervals, selected, corrected, pool, notes)

    picks = {rule: candidates[candidate] for rule, candidate in by_rule.items()}
    run = replace(
        run,
        question=scheme.question(problem.data),
        splitting=Splitting(
            problem.dependence.unit,
            plan.repeating_seeds,
            scheme.is_exhaustive,
            scheme.with_replacement,
            measured.training_share,
            overlap_of(test or measured.first),
        ),
        greater_is_better=lead.metric.is_score,
        curve=_curve_rows(plan, measured, intervals, corrected),
        replicates=_replicates(plan, measured),
        selected=Selected(candidates[selected], procedure.rule, picks, choice.threshold),
        assessment=assessments[0] if assessments else None,
        assessments=assessments,
        tables=long_tables,
    )
    return with_horizons(run, plan, measured.first, selected, test, notes), selected


def _bias_corrected(plan: Validation, measured: CrossValidation) -> Corrected | None:
    """Draws select as the job did, by its curve, and are scored where a threshold was not tuned."""
    procedure, lead = plan.procedure, measured.lead
    selecting = [] if lead.cross_fitted is lead.curve else [(lead.curve, lead.loss)]
    scoring = [(errors.cross_fitted, errors.cross_fitted_loss) for errors in measured.errors]
    curves, losses = zip(*selecting, *scoring, strict=True)
    corrected = bias_corrected(
        [curve.by_row.at(lead.curve.by_row.rows) for curve in curves],
        np.array(losses),
        lead.curve.row_weights(plan.problem.data.weights),
        lead.curve.row_dependence,
        partial(procedure.choose, se=lead.se, rule=procedure.rule),
        stream(procedure.seed, Purpose.ASSESSMENT),
    )
    return corrected and replace(corrected, losses=corrected.losses[len(selecting) :])


def _refuse_empty(plan: Validation, measured: CrossValidation) -> None:
    if not np.isnan(measured.lead.loss).all():
        return
    if why := next(iter(measured.unfit.values()), None):
        raise ResampleError(f"model: {plan.procedure.family.name} cannot be fitted: {why}.")
    metric = measured.lead.metric
    raise ResampleError(f"metrics: {metric.name} is undefined on these held-out rows. {metric.undefined}")


def _curve_rows(
    plan: Validation, measured: CrossValidation, intervals: list[Intervals], corrected: Corrected | None
) -> list[CurvePoint]:
    figures = []
    for errors, interval in zip(measured.errors, intervals, strict=True):
        metric, loss, curve = errors.metric, errors.loss, errors.curve
        fold_means = np.where(np.isnan(loss), np.nan, curve.average(metric.report(curve.folds)))
        shown = [metric.report(loss), metric.report_spread(loss, errors.se), *interval.ends, fold_means]
        figures.append(np.transpose([*shown, metric.report(errors.training)]).tolist())
    rows = []
    for candidate, params in enumerate(plan.procedure.candidates):
        chosen = float(corrected.chosen[candidate]) if corrected and len(corrected.chosen) > 1 else None
        for metric, interval, by_candidate in zip(plan.metrics, intervals, figures, strict=True):
            value, se, low, high, fold_mean, train = map(number, by_candidate[candidate])
            method = None if low is None else interval.methods[candidate]
            point = partial(CurvePoint, chosen=chosen, decision_threshold=measured.threshold(candidate))
            rows.append(point(params, metric.name, value, se, low, high, method, fold_mean, train))
    return rows


def _replicates(plan: Validation, measured: CrossValidation) -> list[Replicate]:
    repeats = list(range(len(measured.seeds) // len(plan.seeds))) * len(plan.seeds)
    values = {errors.metric.name: errors.metric.report(errors.curve.repeats).tolist() for errors in measured.errors}
    return [
        Replicate(params, name, seed, repeat, number(value))
        for candidate, params in enumerate(plan.procedure.candidates)
        for name in values
        for seed, repeat, value in zip(measured.seeds, repeats, values[name][candidate], strict=True)
    ]
