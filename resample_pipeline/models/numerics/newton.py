"""Maximum likelihood for a whole block of resamples at once, by Newton's method."""

from dataclasses import dataclass

import numpy as np

from resample_pipeline.arrays import Array, Floats, Ints, Mask
from resample_pipeline.models.numerics import algebra
from resample_pipeline.models.numerics.design_matrix import DesignMatrix
from resample_pipeline.models.numerics.likelihoods import Normal

MOST_STEPS = 100
CONVERGED = 1e-6  # steps are measured as the root mean square change in the linear predictor
LEFT = 1e-8  # the most that the step after the last may be
SETTLED = 1e-2  # after a step this small, the Hessian is kept
OVERSHOT = -0.1  # the slope along a step at its end, as a share of that at its start
LEAST_ROUGH_FITS, MOST_ROUGH_INFLATION = 8, 1e3  # for Hessians in single precision
DRIFT = 0.25  # a row's curvature may change by this share before the Hessian takes it in
HURRY = 3  # steps taken at once along a separation


@dataclass(frozen=True, eq=False)
class Solution:
    theta: Floats  # (resamples, coefficients), output by output
    null_space: Floats | None = None  # (resamples, coefficients, coefficients): spans what each cannot estimate
    last_firm: Floats | None = None  # θ before the curvature faded: a near start for a fit with a faint penalty

    def troubled(self) -> Mask:
        if self.null_space is None:
            return np.zeros(len(self.theta), bool)
        return np.asarray(self.null_space.any(axis=(1, 2)))

    def settled_by(self, other: Floats) -> Floats:
        """θ, moved along the null space to where `other` is."""
        if self.null_space is None:
            return self.theta
        return np.asarray(self.theta + (self.null_space @ (other - self.theta)[..., None])[..., 0])

    def misses(self, gradients: Floats) -> Mask:
        """(resamples, quantities): which quantities, given by their gradients, a resample leaves undetermined.

        Gradients in one output's coefficients stand for that quantity of any output.
        """
        size = gradients.shape[-1]
        if self.null_space is None:
            return np.zeros((len(self.theta), gradients.shape[-2]), dtype=bool)
        null_space = self.null_space[..., self.null_space.any(axis=(0, 1))]
        null_space = null_space / np.linalg.norm(null_space, axis=1, keepdims=True).clip(1e-300)
        by_output = null_space.reshape(len(null_space), self.theta.shape[1] // size, size, null_space.shape[2])
        reach = np.abs(gradients[..., None, :, :] @ by_output).max(axis=(1, 3), initial=0)
        return np.asarray(reach > 1e-4 * np.sqrt(np.vecdot(gradients, gradients)))


class Newton:
    """Fits `likelihood` on the columns of z (rows, p), which are orthogonal with mean square 1.

    Under separation the steps never shrink, and the curvature along them fades until `whiten` drops that
    direction. So separation, like an absent level, shows as a null space, and the other directions converge.
    """

    def __init__(self, z: Floats | DesignMatrix, likelihood: Normal, offset: Floats | None = None) -> None:
        self.matrix = z if isinstance(z, DesignMatrix) else DesignMatrix(z)
        self.z = z = self.matrix.z
        self.likelihood, self.offset, self.columns, self.grams = likelihood, offset, z.T, self.matrix.grams
        # Some curvatures of the rows, and their Hessian.
        self.known: tuple[Floats, Floats] = np.zeros((1, len(z))), np.zeros((1, z.shape[1], z.shape[1]))

    @property
    def updates_hessians(self) -> bool:
        return self.likelihood.outputs == 1 and len(self.columns) > 16

    def expect(self, theta: Floats, weights: Floats) -> None:
        """Readies it for fits near this one, whose Hessian they then mend."""
        if self.updates_hessians:
            curvatures = weights * self.likelihood.curvature(self.means(theta[None]), 0, 0)
            self.known = curvatures, self.grams(curvatures)

    def take(self, rows: Ints | Mask) -> "Newton":
        return Newton(self.z[rows], self.likelihood, offset=None if self.offset is None else self.offset[rows])

    def times(self, theta: Floats, bases: Floats | None) -> Floats:
        """(resamples, outputs, rows): the linear predictors, less any offset."""
        products = self.matrix.times(mapped(theta, bases).reshape(-1, len(self.columns)))
        return products.reshape(len(theta), self.likelihood.outputs, len(self.z))

    def predictors(self, theta: Floats, bases: Floats | None = None) -> Floats:
        predictors = self.times(theta, bases)
        if self.offset is not None:
            predictors += self.offset
        return predictors

    def means(self, theta: Floats, bases: Floats | None = None) -> Floats:
        return self.likelihood.mean(self.predictors(theta, bases))

    def gradients(self, residuals: Floats, bases: Floats | None) -> Floats:
        sums = self.matrix.sums(residuals.reshape(-1, len(self.z))).reshape(len(residuals), -1)
        return mapped(sums, None if bases is None else bases.mT)

    def hessians(self, means: Floats, weights: Array, *, rough: bool = False) -> Floats:
        outputs, size = self.likelihood.outputs, len(self.columns)
        grams_of = self.matrix.dense_grams.roughly if rough else self.grams
        blocks = np.empty((len(weights), outputs, size, outputs, size))
        for first in range(outputs):
            curvatures = np.empty((outputs - first, *weights.shape), np.float32 if rough else float)
            for second, curvature in enumerate(curvatures, first):
                np.multiply(weights, self.likelihood.curvature(means, first, second), out=curvature)
            grams = grams_of(curvatures.reshape(-1, len(self.z))).reshape(-1, len(weights), size, size)
            for second, block in enumerate(grams, first):
                blocks[:, first, :, second] = blocks[:, second, :, first] = block
        return blocks.reshape(len(weights), outputs * size, outputs * size)

    def _factored(self, hessians: Floats, bases: Floats | None) -> tuple[Floats, Floats]:
        """The Hessians and their whiteners. They only steer, so they may be rough unless a direction is fading."""
        hessians = in_bases(hessians, bases)
        return hessians, algebra.whiten(hessians)

    def cold_start(self, targets: Floats, weights: Floats | None) -> Floats:
        """(1, coefficients), which knows nothing of the features."""
        start = np.zeros((self.likelihood.outputs, len(self.columns)))
        shift = 0 if self.offset is None else np.logaddexp.reduce(self.offset) - np.log(len(self.z))
        start[:, 0] = (self.likelihood.start(targets, weights) - shift) / self.z[0, 0]
        return start.reshape(1, -1)

    def fit(self, targets: Floats, weights: Floats | None, start: Floats | None = None) -> Solution:
        start = self.cold_start(targets, weights) if start is None else start
        return self.solve(targets, np.ones((1, len(self.z))) if weights is None else weights[None], start.ravel())

    def solve(self, targets: Floats, weights: Floats, start: Floats, bases: Floats | None = None) -> Solution:
        """`targets` are (outputs, rows), or that for each resample. `weights` are (resamples, rows).

        With `bases`, z need not be orthogonal: each resample has a start of its own, and its θ stands for θ @ basis.
        """
        count, size = len(weights), start.shape[-1]
        if not size:
            return Solution(np.empty((count, 0)))
        scale = len(self.z) * self.likelihood.scale(targets)
        theta, steps = np.broadcast_to(start, (count, size)).copy(), np.zeros((count, size))
        (hessians, whiteners), last_firm = np.empty((2, count, size, size)), theta.copy()
        slopes, lengths = np.zeros(count), np.full(count, np.inf)
        active, settled, latest = np.arange(count), False, LatestHessians(self, count)
        rough = self.matrix.dense_grams.can_be_rough and not self.matrix.is_sparse and count >= LEAST_ROUGH_FITS
        means = self.means(start[None] if bases is None else theta, bases)
        for _ in range(MOST_STEPS):
            gradients = self.gradients((targets - means) * weights[:, None], bases) / scale
            if not settled:
                sums = self.hessians(means, weights, rough=True) if rough else latest(means, weights, active)
                curvatures, fresh = self._factored(sums / scale, bases)
                if rough and algebra.is_ill_conditioned(fresh, MOST_ROUGH_INFLATION).any():
                    rough = False
                    curvatures, fresh = self._factored(latest(means, weights, active) / scale, bases)
                hessians[active], whiteners[active] = curvatures, fresh
                well_conditioned = active[~algebra.is_ill_conditioned(fresh).any(axis=1)]
                last_firm[well_conditioned] = theta[well_conditioned]
            last = steps[active]
            new = algebra.solve_whitened(whiteners[active], gradients)
            # Where the last step went well past the peak, take half of it back and look again.
            back = ~(np.vecdot(gradients, last) >= OVERSHOT * slopes[active]) & (lengths[active] > SETTLED)
            length = np.where(back, np.inf, np.linalg.norm(new, axis=1))
            new[_is_walking_out(new, last, lengths[active]) & ~back] *= HURRY
            theta[active] += np.where(back[:, None], -last / 2, new)
            steps[active] = np.where(back[:, None], last / 2, new)
            slopes[active] = np.where(back, slopes[active] / 2, np.vecdot(gradients, new))
            going = ~has_converged(length, lengths[active], CONVERGED * (10 if settled else 1))
            settled = bool(last.any() and ((length < SETTLED) & (length < lengths[active] / 4))[going].all())
            lengths[active] = length
            if not going.all():
                active, weights = active[going], weights[going]
                bases = None if bases is None else bases[going]
                targets = targets[going] if targets.ndim == 3 else targets
            if not len(active):
                break
            means = self.means(theta[active], bases)
        null_space = algebra.null_spaces(whiteners, hessians)
        if len(active):
            null_space = np.zeros(hessians.shape) if null_space is None else null_space
            null_space[active] = np.eye(size)
        return Solution(theta, null_space, last_firm)


class LatestHessians:
    """From fit to fit, and along a separation, few rows' curvature changes much. A Hessian needs only those again."""

    def __init__(self, newton: Newton, count: int) -> None:
        self.newton = newton
        if newton.updates_hessians:
            self.curvatures, self.hessians = (known.repeat(count, axis=0) for known in newton.known)

    def __call__(self, means: Floats, weights: Floats, resamples: Ints) -> Floats:
        if not self.newton.updates_hessians:
            return self.newton.hessians(means, weights)
        curvatures = weights * self.newton.likelihood.curvature(means, 0, 0)
        changes = curvatures - self.curvatures[resamples]
        has_drifted = ~(np.abs(changes) <= DRIFT * curvatures)
        # Taking away a curvature that is far above the rest would leave its rounding behind.
        if has_drifted.mean() > 0.4 or changes.min() < -100 * curvatures.mean():
            self.curvatures[resamples], self.hessians[resamples] = curvatures, self.newton.grams(curvatures)
            return self.hessians[resamples]
        for place, resample in enumerate(resamples):
            z = self.newton.z[rows := np.flatnonzero(has_drifted[place])]
            self.hessians[resample] += (z.T * changes[place, rows]) @ z
            self.curvatures[resample, rows] = curvatures[place, rows]
        return self.hessians[resamples]


def mapped(theta: Floats, bases: Floats | None) -> Floats:
    """θ @ basis, for each output."""
    return theta if bases is None else (theta.reshape(len(theta), -1, bases.shape[1]) @ bases).reshape(theta.shape)


def in_bases(hessians: Floats, bases: Floats | None) -> Floats:
    """A basis's row of zeros gets a curvature of 1, so that it is not taken for a null space."""
    if bases is None:
        return hessians
    count, size = hessians.shape[:2]
    halfway = mapped(hessians, bases.mT).reshape(count, -1, bases.shape[1], size)
    hessians = (bases[:, None] @ halfway).reshape(hessians.shape)
    hessians[:, np.arange(size), np.arange(size)] += np.tile(~bases.any(axis=2), size // bases.shape[1])
    return hessians


def has_converged(length: Floats, last_length: Floats, short: float) -> Mask:
    """Under a stale Hessian steps shrink at a steady rate, which foretells the next. Rounding does not shrink."""
    rate = length / last_length
    return np.asarray((length < short) & ~((rate * length > LEFT) & (rate < 0.5)))


def _is_walking_out(step: Floats, last: Floats, last_length: Floats) -> Mask:
    """Along a separation, steps keep their direction and their unhurried length."""
    length = np.linalg.norm(step, axis=1)
    is_straight = np.vecdot(step, last) > 0.999 * length * np.linalg.norm(last, axis=1)
    return np.asarray(is_straight & (np.abs(length - last_length) < length / 10))
