"""The model to beat: the training mean, the classes' shares, or the overall rate."""

from functools import partial

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.design import Design
from resample_pipeline.data.features import Features
from resample_pipeline.models.base import Family, Predictor, Refits, Shortcut, Training
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.likelihoods import Normal
from resample_pipeline.models.regression.base import Regression
from resample_pipeline.models.regression.logistic import class_likelihood
from resample_pipeline.models.regression.poisson import Poisson
from resample_pipeline.splits import Sets, Splits


class Baseline(Regression):
    refits = Refits.DOWNDATED
    uses_features = False

    name: str = "baseline"

    def with_exposure(self) -> Family:
        return BaselineRate()

    def likelihood(self, training: Training) -> Normal:
        return class_likelihood(training) if training.classes else Normal()

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        mean = np.average(training.outcomes().T, axis=1, weights=training.weights)
        return partial(_repeated, mean if training.classes else mean[0])

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut:
        table = np.vstack([whole.outcomes().T, np.ones(len(whole))]) * (1 if whole.weights is None else whole.weights)
        totals = table.sum(axis=1, keepdims=True)

        def total(sets: Sets) -> Floats:
            return np.asarray(sets.segments.sum(table.take(sets.flat, axis=1)).T)

        def predict(splits: Splits) -> Floats:
            sums = np.zeros_like(totals) if splits.is_everything else splits.listed.totals(total).T
            sums = totals - sums if splits.complement else sums
            means = np.repeat(sums[:-1] / sums[-1], splits.held_out.sizes, axis=1)
            return means.T[None].clip(0) if whole.classes else means

        return predict


class BaselineRate(Poisson):
    """The overall rate, times each row's exposure. The exposure alone would beat the mean count."""

    uses_features = False

    name: str = "baseline"

    def design(self, data: Dataset) -> Design:
        return Design((), offsets=data.design.offsets)


def _repeated(mean: Floats, new: Features) -> Floats:
    return np.broadcast_to(mean, (len(new), *mean.shape))
