"""Quadratics with an L1 penalty, minimised exactly, a stack at a time."""

import numpy as np
from scipy.linalg import lapack

from resample_pipeline.arrays import Floats, Ints, Mask

MOST_STACKED = 32  # with more columns, each system is solved on its own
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
    """½ θᵀHθ − bᵀθ + Σ λ|θ|, for positive definite H (problems, p, p).

    Given their signs s, the coefficients in use solve Hθ = b − λs. Those that cross 0 leave. If none does, those
    pulled harder than λ join, and if none is, that is the minimum. A step ends at the first crossing, as in
    Lawson and Hanson's NNLS. In the first few steps the later ones leave too, which is quicker but might cycle.
    """

    def __init__(self, hessians: Floats) -> None:
        self.hessians = hessians
        self._factors: dict[int, tuple[bytes, Floats]] = {}  # each problem's latest, with the columns that it is of

    def minimise(self, linear: Floats, limits: Floats, start: Floats, problems: Ints) -> Floats:
        """θ for some `problems`, from their b, λ and a near θ, each (problems, p). NaN where it does not settle."""
        if not limits.any():
            return self._solve(problems, limits == 0, linear)
        minima, going, theta = np.full(linear.shape, np.nan), np.arange(len(linear)), start
        size = np.abs(linear).max(axis=1, keepdims=True)
        signs = np.sign(theta if theta.any() else linear * (np.abs(linear) > limits))
        for step in range(HASTY_STEPS + 10 * linear.shape[1]):
            target = self._solve(problems, (signs != 0) | (limits == 0), linear - limits * signs)
            crossed = (target * signs < 0) & (limits > 0)
            is_feasible = ~np.asarray(crossed.any(axis=1, keepdims=True))
            shares = np.divide(theta, theta - target, out=np.ones(theta.shape), where=crossed)
            share = shares.min(axis=1, keepdims=True)
            in_haste = (step < HASTY_STEPS) & (share > 0) & (np.abs(target) < RUNAWAY * size)
            theta, crossed = theta + share * (target - theta), crossed & ((shares == share) | in_haste)
            theta[crossed] = signs[crossed] = 0
            if not is_feasible.any():
                continue
            pulls = linear - self.times(problems, theta)
            joining = np.sign(pulls) * (is_feasible & (theta == 0) & (np.abs(pulls) > limits + SLACK * size))
            signs = np.where(is_feasible, np.sign(theta) + joining, signs)
            settled = is_feasible[:, 0] & ~joining.any(axis=1)
            minima[going[settled]] = theta[settled]
            if settled.all():
                break
            going, problems = going[~settled], problems[~settled]
            linear, limits, theta, signs, size = (values[~settled] for values in (linear, limits, theta, signs, size))
        return minima

    def times(self, problems: Ints, theta: Floats) -> Floats:
        """Hθ"""
        if theta.shape[1] <= MOST_STACKED:
            return np.asarray((self.hessians[problems] @ theta[..., None])[..., 0])
        return np.array([self.hessians[k] @ vector for k, vector in zip(problems, theta, strict=True)])

    def _solve(self, problems: Ints, used: Mask, right: Floats) -> Floats:
        size = used.shape[1]
        if size <= MOST_STACKED:
            systems = np.where(used[:, None] & used[:, :, None], self.hessians[problems], np.eye(size))
            return np.linalg.solve(systems, (right * used)[..., None])[..., 0]
        theta = np.zeros(used.shape)
        for place, problem in enumerate(problems.tolist()):
            if len(columns := np.flatnonzero(used[place])):
                theta[place, columns] = lapack.dpotrs(self._factor(problem, columns), right[place, columns], lower=1)[0]
        return theta

    def _factor(self, problem: int, columns: Ints) -> Floats:
        key = columns.tobytes()
        if problem not in self._factors or self._factors[problem][0] != key:
            system = self.hessians[problem].take(columns, axis=0).take(columns, axis=1)
            factor, failed = lapack.dpotrf(system.T, lower=1, clean=0, overwrite_a=1)
            self._factors[problem] = key, factor * np.nan if failed else factor
        return self._factors[problem][1]
