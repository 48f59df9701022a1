"""Linear and quadratic discriminant analysis."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import ClassVar

import numpy as np
from scipy.special import softmax

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset, Target
from resample_pipeline.data.features import Features
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import (
    Piped,
    Predictor,
    Redrawn,
    RefilledShortcut,
    Refits,
    Shortcut,
    Training,
    UnfitError,
    matrix,
)
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics import algebra
from resample_pipeline.models.refills import Refills
from resample_pipeline.models.regression.base import Unpenalised
from resample_pipeline.models.regression.moments import Moments
from resample_pipeline.models.regression.refilled import Bases, Refilled
from resample_pipeline.notes import Notes
from resample_pipeline.splits import Sets, Splits

LEAST_VARIANCE = 1e-10


@dataclass(frozen=True, eq=False)
class NormalClasses:
    """Bayes' rule, where each class that is `present` has a normal distribution."""

    classes: int
    present: Ints
    counts: Ints
    means: Floats  # (present, features)
    whiteners: Floats  # (present, features, features): the inverse Cholesky factors of the covariances

    def __call__(self, z: Floats) -> Floats:
        scores = np.full((len(z), self.classes), -np.inf)
        for label, count, mean, whitener in zip(self.present, self.counts, self.means, self.whiteners, strict=True):
            white = (z - mean) @ whitener.T
            scores[:, label] = np.log(count) + np.log(whitener.diagonal()).sum() - np.vecdot(white, white) / 2
        return np.asarray(softmax(scores, axis=1))


class Lda(Unpenalised):
    refits = Refits.BATCHED
    task = "classification"
    holds_gil = False
    is_pooled: ClassVar[bool] = True  # whether the classes share one covariance
    when_flat: ClassVar[str] = "some features have no spread within classes; model=tree or knn can fit them"

    name: str = "lda"

    def check(self, data: Dataset) -> None:
        if data.weights is not None:
            raise ResampleError(f"data.weights: {self.name} cannot take weights. Use model=logistic, which can.")

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        rotated, (rank,) = self.rotated(training, [candidate])
        if rank == 1:
            raise UnfitError("no feature varies in the training rows")
        return Piped(matrix, rotated.basis, _without_intercept, self._normals(rotated.z[:, 1:], training))

    def _normals(self, z: Floats, training: Training) -> NormalClasses:
        """By maximum likelihood. scikit-learn's divisor of a covariance depends on its version."""
        present, counts = np.unique(training.target, return_counts=True)
        members = [z[training.target == label] for label in present]
        covariances = np.array([np.atleast_2d(np.cov(rows.T, bias=True)) for rows in members])
        if self.is_pooled:
            covariances = np.average(covariances, axis=0, weights=counts, keepdims=True)
        if np.linalg.eigvalsh(covariances).min() < LEAST_VARIANCE:
            raise UnfitError(self.when_flat)
        whiteners = np.linalg.inv(np.linalg.cholesky(covariances))
        whiteners = whiteners.repeat(len(present), axis=0) if self.is_pooled else whiteners
        means = np.array([rows.mean(axis=0) for rows in members])
        return NormalClasses(training.classes, present, counts, means, whiteners)

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        rotated, (rank,) = self.rotated(whole, candidates)
        z, size = np.ascontiguousarray(rotated.z), self.size(whole.reference, {})
        by_class = [algebra.SplitGrams(z, is_member) for is_member in whole.outcomes().T]

        def predict(splits: Splits) -> Floats:
            grams, rows = zip(*(of_class(splits) for of_class in by_class), strict=True)
            chances = self._from_grams(np.array(grams), rows[0])
            chances[splits.training_sizes < size] = np.nan
            return chances[splits.held_out.filled][None]

        return predict if rank > 1 else None

    def refilled(
        self, whole: Training, candidates: list[Candidate], refills: Refills, *, leave_one_out: bool
    ) -> RefilledShortcut | None:
        is_served = self.is_pooled and bool(whole.features.names)
        moments = Moments.of(whole, refills, with_target=False) if is_served else None
        return RefilledLda(whole, moments, refills) if moments else None

    def redrawn(self, whole: Training, candidates: list[Candidate], new: Features) -> Redrawn | None:
        rotated, (rank,) = self.rotated(whole, candidates)
        rows, classes = rotated.basis(new.x), [np.flatnonzero(column) for column in whole.outcomes().T]
        by_class = [(members, algebra.WeightedGrams(rotated.z[members])) for members in classes]

        def predict(counts: Target) -> Floats:
            return self._from_grams(np.array([grams(counts[:, members]) for members, grams in by_class]), rows)[None]

        return predict if rank == self.size(whole.reference, {}) > 1 else None

    def _from_grams(self, grams: Floats, rows: Floats) -> Floats:
        """(resamples, rows, classes). A class's count, mean and covariance are all in its Gram matrix of [1, z]."""
        counts, means, scatters = algebra.about_means(grams)
        if self.is_pooled:
            whiteners = algebra.whiten(scatters.sum(axis=0)[None] / counts.sum(axis=0)[:, None, None])
        else:
            whiteners = algebra.whiten(scatters / counts[..., None, None])
        scores = np.log(counts) + np.log(np.einsum("csii->csi", whiteners)).sum(axis=2)
        scores[:, algebra.is_ill_conditioned(whiteners).any(axis=(0, 2)) | (counts < 0.5).any(axis=0)] = np.nan
        if self.is_pooled:  # the rows' own squares are the same for every class
            slopes = algebra.solve_whitened(whiteners, means)
            scores = (scores - np.vecdot(slopes, means) / 2).T[:, None] + rows[..., 1:] @ slopes.transpose(1, 2, 0)
        else:
            white = ((rows[..., 1:] - mean[:, None]) @ root.mT for mean, root in zip(means, whiteners, strict=True))
            scores = scores.T[:, None] - np.stack([np.einsum("smp,smp->sm", z, z) for z in white], axis=2) / 2
        odds = np.exp(scores - reduce(np.maximum, np.moveaxis(scores, 2, 0))[..., None])
        return np.asarray(odds / (odds @ np.ones((len(grams), 1))))


