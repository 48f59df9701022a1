"""What a user should be told about a curve."""

from itertools import groupby

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.errors import listed
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.models.grids import label
from resample_pipeline.models.model import Model
from resample_pipeline.models.regression.baseline import Baseline
from resample_pipeline.notes import Notes
from resample_pipeline.runner.cross_validation import CrossValidation, cross_validate
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.runner.procedure import Procedure
from resample_pipeline.workers.pool import Pool


def on_curve(plan: Validation, measured: CrossValidation, selected: int, best: int, notes: Notes) -> None:
    labels = plan.procedure.candidates
    for why, same in groupby(sorted(measured.unfit.items()), key=lambda item: item[1]):
        notes.say(f"No value for {listed(label(labels[candidate]) for candidate, _ in same)}: in some split, {why}.")
    for errors in measured.errors:
        metric = errors.metric
        if lacking := [label(labels[k]) for k in np.flatnonzero(np.isnan(errors.loss)) if k not in measured.unfit]:
            notes.say(f"No {metric.name} for {listed(filter(None, lacking)) or 'the model'}. {metric.undefined}")
        elif skipped := int(np.isnan(errors.curve.repeats[selected]).sum()):
            notes.say(f"{metric.name} leaves out {skipped:,} of {len(measured.seeds):,} repeats. {metric.undefined}")
    if np.isnan(measured.lead.se[selected]):
        unit = plan.problem.dependence.unit
        notes.say(f"One held-out {unit} gives no standard error. Hold out more, or use resampling=kfold.")
    _on_edge(plan.procedure, measured.lead.loss, best, notes)
    _on_one_class(plan, measured.first, selected, notes)
    if plan.procedure.family.uses_features and plan.procedure.metric.ideal is None:
        _on_baseline(plan, measured, measured.lead.loss[selected], notes)


def _on_edge(procedure: Procedure, losses: Floats, best: int, notes: Notes) -> None:
    """Not where a candidate away from the edge does as well."""
    family, tied = procedure.family, np.flatnonzero(losses == losses[best])
    for key, values in family.grid.items():
        if len(values) < 2 or family.flexibility not in (key, None) or not all(type(v) in (int, float) for v in values):
            continue
        value = procedure.candidates[best][key]
        if family.levels_off or any(procedure.candidates[k][key] != value for k in tied):
            continue
        is_largest = value == max(values)
        if is_largest or (value == min(values) and value > family.least_flexibility):
            side = "larger" if is_largest else "smaller"
            notes.say(
                f"The best candidate, {label({key: value})}, is at the edge of the grid. A {side} value may do better."
            )


def _on_one_class(plan: Validation, held_out: HeldOut, selected: int, notes: Notes) -> None:
    if not plan.procedure.decision.has_threshold or not plan.procedure.family.uses_features:
        return
    if len(codes := np.unique(held_out.predictions[selected, :, -1])) == 1 and np.isfinite(codes[0]):
        notes.say(
            f"At its threshold, the model predicts {held_out.data.classes[int(codes[0])]} for every held-out row."
        )


def _on_baseline(plan: Validation, measured: CrossValidation, loss: float, notes: Notes) -> None:
    """Where every row is scored, the baseline's fit to them all is the harder test, and is tried first.

    It also stands in under leave-one-row-out, which moves the baseline against the very row that it leaves out.
    """
    metric, decision, data = plan.procedure.metric, plan.procedure.decision, plan.problem.data
    is_rate = data.design.offsets and plan.procedure.family.takes_exposure
    family = Baseline().with_exposure() if is_rate else Baseline()
    model = Model(family, data, plan.procedure.seed, fast=True)
    fitted = model.family.fit(model.whole, {})(model.features)
    constant = HeldOut.of_one_fit(data, np.arange(len(data)), fitted[None])
    baseline = metric.overall(constant.at(decision.thresholds(constant)))[0]
    scores_all = plan.scheme.with_replacement or measured.first.pools.sizes[0] == len(data)
    if measured.first.origins is not None and not data.classes:  # forecasts, whose splits are at hand
        means = measured.first.with_predictions(model.predict(measured.first_splits, 0, plan.seeds[0]).values)
        baseline = metric.by_pool(means).mean()
    elif not plan.model.leave_one_out and not (scores_all and loss < baseline):
        baseline = cross_validate(
            model, plan.scheme, plan.seeds, [metric], Pool(), decision=decision, with_training_error=False
        ).lead.loss[0]
    if loss >= baseline - 1e-9 * abs(baseline):
        notes.say(
            f"The selected model does not beat baseline, which ignores the features: {metric.name} "
            f"{metric.report(loss):.4g} against {metric.report(baseline):.4g}."
        )
