"""Least squares: a straight fit, or polynomials of rising degree."""

from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from resample_pipeline.arrays import Floats, Ints, slices, weights_or_ones
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.design import Design
from resample_pipeline.models.base import Predictor, RefilledShortcut, Refits, Shortcut, Training
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.algebra import SplitGrams, is_ill_conditioned, predict_padded, trusted, whiten
from resample_pipeline.models.numerics.expansions import Powers
from resample_pipeline.models.refills import Refills
from resample_pipeline.models.regression.absorbed import OneRowOut, WithEffects, many_levelled
from resample_pipeline.models.regression.base import Regression, Rotated
from resample_pipeline.models.regression.moments import Moments
from resample_pipeline.models.regression.refilled import Refilled, is_straight
from resample_pipeline.settings import Settings
from resample_pipeline.splits import Splits
from resample_pipeline.threads import over_blocks


class Degree(Settings):
    degree: Annotated[int, Field(ge=0, le=50)] = 1


class Linear(Regression):
    refits = Refits.DOWNDATED
    task = "regression"
    absorbs = True

    name: str = "linear"

    def design(self, data: Dataset) -> Design:
        design = super().design(data)
        return design.absorbing(names) if (names := many_levelled(data)) else design

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor:
        rotated, ranks = self.rotated(training, candidates)
        theta, _ = self.estimate(rotated, max(ranks), training)
        return self.predictor(rotated, (_prefixes(ranks) * theta)[:, None], training)

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        if whole.features.absorbed:
            return self._one_row_out(whole, candidates) if leave_one_out else None
        sizes = [self.size(whole.reference, candidate) for candidate in candidates]
        return NestedLeastSquares(*self.rotated(whole, candidates), sizes, whole)

    def refilled(
        self, whole: Training, candidates: list[Candidate], refills: Refills, *, leave_one_out: bool
    ) -> RefilledShortcut | None:
        moments = Moments.of(whole, refills) if is_straight(self, whole, candidates) else None
        return Refilled(whole, moments, refills) if moments else None

    def retargeted(
        self, whole: Training, candidates: list[Candidate], splits: Splits, targets: Floats
    ) -> Floats | None:
        """Further targets are further right-hand sides."""
        if whole.features.absorbed:
            return None
        rotated, ranks = self.rotated(whole, candidates)
        z, prefixes = rotated.z, _prefixes(ranks)
        whiteners = whiten(SplitGrams(z, None).of_training(splits) / len(z))
        if not min(ranks) or is_ill_conditioned(whiteners).any():
            return None
        centred, predictions = targets - rotated.centre, []
        for k, counts in enumerate(splits.training_counts()):
            scores = centred @ (z * (counts / len(z))[:, None]) @ whiteners[k].T
            predictions.append((prefixes[:, None] * scores) @ (whiteners[k] @ z[splits.held_out[k]].T))
        return np.asarray(np.concatenate(predictions, axis=2) + rotated.centre)

    def _one_row_out(self, whole: Training, candidates: list[Candidate]) -> Shortcut | None:
        (rotated, ranks), fit = self.rotated(whole, candidates), self.path(whole, candidates)
        if not (rotated.absorbed and rotated.absorbed.effects.is_factored and isinstance(fit, WithEffects)):
            return None
        weights = weights_or_ones(whole.weights, len(whole))
        of_slopes = _prefixes(ranks)[:, 1:] @ np.square(rotated.z[:, 1:].T) * weights / weights.sum()
        return OneRowOut.of(fit, whole, of_slopes + rotated.absorbed.effects.leverages)

    def cells(self, splits: Splits, columns: int) -> Ints:
        """Leverages are found a few rows at a time, so a block needs room only for its predictions."""
        if not splits.leave_one_out:
            return super().cells(splits, columns)
        return np.broadcast_to(1, len(splits))

    def training_mse(self, whole: Training, candidates: list[Candidate]) -> Floats | None:
        rotated, ranks = self.rotated(whole, candidates)
        left = np.array([rotated.left_unexplained(rank) if rank else np.nan for rank in ranks])
        return None if np.isnan(left).any() else left


class Polynomial(Linear):
    least_flexibility = 1
    hyperparameters = Degree
    flexibility = "degree"

    name: str = "polynomial"

    def design(self, data: Dataset) -> Design:
        """At degree 0 there is no feature, of many levels or few."""
        has_constant = 0 in self.grid.get("degree", [self.params.get("degree")])
        return Regression.design(self, data) if has_constant else super().design(data)

    def default_values(self, whole: Training) -> list[int]:
        """Up to 10, while each column has about four rows and some feature has enough distinct values."""
        numeric = whole.features.x[:5000, whole.features.numeric]
        distinct = max((len(np.unique(values)) for values in numeric.T), default=1)
        higher = [d for d in range(2, min(11, distinct)) if 4 * self.size(whole.features, {"degree": d}) <= len(whole)]
        return [1, *higher]


