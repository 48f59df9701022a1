"""Penalised least squares: a whole path of penalties from one Gram matrix."""

from dataclasses import dataclass
from typing import ClassVar, Self, cast

import numpy as np

from resample_pipeline.arrays import Floats, Mask, slices, weights_or_ones
from resample_pipeline.data.bases import ROUNDING
from resample_pipeline.data.dataset import Target
from resample_pipeline.data.design import Features
from resample_pipeline.models.base import Estimator, Piped, Predictor, Redrawn, Shortcut, Training, matrix
from resample_pipeline.models.estimators import Fitted
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.algebra import SplitGrams, WeightedGrams, about_means, predict_padded
from resample_pipeline.models.penalised_logistic import PenalisedLogistic
from resample_pipeline.models.penalty import LEAST_VARIANCE, Penalty, inverse_sd
from resample_pipeline.splits import Splits


@dataclass(frozen=True, eq=False)
class Affine:
    origin: Floats
    intercepts: Floats  # (..., 1), at the origin
    slopes: Floats  # (..., features)

    def __call__(self, new: Features) -> Floats:
        return np.asarray(self.intercepts + self.slopes @ (new.x - self.origin).T)


class Moments:
    """The Gram matrix of [1, x, y] for any split. Its means and scales follow from that, with no pass over rows."""

    @classmethod
    def of(cls, training: Training) -> "Moments | None":
        """None where columns outnumber rows, which are then the cheaper way."""
        is_tall = len(training.features.names) < len(training)
        return training.remember("moments", lambda: cls(training)) if is_tall else None

    def __init__(self, training: Training) -> None:
        x = training.features.x
        self.origin = np.append(x.mean(axis=0), np.median(training.target))
        table = np.empty((len(x), x.shape[1] + 2))
        for rows in slices(len(x), x.shape[1], 2**15):
            np.subtract(x[rows], self.origin[:-1], out=table[rows, 1:-1])
        table[:, 0], table[:, -1] = 1, training.target - self.origin[-1]
        self.grams = SplitGrams(table, training.weights)
        self.variances = centred(self.grams.whole[None])[-1][0]
        self.varies: Mask = self.variances > np.square(ROUNDING * self.origin[:-1])

    def predictor(self, theta: Floats) -> Affine:
        """From coefficients (..., columns of the table)."""
        return Affine(self.origin[:-1], theta[..., :1], theta[..., 1:-1])


def centred(grams: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """From Gram matrices of [1, x, y]: sums of weights, means, centred Gram matrices, and the variances of x."""
    totals, means, scatters = about_means(grams)
    return totals, means, scatters, np.einsum("sii->si", scatters)[:, :-1] / totals[:, None]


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

    def from_grams(self, grams: Floats, totals: Floats, candidates: list[Candidate]) -> Floats:
        """Coefficients (splits, candidates, p) from the centred Gram matrices of [x, y], and the sums of weights."""
        raise NotImplementedError

    def from_rows(self, x: Floats, y: Floats, total: float, candidates: list[Candidate]) -> Floats:
        """Coefficients (candidates, p) from centred and weighted rows, of which there are fewer than columns."""
        raise NotImplementedError

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        scaled, total = self.standardiser(training), weights_or_ones(training.weights, len(training)).sum()
        fitted = Fitted(self.estimator(candidate, total), scaled(training.features.x), training)
        return Piped(matrix, scaled, fitted)

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor:
        x = training.features.x
        if moments := Moments.of(training):
            scales = inverse_sd(moments.variances, moments.varies)
            if training.reference is not training.features:
                scales = self.standardiser(training).scale
            theta = self._solve(moments, *centred(moments.grams.whole[None])[:3], scales[None], candidates)
            return moments.predictor(theta[0])
        scaled, weights = self.standardiser(training), weights_or_ones(training.weights, len(x))
        table = np.column_stack([scaled(x), training.target])
        means = weights @ table / weights.sum()
        table = (table - means) * np.sqrt(weights)[:, None]
        slopes = self.from_rows(table[:, :-1], table[:, -1], weights.sum(), candidates)
        return Affine(scaled.centre, (means[-1] - slopes @ means[:-1])[:, None], slopes * scaled.scale)

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        if not (moments := Moments.of(whole)):
            return None

        def predict(splits: Splits) -> Floats:
            grams, held_out = moments.grams(splits)
            return predict_padded(self._resampled(moments, grams, candidates, leave_one_out), held_out, splits.held_out)

        return predict

    def training_mse(self, whole: Training, candidates: list[Candidate]) -> Floats | None:
        if not (moments := Moments.of(whole)):
            return None
        gram = moments.grams.whole
        mixes = self._resampled(moments, gram[None], candidates)[0]  # of the table's columns, into the residual
        mixes[:, 0] -= moments.origin[-1]
        mixes[:, -1] = -1
        squares, bulk = np.vecdot(mixes @ gram, mixes), np.square(mixes) @ gram.diagonal()
        return squares / gram[0, 0] if (squares > LEAST_VARIANCE * bulk).all() else None

    def redrawn(self, whole: Training, candidates: list[Candidate], new: Features) -> Redrawn | None:
        if not (moments := Moments.of(whole)) or not moments.varies.all():
            return None
        grams = WeightedGrams(moments.grams.weighted)

        def predict(counts: Target) -> Floats:
            return moments.predictor(self._resampled(moments, grams(counts), candidates))(new).swapaxes(0, 1)

        return predict

    def _resampled(
        self, moments: Moments, grams: Floats, candidates: list[Candidate], shares_scales: bool = False
    ) -> Floats:
        """As `_solve`, with NaN for a resample in which a column has lost its spread."""
        totals, means, grams, variances = centred(grams)
        ill_conditioned = (variances < LEAST_VARIANCE * moments.variances) & moments.varies
        scales = inverse_sd(moments.variances if shares_scales else variances, moments.varies & ~ill_conditioned)
        theta = self._solve(moments, totals, means, grams, scales, candidates)
        theta[ill_conditioned.any(axis=1)] = np.nan
        return theta

    def _solve(
        self,
        moments: Moments,
        totals: Floats,
        means: Floats,
        grams: Floats,
        scales: Floats,
        candidates: list[Candidate],
    ) -> Floats:
        """(splits, candidates, columns of the moments' table)"""
        theta = np.zeros((len(grams), len(candidates), means.shape[1] + 1))
        both = np.pad(scales, [(0, 0), (0, 1)], constant_values=1)
        theta[..., 1:-1] = (
            self.from_grams(grams * both[:, None] * both[:, :, None], totals, candidates) * scales[:, None]
        )
        theta[..., 0] = moments.origin[-1] + means[:, -1:] - np.vecdot(theta[..., 1:-1], means[:, None, :-1])
        return theta
