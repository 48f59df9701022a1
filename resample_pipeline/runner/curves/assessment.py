"""The honest error of a selected model, which its own place on the curve flatters."""

from functools import partial
from itertools import islice

import numpy as np

from resample_pipeline.analysis.adaptive import as_sampled
from resample_pipeline.analysis.selection import Corrected
from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.models.base import Refits
from resample_pipeline.notes import Notes
from resample_pipeline.results import Assessment, number
from resample_pipeline.runner.cross_validation import Chunk, predict
from resample_pipeline.runner.curves.intervals import Intervals
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.runner.procedure import Procedure
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.workers.pool import Pool, Task

FEW_CELLS = 50_000  # of features: a fast path on so few is mostly Python, which threads only hold up
UNASSESSED = "One held-out unit cannot show how much selection flatters the error, so none is assessed."


def assess(
    plan: Validation, intervals: list[Intervals], selected: int, corrected: Corrected | None, pool: Pool, notes: Notes
) -> list[Assessment]:
    """By each metric. The selection is by the first."""
    method, lead, se = plan.assessment, intervals[0].errors, np.zeros(len(intervals))
    if not plan.procedure.selects:
        return [assessment_of("none", one.errors.metric, one.errors.loss[0], one.ends[:, 0]) for one in intervals]
    curves = _nested(plan, pool) if method == "nested" else []
    if curves and np.isfinite(curves[0].loss[0]):
        losses, se = np.array([(curve.loss[0], curve.se[0]) for curve in curves]).T
        # The luck of other splits than the curve's must not undercut it.
        if plan.scheme.with_replacement or curves[0].folds.shape[1] != lead.curve.folds.shape[1]:
            losses[0] = lead.metric.worse(losses[0], lead.loss[int(plan.procedure.choose(lead.loss, lead.se, "min"))])
    elif corrected:
        if method == "nested":
            notes.say("The training sets are too small for a nested assessment, so bbc stands in.")
        method, losses = "bbc", corrected.losses
    else:
        notes.say(UNASSESSED)
        return []
    return [
        assessment_of(method, one.errors.metric, loss, one.after_selection(selected, loss, least, plan.interval.level))
        for one, loss, least in zip(intervals, losses, se, strict=True)
    ]


def assessment_of(method: str, metric: Metric, loss: float, ends: Floats) -> Assessment:
    value, low, high = map(number, metric.clip([metric.report(loss), *ends]))
    return Assessment(method, metric.name, value, low, high, metric.is_score)


def _nested(plan: Validation, pool: Pool) -> list[Curve]:
    """Runs the whole selection inside each outer training set, and scores its pick on the rows held out."""
    model = plan.model if plan.outer_loop[0][1].leave_one_out else plan.strict_model()
    if model.family.refits is not Refits.PLAINLY and model.features.x.size < FEW_CELLS:
        pool = pool.alone()
    count = sum(len(splits) for _, splits in plan.outer_loop)
    chunks = [Chunk(splits, seed, len(splits) / count) for seed, splits in plan.outer_loop]
    tasks = (Task((one.splits.training(k), one.seed), 1 / count) for one in chunks for k in range(len(one.splits)))
    work = partial(_select, plan.procedure, plan.scheme, model.data, plan.model.leave_one_out)
    choices = iter([choice for _, choice in pool.map(work, tasks, "assessing", holds_gil=model.holds_gil)])

    dependence = as_sampled(plan.problem.dependence) if plan.interval.method == "adaptive" else plan.problem.dependence
    curves = [Curve(metric, dependence, keeps_rows=False) for metric in plan.metrics]
    for chunk, predicted in predict(model, chunks, pool, "resampling"):
        picks = np.array(list(islice(choices, len(chunk.splits))))
        candidates, thresholds = picks[chunk.splits.held_out.segments.owners].T
        predictions = predicted.values[np.nan_to_num(candidates).astype(int), np.arange(len(candidates))]
        predictions[np.isnan(candidates)] = np.nan
        held_out = HeldOut.of(model.data, chunk.splits, predictions[None])
        for curve in curves:
            curve.add(held_out.at(thresholds) if plan.procedure.decision.has_threshold else held_out)
    return curves


def _select(
    procedure: Procedure, scheme: SplitScheme, data: Dataset, leave_one_out: bool, rows: Ints, seed: int
) -> Floats:
    """The candidate and the threshold that these training rows choose, or NaN."""
    choice = procedure.select(data.take(rows), scheme, seed, leave_one_out=leave_one_out)
    return np.array([choice.candidate, choice.threshold] if choice else [None, None], dtype=float)
