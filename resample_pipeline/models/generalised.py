"""Logistic and Poisson regression, without a penalty."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.design import Features
from resample_pipeline.data.settings import Task
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import Shortcut, Training
from resample_pipeline.models.grids import Point
from resample_pipeline.models.linear import Degree
from resample_pipeline.models.numerics.basis import Basis
from resample_pipeline.models.numerics.likelihoods import Classes, Counts, Normal
from resample_pipeline.models.numerics.newton import Newton, Solution
from resample_pipeline.models.regression import Regression, separating_terms
from resample_pipeline.schemes.splits import Splits
from resample_pipeline.settings import Settings

FAINT_PENALTY = 1e-8  # gives a separated fit one answer, whatever the order and names of columns and classes
SEPARATION = (
    "Separation in some or all fits, by {names}: the target is predicted perfectly for some rows, so coefficients "
    "have no finite value and predictions are overconfident. Use fewer features, model=lda, or a penalised estimator "
    "such as sklearn.linear_model.LogisticRegression."
)


def class_likelihood(training: Training) -> Classes:
    """With two classes the odds are the positive one's. With more, the first is the reference."""
    present = np.flatnonzero(np.bincount(training.target))
    return Classes(present[::-1] if training.classes == 2 and training.positive == 0 else present, training.classes)


class Generalised(Regression):
    def _newton(self, basis: Basis, z: Floats, training: Training) -> Solution:
        solution = self.maximise(z, training)
        if solution.troubled()[0]:
            for name in separating_terms(basis, z.shape[1], solution):
                training.notes.add(SEPARATION, name)
            return replace(self.maximise(z, training, FAINT_PENALTY), blind=solution.blind)
        return solution

    def solve(self, basis: Basis, z: Floats, training: Training) -> Floats:
        """scikit-learn's fit, where there is one to find. Under separation, the fit with a faint penalty."""
        solution = self._newton(basis, z, training)
        if solution.troubled()[0] or not solution.theta.size:
            return solution.theta.reshape(-1, z.shape[1])
        return super().solve(basis, z, training)

    def path(self, training: Training, points: list[Point], new: Features) -> Floats:
        rotated, ranks = self.rotated(training, points)
        likelihood, new_z = self.likelihood(training), rotated.basis(new.x)
        means = np.full((len(points), likelihood.outputs, len(new)), np.nan)
        for point, rank in enumerate(ranks):
            if rank:
                theta = self._newton(rotated.basis, rotated.z[:, :rank], training).theta.reshape(-1, rank)
                means[point] = likelihood.mean(theta @ new_z[:, :rank].T)
        return likelihood.predictions(means)

    def shortcut(self, whole: Training, points: list[Point], *, leave_one_out: bool) -> Shortcut | None:
        """Every split is a row of weights, and starts from the fit to all rows.

        A converged fit forgets its start. A separated one does not, and would leak, so it is passed down.
        """
        rotated, ranks = self.rotated(whole, points)
        likelihood, z = self.likelihood(whole), rotated.z
        if not likelihood.outputs:
            return None
        targets, sizes = (likelihood.encode(whole.target), [self.size(whole.reference, point) for point in points])
        starts = {}
        for point, rank in enumerate(ranks):
            if rank and not (fit := self.maximise(z[:, :rank], whole)).troubled()[0]:
                starts[point] = Newton(z[:, :rank], likelihood), fit.theta[0]

        def predict(splits: Splits) -> Floats:
            weights = splits.training_counts() * (1.0 if whole.weights is None else whole.weights)
            rows, owners = splits.held_out.flat, splits.held_out.segments.owners
            means = np.full((len(points), likelihood.outputs, len(rows)), np.nan)
            for point, (newton, start) in starts.items():
                solution = newton.solve(targets, weights, start)
                theta = solution.theta.reshape(len(splits), likelihood.outputs, -1)
                theta[solution.troubled() | (splits.training_sizes < sizes[point])] = np.nan
                means[point] = likelihood.mean(np.einsum("rop,rp->or", theta[owners], newton.z[rows]))
            return likelihood.predictions(means)

        return predict

    def cost(self, rows: int, columns: int) -> float:
        width = self.width(columns)
        return len(self.grid.get("degree", [1])) * (20 + width**2 / 2 + rows * (1 + width**2 / 200) / 20)

    def cells(self, splits: Splits, columns: int) -> Any:
        return splits.rows + 4 * self.width(columns) ** 2 + splits.held_out.sizes * self.width(columns) // 4


class Logistic(Generalised):
    knobs: ClassVar[type[Settings]] = Degree
    flexibility: ClassVar[str | None] = "degree"
    task: ClassVar[Task | None] = "classification"

    name: str = "logistic"

    def default_values(self, whole: Training) -> list[Any]:
        return [1]

    def likelihood(self, training: Training) -> Normal:
        return class_likelihood(training)


class Poisson(Generalised):
    task: ClassVar[Task | None] = "regression"

    name: str = "poisson"

    def check(self, data: Dataset) -> None:
        if data.target.min() < 0 or not data.target.any():
            raise ResampleError(
                f'model: poisson needs counts, at least 0 and not all 0, but "{data.target_name}" runs from '
                f"{data.target.min():g} to {data.target.max():g}. Use model=linear."
            )

    def likelihood(self, training: Training) -> Normal:
        return Counts()
