"""Fitting anything that has scikit-learn's interface."""

from collections.abc import Callable
from typing import Any

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.data.bases import ROUNDING
from resample_pipeline.data.design import Features
from resample_pipeline.models.base import Training, UnfitError


class Fitted:
    """An estimator fitted to `x`. A class that the training rows lack has probability 0."""

    def __init__(self, estimator: Any, x: Floats, training: Training, weights_key: str = "sample_weight") -> None:
        self.estimator, self.classes = estimator, training.classes
        target = training.target
        if self.classes:
            self.present, target = np.unique(target, return_inverse=True)
        self.is_certain = bool(self.classes) and len(self.present) == 1
        if not self.is_certain:
            weights = {} if training.weights is None else {weights_key: training.weights}
            _attempt(lambda: estimator.fit(x, target, **weights))

    def __call__(self, x: Floats) -> Floats:
        if not self.classes:
            return np.ravel(_attempt(lambda: self.estimator.predict(x))).astype(float)
        if self.is_certain:
            return self.widened(np.ones((len(x), 1)))
        if hasattr(self.estimator, "predict_proba"):
            return self.widened(_attempt(lambda: self.estimator.predict_proba(x)))
        return self.widened(np.eye(len(self.present))[np.ravel(_attempt(lambda: self.estimator.predict(x)))])

    def widened(self, predictions: Floats) -> Floats:
        """Probabilities of the classes present, as those of all classes."""
        if not self.classes or len(self.present) == self.classes:
            return predictions
        probabilities = np.zeros((*predictions.shape[:-1], self.classes))
        probabilities[..., self.present] = predictions
        return probabilities


def _attempt(step: Callable[[], Any]) -> Any:
    try:
        return step()
    except (MemoryError, UnfitError):
        raise
    except Exception as error:
        raise UnfitError(" ".join(str(error).split())[:300].rstrip(".") or type(error).__name__) from error


class NeutralColumns:
    """Features as an estimator should meet them, so that it learns nothing from names or from nothing.

    Levels' columns go in order of first appearance, and a column that is constant in training stays so.
    """

    def __init__(self, training: Features) -> None:
        x, levels = training.x, np.flatnonzero(~training.numeric)
        self.order = np.arange(x.shape[1])
        self.order[levels] = levels[np.argsort((x[:, levels] == 1).argmax(axis=0), kind="stable")]
        self.constant, self.first = (x == x[0]).all(axis=0), x[0]

    def __call__(self, features: Features) -> Floats:
        return np.where(self.constant, self.first, features.x).take(self.order, axis=1)


class Standardiser:
    """Centres columns and scales them to unit variance. A constant column becomes 0 in every row."""

    def __init__(self, x: Floats, weights: Floats | None = None) -> None:
        shares = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
        self.centre = x[0] + shares @ (x - x[0])
        spread = np.sqrt(shares @ np.square(x - self.centre))
        self.scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > ROUNDING * np.abs(self.centre))

    def __call__(self, x: Floats) -> Floats:
        return np.asarray((x - self.centre) * self.scale)
