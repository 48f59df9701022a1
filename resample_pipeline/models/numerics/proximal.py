"""Penalised log loss along a path of penalties, for several fits at once, by proximal Newton steps."""

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.models.numerics.active_set import Quadratics, widened
from resample_pipeline.models.numerics.log_loss import LogLoss

MOST_STEPS = 500
CONVERGED = 1e-6  # a step's root mean square change in the linear predictor, weighted by curvature
QUICK = 3  # Hessians that served a penalty in this many steps also serve the next
MEMORY = 10  # steps
FAINT = 1e-6  # times α, a ridge that gives a lasso one answer, whatever the order and names of columns and classes
LEAST_RIDGE = 1e-11
ROUNDING = 1e-12


def penalties(alpha: float, l1_ratio: float) -> tuple[float, float]:
    """The factors of ‖β‖₁ and of ‖β‖² / 2."""
    return alpha * l1_ratio, max(alpha * max(1 - l1_ratio, FAINT), LEAST_RIDGE)


def solve_path(loss: LogLoss, alphas: Floats, l1_ratio: float) -> Floats:
    """(fits, alphas, outputs, columns). Each fit sets out along the cubic through the last ones or, where an L1
    penalty puts kinks in the path, along the line."""
    solver, order = ProximalNewton(loss), np.argsort(-alphas)
    path, logs, past = np.empty((len(alphas), *loss.shape)), np.log(alphas[order]), [loss.start()]
    for place, k in enumerate(order):
        shares = _extrapolation((logs[:place] - logs[place])[-2 if l1_ratio else -4 :])
        start = np.tensordot(shares, past[-len(shares) :], 1)
        path[k] = solver.solve(np.where(start * past[-1] > 0, start, 0), *penalties(alphas[k], l1_ratio))
        past = [*past[-3:], np.where(np.isnan(path[k]), past[-1], path[k])]
    return path.swapaxes(0, 1)


@np.errstate(all="ignore")
def _extrapolation(places: Floats) -> Floats:
    """Lagrange's weights for a value at 0. Where an uneven grid would make them wild, it heeds only the last places."""
    if len(places) < 2:
        return np.ones(1)
    shares = np.prod(places / (places - places[:, None]), axis=1, where=~np.eye(len(places), dtype=bool))
    return shares if np.abs(shares).sum() < 2 ** (len(places) + 1) else _extrapolation(places[1:])


def solve_wide_path(loss: LogLoss, alphas: Floats, l1_ratio: float) -> Floats:
    """As `solve_path`, on the few columns that an L1 penalty lets in. The gradient says when others must join."""
    path, theta, fits = np.empty((len(alphas), *loss.shape)), loss.start(), np.arange(loss.shape[0])
    pulls = np.abs(loss(theta, fits)[1]).max(axis=(0, 1))
    for k in np.argsort(-alphas):
        lasso, ridge = penalties(alphas[k], l1_ratio)
        working = np.asarray(theta.any(axis=(0, 1)))
        working[0] = True
        while True:
            working = widened(working, pulls, lasso)
            solver = ProximalNewton(loss.on_columns(np.flatnonzero(working)))
            theta[..., working] = solver.solve(theta[..., working], lasso, ridge)
            pulls = np.abs(loss(theta, fits)[1]).max(axis=(0, 1))
            if not (pulls[~working] > lasso).any():
                break
        path[k] = theta
        theta = loss.start() if np.isnan(theta).any() else theta
    return path.swapaxes(0, 1)


