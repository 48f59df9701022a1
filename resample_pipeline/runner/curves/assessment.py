"""The honest error of a selected model, which its own place on the curve flatters."""

from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from resample_pipeline.analysis.adaptive import Adaptive, as_sampled
from resample_pipeline.analysis.error_intervals import wald
from resample_pipeline.analysis.selection import Corrected
from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.metrics.held_out import HeldOut, decided
from resample_pipeline.models.ahead import ahead_of
from resample_pipeline.models.model import Model
from resample_pipeline.notes import Notes
from resample_pipeline.results import Assessment, number
from resample_pipeline.runner.curves.intervals import Intervals
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.runner.procedure import Choice, Procedure
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.splits import Sets, Splits
from resample_pipeline.workers.pool import Pool, Task

UNASSESSED = "One held-out unit cannot show how much selection flatters the error, so none is assessed."


def assess(
    plan: Validation, intervals: list[Intervals], selected: int, corrected: Corrected | None, pool: Pool, notes: Notes
) -> list[Assessment]:
    """By each metric. The selection is by the first."""
    method, lead, se = plan.assessment, intervals[0].errors, np.zeros(len(intervals))
    if not plan.procedure.selects:
        return [_assessment("none", one.errors.metric, one.errors.loss[0], one.ends[:, 0]) for one in intervals]
    curves = _nested(plan, pool) if method == "nested" else []
    if curves and np.isfinite(curves[0].loss[0]):
        losses, se = np.array([(curve.loss[0], curve.se[0]) for curve in curves]).T
        # The luck of other splits than the curve's must not undercut it.
        if plan.scheme.with_replacement or curves[0].folds.shape[1] != lead.curve.folds.shape[1]:
            losses[0] = lead.metric.worse(losses[0], lead.loss[int(plan.procedure.choose(lead.loss, lead.se, "min"))])
    elif corrected:
        notes.add("The training sets are too small for a nested assessment, so bbc stands in.", count=bool(curves))
        method, losses = "bbc", corrected.losses
    else:
        notes.say(UNASSESSED)
        return []
    return [
        _assessment(method, one.errors.metric, loss, one.after_selection(selected, loss, least, plan.interval.level))
        for one, loss, least in zip(intervals, losses, se, strict=True)
    ]


def _assessment(method: str, metric: Metric, loss: float, ends: Floats) -> Assessment:
    value, low, high = map(number, metric.clip([metric.report(loss), *ends]))
    return Assessment(method, metric.name, value, low, high, metric.is_score)


def _nested(plan: Validation, pool: Pool) -> list[Curve]:
    """Runs the whole selection inside each outer training set, and scores its pick on the rows held out."""
    count = sum(len(splits) for _, splits in plan.outer_loop)
    tasks = (
        Task((splits.take(slice(k, k + 1)), seed), 1 / count)
        for seed, splits in plan.outer_loop
        for k in range(len(splits))
    )
    model = plan.model if plan.outer_loop[0][1].leave_one_out else plan.strict_model()
    model.shortcuts  # noqa: B018  made once, before the workers share them
    work = partial(_select_and_predict, plan.procedure, plan.scheme, model, plan.model.leave_one_out)
    results = pool.map(work, tasks, "assessing", holds_gil=model.holds_gil)
    dependence = as_sampled(plan.problem.dependence) if plan.interval.method == "adaptive" else plan.problem.dependence
    curves = [Curve(metric, dependence, keeps_rows=False) for metric in plan.metrics]
    for _, splits in plan.outer_loop:
        predictions = np.concatenate([predicted for _, predicted in islice(results, len(splits))])
        held_out = HeldOut.of(model.data, splits, predictions[None])
        for curve in curves:
            curve.add(held_out)
    return curves


def _select_and_predict(
    procedure: Procedure, scheme: SplitScheme, model: Model, leave_one_out: bool, split: Splits, seed: int
) -> Floats:
    predictions, threshold = np.full((len(split.held_out.flat), *model.class_axis), np.nan), np.nan
    if choice := procedure.select(model.data.take(split.training(0)), scheme, seed, leave_one_out=leave_one_out):
        path, threshold = model.path_of(choice.candidate), choice.threshold or 0
        predictions = model.predict(split, path, seed).values[model.paths[path].index(choice.candidate)]
    return decided(predictions, model.data.positive, threshold) if procedure.decision.has_threshold else predictions


def assess_on_test_set(
    plan: Validation, rows: Ints, choice: Choice, notes: Notes
) -> tuple[list[Assessment], list[Curve], HeldOut]:
    """The selected candidate, fitted to the other rows and scored once on these."""
    data, level, selected = plan.problem.all_rows, plan.interval.level, choice.candidate
    training = data.take(_training_rows(data, plan.scheme, rows), recode=False)
    (fitted,) = plan.procedure.fit(plan.problem, training, [selected], notes).parts
    split, test = _test_split(data, plan.scheme, rows), data.take(rows, recode=False)
    ahead = ahead_of(replace(data, design=fitted.encoder.design), split, fitted.encoder)
    features = fitted.encoded(test.columns, len(test), test.groups, notes)
    held_out = HeldOut.of(data, split, fitted.fits(ahead or features)).at(choice.threshold)
    assessments, curves = [], [Curve(metric, plan.scheme.dependence(data)) for metric in plan.metrics]
    for curve in curves:
        curve.add(held_out)
        metric, why = curve.metric, fitted.fits.unfit.get(selected)
        if np.isnan(curve.loss[0]):
            cause = f"The model cannot be fitted: {why}." if why else metric.undefined
            notes.say(f"The test set gives no {metric.name}. {cause}")
        if plan.interval.method == "adaptive":
            ends = Adaptive.of(curve, data, np.full(1, np.nan), 1).ends(curve.loss, level)
        else:
            ends = wald(
                metric, curve.loss, curve.se, level, curve.dependence, rows, is_weighted=data.weights is not None
            )
        assessments.append(_assessment("test", metric, curve.loss[0], ends[:, 0]))
    return assessments, curves, held_out


def _test_split(data: Dataset, scheme: SplitScheme, rows: Ints) -> Splits:
    """In time, the one fit forecasts the test rows a horizon at a time, or all at once if the scheme has none."""
    held_out = Sets.consecutive(rows, [len(rows)])
    if data.times is None or not scheme.dependence(data).is_ordered:
        return Splits(len(data), held_out, held_out)
    margins, times = scheme.margins(), data.times[rows]
    origins = times - (times - times.min()) % (margins.horizon or len(data)) - margins.gap
    return Splits(len(data), held_out, held_out, origins=Sets.consecutive(origins.clip(1), [len(rows)]))


def _training_rows(data: Dataset, scheme: SplitScheme, test_rows: Ints) -> Ints:
    """In time it trains as the scheme does: short of the gap, and within the window."""
    if data.times is None or not scheme.dependence(data).is_ordered:
        return np.setdiff1d(np.arange(len(data)), test_rows)
    margins = scheme.margins()
    origin = max(data.times[test_rows].min() - margins.gap, 1)
    return np.flatnonzero((data.times < origin) & (data.times >= origin - (margins.window or origin)))
