"""Quadratics with an L1 penalty, minimised exactly, a stack at a time."""

import numpy as np
from scipy.linalg import blas, lapack

from resample_pipeline.arrays import Floats, Ints, Mask, slices

MOST_STACKED = 32  # with more columns, each system is solved on its own
MOST_GATHERED = 64  # and with more than these, multiplied
FITS_A_STACK = 64
LEAST_KEPT = 64  # a smaller part of a factor is not worth keeping
LEAST_SPARSE = 200  # a smaller matrix is read whole, however few of its rows are needed
HASTY_STEPS = 16
NEARLY = 0.9  # a column pulled with this share of the penalty may yet join
RUNAWAY = 100  # times the largest b: such a coefficient is far out along collinear columns, where signs say little
SLACK = 1e-13  # of the largest b: less than this is rounding


def widened(working: Mask, pulls: Floats, limit: float) -> Mask:
    """A working set of columns, with those that are pulled hardest. It at most doubles."""
    outside, working = np.where(working, 0, pulls), working.copy()
    strongest = np.argsort(-outside)[: max(working.sum(), MOST_STACKED)]
    working[strongest[outside[strongest] > NEARLY * limit]] = True
    return working


class Quadratics:
    """½ θᵀ(H + ρI)θ − bᵀθ + Σ λ|θ|, for H (problems, p, p) that the ridge ρ leaves positive definite.

    Given their signs s, the coefficients in use solve (H + ρI)θ = b − λs. Those that cross 0 leave. If none does,
    those pulled harder than λ join, and if none is, that is the minimum. A step ends at the first crossing, as in
    Lawson and Hanson's NNLS. In the first few steps the later ones leave too, which is quicker but might cycle.
    """

    def __init__(self, hessians: Floats) -> None:
        self.hessians = np.ascontiguousarray(hessians)
        self._factors = [Cholesky(hessian) for hessian in self.hessians] if hessians.shape[1] > MOST_STACKED else []

    def minimise(
        self, linear: Floats, limits: Floats, start: Floats, problems: Ints, ridges: Floats | float = 0
    ) -> Floats:
        """θ from b, λ and a near θ, each (fits, p), and each fit's place in H and ρ. NaN where it does not settle."""
        ridges = np.broadcast_to(ridges, len(linear))
        if not limits.any():
            return self._solve(problems, ridges, limits == 0, linear)
        minima, going, theta = np.full(linear.shape, np.nan), np.arange(len(linear)), start
        size, gains = np.abs(linear).max(axis=1, keepdims=True), np.full(len(linear), -np.inf)
        signs = np.sign(theta if theta.any() else linear * (np.abs(linear) > limits))
        for step in range(HASTY_STEPS + 10 * linear.shape[1]):
            target = self._solve(problems, ridges, (signs != 0) | (limits == 0), linear - limits * signs)
            crossed = (target * signs < 0) & (limits > 0)
            is_feasible = ~np.asarray(crossed.any(axis=1, keepdims=True))
            shares = np.divide(theta, theta - target, out=np.ones(theta.shape), where=crossed)
            share = shares.min(axis=1, keepdims=True)
            in_haste = (step < HASTY_STEPS) & (share > 0) & (np.abs(target) < RUNAWAY * size)
            theta, crossed = theta + share * (target - theta), crossed & ((shares == share) | in_haste)
            theta[crossed] = signs[crossed] = 0
            if not len(feasible := np.flatnonzero(is_feasible)):
                continue
            pulls = np.zeros(theta.shape)
            pulls[feasible] = linear[feasible] - self.times(problems[feasible], theta[feasible])
            joining = np.sign(pulls) * ((theta == 0) & (np.abs(pulls) > limits + SLACK * size))
            settled = is_feasible[:, 0] & ~joining.any(axis=1)
            if step > HASTY_STEPS:  # each such point is now better than the last, unless rounding leads in a circle
                gain = np.vecdot(theta, linear - limits * signs)[feasible]
                settled[feasible] |= gain <= gains[going[feasible]]
                gains[going[feasible]] = gain
            signs = np.where(is_feasible, np.sign(theta) + joining, signs)
            minima[going[settled]] = theta[settled]
            if settled.all():
                break
            going, problems, ridges = going[~settled], problems[~settled], ridges[~settled]
            linear, limits, theta, signs, size = (values[~settled] for values in (linear, limits, theta, signs, size))
        return minima

    def times(self, problems: Ints, theta: Floats) -> Floats:
        """Hθ"""
        if theta.shape[1] <= MOST_GATHERED:
            return np.asarray((self.hessians[problems] @ theta[..., None])[..., 0])
        products = np.empty(theta.shape)
        for k in set(problems.tolist()):
            fits = np.flatnonzero(problems == k)
            products[fits] = _product(theta[fits], self.hessians[k])
        return products

    def _solve(self, problems: Ints, ridges: Floats, used: Mask, right: Floats) -> Floats:
        theta = np.zeros(used.shape)
        for block in slices(len(used), cells=FITS_A_STACK):
            if len(columns := np.flatnonzero(used[block].any(axis=0))) > MOST_STACKED:
                for k in range(block.start, block.stop):
                    theta[k] = self._factors[problems[k]].solve(ridges[k], used[k], right[k])
                continue
            mask, size = used[block, columns], used.shape[1]
            places = problems[block, None] * size**2 + (columns[:, None] * size + columns).ravel()
            systems = self.hessians.take(places).reshape(*mask.shape, len(columns))
            systems *= mask[:, None] & mask[:, :, None]
            np.einsum("sii->si", systems)[:] += np.where(mask, ridges[block, None], 1)
            theta[block, columns] = np.linalg.solve(systems, (right[block, columns] * mask)[..., None])[..., 0]
        return theta


