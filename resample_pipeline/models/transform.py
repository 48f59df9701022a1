"""Fitting on the log of the target, and predicting the mean on its own scale."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.features import Features
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import Family, Predictor, Training


def on_scale(values: Floats, shift: float | None) -> Floats:
    """As a family with this `log_shift` sees a target's values."""
    return values if shift is None else np.log(values + shift)


def least_possible(target: Floats) -> float:
    """A target that is never negative is taken to stay so."""
    return 0 if target.min(initial=0) >= 0 else -np.inf


def transformed(data: Dataset, family: Family) -> Dataset:
    if family.log_shift is None:
        return data
    if (least := data.target.min()) <= -family.log_shift:
        hint = "Use log1p." if least > -1 else "Remove model.transform."
        raise ResampleError(
            f'model.transform: "{data.target_name}" goes down to {least:g}, which has no {family.transform}. {hint}'
        )
    return replace(data, target=on_scale(data.target, family.log_shift))


@dataclass(frozen=True, eq=False)
class BackTransformed:
    """The exponential alone is a median. Duan's smearing factor, from the training rows, makes it a mean."""

    predictor: Predictor
    shift: float
    smearing: Floats  # for each candidate, if the predictor is a path's
    groups: Ints | None  # that have an effect of their own
    smearing_of_new_groups: Floats
    least: float  # 0, unless the target goes below it

    @classmethod
    def of(cls, predictor: Predictor, training: Training, shift: float, *, models_groups: bool) -> Self:
        def smearing(features: Features) -> Floats:
            ratios = np.exp(training.target - predictor(features))
            return np.asarray(np.average(ratios, axis=-1, weights=training.weights, keepdims=True))

        known, groups = smearing(training.features), training.features.groups
        least = least_possible(training.target)
        if not models_groups or groups is None:
            return cls(predictor, shift, known, None, known, least)
        new = smearing(replace(training.features, groups=np.full(len(groups), -1)))
        return cls(predictor, shift, known, np.unique(groups), new, least)

    def __call__(self, new: Features) -> Floats:
        is_known = self.groups is not None and new.groups is not None and np.isin(new.groups, self.groups)
        factors = np.where(is_known, self.smearing, self.smearing_of_new_groups)
        return np.asarray(np.maximum(np.exp(self.predictor(new)) * factors - self.shift, self.least))
