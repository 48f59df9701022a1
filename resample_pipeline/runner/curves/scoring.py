"""Figures with intervals, for any held-out rows."""

from dataclasses import replace

import numpy as np

from resample_pipeline.analysis.adaptive import Adaptive
from resample_pipeline.arrays import Floats
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.runner.curves.validation import Validation

# Values for each row stand in the place of predictions, and their mean is wanted.
MEAN = Metric("mean", lambda held_out: held_out.predictions, limits=(-np.inf, np.inf))


def figures(plan: Validation, metric: Metric, held_out: HeldOut, optimism: Floats | float = 0) -> Floats:
    """(4, candidates): the value, its standard error and its interval's ends, as reported.

    `optimism` is the share of the error that the training error misses.
    """
    curve = Curve(metric, plan.problem.dependence)
    curve.add(held_out)
    if np.isnan(curve.loss).all():
        return np.full((4, len(curve.loss)), np.nan)
    ends = Adaptive.of(curve, held_out.data, curve.loss * (1 - optimism), 1).ends(curve.loss, plan.interval.level)
    return np.array([metric.report(curve.loss), metric.report_spread(curve.loss, curve.se), *ends])


def differences(plan: Validation, held_out: HeldOut, before: Floats, after: Floats, influence: Floats) -> Floats:
    """As `figures`, for how much worse the first metric is at the losses `after` than at those `before`.

    `influence` (candidates, rows) holds each row's departure from that difference in loss.
    """
    metric = plan.procedure.metric
    rise = after - before if metric.ideal is None else metric.shortfall(after) - metric.shortfall(before)
    value, se, low, high = figures(plan, MEAN, replace(held_out, predictions=influence))
    midway = metric.loss_of((metric.report(before) + metric.report(after)) / 2)  # where a root's slope is its chord's
    return metric.report_spread(midway, np.array([rise, se, rise + low - value, rise + high - value]))
