"""Linear and quadratic discriminant analysis."""

from typing import Any, ClassVar

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

from resample_pipeline.arrays import Floats
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.design import Features
from resample_pipeline.data.settings import Task
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import Predictor, Training, UnfitError
from resample_pipeline.models.estimators import Fitted
from resample_pipeline.models.grids import Point
from resample_pipeline.models.regression import Unpenalised

LEAST_VARIANCE = 1e-10


class Lda(Unpenalised):
    task: ClassVar[Task | None] = "classification"

    name: str = "lda"

    def check(self, data: Dataset) -> None:
        if data.weights is not None:
            raise ResampleError(f"data.weights: {self.name} cannot take weights. Use model=logistic, which can.")

    def estimator(self, z: Floats, target: Any) -> Any:
        means = np.array([z[target == label].mean(axis=0) for label in np.unique(target)])
        if _is_flat(z - means[np.unique(target, return_inverse=True)[1]]):
            raise UnfitError("some features have no spread within classes; model=tree or knn can fit them")
        return LinearDiscriminantAnalysis(tol=LEAST_VARIANCE)

    def fit(self, training: Training, point: Point) -> Predictor:
        rotated, (rank,) = self.rotated(training, [point])
        if rank == 1:
            raise UnfitError("no feature varies in the training rows")
        z = rotated.z[:, 1:]
        fitted = Fitted(self.estimator(z, training.target), z, training)

        def predict(new: Features) -> Floats:
            return fitted(rotated.basis(new.x)[:, 1:])

        return predict


class Qda(Lda):
    name: str = "qda"

    def estimator(self, z: Floats, target: Any) -> Any:
        if any(_is_flat(own - own.mean(axis=0)) for own in (z[target == label] for label in np.unique(target))):
            raise UnfitError("a class has too few rows, or too little spread, for its own covariance; try model=lda")
        return QuadraticDiscriminantAnalysis(tol=0)


def _is_flat(deviations: Floats) -> bool:
    return bool(np.linalg.eigvalsh(deviations.T @ deviations / len(deviations))[0] < LEAST_VARIANCE)
