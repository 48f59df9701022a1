"""The honest error of a selected model, which its own place on the curve flatters."""

from functools import partial
from itertools import islice

import numpy as np

from resample_pipeline.analysis.error_intervals import wald
from resample_pipeline.analysis.selection import Corrected
from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.models.model import Model
from resample_pipeline.notes import Notes
from resample_pipeline.results import Assessment, number
from resample_pipeline.runner.curves.cross_validation import CrossValidation
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.runner.procedure import Procedure
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.splits import Splits
from resample_pipeline.workers.pool import Pool, Task

UNASSESSED = "One held-out unit cannot show how much selection flatters the error, so none is assessed."


def assess(
    plan: Validation,
    measured: CrossValidation,
    selected: int,
    ends: Floats,
    corrected: Corrected | None,
    pool: Pool,
    notes: Notes,
) -> Assessment | None:
    """The selected candidate's interval, `ends`, moved by the optimism that selection caused."""
    lead = measured.lead
    metric, loss, se = lead.metric, lead.loss[selected], lead.se[selected]
    if len(plan.procedure.candidates) == 1:
        return _assessment("none", metric, loss, ends)
    if plan.assessment == "nested":
        curve = _nested(plan, pool)
        if np.isfinite(assessed := curve.loss[0]):
            if (
                curve.folds.shape[1] != lead.curve.folds.shape[1]
            ):  # the luck of other splits must not undercut the curve
                assessed = max(assessed, np.nanmin(lead.loss))
            stretch = np.fmax(1, curve.se[0] / se) if se else 1
            return _assessment(
                "nested", metric, assessed, metric.report(assessed) + stretch * (ends - metric.report(loss))
            )
        notes.say("The training sets are too small for a nested assessment, so bbc stands in.")
    if not corrected:
        notes.say(UNASSESSED)
        return None
    return _assessment("bbc", metric, corrected.loss, metric.report(corrected.loss) + (ends - metric.report(loss)))


def _assessment(method: str, metric: Metric, loss: float, ends: Floats) -> Assessment:
    low, high = map(number, metric.clip(ends))
    return Assessment(method, metric.name, number(metric.clip(metric.report(loss))), low, high)


def _nested(plan: Validation, pool: Pool) -> Curve:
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
    curve = Curve(plan.procedure.metric, plan.problem.dependence, keeps_rows=False)
    for _, splits in plan.outer_loop:
        predictions = np.concatenate([predicted for _, predicted in islice(results, len(splits))])
        curve.add(HeldOut.of(model.data, splits, predictions[None]))
    return curve


def _select_and_predict(
    procedure: Procedure, scheme: SplitScheme, model: Model, leave_one_out: bool, split: Splits, seed: int
) -> Floats:
    candidate = procedure.select(model.data.take(split.training(0)), scheme, seed, leave_one_out=leave_one_out)
    if candidate is None:
        return np.full((len(split.held_out.flat), *model.class_axis), np.nan)
    path = model.path_of(candidate)
    return np.asarray(model.predict(split, path, seed).values[model.paths[path].index(candidate)])


def assess_on_test_set(plan: Validation, rows: Ints, selected: int, notes: Notes) -> tuple[Assessment, Curve, HeldOut]:
    """The selected candidate, fitted to the other rows and scored once on these."""
    data, metric = plan.problem.all_rows, plan.procedure.metric
    training = data.take(_training_rows(data, plan.scheme, rows), recode=False)
    fitted, test = plan.procedure.fit(plan.problem, training, [selected], notes), data.take(rows, recode=False)
    held_out = HeldOut.of_one_fit(data, rows, fitted.predict_columns(test.columns, len(test), test.groups, notes))
    curve = Curve(metric, plan.scheme.dependence(data))
    curve.add(held_out)
    if np.isnan(curve.loss[0]):
        why = fitted.fits.unfit.get(selected)
        notes.say(
            f"The test set gives no {metric.name}. {f'The model cannot be fitted: {why}.' if why else metric.undefined}"
        )
    ends = wald(
        metric, curve.loss, curve.se, plan.interval.level, curve.dependence, rows, is_weighted=data.weights is not None
    )
    return _assessment("test", metric, curve.loss[0], ends[:, 0]), curve, held_out


def _training_rows(data: Dataset, scheme: SplitScheme, test_rows: Ints) -> Ints:
    """In time it trains as the scheme does: short of the gap, and within the window."""
    if data.times is None or not scheme.dependence(data).is_ordered:
        return np.setdiff1d(np.arange(len(data)), test_rows)
    margins = scheme.margins()
    origin = max(data.times[test_rows].min() - margins.gap, 1)
    return np.flatnonzero((data.times < origin) & (data.times >= origin - (margins.window or origin)))
