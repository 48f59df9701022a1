"""The thresholds at which a cross-validation decides its classes."""

import numpy as np

from resample_pipeline.metrics.curve import Curve
from resample_pipeline.metrics.decision import Decision
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.schemes.base import Purpose, SplitScheme, stream

TUNING_PARTS = 10


class Thresholds:
    """They are settled on the first chunk of held-out rows.

    A tuned one flatters the rows that tuned it. So each curve that it can change has a cross-fitted twin, in which a
    row is decided at the threshold that other units would choose: earlier ones, for a forecast.
    """

    def __init__(self, decision: Decision, first: HeldOut, scheme: SplitScheme, seed: int, curves: list[Curve]) -> None:
        self.values = decision.thresholds(first)  # (candidates, 1), or None where the model decides
        tuned = [curve for curve in curves if decision.tuned_by and not curve.metric.needs_probabilities]
        self.cross_fitted = {curve: Curve(curve.metric, curve.dependence) for curve in tuned}
        if tuned:
            bundles = scheme.dependence(first.data).bundles(TUNING_PARTS, stream(seed, Purpose.ASSESSMENT, 1))
            uses = np.tri(bundles.count, k=-1) if scheme.forecasts(first.data) else 1 - np.eye(bundles.count)
            self._parts = bundles.row_units
            self._by_part = decision.tuned(first, self._parts[first.rows], uses)

    def cross_fit(self, held_out: HeldOut) -> None:
        """Adds a chunk to the twins."""
        for twin in self.cross_fitted.values():
            twin.add(held_out.at(self._by_part[:, self._parts[held_out.rows]]))
