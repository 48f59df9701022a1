"""What a user should be told about a curve."""

from itertools import groupby

import numpy as np

from resample_pipeline.data.loading import target_values
from resample_pipeline.errors import listed
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.models.baseline import Baseline
from resample_pipeline.models.grids import label
from resample_pipeline.models.model import Model
from resample_pipeline.notes import Notes
from resample_pipeline.runner.curves.cross_validation import Trace, scored, trace
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.schemes.out_of_bag import OutOfBag
from resample_pipeline.splits import Splits
from resample_pipeline.workers.pool import Pool

LEAST_VALUES = {"degree": 1, "df": 1, "k": 1, "leaves": 2, "trees": 1}  # there is nothing to try below these


def why_undefined(metric: Metric) -> str:
    reasons = {
        "r2": "R² needs held-out targets that vary.",
        "auc": "AUC needs two classes in one held-out set.",
        "poisson_deviance": "The Poisson deviance needs predictions above 0, which model=poisson gives.",
    }
    return reasons.get(metric.name, "It is not a finite number.")


def on_curve(job: Job, scheme: SplitScheme, traced: Trace, selected: int, best: int, notes: Notes) -> None:
    candidates = job.model.candidates
    for why, same in groupby(sorted(traced.unfit.items()), key=lambda item: item[1]):
        notes.say(
            f"No value for {listed(label(candidates[candidate]) for candidate, _ in same)}: in some split, {why}."
        )
    for name, curve in traced.curves.items():
        if lacking := [
            label(candidates[k]) for k in np.flatnonzero(np.isnan(traced.loss[name])) if k not in traced.unfit
        ]:
            notes.say(f"No {name} for {listed(filter(None, lacking)) or 'the model'}. {why_undefined(curve.metric)}")
        elif skipped := int(np.isnan(curve.repeats[selected]).sum()):
            notes.say(f"{name} leaves out {skipped:,} of {len(traced.seeds):,} repeats. {why_undefined(curve.metric)}")
    if np.isnan(traced.se[job.metrics[0].name][selected]):
        notes.say(
            f"One held-out {job.dependence.unit} gives no standard error. Hold out more, or use resampling=kfold."
        )
    _on_edge(job.model, traced, best, notes)
    if job.model.family.uses_features:
        _on_baseline(job, scheme, traced, selected, notes)
        _on_last_value(job, traced, selected, notes)


def _on_edge(model: Model, traced: Trace, best: int, notes: Notes) -> None:
    family = model.family
    for key, values in family.grid.items():
        if len(values) < 2 or family.flexibility not in (key, None) or not all(type(v) in (int, float) for v in values):
            continue
        value = model.candidates[best][key]
        if (value == max(values) and not family.levels_off) or (value == min(values) > LEAST_VALUES.get(key, -np.inf)):
            side = "larger" if value == max(values) else "smaller"
            notes.say(
                f"The best point, {label({key: value})}, is at the edge of the grid. A {side} {key} may do better."
            )


def _on_baseline(job: Job, scheme: SplitScheme, traced: Trace, selected: int, notes: Notes) -> None:
    """Where every row is scored, the baseline's fit to them all is the harder test, and is tried first.

    It also stands in under leave-one-row-out, which moves the baseline against the very row that it leaves out.
    """
    metric, model = job.metrics[0], Model(Baseline(), job.data, job.seed, fast=True)
    loss, rows = traced.loss[metric.name][selected], len(job.data)
    fitted = model.family.fit(model.whole, {})(model.features)
    baseline = metric.overall(scored(model, Splits.everything(rows), fitted[None]))[0]
    scores_all = isinstance(scheme, OutOfBag) or traced.first[0].repeat_segments.sizes[0] == rows
    if not job.leaves_one_row_out and not (scores_all and loss < baseline):
        baseline = trace(model, scheme, job.config.seeds, [metric], Pool(), with_train=False).loss[metric.name][0]
    if loss >= baseline - 1e-9 * abs(baseline):
        notes.say(
            f"The selected model does not beat baseline, which ignores the features: {metric.name} "
            f"{metric.report(loss):.4g} against {metric.report(baseline):.4g}."
        )


def _on_last_value(job: Job, traced: Trace, selected: int, notes: Notes) -> None:
    """A forecast from the target's lags has to beat the latest of them, which is seldom easy."""
    data, metric, splits, latest = job.data, job.metrics[0], traced.first[0], job.data.latest_lag
    target = job.roles.target
    if not (latest and target) or len(target.columns()) > 1 or data.classes or job.scheme.is_random(data):
        return
    earlier = np.asarray(data.columns[str(latest)])[splits.held_out.flat]
    naive = Curve(metric, job.dependence)
    naive.add(scored(job.model, splits, target_values(target, lambda _: earlier)[None]))
    if (loss := traced.loss[metric.name][selected]) >= naive.loss[0]:
        notes.say(
            f"The selected model does not beat repeating {latest}: {metric.name} {metric.report(loss):.4g} against "
            f"{metric.report(naive.loss[0]):.4g}."
        )
