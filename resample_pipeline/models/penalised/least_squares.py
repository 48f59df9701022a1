"""Penalised least squares: a whole path of penalties from one Gram matrix."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self, cast

import numpy as np

from resample_pipeline.arrays import Floats, weights_or_ones
from resample_pipeline.data.dataset import Target
from resample_pipeline.data.features import Features
from resample_pipeline.models.base import Estimator, Piped, Predictor, Redrawn, Shortcut, Training, matrix
from resample_pipeline.models.estimators import Fitted
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.algebra import predict_padded
from resample_pipeline.models.penalised.base import Penalty
from resample_pipeline.models.penalised.logistic import PenalisedLogistic
from resample_pipeline.models.refills import Refills
from resample_pipeline.models.regression.moments import LEAST_VARIANCE, Moments, Scatter, in_blocks
from resample_pipeline.splits import Splits


@dataclass(frozen=True, eq=False)
class Affine:
    origin: Floats
    intercepts: Floats  # (..., 1), at the origin
    slopes: Floats  # (..., features)

    @classmethod
    def of(cls, moments: Moments, theta: Floats) -> Self:
        """From coefficients (..., columns of the table)."""
        return cls(moments.origin, theta[..., :1], theta[..., 1:-1])

    def __call__(self, new: Features) -> Floats:
        return np.asarray(self.intercepts + self.slopes @ (new.x - self.origin).T)


@dataclass(frozen=True, eq=False)
class Downdates:
    """The shortcut."""

    moments: Moments
    solve: Callable[[Scatter], Floats]
    refills: Refills | None
    shares_scales: bool

    def __call__(self, splits: Splits) -> Floats:
        return in_blocks(self._predict, splits, self.moments.grams.whole.size)

    def _predict(self, splits: Splits) -> Floats:
        scatter, held_out = self.moments.of_splits(splits, self.refills, shares_scales=self.shares_scales)
        return predict_padded(self.solve(scatter), held_out, splits.held_out)

    def coefficients(self, splits: Splits) -> Floats:
        """(splits, candidates, 1 + features), for forecasts."""
        theta = self.solve(self.moments.scatter(self.moments.grams.of_training(splits)))[..., :-1]
        theta[..., 0] -= theta[..., 1:] @ self.moments.origin
        return theta


class Penalised(Penalty):
    """For numbers. Where the target turns out to be classes, its `classifier` takes over."""

    keeps_numbers = True
    classifier: ClassVar[type[PenalisedLogistic]]

    def resolved(self, whole: Training) -> Self:
        if whole.classes:
            return cast(Self, self.classifier.model_construct(**dict(self)).resolved(whole))
        return super().resolved(whole)

    def estimator(self, candidate: Candidate, total: float) -> Estimator:
        """scikit-learn's, for rows whose weights sum to `total`."""
        raise NotImplementedError

    def from_covariances(self, covariances: Floats, totals: Floats, candidates: list[Candidate]) -> Floats:
        """Coefficients (splits, candidates, p) from the covariances of [x, y], and the sums of weights."""
        raise NotImplementedError

    def from_rows(self, x: Floats, y: Floats, total: float, candidates: list[Candidate]) -> Floats:
        """Coefficients (candidates, p) from centred and weighted rows, of which there are fewer than columns."""
        raise NotImplementedError

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        scaled, total = self.standardiser(training), weights_or_ones(training.weights, len(training)).sum()
        fitted = Fitted(self.estimator(candidate, total), scaled(training.features.x), training)
        return Piped(matrix, scaled, fitted)

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor | None:
        if moments := Moments.of(training):
            return Affine.of(moments, self._of_all_rows(training, moments, candidates))
        x = training.features.x
        scaled, weights = self.standardiser(training), weights_or_ones(training.weights, len(x))
        table = np.column_stack([scaled(x), training.target])
        means = weights @ table / weights.sum()
        table = (table - means) * np.sqrt(weights)[:, None]
        slopes = self.from_rows(table[:, :-1], table[:, -1], weights.sum(), candidates)
        return Affine(scaled.centre, (means[-1] - slopes @ means[:-1])[:, None], slopes * scaled.scale)

    def shared(
        self, whole: Training, candidates: list[Candidate], refills: Refills | None, *, leave_one_out: bool
    ) -> Shortcut | None:
        if not (moments := Moments.of(whole, refills)):
            return None
        return Downdates(moments, partial(self._solve, moments, candidates=candidates), refills, leave_one_out)

    def training_mse(self, whole: Training, candidates: list[Candidate]) -> Floats | None:
        if not (moments := Moments.of(whole)):
            return None
        gram = moments.grams.whole
        mixes = self._of_all_rows(whole, moments, candidates).copy()  # of the table's columns, into the residual
        mixes[:, 0] -= moments.middle
        mixes[:, -1] = -1
        squares, bulk = np.vecdot(mixes @ gram, mixes), np.square(mixes) @ gram.diagonal()
        return squares / gram[0, 0] if (squares > LEAST_VARIANCE * bulk).all() else None

    def redrawn(self, whole: Training, candidates: list[Candidate], new: Features) -> Redrawn | None:
        if not (moments := Moments.of(whole)) or not moments.varies.all():
            return None

        def predict(counts: Target) -> Floats:
            theta = self._solve(moments, moments.of_draws(counts), candidates)
            return Affine.of(moments, theta)(new).swapaxes(0, 1)

        return predict

    def _of_all_rows(self, training: Training, moments: Moments, candidates: list[Candidate]) -> Floats:
        scatter = moments.whole
        if training.reference is not training.features:
            scatter = replace(scatter, scales=self.standardiser(training).scale * (scatter.scales > 0))
        return np.asarray(self._solve(moments, scatter, candidates)[0])

    def _solve(self, moments: Moments, scatter: Scatter, candidates: list[Candidate]) -> Floats:
        """(resamples, candidates, columns of the moments' table), with NaN for a resample that is not sound."""
        means = scatter.means
        theta = np.zeros((len(means), len(candidates), means.shape[1] + 1))
        slopes = self.from_covariances(scatter.standardised(), scatter.totals, candidates)
        theta[..., 1:-1] = slopes * scatter.scales[:, None]
        theta[..., 0] = moments.middle + means[:, -1:] - np.vecdot(theta[..., 1:-1], means[:, None, :-1])
        theta[~scatter.is_sound] = np.nan
        return theta
