"""Figures with intervals, for any held-out rows."""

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
    ends = Adaptive.of(curve, held_out, curve.loss * (1 - optimism), 1).ends(curve.loss, plan.interval.level)
    return np.array([metric.report(curve.loss), metric.report_spread(curve.loss, curve.se), *ends])
