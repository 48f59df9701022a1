"""A generalised linear fit without one row, at a cost that does not grow with the number of rows."""

import numpy as np

from resample_pipeline.arrays import Floats, Ints, slices
from resample_pipeline.models.numerics.algebra import whiten
from resample_pipeline.models.numerics.newton import Newton

STEPS = 4
PRECISION = 1e-8  # in the linear predictor, which is finer than Newton's own


class OneOut:
    """Expands the score of all rows about their fit θ: g − Hδ − T[δ, δ] / 2 at θ + δ. One output only.

    Without row i, δ makes that equal to row i's own term. Where rows are many, δ is so small that the next term of
    the expansion is lost in rounding. Its size is at most (max |zδ|)² |δ| / 6.
    """

    def __init__(self, newton: Newton, theta: Floats, targets: Floats, weights: Floats) -> None:
        z, means = newton.z, newton.means(theta[None])
        self.newton, self.theta, self.targets, self.weights = newton, theta, targets[0], weights
        curvatures = weights * newton.likelihood.curvature(means, 0, 0)
        whitener = whiten(newton.grams(curvatures)[0] / curvatures.sum())
        self.inverse, self.score = whitener.T @ whitener / curvatures.sum(), (targets - means)[0, 0] * weights @ z
        self.third_order = newton.grams(z.T * (curvatures * newton.likelihood.skew(means[0]))).reshape(len(theta), -1)
        self.longest = np.einsum("rp,rp->r", z, z).max()

    def predictors(self, rows: Ints) -> Floats:
        """Each row's linear predictor, less any offset, by the fit without it. NaN where the expansion cannot vouch."""
        return np.concatenate([self._predictors(rows[block]) for block in slices(len(rows), self.third_order.shape[1])])

    def _predictors(self, rows: Ints) -> Floats:
        z, size = self.newton.z[rows], len(self.theta)
        offset = 0 if self.newton.offset is None else self.newton.offset[rows]
        change = last = np.zeros(z.shape)
        for _ in range(STEPS):
            means = self.newton.likelihood.mean(np.vecdot(z, self.theta + change)[None] + offset)[0]
            quadratic = np.einsum("rpq,rq->rp", (change @ self.third_order).reshape(-1, size, size), change)
            row_scores = z * (self.weights[rows] * (self.targets[rows] - means))[:, None]
            change, last = (self.score - row_scores - quadratic / 2) @ self.inverse, change
        errors = self.longest * np.linalg.norm(change, axis=1) ** 3 / 6 + np.linalg.norm(change - last, axis=1)
        return np.where(errors * np.linalg.norm(z, axis=1) < PRECISION, np.vecdot(z, self.theta + change), np.nan)