def _product(vectors: Floats, matrix: Floats) -> Floats:
    if len(matrix) < LEAST_SPARSE or 4 * len(used := np.flatnonzero(vectors.any(axis=0))) > len(matrix):
        return np.asarray(np.dot(vectors, matrix))
    return np.asarray(np.dot(vectors[:, used], matrix[used]))


class Cholesky:
    """The factor of a matrix on some of its columns. They stay in the order in which they joined, so that the factor
    stands as far as the first that leaves. That is as a rule one of the latest."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix, self.ridge, self.used = matrix, 0.0, np.zeros(len(matrix), bool)
        self.columns: Ints = np.empty(0, np.intp)
        self.lower: Floats = np.empty((0, 0))

    def solve(self, ridge: float, used: Mask, right: Floats) -> Floats:
        """0 in the columns that are not `used`."""
        if ridge != self.ridge or used.tobytes() != self.used.tobytes():
            self._update(ridge, used)
        theta = np.zeros(len(used))
        if len(self.columns):
            theta[self.columns] = lapack.dpotrs(self.lower, right[self.columns], lower=1)[0]
        return theta

    def _update(self, ridge: float, used: Mask) -> None:
        stays = used[self.columns]
        kept = 0 if ridge != self.ridge else len(stays) if stays.all() else int(stays.argmin())
        self.columns = np.append(self.columns[stays], np.flatnonzero(used & ~self.used))
        self.ridge, self.used = ridge, used
        if kept < max(LEAST_KEPT, len(self.columns) / 2):
            self.lower = _factor(self._rows_from(0).T)
            return
        top, self.lower = np.asfortranarray(self.lower[:kept, :kept]), np.empty((len(self.columns),) * 2, order="F")
        self.lower[:kept, :kept] = top
        if kept < len(self.columns):
            rows = self._rows_from(kept)
            self.lower[kept:, :kept] = cross = blas.dtrsm(1, top, rows[:, :kept], side=1, lower=1, trans_a=1)
            self.lower[kept:, kept:] = _factor(rows[:, kept:] - cross @ cross.T)

    def _rows_from(self, start: int) -> Floats:
        rows = self.matrix.take(self.columns[start:], axis=0).take(self.columns, axis=1)
        rows.ravel()[start :: len(self.columns) + 1] += self.ridge
        return rows


def _factor(matrix: Floats) -> Floats:
    """The lower one, or NaN if there is none. Unlike SciPy's routine, NumPy's lets other threads run."""
    try:
        return np.linalg.cholesky(matrix, upper=True).T
    except np.linalg.LinAlgError:
        return matrix * np.nan
