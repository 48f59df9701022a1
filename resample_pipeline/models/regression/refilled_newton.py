"""Maximum likelihood for splits that each learn their own fills and levels."""

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask, weights_or_ones
from resample_pipeline.models.base import Training
from resample_pipeline.models.numerics.likelihoods import Normal
from resample_pipeline.models.numerics.newton import Newton, Solution
from resample_pipeline.models.refills import Refills
from resample_pipeline.models.regression.moments import Moments
from resample_pipeline.models.regression.refilled import Bases, Refilled
from resample_pipeline.models.regression.separation import CERTAIN, FAINT_PENALTY, SEPARATION
from resample_pipeline.notes import Notes
from resample_pipeline.splits import Splits


class RefilledNewton(Refilled):
    """Each split sets out from `start`, the coefficients (outputs, the table's columns) of all rows.

    A converged fit forgets its start. So does one that levels separate, as it takes the faint penalty.
    What may be a far outlier is left to a refit, which can tell that from separation.
    """

    def __init__(self, whole: Training, moments: Moments, refills: Refills, likelihood: Normal, start: Floats) -> None:
        super().__init__(whole, moments, refills)
        self.likelihood, self.start, self.targets = likelihood, start, likelihood.encode(whole.target)
        self.newton = Newton(moments.table, likelihood, offset=whole.features.offset)
        self.faint = Newton(moments.table, likelihood, FAINT_PENALTY, whole.features.offset)
        self.faint.grams = self.newton.grams
        self.cells = 4 * (len(whole) * likelihood.outputs + start.size**2)

    def predictions(self, predictors: Floats) -> Floats:
        return self.likelihood.predictions(self.likelihood.mean(predictors))

    def theta(self, bases: Bases, splits: Splits, notes: Notes) -> Floats:
        whole, counts, is_sound = self.whole, splits.training_counts(), bases.is_sound
        if whole.classes:
            totals = np.bincount(whole.target)
            is_sound = is_sound & splits.training_counts(whole.target, totals)[:, totals > 0].all(axis=1)
        theta = np.full((len(splits), *self.start.shape), np.nan)
        if not len(sound := np.flatnonzero(is_sound)):
            return theta
        to_features, outputs = bases.with_intercept()[sound], np.eye(len(self.start))
        to_table = np.kron(outputs, bases.scatter.recoding.take(sound).coefficients(to_features))
        weights = counts[sound] * weights_or_ones(whole.weights, len(whole))
        start = self._in_bases(bases)[sound].reshape(len(sound), -1)
        solution = self.newton.solve(self.targets, weights, start, to_table)
        solved = np.where(solution.troubled()[:, None], np.nan, solution.theta)
        if len(troubled := np.flatnonzero(solution.troubled())):
            separating = self._separating(solution, to_features)
            means = self.newton.means((solution.theta[troubled, None] @ to_table[troubled])[:, 0])
            is_separated = self._is_past_doubt(means, counts[sound[troubled]], to_features[troubled])
            is_separated |= ~(separating & self.refills.features.numeric)[troubled].any(axis=1)
            if len(fits := troubled[is_separated & separating[troubled].any(axis=1)]):
                near = solution.settled_by(start)[fits]
                solved[fits] = self._faintly_penalised(counts[sound[fits]], weights[fits], near, to_table[fits])
            for name in self.names[separating[fits].any(axis=0)].tolist():
                notes.add(SEPARATION, name)
        theta[sound] = solved.reshape(len(sound), len(outputs), -1) @ to_features
        return theta

    def _separating(self, solution: Solution, to_features: Floats) -> Mask:
        """(splits, features): those whose coefficients have no finite value."""
        missed = solution.misses(np.kron(np.eye(len(self.start)), to_features.mT))
        return np.asarray(missed.reshape(len(missed), len(self.start), -1)[..., 1:].any(axis=1))

    def _is_past_doubt(self, means: Floats, counts: Ints, to_features: Floats) -> Mask:
        """Whether almost all training rows, or all that have some feature, are fitted with certainty.

        No outlier does that.
        """
        is_uncertain = (np.abs(self.targets - means).max(axis=1) >= CERTAIN) & (counts > 0)
        is_certain = is_uncertain @ np.abs(self.refills.features.x) == 0
        is_used = np.asarray(to_features.any(axis=1))
        has_few_left = np.vecdot(is_uncertain, counts) <= is_used.sum(axis=1)
        return np.asarray(has_few_left | (is_certain & is_used[:, 1:]).any(axis=1))

    def _in_bases(self, bases: Bases) -> Floats:
        """(splits, outputs, columns): the start's linear predictor, projected on each basis."""
        slopes, scatter = self.start[:, 1:], bases.scatter
        intercepts = self.start[:, :1] + slopes @ scatter.means[..., None]
        return np.concatenate([intercepts, slopes @ scatter.covariances @ bases.whiteners.mT], axis=2)

    def _faintly_penalised(self, counts: Ints, weights: Floats, start: Floats, to_table: Floats) -> Floats:
        """Newton weighs the penalty against the weight and the scale of all its rows, and here that is a split's."""
        scales = [self.likelihood.scale(self.targets.repeat(row, axis=1)) for row in counts]
        shares = weights.sum(axis=1) * scales / (len(self.whole) * self.likelihood.scale(self.targets))
        solution = self.faint.solve(self.targets, weights / shares[:, None], start, to_table)
        return np.where(solution.troubled()[:, None], np.nan, solution.theta)
