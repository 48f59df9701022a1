"""The elastic net for numbers, ‖y − Xβ‖² / 2n + λ₁‖β‖₁ + λ₂‖β‖² / 2, where columns outnumber rows."""

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.models.numerics.active_set import Quadratics, widened

MOST_COLUMNS_A_ROW = 2  # with more in use, the rows are the cheaper way
LEAST_DUAL_RIDGE = 1e-6
MOST_STEPS = 200


def wide_minimum(x: Floats, y: Floats, lasso: float, ridge: float, start: Floats) -> Floats:
    """Over a working set of columns, which grows from those that `start` uses until no other is pulled in."""
    slopes, working, residuals = start.copy(), start != 0, y - x @ start
    pulls = np.abs(residuals @ x) / len(x)
    while True:
        working = widened(working, pulls, lasso)
        if working.sum() > MOST_COLUMNS_A_ROW * len(x) and ridge > LEAST_DUAL_RIDGE:
            return _by_residuals(x, y, lasso, ridge, residuals)
        columns = x[:, working]
        problem = Quadratics((columns.T @ columns / len(x) + ridge * np.eye(working.sum()))[None])
        linear = (y @ columns / len(x))[None]
        slopes[working] = problem.minimise(linear, np.full(linear.shape, lasso), slopes[None, working], np.arange(1))[0]
        residuals = y - columns @ slopes[working]
        pulls = np.abs(residuals @ x) / len(x)
        if not (pulls[~working] > lasso).any():
            return slopes


def _by_residuals(x: Floats, y: Floats, lasso: float, ridge: float, residuals: Floats) -> Floats:
    """Newton's method on the dual. NaN if it does not settle.

    Residuals r imply β = soft(Xᵀr / n, λ₁) / λ₂, and minimise ‖r − y‖² + nλ₂‖β‖². That is quadratic while β keeps its
    signs, so a full step that changes none is the last.
    """

    def implied(residuals: Floats) -> tuple[Floats, float]:
        pulls = residuals @ x / len(x)
        slopes = (pulls - pulls.clip(-lasso, lasso)) / ridge
        return slopes, np.square(residuals - y).sum() + len(x) * ridge * np.square(slopes).sum()

    slopes, value = implied(residuals)
    for _ in range(MOST_STEPS):
        used = x[:, slopes != 0]
        step = np.linalg.solve(np.eye(len(x)) + used @ used.T / (len(x) * ridge), y - x @ slopes - residuals)
        ahead, lower = implied(residuals + step)
        if np.array_equal(np.sign(ahead), np.sign(slopes)):
            return ahead
        while lower > value:
            step /= 2
            ahead, lower = implied(residuals + step)
        residuals, slopes, value = residuals + step, ahead, lower
    return slopes * np.nan
