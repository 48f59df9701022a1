"""Least squares for splits that each learn their own fills and levels, from one Gram matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Mask
from resample_pipeline.models.base import Family, Training
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.algebra import is_ill_conditioned, predict_padded, unexplained, whiten
from resample_pipeline.models.numerics.aliasing import LevelTerms
from resample_pipeline.models.numerics.basis import ALIASED as LEAST_LENGTH
from resample_pipeline.models.refills import Refills
from resample_pipeline.models.regression.base import ALIASED
from resample_pipeline.models.regression.moments import Moments, Scatter, in_blocks
from resample_pipeline.notes import Notes
from resample_pipeline.splits import Splits


def is_straight(family: Family, whole: Training, candidates: list[Candidate]) -> bool:
    """Whether there is one candidate, and its terms are just the features."""
    names = list(whole.features.names)
    return len(candidates) == 1 and bool(names) and family.terms(whole, candidates[0]) == ["Intercept", *names]


@dataclass(frozen=True, eq=False)
class Bases:
    """An orthonormal basis of each split's training rows. A feature that earlier ones determine has no part in it."""

    scatter: Scatter
    held_out: Floats  # (splits, most rows, the table's columns)
    whiteners: Floats  # (splits, features, features): each row makes one basis column from the centred features
    is_sound: Mask
    is_aliased: Mask  # (splits, features)
    nulls: dict[int, tuple[Floats, Mask]]  # of a split: the mixes of features that are constant, and one in each

    @classmethod
    def of(cls, moments: Moments, refills: Refills, splits: Splits) -> Self:
        scatter, held_out = moments.of_splits(splits, refills)
        size, varies = moments.size, scatter.scales > 0
        correlations = scatter.standardised()[:, :size, :size]
        correlations[:, np.arange(size), np.arange(size)] = 1
        whiteners = whiten(correlations)
        is_dead = np.einsum("sii->si", whiteners) == 0
        is_kept = scatter.recoding.scales[:, 1 : 1 + size] > 0
        is_sound = scatter.is_sound & (is_kept.sum(axis=1) < splits.training_sizes)
        is_sound &= ~(is_ill_conditioned(whiteners) & ~is_dead).any(axis=1)
        nulls = dict[int, tuple[Floats, Mask]]()
        for k in np.flatnonzero(is_sound & is_dead.any(axis=1)).tolist():
            # A Gram matrix has too few digits to show that a column is determined, so the rows must agree.
            null = unexplained(whiteners[k], correlations[k], is_dead[k]).T
            mixes = np.zeros((1, len(null), moments.table.shape[1]))
            mixes[0, :, 1 : 1 + size] = null * scatter.scales[k]
            nulls[k] = mixes[0, :, 1 : 1 + size].T, is_dead[k]
            residuals = scatter.recoding.take(np.array([k])).coefficients(mixes)[0] @ moments.table.T
            is_sound[k] = residuals[:, splits.training(k)].std(axis=1).max() < LEAST_LENGTH / 10
        return cls(
            scatter, held_out, whiteners * scatter.scales[:, None], is_sound, is_kept & (is_dead | ~varies), nulls
        )

    def even(self, theta: Floats, terms: LevelTerms) -> None:
        """Settles, in θ (splits, outputs, the table's columns), what the training rows leave open."""
        is_open = self.is_aliased & (terms.places >= 0)
        for k in np.flatnonzero(self.is_sound & is_open.any(axis=1)).tolist():
            null = np.eye(len(terms.places))  # a constant feature is its own mix
            if k in self.nulls:
                mixes, is_dead = self.nulls[k]
                null[:, is_dead] = mixes
            slopes, covariances = theta[k, :, 1 : 1 + len(null)], self.scatter.covariances[k]
            changes = terms.evened(slopes.T, null[:, is_open[k]], is_open[k], covariances).T - slopes
            theta[k, :, 0] -= changes @ self.scatter.means[k, : len(null)]
            slopes += changes

    def with_intercept(self) -> Floats:
        """(splits, 1 + features, 1 + features): each row makes one basis column from the table's."""
        bases = np.pad(self.whiteners, [(0, 0), (1, 0), (1, 0)])
        bases[:, 0, 0] = 1
        bases[:, 1:, :1] = -self.whiteners @ self.scatter.means[..., None]
        return bases


class Refilled:
    def __init__(self, whole: Training, moments: Moments, refills: Refills) -> None:
        self.whole, self.moments, self.refills = whole, moments, refills
        self.names = np.array(refills.features.names)
        self.cells = moments.grams.whole.size

    def __call__(self, splits: Splits, notes: Notes) -> Floats:
        return in_blocks(lambda block: self._block(block, notes), splits, self.cells)

    def _block(self, splits: Splits, notes: Notes) -> Floats:
        bases = Bases.of(self.moments, self.refills, splits)
        theta = self.theta(bases, splits, notes)
        bases.even(theta, LevelTerms.of(self.refills.features, np.arange(len(self.names))))
        for name in self.names[bases.is_aliased[np.isfinite(theta[:, 0, 0])].any(axis=0)].tolist():
            notes.add(ALIASED, name)
        predictors = predict_padded(theta, bases.held_out, splits.held_out)[None]
        if (offset := self.whole.features.offset) is not None:
            predictors += offset[splits.held_out.flat]
        return self.predictions(predictors)

    def theta(self, bases: Bases, splits: Splits, notes: Notes) -> Floats:
        """(splits, outputs, the table's columns), with NaN for a split that must be refitted."""
        scatter, whiteners = bases.scatter, bases.whiteners
        theta = np.zeros((len(splits), 1, self.moments.table.shape[1]))
        theta[..., 1:-1] = scatter.covariances[:, -1:, :-1] @ whiteners.mT @ whiteners
        theta[:, 0, 0] = self.moments.middle + scatter.means[:, -1] - np.vecdot(theta[:, 0, 1:], scatter.means)
        theta[~bases.is_sound] = np.nan
        return theta

    def predictions(self, predictors: Floats) -> Floats:
        return predictors[:, 0]
