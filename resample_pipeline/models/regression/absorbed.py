"""Least squares beside absorbed effects.

By Frisch, Waugh and Lovell, its slopes are those of the target on the columns once the effects are swept out of both.
The effects are then the fit to what those slopes leave.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.expressions import Variable
from resample_pipeline.data.features import Features
from resample_pipeline.models.base import Predictor, Training
from resample_pipeline.models.numerics.algebra import trusted
from resample_pipeline.models.numerics.fixed_effects import FixedEffects
from resample_pipeline.models.numerics.log_loss import MANY_CLASSES
from resample_pipeline.splits import Splits

MANY_LEVELS, MANY_REPORTED_LEVELS, MANY_DUMMY_CELLS = 200, 1000, 2_000_000


def many_levelled(data: Dataset) -> list[str]:
    """The features whose dummies would be many and large, and which are in no term but their own."""
    shared = {name for term in data.design.terms for factor in term for name in factor.columns() if len(term) > 1}
    shared |= {name for f in data.design.factors if not isinstance(f.root, Variable) for name in f.columns()}
    sizes = {name: int(codes.max()) + 1 for name, codes in data.level_codes.items() if name not in shared}
    many = MANY_REPORTED_LEVELS if data.design.reports_levels else MANY_LEVELS
    return [name for name, size in sizes.items() if size > many and size * len(data) > MANY_DUMMY_CELLS]


def most_levelled(data: Dataset) -> str | None:
    """The one of them that has most. With many classes, each level's own block of a Hessian would be too large."""
    names = [] if data.design.absorbed or len(data.classes) > MANY_CLASSES else many_levelled(data)
    return max(names, key=lambda name: data.level_codes[name].max(), default=None)


def singletons(codes: Ints) -> Mask:
    """The rows that are alone in their levels."""
    return np.asarray(np.bincount(codes)[codes] == 1)


def fixed_effects(training: Training) -> FixedEffects | None:
    codes = list(training.features.absorbed.values())
    if not codes:
        return None
    sizes = [int(factor.max()) + 1 for factor in codes]
    return training.remember("fixed effects", lambda: FixedEffects(codes, sizes, training.weights))


@dataclass(frozen=True, eq=False)
class Absorbed:
    """What the effects alone fit of a centred target."""

    effects: FixedEffects
    fitted: Floats
    variance: float  # of that fit

    @classmethod
    def of(cls, effects: FixedEffects, target: Floats) -> Self:
        fitted = effects.fitted(target[None])[0]
        return cls(effects, fitted, float(np.average(np.square(fitted), weights=effects.weights)))


def with_average(effects: Floats, codes: Ints) -> Floats:
    """Effects (..., levels), and then their average over the rows, which also stands for a level that has no row."""
    counts = np.bincount(codes, minlength=effects.shape[-1] + 1)
    average = effects @ counts[:-1, None] / len(codes)
    return np.where(counts > 0, np.append(effects, average, axis=-1), average)


@dataclass(frozen=True, eq=False)
class WithEffects:
    """A level that the training rows lack takes their average effect, as it would with dummies."""

    slopes: Predictor
    effects: dict[str, Floats]  # (levels and then that average), after an axis of candidates if it is a path's

    @classmethod
    def of(cls, slopes: Predictor, training: Features, target: Floats, fixed: FixedEffects) -> Self:
        left = target - slopes(training)
        solved, effects = fixed.solve(fixed.sums(np.nan_to_num(np.atleast_2d(left)))), {}
        for (name, codes), values in zip(training.absorbed.items(), fixed.by_factor(solved), strict=True):
            effects[name] = with_average(values, codes).reshape(*left.shape[:-1], values.shape[1] + 1)
        return cls(slopes, effects)

    def __call__(self, new: Features) -> Floats:
        predictions = self.slopes(new)
        for name, effects in self.effects.items():
            predictions = predictions + effects[..., np.minimum(new.absorbed[name], effects.shape[-1] - 1)]
        return predictions


@dataclass(frozen=True, eq=False)
class OneRowOut:
    """A shortcut, from every row's prediction (candidates, rows) by the fit with it and by that without it."""

    fitted: Floats
    left_out: Floats

    @classmethod
    def of(cls, fit: WithEffects, whole: Training, leverages: Floats) -> Self:
        """Without it, a row's residual is e / (1 − leverage). One that is alone in one level changes no other row's
        fit, and trades its own effect for their average."""
        fitted, absorbed = fit(whole.features), whole.features.absorbed
        left_out = whole.target - (whole.target - fitted) / trusted(1 - leverages)
        is_alone = {name: singletons(codes) for name, codes in absorbed.items()}
        is_alone_once = np.sum(list(is_alone.values()), axis=0) == 1
        for name, effects in fit.effects.items():
            rows = np.flatnonzero(is_alone[name] & is_alone_once)
            excess = effects[:, absorbed[name][rows]] - effects[:, -1:]
            left_out[:, rows] = fitted[:, rows] - excess * len(whole) / (len(whole) - 1)
        return cls(fitted, left_out)

    def __call__(self, splits: Splits) -> Floats:
        if splits.leave_one_out:
            return self.left_out[:, splits.held_out.flat]
        if splits.is_everything:
            return self.fitted.copy()
        return np.full((len(self.fitted), len(splits.held_out.flat)), np.nan)
