"""Maximum likelihood for splits that each learn their own fills and levels."""

from dataclasses import dataclass

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask, weights_or_ones
from resample_pipeline.models.base import Training
from resample_pipeline.models.numerics.algebra import DEAD_PIVOT, MOST_INFLATION, null_spaces, whiten
from resample_pipeline.models.numerics.faint import Faint
from resample_pipeline.models.numerics.likelihoods import Normal
from resample_pipeline.models.numerics.newton import Newton, Solution, in_bases
from resample_pipeline.models.refills import Refills
from resample_pipeline.models.regression.moments import Moments
from resample_pipeline.models.regression.refilled import Bases, Refilled
from resample_pipeline.models.regression.separation import CERTAIN, SEPARATION
from resample_pipeline.notes import Notes
from resample_pipeline.splits import Splits


@dataclass(frozen=True, eq=False)
class _Fits:
    """What is to be fitted. The first axis is of splits."""

    counts: Ints  # of each row
    weights: Floats
    start: Floats
    to_features: Floats  # from coefficients in the split's own basis
    to_table: Floats

    def take(self, which: Mask) -> "_Fits":
        return self if which.all() else _Fits(*(values[which] for values in vars(self).values()))


class RefilledNewton(Refilled):
    """Each split sets out from `start`, the coefficients (outputs, the table's columns) of all rows.

    A converged fit forgets its start. So does one that levels separate, as it takes the faint penalty.
    What may be a far outlier is left to a refit, which can tell that from separation.
    """

    def __init__(
        self, whole: Training, moments: Moments, refills: Refills, likelihood: Normal, start: Floats, is_separated: bool
    ) -> None:
        super().__init__(whole, moments, refills)
        self.likelihood, self.start, self.targets = likelihood, start, likelihood.encode(whole.target)
        self.weights = weights_or_ones(whole.weights, len(whole))
        # Where all rows are separated, so is nearly every split.
        self.ways = [self._if_separated, self._by_maximum] if is_separated else [self._by_maximum]
        self.newton = Newton(moments.matrix, likelihood, whole.features.offset)
        self.newton.expect(start.ravel(), self.weights)
        self.faint = Faint(self.newton, self.targets)
        self.cells = 4 * (len(whole) * likelihood.outputs + start.size**2)

    def predictions(self, predictors: Floats) -> Floats:
        return self.likelihood.predictions(self.likelihood.mean(predictors))

    def theta(self, bases: Bases, splits: Splits, notes: Notes) -> Floats:
        whole, counts, is_sound = self.whole, splits.training_counts(), bases.is_sound
        if whole.classes:
            totals = np.bincount(whole.target)
            is_sound = is_sound & splits.training_counts(whole.target, totals)[:, totals > 0].all(axis=1)
        to_features, start = bases.with_intercept(), self._in_bases(bases).reshape(len(splits), -1)
        to_table = bases.scatter.recoding.coefficients(to_features)
        fits, theta = _Fits(counts, counts * self.weights, start, to_features, to_table), np.full(start.shape, np.nan)
        for way in self.ways:
            if (left := is_sound & np.isnan(theta[:, 0])).any():
                theta[left] = way(fits.take(left), notes)
        return np.asarray(theta.reshape(len(splits), len(self.start), -1) @ to_features)

    def _in_bases(self, bases: Bases) -> Floats:
        """(splits, outputs, columns): the start's linear predictor, projected on each basis."""
        slopes, scatter = self.start[:, 1:], bases.scatter
        intercepts = self.start[:, :1] + slopes @ scatter.means[..., None]
        return np.concatenate([intercepts, slopes @ scatter.covariances @ bases.whiteners.mT], axis=2)

    def _by_maximum(self, fits: _Fits, notes: Notes) -> Floats:
        solution = self.newton.solve(self.targets, fits.weights, fits.start, fits.to_table)
        if not solution.troubled().any():
            return solution.theta
        theta = np.where(solution.troubled()[:, None], np.nan, solution.theta)
        is_certain = np.abs(self.targets - self.newton.means(solution.theta, fits.to_table)).max(axis=1) < CERTAIN
        if (is_separated := self._are_separated(fits, solution, is_certain, notes)).any():
            separated, near = fits.take(is_separated), solution.settled_by(fits.start)[is_separated]
            theta[is_separated], _ = self.faint.solve(separated.weights, near, separated.to_table)
        return theta

    def _if_separated(self, fits: _Fits, notes: Notes) -> Floats:
        """Goes straight to the faint penalty. NaN for a split that turns out not to need it."""
        theta, is_held = self.faint.solve(fits.weights, fits.start, fits.to_table)
        if is_held.any():
            held = fits.take(is_held)
            separation = self.faint.separation(theta[is_held], held.weights, held.to_table)
            is_held[is_held] = self._are_separated(held, *separation, notes)
        return np.where(is_held[:, None], theta, np.nan)

    def _are_separated(self, fits: _Fits, solution: Solution, is_certain: Mask, notes: Notes) -> Mask:
        """Notes by which features."""
        separating = solution.misses(fits.to_features.mT)[:, 1:]
        is_separated = np.asarray(separating.any(axis=1))
        if (separating & self.refills.features.numeric).any():
            is_separated &= ~self._may_be_outliers(fits, ~is_certain & (fits.counts > 0))
        for name in self.names[separating[is_separated].any(axis=0)].tolist():
            notes.add(SEPARATION, name)
        return is_separated

    def _may_be_outliers(self, fits: _Fits, is_uncertain: Mask) -> Mask:
        """Whether the rows that are fitted with certainty hold all the spread of some numbers.

        That is no outlier's doing if they are almost all the rows, or all that have some feature.
        """
        sums = self.moments.grams.whole - self.moments.matrix.grams_of_few(self.weights * ~is_uncertain)
        grams, features = in_bases(sums / fits.weights.sum(axis=1)[:, None, None], fits.to_table), self.refills.features
        grams *= DEAD_PIVOT * MOST_INFLATION  # so that a spread too small to trust counts as none
        flat = Solution(grams[:, 0], null_spaces(whiten(grams), grams)).misses(fits.to_features.mT)[:, 1:]
        suspects = flat.any(axis=0)
        is_lost = flat[:, suspects] & (is_uncertain @ np.abs(features.x[:, suspects]) == 0)
        has_few_left = np.vecdot(is_uncertain, fits.counts) <= fits.to_features.any(axis=1).sum(axis=1)
        return np.asarray((flat & features.numeric).any(axis=1) & ~has_few_left & ~is_lost.any(axis=1))
