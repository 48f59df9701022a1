"""Maximum likelihood for splits that each learn their own fills and levels."""

from dataclasses import dataclass

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask, weights_or_ones
from resample_pipeline.models.base import Training
from resample_pipeline.models.numerics.algebra import null_spaces, whiten
from resample_pipeline.models.numerics.likelihoods import Normal
from resample_pipeline.models.numerics.newton import Newton, Solution
from resample_pipeline.models.refills import Refills
from resample_pipeline.models.regression.moments import Moments
from resample_pipeline.models.regression.refilled import Bases, Refilled
from resample_pipeline.models.regression.separation import ALL_BUT_CERTAIN, CERTAIN, FAINT_PENALTY, SEPARATION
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
        self.ways = [self._if_separated, self._by_maximum] if is_separated and len(start) == 1 else [self._by_maximum]
        self.newton = Newton(moments.table, likelihood, offset=whole.features.offset)
        self.newton.expect(start.ravel(), self.weights)
        self.faint = Newton(moments.table, likelihood, FAINT_PENALTY, whole.features.offset)
        self.faint.grams, self.faint.known = self.newton.grams, self.newton.known
        self.cells = 4 * (len(whole) * likelihood.outputs + start.size**2)

    def predictions(self, predictors: Floats) -> Floats:
        return self.likelihood.predictions(self.likelihood.mean(predictors))

    def theta(self, bases: Bases, splits: Splits, notes: Notes) -> Floats:
        whole, counts, is_sound = self.whole, splits.training_counts(), bases.is_sound
        if whole.classes:
            totals = np.bincount(whole.target)
            is_sound = is_sound & splits.training_counts(whole.target, totals)[:, totals > 0].all(axis=1)
        to_features, start = bases.with_intercept(), self._in_bases(bases).reshape(len(splits), -1)
        to_table = np.kron(np.eye(len(self.start)), bases.scatter.recoding.coefficients(to_features))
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
        is_certain = np.abs(self.targets - self._means(fits, solution.theta)).max(axis=1) < CERTAIN
        if (is_separated := self._are_separated(fits, solution, is_certain, notes)).any():
            near = solution.settled_by(fits.start)[is_separated]
            theta[is_separated] = self._faintly_penalised(fits.take(is_separated), near)
        return theta

    def _if_separated(self, fits: _Fits, notes: Notes) -> Floats:
        """Goes straight to the faint penalty. Separation is then what the uncertain rows leave undetermined."""
        theta = self._faintly_penalised(fits, fits.start)
        means = self._means(fits, theta)  # of one output
        is_certain = np.abs(self.targets - means)[:, 0] + self.likelihood.curvature(means, 0, 0) < ALL_BUT_CERTAIN
        shares, z = fits.weights / fits.weights.sum(axis=1, keepdims=True), self.newton.z
        certain = np.array([(z[rows].T * row[rows]) @ z[rows] for row, rows in zip(shares, is_certain, strict=True)])
        uncertain = np.eye(theta.shape[1]) - fits.to_table @ certain @ fits.to_table.mT
        solution = Solution(theta, null_spaces(whiten(uncertain), uncertain))
        return np.where(self._are_separated(fits, solution, is_certain, notes)[:, None], theta, np.nan)

    def _faintly_penalised(self, fits: _Fits, start: Floats) -> Floats:
        scales = [self.likelihood.scale(self.targets.repeat(row, axis=1)) for row in fits.counts]
        solution = self.faint.solve(self.targets, fits.weights, start, fits.to_table, fits.weights.sum(axis=1) * scales)
        return np.where(solution.troubled()[:, None], np.nan, solution.theta)

    def _means(self, fits: _Fits, theta: Floats) -> Floats:
        return self.newton.means((theta[:, None] @ fits.to_table)[:, 0])

    def _are_separated(self, fits: _Fits, solution: Solution, is_certain: Mask, notes: Notes) -> Mask:
        """Notes by which features."""
        separating = solution.misses(fits.to_features.mT)[:, 1:]
        by_levels = ~(separating & self.refills.features.numeric).any(axis=1)
        is_separated = separating.any(axis=1)
        if (is_separated & ~by_levels).any():
            is_separated &= by_levels | self._is_past_doubt(fits, ~is_certain & (fits.counts > 0))
        for name in self.names[separating[is_separated].any(axis=0)].tolist():
            notes.add(SEPARATION, name)
        return np.asarray(is_separated)

    def _is_past_doubt(self, fits: _Fits, is_uncertain: Mask) -> Mask:
        """Whether almost all training rows, or all that have some feature, are fitted with certainty.

        No outlier does that.
        """
        is_certain = is_uncertain @ np.abs(self.refills.features.x) == 0
        is_used = np.asarray(fits.to_features.any(axis=1))
        has_few_left = np.vecdot(is_uncertain, fits.counts) <= is_used.sum(axis=1)
        return np.asarray(has_few_left | (is_certain & is_used[:, 1:]).any(axis=1))
