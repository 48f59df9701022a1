"""Ridge, the lasso and the elastic net for classes: the mean log loss plus the penalty, as in glmnet.

Two classes have one vector of coefficients. More have one each, all penalised, so that no class is special.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from resample_pipeline.arrays import BLOCK_CELLS, Array, Floats, Ints, slices, weights_or_ones
from resample_pipeline.data.dataset import Target
from resample_pipeline.data.design import Features
from resample_pipeline.models.base import Predictor, Redrawn, Refits, Shortcut, Training
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.algebra import predict_padded
from resample_pipeline.models.numerics.log_loss import LogLoss
from resample_pipeline.models.numerics.proximal import MEMORY, solve_path, solve_wide_path
from resample_pipeline.models.numerics.recoding import Recoding
from resample_pipeline.models.penalty import LEAST_VARIANCE, Mixture, Penalty, alphas_of, inverse_sd
from resample_pipeline.splits import Splits


@dataclass(frozen=True, eq=False)
class Softmax:
    """Classes that are not `present` have probability 0."""

    origin: Floats
    theta: Floats  # (..., outputs, 1 + features), with the intercepts at the origin
    present: Ints
    classes: int

    def __call__(self, new: Features) -> Floats:
        scores = self.theta[..., :1] + self.theta[..., 1:] @ (new.x - self.origin).T
        probabilities = np.zeros((*scores.shape[:-2], len(new), self.classes))
        probabilities[..., self.present] = _probabilities(scores, len(self.present))
        return probabilities


def _probabilities(scores: Floats, classes: int) -> Floats:
    """(..., outputs, rows) to (..., rows, classes)."""
    if classes == 2:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=-2)
    return np.asarray(softmax(scores, axis=-2).mT)


class Resamples:
    """Fits to any weights of some rows. Each standardises the features by its own."""

    def __init__(self, whole: Training, candidates: list[Candidate], l1_ratio: float, *, shares_scales: bool) -> None:
        self.whole, self.alphas, self.l1_ratio = whole, alphas_of(candidates), l1_ratio
        self.scaled, self.shares_scales = Penalty.standardiser(whole), shares_scales
        self.table = whole.remember("standardised", lambda: _with_ones(self.scaled(whole.features.x)))

    def theta(self, counts: Array) -> Floats:
        """(resamples, alphas, outputs, the table's columns). NaN for one that lacks a class, or a column's spread."""
        whole, varies = self.whole, np.append(False, self.scaled.scale > 0)
        weights = counts * weights_or_ones(whole.weights, len(whole))
        shares = weights / weights.sum(axis=1, keepdims=True)
        squares = sum(shares[:, rows] @ np.square(self.table[rows]) for rows in slices(*self.table.shape))
        variances = squares - np.square(shares @ self.table)
        is_lost = (variances < LEAST_VARIANCE) & varies
        scales = inverse_sd(np.ones_like(variances) if self.shares_scales else variances, varies & ~is_lost)
        scales[:, 0] = 1
        has_classes = [np.bincount(whole.target, row, whole.classes).all() for row in weights]
        sound = np.flatnonzero(has_classes & ~is_lost.any(axis=1))
        loss = LogLoss(self.table, whole.target, whole.classes, weights[sound], Recoding(scales[sound]))
        theta = np.full((len(counts), len(self.alphas), *loss.shape[1:]), np.nan)
        if len(sound):
            path = solve_path(loss, self.alphas, self.l1_ratio)
            theta[sound] = loss.recoding.coefficients(path.reshape(len(sound), -1, path.shape[3])).reshape(path.shape)
        return theta

    def blocks(self, count: int) -> list[slice]:
        """Runs of resamples that are solved together."""
        rows, columns = self.table.shape
        size = rows + self.whole.classes * columns * (3 * columns + 3 * MEMORY + len(self.alphas))
        return list(slices(count, size, 32 * BLOCK_CELLS))

    def predict_held_out(self, splits: Splits) -> Floats:
        parts = []
        for block in map(splits.take, self.blocks(len(splits))):
            theta, rows = self.theta(block.training_counts()), self.table[block.held_out.padded()]
            scores = predict_padded(theta.reshape(len(block), -1, theta.shape[3]), rows, block.held_out)
            parts.append(_probabilities(scores.reshape(*theta.shape[1:3], -1), self.whole.classes))
        return np.concatenate(parts, axis=1)

    def predict(self, counts: Target, new: Features) -> Floats:
        theta = np.concatenate([self.theta(counts[block]) for block in self.blocks(len(counts))])
        theta[..., 1:] *= self.scaled.scale
        classes = self.whole.classes
        return Softmax(self.scaled.centre, theta.swapaxes(0, 1), np.arange(classes), classes)(new)


def _with_ones(x: Floats) -> Floats:
    table = np.ones((len(x), 1 + x.shape[1]))
    table[:, 1:] = x
    return table


class PenalisedLogistic(Penalty):
    task = "classification"
    refits = Refits.BATCHED

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        path = self.path(training, [candidate])
        return Softmax(path.origin, path.theta[0], path.present, path.classes)

    def path(self, training: Training, candidates: list[Candidate]) -> Softmax:
        scaled, (present, codes) = self.standardiser(training), np.unique(training.target, return_inverse=True)
        x, weights = scaled(training.features.x), weights_or_ones(training.weights, len(training))
        alphas, l1_ratio, is_wide = alphas_of(candidates), self.l1_ratio(candidates[0]), x.shape[1] >= len(x)

        def loss(x: Floats) -> LogLoss:
            return LogLoss(_with_ones(x), codes, len(present), weights[None], Recoding(np.ones((1, 1 + x.shape[1]))))

        theta: Floats
        if len(present) == 1:
            theta = np.zeros((len(alphas), 1, 1 + x.shape[1]))
        elif is_wide and not l1_ratio:  # ridge's coefficients lie in the span of the rows
            span, triangle = np.linalg.qr(x.T)
            (theta,) = solve_path(loss(triangle.T), alphas, l1_ratio)
            theta = np.concatenate([theta[..., :1], theta[..., 1:] @ span.T], axis=-1)
        else:
            (theta,) = (solve_wide_path if is_wide else solve_path)(loss(x), alphas, l1_ratio)
        theta[..., 1:] *= scaled.scale
        return Softmax(scaled.centre, theta, present, training.classes)

    def _resamples(self, whole: Training, candidates: list[Candidate], *, shares_scales: bool) -> Resamples | None:
        if len(whole.features.names) >= len(whole):
            return None
        return Resamples(whole, candidates, self.l1_ratio(candidates[0]), shares_scales=shares_scales)

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        resamples = self._resamples(whole, candidates, shares_scales=leave_one_out)
        return resamples.predict_held_out if resamples else None

    def redrawn(self, whole: Training, candidates: list[Candidate], new: Features) -> Redrawn | None:
        if not (resamples := self._resamples(whole, candidates, shares_scales=False)):
            return None
        return lambda counts: resamples.predict(counts, new)

    def cells(self, splits: Splits, columns: int) -> Ints:
        """Splits that step together share each pass over the rows, so a block has at least five."""
        return np.broadcast_to(min(splits.rows + self.width(columns) ** 2, 2 * BLOCK_CELLS // 5), len(splits))


class LogisticRidge(PenalisedLogistic):
    fixed_l1_ratio = 0


class LogisticLasso(PenalisedLogistic):
    fixed_l1_ratio = 1


class LogisticElasticNet(PenalisedLogistic):
    hyperparameters = Mixture
