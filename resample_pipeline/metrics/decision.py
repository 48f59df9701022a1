"""From the chance of the positive class to a class: the threshold, fixed or tuned, and what mistakes cost."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.held_out import CLASS_TIE, HeldOut
from resample_pipeline.settings import Settings
from resample_pipeline.splits import Segments

# The thresholds that tuning tries owe nothing to the data. They are in steps of 0.01, and finer towards 0 and 1.
TAIL = np.array([float(f"{value:.2g}") for value in np.geomspace(1e-4, 0.1, 60, endpoint=False)])
THRESHOLDS = np.concatenate([TAIL, np.arange(10, 91) / 100, (1 - TAIL[::-1]).round(5)])
TIE = 1e-12


def _as_threshold(given: object) -> object:
    if given == "tune" or (isinstance(given, int | float) and not isinstance(given, bool) and 0 <= given <= 1):
        return given
    raise ValueError(f"should be a probability from 0 to 1, or tune, but is {repr(given)[:100]}.")


class Costs(Settings):
    false_negative: Annotated[float, Field(ge=0, le=1e15)] = 1
    false_positive: Annotated[float, Field(ge=0, le=1e15)] = 1

    @model_validator(mode="after")
    def _has_a_cost(self) -> Self:
        if not self.false_negative + self.false_positive:
            raise ValueError("no mistake costs anything. Set false_negative or false_positive above 0.")
        return self

    @property
    def threshold(self) -> float:
        """Where both decisions cost the same, if the probabilities are right."""
        return self.false_positive / (self.false_positive + self.false_negative)

    def priced(self, metric: Metric) -> Metric:
        if not metric.needs_costs:
            return metric
        limits = (0, max(self.false_negative, self.false_positive))
        return replace(metric, losses=partial(metric.losses, **dict(self)), limits=limits)


class DecisionSettings(Settings):
    costs: Costs | None = None
    threshold: Annotated[float | Literal["tune"], BeforeValidator(_as_threshold)] | None = None

    @property
    def fixed_threshold(self) -> float | None:
        """As it is given, or as the costs imply."""
        if self.threshold is not None and self.threshold != "tune":
            return self.threshold
        return self.costs.threshold if self.costs else None


@dataclass(frozen=True)
class Decision:
    threshold: float | None = None  # none leaves the class to the model. Tuning keeps near it among equals
    tuned_by: Metric | None = None

    @property
    def has_threshold(self) -> bool:
        return self.threshold is not None or self.tuned_by is not None

    def thresholds(self, held_out: HeldOut) -> Floats | None:
        """(candidates, 1)"""
        if self.tuned_by:
            return self.tuned(held_out, np.zeros(len(held_out.rows), np.intp), np.ones((1, 1)))
        return None if self.threshold is None else np.full((len(held_out.predictions), 1), self.threshold)

    def tuned(self, held_out: HeldOut, parts: Ints, uses: Floats) -> Floats:
        """(candidates, tunings): each is best for the parts of the rows that `uses` (tunings, parts) marks."""
        assert self.tuned_by
        usual, data, best = 0.5 if self.threshold is None else self.threshold, held_out.data, []
        tried = np.union1d(THRESHOLDS, usual)
        nearest_first = np.argsort(np.abs(tried - usual), kind="stable")
        for chances in held_out.predictions[..., data.positive]:
            matrices = np.tensordot(uses, confusion_matrices(held_out, chances, tried, parts, uses.shape[1]), 1)
            losses = np.nan_to_num(losses_of_matrices(self.tuned_by, matrices, data), nan=np.inf)[:, nearest_first]
            least = losses.min(axis=1, keepdims=True)
            best.append(tried[nearest_first][(losses <= least + TIE * np.abs(least)).argmax(axis=1)])
        return np.array(best)


def confusion_matrices(held_out: HeldOut, chances: Floats, thresholds: Floats, parts: Ints, count: int) -> Floats:
    """(parts, thresholds, is positive, is called positive), for rising `thresholds` and rows in `count` parts."""
    shape, reached = (count, 2, len(thresholds) + 1), (thresholds - CLASS_TIE).searchsorted(chances, "right")
    cells = np.ravel_multi_index((parts, 1 * (held_out.target == held_out.data.positive), reached), shape)
    below = np.bincount(cells, held_out.weights, np.prod(shape)).reshape(shape).cumsum(axis=2, dtype=float)
    return np.stack([below[..., :-1], below[..., -1:] - below[..., :-1]], axis=-1).swapaxes(1, 2)


def losses_of_matrices(metric: Metric, matrices: Floats, data: Dataset) -> Floats:
    """Each confusion matrix stands as a pool of four weighted rows, so that any metric of classes can score it."""
    is_filled = matrices.any(axis=(-2, -1))
    weights, codes = matrices[is_filled].ravel(), np.array([1 - data.positive, data.positive])
    rows, pools = np.arange(len(weights)), Segments(np.full(len(weights) // 4, 4))
    losses = np.full(is_filled.shape, np.nan)
    if len(rows):
        cells = replace(data, positions=rows, target=codes[rows // 2 % 2], weights=weights)
        held_out = HeldOut(cells, rows, np.eye(2)[None, codes[rows % 2]], pools, pools, wants_influence=False)
        losses[is_filled] = pools.mean(metric.losses(held_out), weights)[0]
    return losses
