"""What the unpenalised families share: columns, an orthogonal basis for them, and a likelihood."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from resample_pipeline.arrays import Floats, Mask
from resample_pipeline.data.dataset import take
from resample_pipeline.data.features import Features
from resample_pipeline.errors import listed
from resample_pipeline.models.base import Family, Predictor, Training, UnfitError
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.basis import Basis
from resample_pipeline.models.numerics.expansions import Expansion, Powers
from resample_pipeline.models.numerics.likelihoods import Normal
from resample_pipeline.models.numerics.newton import Newton, Solution
from resample_pipeline.models.regression.absorbed import Absorbed, WithEffects, fixed_effects
from resample_pipeline.models.regression.random_intercept import RandomIntercept

ALIASED = "Dropped, in some or all fits, as constant or determined by earlier columns: {names}."
ABSORBED = "Dropped, in some or all fits, as determined by the absorbed effects or by earlier columns: {names}."
SEPARATED = (
    "there is separation by {}. The target is predicted perfectly for some rows, so no finite coefficient or standard "
    "error exists. Leave that out of the features, or merge its rare levels"
)
TOO_WIDE = "{:,} columns are too many for the training rows without a penalty; model=ridge can fit them"


@dataclass(frozen=True, eq=False)
class Rotated:
    """Training rows in their orthogonal basis."""

    basis: Basis
    table: Floats  # the basis's columns, then the target less any offset and `centre`
    centre: float
    scores: Floats  # least squares of the table's last column on the others, or on any of the first few
    variance: float  # of that last column
    absorbed: Absorbed | None = None  # effects that are swept out of the whole table
    near: Mask | None = None  # the rows that the basis is from, if far outliers are not
    maxima: dict[int, Solution] = field(default_factory=dict)  # of the likelihood, by rank

    def left_unexplained(self, rank: int) -> float:
        """The mean squared residual of the first `rank` columns. NaN where this difference has lost its digits."""
        left = self.variance - float(np.square(self.scores[:rank]).sum())
        return left if left > 1e-4 * self.variance else np.nan

    @property
    def z(self) -> Floats:
        return self.table[:, :-1]


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    basis: Basis
    likelihood: Normal
    theta: Floats  # (outputs, rank), after an axis of candidates if it is a path's

    def __call__(self, new: Features) -> Floats:
        predictor = self.basis.times(self.theta.reshape(-1, self.basis.rank()), new.x)
        predictor = new.plus_offset(predictor.reshape(*self.theta.shape[:-1], len(new)))
        return self.likelihood.predictions(self.likelihood.mean(predictor))


class Unpenalised(Family):
    every_level = False

    def expansion(self, reference: Features, candidate: Candidate) -> Expansion:
        return Powers(reference, candidate.get("degree", 1))

    def size(self, reference: Features, candidate: Candidate) -> int:
        """The number of columns, the intercept among them."""
        return Powers.size(reference, candidate.get(self.flexibility or "", 1))

    def width(self, columns: int) -> int:
        return 2 + columns * int(max(self.settings().get(self.flexibility or "", [1])))

    def rotated(self, training: Training, candidates: list[Candidate]) -> tuple[Rotated, list[int]]:
        """One basis for nested candidates, and the number of its columns that each uses: 0 if it has too many."""
        sizes = [self.size(training.reference, candidate) for candidate in candidates]
        fitting = [size * (size <= len(training)) for size in sizes]
        if not any(fitting):
            raise UnfitError(TOO_WIDE.format(min(sizes)))
        largest = candidates[fitting.index(max(fitting))]
        rotated = training.remember(repr(largest), lambda: self._rotate(training, largest))
        return rotated, [rotated.basis.rank(size) for size in fitting]

    def _basis(self, training: Training, candidate: Candidate) -> tuple[Basis, Floats]:
        expansion, effects = self.expansion(training.reference, candidate), fixed_effects(training)
        basis, table = Basis.learn(expansion, training.features, training.weights, effects)
        for name in basis.dropped():
            training.notes.add(ABSORBED if effects else ALIASED, name)
        return basis, table

    def _rotate(self, training: Training, candidate: Candidate) -> Rotated:
        (basis, columns), effects = self._basis(training, candidate), fixed_effects(training)
        table, target = basis.rotate(columns), training.features.less_offset(training.target)
        centre = float(np.average(target, weights=training.weights))
        np.subtract(target, centre, out=table[-1])
        absorbed = Absorbed.of(effects, table[-1]) if effects else None
        if absorbed:
            table[-1] -= absorbed.fitted
        weights = training.weights
        scores = table @ table[-1] / len(training) if weights is None else table @ (weights * table[-1]) / weights.sum()
        return Rotated(basis, table.T, centre, scores[:-1], float(scores[-1]), absorbed)


class Regression(Unpenalised):
    """A family whose fit is a vector of coefficients with a covariance."""

    has_likelihood = True
    takes_offset = True
    shares_grid = True
    holds_gil = False
    is_batched: ClassVar[bool] = True  # whether it is plain maximum likelihood, which blocks of draws can share

    def likelihood(self, training: Training) -> Normal:
        return Normal()

    def newton(self, z: Floats, training: Training) -> Newton:
        return Newton(z, self.likelihood(training), training.features.offset)

    def terms(self, whole: Training, candidate: Candidate) -> list[str]:
        return self.expansion(whole.reference, candidate).names[1 if whole.features.absorbed else 0 :]

    def solve(self, z: Floats, training: Training) -> Floats:
        """The plain refit's coefficients: (outputs, rank)."""
        likelihood, features = self.likelihood(training), training.features
        if features.offset is None or likelihood.is_quadratic:
            return likelihood.refit(z, features.less_offset(training.target), training.weights)
        # scikit-learn's estimators take no offset.
        return self.newton(z, training).fit(likelihood.encode(training.target), training.weights).theta

    def refit(self, rotated: Rotated, training: Training) -> Floats:
        return self.solve(rotated.z, training)

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        rotated, _ = self.rotated(training, [candidate])
        return self.predictor(rotated, self.refit(rotated, training), training)

    def predictor(self, rotated: Rotated, theta: Floats, training: Training) -> Predictor:
        slopes = LinearPredictor(rotated.basis, self.likelihood(training), theta)
        if not rotated.absorbed:
            return slopes
        return WithEffects.of(slopes, training.features, training.target, rotated.absorbed.effects)

    def estimate(self, rotated: Rotated, rank: int, whole: Training) -> tuple[Floats, RandomIntercept | None]:
        """The coefficients on the first `rank` columns, and the fitted random effects if there are any."""
        z = rotated.z[:, :rank]
        if self.likelihood(whole).is_quadratic:
            theta = rotated.scores[:rank].copy()
            theta[0] += rotated.centre / z[0, 0]
            return theta, None
        solution = self.maximum(rotated, rank, whole)
        if solution.troubled()[0]:
            raise UnfitError(SEPARATED.format(listed(separating_terms(rotated.basis, rank, solution))))
        return solution.theta[0], None

    def maximum(self, rotated: Rotated, rank: int, training: Training) -> Solution:
        if rank not in rotated.maxima:
            rotated.maxima[rank] = self._maximum(self.newton(rotated.z[:, :rank], training), rotated.near, training)
        return rotated.maxima[rank]

    def _maximum(self, newton: Newton, near: Mask | None, training: Training) -> Solution:
        targets = newton.likelihood.encode(training.target)
        if near is None:
            return newton.fit(targets, training.weights)
        first = newton.take(near).fit(targets[:, near], take(training.weights, near))
        return first if first.troubled()[0] else newton.fit(targets, training.weights, first.theta)


def separating_terms(basis: Basis, rank: int, solution: Solution) -> list[str]:
    names, to_terms = basis.terms(int(np.flatnonzero(basis.rotation.kept)[rank - 1]) + 1)
    missed = solution.misses(to_terms)[0]
    return [name for name, lost in zip(names[1:], missed[1:], strict=True) if lost] or names[:1]
