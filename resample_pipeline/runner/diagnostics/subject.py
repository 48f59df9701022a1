"""The selected model, as the diagnostics that refit it see it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from resample_pipeline.analysis.adaptive import Adaptive
from resample_pipeline.arrays import Floats
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.models.model import Model
from resample_pipeline.results import Assessment
from resample_pipeline.runner.cross_validation import CrossValidation
from resample_pipeline.runner.curves.scoring import MEAN, figures
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.splits import Splits


@dataclass(frozen=True, eq=False)
class Subject:
    plan: Validation
    splits: Splits
    model: Model  # with that one candidate
    threshold: float | None
    selection_bias: float  # how much of its lead in loss it may owe to being selected
    refitting: float  # the variance of its loss that comes of the fits sharing their rows

    @classmethod
    def of(
        cls, plan: Validation, splits: Splits, measured: CrossValidation, selected: int, assessed: Assessment | None
    ) -> Self:
        lead, bias = measured.lead, 0.0
        if assessed and assessed.value is not None and assessed.method != "test":
            assessed_loss, loss = lead.metric.shortfall([lead.metric.loss_of(assessed.value), lead.loss[selected]])
            bias = max(assessed_loss - loss, 0)
        refitting = Adaptive.of(lead.curve, measured.first, lead.training, 1).refitting(lead.loss)[selected]
        return cls(plan, splits, _model_of(plan, selected), measured.threshold(selected), bias, refitting)

    def held_out(self, predictions: Floats) -> HeldOut:
        return HeldOut.of(self.model.data, self.splits, predictions).at(self.threshold)

    def worsening(self, before: Floats, after: Floats, influence: Floats) -> Floats:
        """As `figures`, for how much worse the first metric is at the losses `after` some changes than `before`.

        `influence` (changes, rows) holds each row's departure from that difference. As in a comparison, refitting may
        double its variance. Any change also loses the luck that won the selection, so the low end allows for that.
        """
        metric = self.plan.procedure.metric
        rise = metric.shortfall(after) - metric.shortfall(before)
        mean, se, low, high = figures(self.plan, MEAN, HeldOut.of(self.model.data, self.splits, influence))
        stretch = np.sqrt(1 + np.fmin(1, 2 * self.refitting / se**2))
        ends = rise + stretch * (low - mean) - self.selection_bias * (se > 0), rise + stretch * (high - mean)
        midway = metric.loss_of((metric.report(before) + metric.report(after)) / 2)  # a root's slope there is exact
        return metric.report_spread(midway, np.array([rise, se, *ends]))


def _model_of(plan: Validation, candidate: int) -> Model:
    procedure = plan.procedure
    if len(procedure.candidates) == 1:
        return plan.strict_model()
    return replace(procedure, family=procedure.family.only(candidate)).model(plan.problem.data)