class Qda(Lda):
    is_pooled = False
    when_flat = "a class has too few rows, or too little spread, for its own covariance; try model=lda"

    name: str = "qda"


class RefilledLda(Refilled):
    """In a split's basis, the covariance within classes is the identity less that of the classes' means.

    So by Woodbury's identity, its inverse needs only a matrix of classes by classes.
    """

    def theta(self, bases: Bases, splits: Splits, notes: Notes) -> Floats:
        scatter = bases.scatter
        sums = scatter.recoding.sums(splits.training_totals(self._sums_over, self._all_sums))
        counts = sums[..., :1].clip(1)
        means = (sums[..., 1:] / counts - scatter.means[:, None]) @ bases.whiteners.mT
        roots = np.sqrt(counts / scatter.totals[:, None, None])
        weighted = roots * means
        whiteners = algebra.whiten(np.eye(self.whole.classes) - weighted @ weighted.mT)
        slopes = whiteners.mT @ whiteners @ weighted / roots
        intercepts = np.log(counts) - np.vecdot(slopes, means)[..., None] / 2
        theta: Floats = np.concatenate([intercepts, slopes], axis=2) @ bases.with_intercept()
        is_sound = bases.is_sound & bases.whiteners.any(axis=(1, 2)) & (sums[..., 0] > 0.5).all(axis=1)
        theta[~is_sound | algebra.is_ill_conditioned(whiteners).any(axis=1)] = np.nan
        return theta

    @cached_property
    def _all_sums(self) -> Floats:
        return self.whole.outcomes().T @ self.moments.table

    def _sums_over(self, sets: Sets) -> Floats:
        """(sets, classes, the table's columns)"""
        from scipy.sparse import csr_array

        classes, rows = self.whole.classes, sets.flat
        cells = sets.segments.owners * classes + self.whole.target[rows]
        members = csr_array((np.ones(len(rows)), (cells, rows)), (len(sets) * classes, len(self.whole)))
        return np.asarray(members @ self.moments.table).reshape(len(sets), classes, -1)

    def predictions(self, predictors: Floats) -> Floats:
        return np.asarray(softmax(predictors, axis=1).mT)


def _without_intercept(z: Floats) -> Floats:
    return z[:, 1:]
