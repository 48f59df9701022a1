"""What logistic and Poisson regression share."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from resample_pipeline.arrays import BLOCK_CELLS, Floats, Ints, Mask, Rows, is_constant, slices, weights_or_ones
from resample_pipeline.data.dataset import take
from resample_pipeline.models.base import Predictor, RefilledShortcut, Refits, Shortcut, Training, UnfitError
from resample_pipeline.models.blocks import together
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.algebra import is_ill_conditioned, predict_padded, whiten
from resample_pipeline.models.numerics.basis import Basis, gram_of
from resample_pipeline.models.numerics.faint import FAINT_PENALTY, Faint
from resample_pipeline.models.numerics.many_classes import faintly_penalised, has_many_classes
from resample_pipeline.models.numerics.newton import Newton, Solution
from resample_pipeline.models.numerics.one_out import OneOut
from resample_pipeline.models.refills import Refills
from resample_pipeline.models.regression.base import LinearPredictor, Regression, Rotated, separating_terms
from resample_pipeline.models.regression.moments import Moments
from resample_pipeline.models.regression.refilled import is_straight
from resample_pipeline.models.regression.refilled_newton import RefilledNewton
from resample_pipeline.models.regression.separation import CERTAIN, SEPARATION
from resample_pipeline.splits import Splits

MANY_ROWS = 2000  # with fewer, leaving one out moves the fit too far for an expansion


class WarmStart:
    """Every split is a row of weights, and starts from θ, the fit to all rows. A split needs `size` rows."""

    def __init__(self, newton: Newton, theta: Floats, whole: Training, size: int) -> None:
        self.newton, self.theta, self.size = newton, theta, size
        self.targets, self.weights = newton.likelihood.encode(whole.target), weights_or_ones(whole.weights, len(whole))
        newton.expect(theta, self.weights)

    @cached_property
    def one_out(self) -> OneOut:
        return OneOut(self.newton, self.theta, self.targets, self.weights)

    def predictors(self, splits: Splits) -> Floats:
        """(outputs, held-out rows), less any offset."""
        outputs = len(self.targets)
        if splits.is_everything:
            return self.theta.reshape(outputs, -1) @ self.newton.columns
        if not splits.leave_one_out:
            return self._solved(splits)
        predictors = np.full((outputs, len(splits)), np.nan)
        if outputs == 1 and splits.rows > max(MANY_ROWS, len(self.theta) ** 2):
            predictors[0] = self.one_out.predictors(splits.held_out.flat)
        unsure = np.flatnonzero(np.isnan(predictors[0]))
        for block in slices(len(unsure), splits.rows, 2 * BLOCK_CELLS):
            predictors[:, unsure[block]] = self._solved(splits.take(unsure[block]))
        return predictors

    def _solved(self, splits: Splits) -> Floats:
        counts, newton = splits.training_counts(), self.newton
        used: Rows = slice(None)
        if 4 * splits.training_sizes.max() < splits.rows:  # short windows
            newton = newton.take(used := np.flatnonzero(counts.any(axis=0)))
        solution = newton.solve(self.targets[:, used], counts[:, used] * self.weights[used], self.theta)
        theta = solution.theta.reshape(len(splits), len(self.targets), -1)
        theta[solution.troubled() | (splits.training_sizes < self.size)] = np.nan
        return predict_padded(theta, self.newton.z[splits.held_out.padded()], splits.held_out)


class Generalised(Regression):
    refits = Refits.BATCHED
    has_additive_noise = False

    def _rotate(self, training: Training, candidate: Candidate) -> Rotated:
        """A far outlier leaves the other rows so little spread in the basis that it passes for separation.

        If the rows that are not fitted with certainty have a maximum of their own, under which the rest are still
        certain, then that is the maximum of all rows. The basis is then theirs.
        """
        rotated = super()._rotate(training, candidate)
        rank = rotated.basis.rank()
        solution = self.maximum(rotated, rank, training)
        if not solution.troubled()[0] or self._is_by_class(rank, training):
            return rotated
        near = ~self._is_certain(rotated.z, solution, training)
        if near.all() or near.sum() <= rank:
            return rotated
        if not is_ill_conditioned(whiten(gram_of(rotated.z[near].T) / len(near))).any():
            return rotated  # they have spread enough
        features, weights = training.features.take(np.flatnonzero(near)), take(training.weights, near)
        if (is_constant(features.x) & ~is_constant(training.features.x)).any():
            return rotated  # a feature is lost without the certain rows, as a rare level is
        basis, _ = Basis.learn(self.expansion(features, candidate), features, weights)
        if not np.array_equal(basis.rotation.kept, rotated.basis.rotation.kept):
            return rotated
        table = np.column_stack([basis(training.features.x), rotated.table[:, -1]])
        robust = replace(rotated, basis=basis, table=table, near=near, maxima={})
        solution = self.maximum(robust, rank, training)
        is_sound = not solution.troubled()[0] and self._is_certain(robust.z, solution, training)[~near].all()
        return robust if is_sound else rotated

    def _is_by_class(self, rank: int, training: Training) -> bool:
        """Whether Newton's Hessian is too large, so that the fit takes each class's own block and the faint penalty."""
        return has_many_classes(self.likelihood(training).outputs, rank)

    def _maximum(self, newton: Newton, near: Mask | None, training: Training) -> Solution:
        """Several classes are often separated, and Newton's steps are then slow to show it. So the penalty is tried."""
        if near is not None or newton.likelihood.outputs < 2:
            return super()._maximum(newton, near, training)
        if self._is_by_class(len(newton.columns), training):
            codes = np.unique(training.target, return_inverse=True)[1]
            if by_class := faintly_penalised(newton.z, codes, training.weights, FAINT_PENALTY):
                return by_class
        targets, weights = newton.likelihood.encode(training.target), weights_or_ones(training.weights, len(training))
        faint = Faint(newton, targets)
        theta, is_held = faint.solve(weights[None], newton.cold_start(targets, weights))
        if is_held[0] and (solution := faint.separation(theta, weights[None])[0]).troubled()[0]:
            return solution
        return newton.fit(targets, training.weights, theta if np.isfinite(theta).all() else None)

    def _is_certain(self, z: Floats, solution: Solution, training: Training) -> Mask:
        newton = self.newton(z, training)
        residuals = newton.likelihood.encode(training.target) - newton.means(solution.theta)[0]
        return np.asarray(np.abs(residuals).max(axis=0) < CERTAIN)

    def _theta(self, rotated: Rotated, rank: int, training: Training) -> Floats:
        """(outputs, rank): the maximum or, under separation, the fit with a faint penalty."""
        solution = self.maximum(rotated, rank, training)
        if solution.troubled()[0]:
            for name in separating_terms(rotated.basis, rank, solution):
                training.notes.add(SEPARATION, name)
        if solution.troubled()[0] and solution.last_firm is not None:  # without that, it has the penalty already
            newton = self.newton(rotated.z[:, :rank], training)
            faint = Faint(newton, newton.likelihood.encode(training.target))
            theta, _ = faint.solve(weights_or_ones(training.weights, len(training))[None], solution.last_firm)
            if np.isnan(theta).any():
                raise UnfitError("its fit does not converge")
            return theta.reshape(-1, rank)
        return solution.theta.reshape(-1, rank)

    def refit(self, rotated: Rotated, training: Training) -> Floats:
        """scikit-learn's fit, where it has one to find."""
        solution = self.maximum(rotated, rank := rotated.basis.rank(), training)
        if solution.troubled()[0] or not solution.theta.size or rotated.near is not None:
            return self._theta(rotated, rank, training)
        return super().refit(rotated, training)

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor | None:
        (rotated, ranks), likelihood = self.rotated(training, candidates), self.likelihood(training)
        theta = np.zeros((len(candidates), likelihood.outputs, max(ranks)))
        for place, rank in enumerate(ranks):
            theta[place, :, : rank or None] = self._theta(rotated, rank, training) if rank else np.nan
        return LinearPredictor(rotated.basis, likelihood, theta)

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        """A converged fit forgets its start. A separated one does not, and would leak, so it is passed down."""
        (rotated, ranks), likelihood = self.rotated(whole, candidates), self.likelihood(whole)
        if not likelihood.outputs or rotated.near is not None or self._is_by_class(max(ranks), whole):
            return None
        starts = {}
        for candidate, rank in enumerate(ranks):
            if rank and not (fit := self.maximum(rotated, rank, whole)).troubled()[0]:
                size = self.size(whole.reference, candidates[candidate])
                starts[candidate] = WarmStart(self.newton(rotated.z[:, :rank], whole), fit.theta[0], whole, size)

        def predict(splits: Splits) -> Floats:
            predictors = np.full((len(candidates), likelihood.outputs, len(splits.held_out.flat)), np.nan)
            for candidate, start in starts.items():
                predictors[candidate] = start.predictors(splits)
            if whole.features.offset is not None:
                predictors += whole.features.offset[splits.held_out.flat]
            return likelihood.predictions(likelihood.mean(predictors))

        return predict if starts else None

    def refilled(
        self, whole: Training, candidates: list[Candidate], refills: Refills, *, leave_one_out: bool
    ) -> RefilledShortcut | None:
        if not is_straight(self, whole, candidates) or not (moments := Moments.of(whole, refills, with_target=False)):
            return None
        (rotated, (rank,)), likelihood = self.rotated(whole, candidates), self.likelihood(whole)
        if not likelihood.outputs or rotated.near is not None or self._is_by_class(rank, whole):
            return None
        terms, to_terms = rotated.basis.terms(1 + len(whole.features.names))
        found = dict(zip(terms, np.nan_to_num(to_terms) @ self._theta(rotated, rank, whole).T, strict=True))
        slopes = np.array([found.get(name, np.zeros(likelihood.outputs)) for name in refills.features.names])
        start = np.vstack([found["Intercept"] + moments.origin @ slopes, slopes]).T
        is_separated = bool(self.maximum(rotated, rank, whole).troubled()[0])
        return RefilledNewton(whole, moments, refills, likelihood, start, is_separated)

    def cells(self, splits: Splits, columns: int) -> Ints:
        rows = min(splits.rows, 2**9) if splits.leave_one_out else splits.rows
        return together(rows + 4 * self.width(columns) ** 2 + splits.held_out.sizes * self.width(columns) // 4)
