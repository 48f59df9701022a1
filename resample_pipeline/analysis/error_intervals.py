"""The textbook intervals for an error, which a user may ask for. Each is (2, candidates), as reported."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.held_out import HeldOut

LEAST_SPLITS = 5
SIGNS = np.array([[-1], [1]])


def critical(level: float, df: Floats | float = np.inf) -> Floats:
    """The two-sided quantile of Student's t or, by default, of the normal."""
    return np.asarray(stdtrit(df, (1 + level) / 2))


def around(metric: Metric, centre: Floats, half_width: Floats) -> Floats:
    return metric.clip(centre + SIGNS * half_width)


def wilson(share: Floats, trials: Floats, z: Floats) -> Floats:
    k = z**2 / trials
    return np.asarray((share + k / 2 + SIGNS * np.sqrt(k * share * (1 - share) + k**2 / 4)) / (1 + k))


def wald(
    metric: Metric, loss: Floats, se: Floats, level: float, dependence: Dependence, rows: Ints, *, is_weighted: bool
) -> Floats:
    """value ± z · se, over one repeat's held-out `rows`. A share takes Wilson's form.

    Unless rows are independent and equal, Wilson's n is the one that would give this `se`, or at a share of 0 or 1
    the number of units.
    """
    z = critical(level, dependence.df(rows))
    if not metric.is_share:
        return around(metric, metric.report(loss), z * metric.report_spread(loss, se))
    variance = loss * (1 - loss)
    n = np.full(len(loss), dependence.units_among(rows))
    if is_weighted or not dependence.is_independent:
        n = np.where((se > 1e-7) & (variance > 0), variance / np.square(se), n)
    return np.sort(metric.clip(metric.report(wilson(loss, n, z))), axis=0)


def corrected_error(values: Floats, test_to_train: float, distinct: int) -> tuple[Floats, int]:
    """Nadeau and Bengio (2003): s √(1/J + n_test / n_train) over `values` (candidates, splits), and its df.

    J counts `distinct` splits at most, since a seed that changes no split adds none.
    """
    values = values[:, np.isfinite(values).any(axis=0)]
    count = min(values.shape[1], distinct)
    if count < LEAST_SPLITS:
        return np.full(len(values), np.nan), 1
    return values.std(axis=1) * np.sqrt(count / (count - 1) * (1 / count + test_to_train)), count - 1


@dataclass(eq=False)
class NestedInterval:
    """Bates, Hastie and Tibshirani (2024): how far an inner cross-validation lands from its outer fold's error,
    less that fold's own noise, is how far cross-validation lands from the truth.

    Most of that distance is the luck of which rows share a fold. Losses that no refit changes have the same luck,
    and for them the answer is known to be se². So only the excess over theirs is estimated, which needs few repeats.
    """

    metric: Metric
    k: int
    fixed: Floats  # (candidates, rows): each row's loss in the job's own cross-validation
    parts: list[Floats] = field(default_factory=list)

    def add(self, outer: HeldOut, inner: HeldOut) -> None:
        inside = self.metric.by_pool(inner)
        outer_losses = self.metric.losses(outer.by_fold() if self.metric.needs_pairs else outer)
        outside = outer.folds.mean(outer_losses, outer.weights)
        fixed_inside = inner.pools.mean(self.fixed[:, inner.rows], inner.weights)
        luck = fixed_inside - outer.folds.mean(self.fixed[:, outer.rows], outer.weights)
        shares = outer.folds.sum(np.ones(len(outer.rows)) if outer.weights is None else outer.weights)
        self.parts.append(np.array(np.broadcast_arrays(inside, outside, (inside - outside) ** 2 - luck**2, shares)))

    def bounds(self, se: Floats, level: float, df: float) -> Floats:
        inside, outside, excess, shares = np.concatenate(self.parts, axis=2)
        inside, outside, k = inside.mean(axis=1), np.average(outside, axis=1, weights=shares), self.k
        # The steady gap that smaller training sets cause is no noise, and the centre allows for it.
        variance = (se**2 + (k - 1) / k * (excess.mean(axis=1) - (inside - outside) ** 2)).clip(se**2, k * se**2)
        half_width = critical(level, df) * np.sqrt(variance)
        centre = inside - (1 + (k - 2) / k) * (inside - outside)
        if self.metric.limits[0] == 0:
            losses = centre * np.exp(SIGNS * half_width / np.where(centre > 0, centre, np.nan))
        else:
            losses = centre + SIGNS * half_width
        return np.sort(self.metric.clip(self.metric.report(losses)), axis=0)