class ProximalNewton:
    """Minimises the loss plus λ₁‖β‖₁ + λ₂‖β‖² / 2, where β is θ without its intercepts.

    A step goes to the exact minimum of the penalty plus a quadratic model of the loss. Hessians cost far more than
    gradients, so the model's may be old, shared or block-diagonal, and Anderson's mixing of the last steps makes up
    for that. A step that raises the objective is halved.
    """

    def __init__(self, loss: LogLoss) -> None:
        self.loss = loss
        fits, outputs, columns = loss.shape
        self.is_slope = np.tile(np.arange(columns) > 0, outputs)
        size = outputs * columns // loss.blocks
        self.hessians = np.empty((fits, loss.blocks, size, size))
        self.is_stale = True
        self.patience = 3 + columns // 8 + MEMORY * (loss.blocks > 1)  # steps that cost about as much as a Hessian

    def solve(self, start: Floats, lasso: float, ridge: float, most_steps: int = MOST_STEPS) -> Floats:
        """θ, with NaN for a fit that does not converge."""
        fits, shape = np.arange(len(start)), start.shape[1:]
        if self.is_stale:
            self.hessians[:] = self.loss.hessians(start, fits, rough=True)
        model, mixing = self._model(ridge), Anderson(len(start), start[0].size)
        theta = start.reshape(len(start), -1).copy()
        solved, best, steps = np.full(theta.shape, np.nan), theta.copy(), np.zeros(theta.shape)
        lowest, lengths, ages = np.full(len(start), np.inf), np.zeros(len(start)), np.zeros(len(start), int)
        is_done = np.zeros(len(start), bool)
        for count in range(most_steps):  # noqa: B007
            losses, gradients = self.loss(theta[fits].reshape(-1, *shape), fits)
            slopes = theta[fits] * self.is_slope
            values = losses + lasso * np.abs(slopes).sum(axis=1) + ridge / 2 * np.vecdot(slopes, slopes)
            is_lower = values <= lowest[fits] + ROUNDING
            back, ahead = fits[~is_lower], fits[is_lower]
            steps[back] /= 2
            theta[back] = best[back] + steps[back]
            ages[back] += self.patience // 3
            mixing.forget(back)
            if not len(ahead):
                continue
            best[ahead], lowest[ahead] = theta[ahead], values[is_lower]
            if len(old := ahead[ages[ahead] >= self.patience]):
                self.hessians[old] = self.loss.hessians(theta[old].reshape(-1, *shape), old, rough=False)
                model, ages[old] = self._model(ridge), 0
                mixing.forget(old)
            ages[ahead] += 1
            gradients = gradients.reshape(slopes.shape)[is_lower] + ridge * slopes[is_lower]
            target = self._target(model, ahead, theta[ahead], gradients, lasso, ridge)
            steps[ahead] = step = target - theta[ahead]
            curved = self._times(model, ahead, step)
            mixed = mixing(ahead, target, step, curved)
            theta[ahead] = np.where((mixed * target > 0) | (lasso * self.is_slope == 0), mixed, target)
            scale = self.hessians[ahead, :, 0, 0].sum(axis=1) + ridge * FAINT
            length = np.sqrt(np.abs(np.vecdot(step, curved) / scale))
            done = ahead[_has_converged(length, lengths[ahead])]
            lengths[ahead] = length
            solved[done], is_done[done] = theta[done], True
            if not len(fits := fits[~is_done[fits]]):
                break
        self.is_stale = count >= QUICK
        return solved.reshape(start.shape)

    def _model(self, ridge: float) -> Quadratics:
        """Intercepts get the least ridge, which only damps their steps: a shift of all of them changes no loss."""
        size = self.hessians.shape[2]
        diagonal = np.where(self.is_slope[:size], ridge, LEAST_RIDGE)
        return Quadratics((self.hessians + np.diag(diagonal)).reshape(-1, size, size))

    def _problems(self, fits: Ints) -> Ints:
        return (fits[:, None] * self.loss.blocks + np.arange(self.loss.blocks)).ravel()

    def _times(self, model: Quadratics, fits: Ints, theta: Floats) -> Floats:
        return model.times(self._problems(fits), theta.reshape(-1, self.hessians.shape[2])).reshape(theta.shape)

    def _target(
        self, model: Quadratics, fits: Ints, theta: Floats, gradients: Floats, lasso: float, ridge: float
    ) -> Floats:
        """The model's minimum."""
        size, (_, outputs, columns) = self.hessians.shape[2], self.loss.shape
        linear = (self._times(model, fits, theta) - gradients).reshape(-1, size)
        limits = np.broadcast_to(lasso * self.is_slope[:size], linear.shape)
        target = model.minimise(linear, limits, theta.reshape(-1, size), self._problems(fits))
        if outputs > 1:
            target = target.reshape(-1, outputs, columns)
            target[..., 0] -= target[..., 0].mean(axis=1, keepdims=True)
            target[..., 1:] -= _best_shift(target[..., 1:], lasso / ridge)
        return target.reshape(theta.shape)


def _has_converged(length: Floats, last_length: Floats) -> Mask:
    """Whether this step was short, or steps shrink so fast that the next would be far shorter than that."""
    return ~((length > CONVERGED) & (length**2 > last_length * CONVERGED / 10))


def _best_shift(slopes: Floats, ratio: float) -> Floats:
    """What to take from every class's slope. That changes no loss, and Li and Osher's median minimises the penalty."""
    mean = slopes.mean(axis=1, keepdims=True)
    if not ratio:
        return np.asarray(mean)
    classes = slopes.shape[1]
    others = mean + ratio * (classes - 2 * np.arange(classes + 1)[:, None]) / classes
    return np.asarray(np.partition(np.concatenate([slopes, others], axis=1), classes, axis=1)[:, classes, None])


class Anderson:
    """Mixes each fit's latest targets, in the shares whose mix of steps is shortest (Walker and Ni)."""

    def __init__(self, fits: int, size: int) -> None:
        self.last = np.zeros((3, fits, size))  # the target, the step, and the Hessian times that step
        self.changes = np.zeros((3, fits, MEMORY, size))
        self.counts = np.zeros(fits, int)

    def forget(self, fits: Ints | Mask) -> None:
        self.changes[:, fits] = self.counts[fits] = 0

    def __call__(self, fits: Ints, target: Floats, step: Floats, curved: Floats) -> Floats:
        latest, counts = np.stack([target, step, curved]), self.counts[fits]
        self.changes[:, fits, (counts - 1) % MEMORY] = (latest - self.last[:, fits]) * (counts > 0)[:, None]
        self.last[:, fits] = latest
        self.counts[fits] += 1
        if not (depth := min(counts.max(), MEMORY)):
            return target
        targets, steps, curves = self.changes[:, fits, :depth]
        grams = steps @ curves.mT
        grams += np.eye(depth) * (1e-10 * np.abs(grams) + 1e-100)
        return np.asarray(target - (np.linalg.solve(grams, steps @ curved[..., None]).mT @ targets)[:, 0])
