"""Ridge, the lasso and the elastic net for classes: the mean log loss plus the penalty, as in glmnet.

Two classes have one vector of coefficients. More have one each, all penalised, so that no class is special.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import softmax

from resample_pipeline.arrays import BLOCK_CELLS, Array, Floats, Ints, slices, weights_or_ones
from resample_pipeline.data.dataset import Target
from resample_pipeline.data.features import Features
from resample_pipeline.models.base import Predictor, Redrawn, Refits, Shortcut, Training
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.algebra import predict_padded
from resample_pipeline.models.numerics.design_matrix import design_matrix
from resample_pipeline.models.numerics.log_loss import MOST_SCORE, LogLoss, is_coupled
from resample_pipeline.models.numerics.proximal import MEMORY, solve_path, solve_wide_path
from resample_pipeline.models.numerics.recoding import Recoding
from resample_pipeline.models.penalised.base import Mixture, Penalty, alphas_of
from resample_pipeline.models.refills import Refills
from resample_pipeline.models.regression.moments import MOST_CELLS_AT_ONCE, Moments, Scatter, in_blocks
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
    if classes != 2:
        return np.asarray(softmax(scores, axis=-2).mT)
    odds = np.exp(np.minimum(scores[..., 0, :], MOST_SCORE))
    probabilities = np.empty((*odds.shape, 2))
    np.multiply(odds, np.divide(1, odds + 1, out=probabilities[..., 0]), out=probabilities[..., 1])
    return probabilities


@dataclass(frozen=True, eq=False)
class Resamples:
    """Fits to any resamples of some rows. Each standardises its own features."""

    whole: Training
    moments: Moments
    alphas: Floats
    l1_ratio: float

    @property
    def cells(self) -> int:
        """Roughly the numbers that each takes."""
        (rows, columns), outputs = self.moments.table.shape, self.whole.classes - 1
        width = outputs * columns if is_coupled(outputs + 1, columns, uses_few=self.l1_ratio > 0) else 2 * columns
        return rows + outputs * columns * (width + 3 * MEMORY + len(self.alphas))

    def theta(self, counts: Array, scatter: Scatter) -> Floats:
        """(resamples, alphas, outputs, the table's columns). NaN for one that lacks a class, or is not sound."""
        whole, weights = self.whole, counts * weights_or_ones(self.whole.weights, len(self.whole))
        has_classes = [np.bincount(whole.target, row, whole.classes).all() for row in weights]
        sound = np.flatnonzero(has_classes & scatter.is_sound)
        recoding = replace(scatter.recoding, scales=_with_ones(scatter.scales)).take(sound)
        loss = LogLoss(self.moments.matrix, whole.target, whole.classes, weights[sound], recoding, self.l1_ratio > 0)
        theta = np.full((len(counts), len(self.alphas), *loss.shape[1:]), np.nan)
        if len(sound):
            theta[sound] = solve_path(loss, self.alphas, self.l1_ratio) * recoding.scales[:, None, None]
        return theta

    def predict_held_out(self, splits: Splits, refills: Refills | None, *, shares_scales: bool) -> Floats:
        scatter, held_out = self.moments.of_splits(splits, refills, shares_scales=shares_scales)
        theta = self.theta(splits.training_counts(), scatter)
        scores = predict_padded(theta.reshape(len(splits), -1, theta.shape[3]), held_out, splits.held_out)
        return _probabilities(scores.reshape(*theta.shape[1:3], -1), self.whole.classes)

    def predict_drawn(self, counts: Target, new: Features) -> Floats:
        blocks = (counts[block] for block in slices(len(counts), self.cells, MOST_CELLS_AT_ONCE))
        theta = np.concatenate([self.theta(block, self.moments.of_draws(block)) for block in blocks])
        classes = self.whole.classes
        return Softmax(self.moments.origin, theta.swapaxes(0, 1), np.arange(classes), classes)(new)


def _with_ones(x: Floats) -> Floats:
    table = np.ones((len(x), 1 + x.shape[1]))
    table[:, 1:] = x
    return table


class PenalisedLogistic(Penalty):
    task = "classification"
    refits = Refits.BATCHED

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        path = self._path(training, [candidate])
        return replace(path, theta=path.theta[0])

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor | None:
        return self._path(training, candidates)

    def _path(self, training: Training, candidates: list[Candidate]) -> Softmax:
        scaled, (present, codes) = self.standardiser(training), np.unique(training.target, return_inverse=True)
        x, weights = scaled(training.features.x), weights_or_ones(training.weights, len(training))
        alphas, l1_ratio, is_wide = alphas_of(candidates), self.l1_ratio(candidates[0]), x.shape[1] >= len(x)

        def loss(x: Floats) -> LogLoss:
            as_it_is = Recoding.none(1, 1 + x.shape[1])
            return LogLoss(design_matrix(_with_ones(x)), codes, len(present), weights[None], as_it_is, l1_ratio > 0)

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

    def _resamples(self, whole: Training, candidates: list[Candidate], refills: Refills | None) -> Resamples | None:
        moments = Moments.of(whole, refills, with_target=False)
        return Resamples(whole, moments, alphas_of(candidates), self.l1_ratio(candidates[0])) if moments else None

    def shared(
        self, whole: Training, candidates: list[Candidate], refills: Refills | None, *, leave_one_out: bool
    ) -> Shortcut | None:
        if not (resamples := self._resamples(whole, candidates, refills)):
            return None
        predict = partial(resamples.predict_held_out, refills=refills, shares_scales=leave_one_out)
        return partial(in_blocks, predict, cells=resamples.cells)

    def redrawn(self, whole: Training, candidates: list[Candidate], new: Features) -> Redrawn | None:
        resamples = self._resamples(whole, candidates, None)
        return partial(resamples.predict_drawn, new=new) if resamples else None

    def cells(self, splits: Splits, columns: int) -> Ints:
        """Splits that step together share each pass over the rows, so a block has at least ten."""
        return np.broadcast_to(min(splits.rows + self.width(columns) ** 2, 2 * BLOCK_CELLS // 10), len(splits))


class LogisticLasso(PenalisedLogistic):
    fixed_l1_ratio = 1


class LogisticElasticNet(PenalisedLogistic):
    hyperparameters = Mixture
