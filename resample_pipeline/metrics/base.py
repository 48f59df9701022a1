"""Every metric as a loss for each row, where less is better.

A metric that is not a mean gives each row its influence value plus the pooled value. So one formula serves
every standard error, selection and comparison.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from resample_pipeline.arrays import Floats, slices
from resample_pipeline.data.settings import TaskType
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.notes import Notes


@dataclass(frozen=True)
class Metric:
    name: str
    losses: Callable[[HeldOut], Floats]  # (candidates, rows)
    task: TaskType | None = None
    _: KW_ONLY
    limits: tuple[float, float] = (0, np.inf)  # of the loss
    two_class_limits: tuple[float, float] | None = None  # where those are narrower
    ideal: float | None = None  # the best loss, where that is not the least
    is_mean: bool = True  # whether a row's loss is its own, whatever the pool
    is_score: bool = False  # reported as 1 − loss
    is_root: bool = False  # reported as √loss
    is_share: bool = False  # of rows, so that it is binomial
    is_squared_error: bool = False
    rests_on: Callable[[HeldOut], Floats] | None = None  # the share of rows that decides how sure it is, if not all
    is_slow: bool = False  # too slow to call on thousands of resamples
    needs_probabilities: bool = False
    needs_pairs: bool = False  # of rows of two classes, in one fold
    needs_counts: bool = False
    needs_series: bool = False  # and forecasts of them
    needs_positive: bool = False  # whether it matters which class that is
    needs_costs: bool = False  # as the keywords false_negative and false_positive
    undefined: str = "It is not a finite number."  # why it may have no value
    remark: Callable[[HeldOut, Notes], None] | None = None  # notes what a user should know of these predictions

    def for_classes(self, count: int) -> "Metric":
        return replace(self, limits=self.two_class_limits) if count == 2 and self.two_class_limits else self

    def by_pool(self, held_out: HeldOut) -> Floats:
        """(candidates, pools): the loss over each pool."""
        return held_out.pools.mean(self.losses(held_out), held_out.weights)

    def overall(self, fitted: HeldOut) -> Floats:
        """Each candidate's loss over the one pool of `fitted`. A few candidates at a time keep it in the cache."""
        fitted, candidates = fitted.by_fold(), len(fitted.predictions)
        parts = (fitted.of_candidates(part) for part in slices(candidates, fitted.predictions[0].size))
        return np.concatenate([self.by_pool(part)[:, 0] for part in parts])

    def report(self, loss: ArrayLike) -> Floats:
        loss = np.asarray(loss)
        if self.is_root:
            return np.asarray(np.sqrt(np.maximum(loss, 0)))
        return np.asarray(1 - loss) if self.is_score else loss

    def loss_of(self, reported: ArrayLike) -> Floats:
        reported = np.asarray(reported)
        if self.is_root:
            return np.asarray(np.square(reported))
        return 1 - reported if self.is_score else reported

    def report_spread(self, loss: Floats, spread: Floats) -> Floats:
        """A standard error or a small difference, on the reported scale, by the delta method."""
        return np.where(spread == 0, 0, spread / (2 * np.sqrt(loss))) if self.is_root else spread

    def clip(self, reported: ArrayLike) -> Floats:
        return np.asarray(np.clip(reported, *sorted(self.report(self.limits))))

    def shortfall(self, loss: ArrayLike) -> Floats:
        """What a selection makes least."""
        return np.asarray(loss) if self.ideal is None else np.asarray(np.abs(np.subtract(loss, self.ideal)))

    def worse(self, loss: float, other: float) -> float:
        return other if self.shortfall(other) > self.shortfall(loss) else loss