def _prefixes(ranks: list[int]) -> Floats:
    """(candidates, rank): 1 where a candidate uses a column, and NaN throughout for one with none."""
    return np.where(np.array(ranks)[:, None] > 0, np.arange(max(ranks)) < np.array(ranks)[:, None], np.nan)


class NestedLeastSquares:
    """Every split and every nested model from one orthogonal basis z.

    Leaving out one row, the residual is e / (1 − h), and fits and leverages h are sums over z's leading columns.
    For other splits, one Cholesky factor of the training rows' Gram matrix serves every model.
    """

    def __init__(self, rotated: Rotated, ranks: list[int], sizes: list[int], whole: Training) -> None:
        weights, self.offset, self.features = whole.weights, whole.features.offset, len(whole.features.names)
        self.rotated, self.prefixes, self.sizes, self.weights = rotated, _prefixes(ranks), np.array(sizes), weights
        self.total = len(rotated.z) if weights is None else weights.sum()
        self.fits = self.prefixes * rotated.scores
        self.to_residuals = np.column_stack([self.fits, np.full(len(ranks), -1)])
        self.to_divisors = np.column_stack([self.prefixes / -self.total, np.ones(len(ranks))])
        self.fits[:, 0] += rotated.centre / rotated.z[0, 0]

    @cached_property
    def grams(self) -> SplitGrams:
        return SplitGrams(self.rotated.table, self.weights)

    def __call__(self, splits: Splits) -> Floats:
        predictions = self._less_offset(splits)
        return predictions if self.offset is None else predictions + self.offset[splits.held_out.flat]

    def _less_offset(self, splits: Splits) -> Floats:
        if splits.is_everything:
            return self.fits @ self.rotated.z.T
        if splits.leave_one_out:
            return self._by_leverage(splits)
        grams, held_out = self.grams(splits)
        return predict_padded(self._solve(grams, splits), held_out, splits.held_out)

    def coefficients(self, splits: Splits) -> Floats | None:
        basis = self.rotated.basis
        if not isinstance(basis.expansion, Powers) or basis.expansion.curves:
            return None
        theta = self._solve(self.grams.of_training(splits), splits)[..., :-1]
        to_raw = (basis.expansion.to_raw() @ basis.rotation.matrix)[:, : theta.shape[-1]]
        coefficients = np.zeros((*theta.shape[:2], 1 + self.features))
        coefficients[..., 1 + basis.expansion.sources] = theta @ to_raw.T
        return coefficients

    def _solve(self, grams: Floats, splits: Splits) -> Floats:
        """(splits, candidates, columns of the table)"""
        whiteners = whiten(grams[:, :-1, :-1] / self.total)
        scores = (whiteners @ grams[:, :-1, -1:] / self.total).mT
        theta = np.zeros((len(splits), len(self.prefixes), grams.shape[1]))
        theta[..., :-1] = (self.prefixes * scores) @ whiteners
        theta[..., 0] += self.rotated.centre / self.rotated.z[0, 0]
        theta[is_ill_conditioned(whiteners) @ self.prefixes.T > 0] = np.nan
        theta[splits.training_sizes[:, None] < self.sizes] = np.nan
        # A far outlier elsewhere drags the centre off, and leaves these targets too few digits.
        theta[np.square(scores[:, 0, 0]) * self.total > (1 - 1e-13) * grams[:, -1, -1]] = np.nan
        return theta

    def _by_leverage(self, splits: Splits) -> Floats:
        rows = splits.held_out.flat
        predictions, blocks = np.empty((len(self.sizes), len(rows))), slices(len(rows), self.to_residuals.shape[1])
        over_blocks(lambda block: self._write(rows[block], predictions[:, block]), blocks, predictions.size)
        predictions[self.sizes >= splits.rows] = np.nan
        return predictions

    def _write(self, rows: Ints, predictions: Floats) -> None:
        is_run = (np.diff(rows) == 1).all()
        table = self.rotated.table.T[:, slice(rows[0], rows[-1] + 1) if is_run else rows]
        residuals, squares = self.to_residuals @ table, np.square(table)
        if self.weights is not None:
            squares *= self.weights[rows]
        squares[-1] = 1
        residuals /= trusted(self.to_divisors @ squares)  # 1 − leverage
        np.add(residuals, table[-1] + self.rotated.centre, out=predictions)
