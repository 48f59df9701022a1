"""The selected model's error on rows that were set aside before anything else."""

from dataclasses import replace

import numpy as np

from resample_pipeline.analysis.adaptive import Adaptive
from resample_pipeline.analysis.error_intervals import wald
from resample_pipeline.arrays import Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.models.ahead import ahead_of
from resample_pipeline.notes import Notes
from resample_pipeline.results import Assessment
from resample_pipeline.runner.curves.assessment import assessment_of
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.runner.procedure import Choice
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.splits import Sets, Splits


def assess_on_test_set(
    plan: Validation, rows: Ints, choice: Choice, notes: Notes
) -> tuple[list[Assessment], list[Curve], HeldOut]:
    """The selected candidate, fitted to the other rows and scored once on these."""
    data, level, selected = plan.problem.all_rows, plan.interval.level, choice.candidate
    split = _test_split(data, plan.scheme, rows)
    training, test = data.take(split.training(0), recode=False), data.take(rows, recode=False)
    (fitted,) = plan.procedure.fit(plan.problem, training, [selected], notes).parts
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
            ends = Adaptive.of(curve, held_out, np.full(1, np.nan), 1).ends(curve.loss, level)
        else:
            ends = wald(
                metric, curve.loss, curve.se, level, curve.dependence, rows, is_weighted=data.weights is not None
            )
        assessments.append(assessment_of("test", metric, curve.loss[0], ends[:, 0]))
    return assessments, curves, held_out


def _test_split(data: Dataset, scheme: SplitScheme, rows: Ints) -> Splits:
    """In time it trains as the scheme does: short of the gap, and within the window.

    That one fit forecasts the test rows a horizon at a time, or all at once if the scheme has none.
    """
    held_out = Sets.consecutive(rows, [len(rows)])
    if data.times is None or not scheme.dependence(data).is_ordered:
        return Splits(len(data), held_out, held_out)
    margins, times = scheme.margins(), data.times[rows]
    origins = (times - (times - times.min()) % (margins.horizon or len(data)) - margins.gap).clip(1)
    first = origins.min()
    past = np.flatnonzero((data.times < first) & (data.times >= first - (margins.window or first)))
    training = Sets.consecutive(past, [len(past)])
    return Splits(len(data), held_out, training, complement=False, origins=Sets.consecutive(origins, [len(rows)]))
