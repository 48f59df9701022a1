"""K nearest neighbours, for numbers or classes."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy.spatial.distance import cdist

from resample_pipeline.arrays import Floats, Ints, slices
from resample_pipeline.data.design import Features
from resample_pipeline.models.base import Family, Predictor, Shortcut, Training, UnfitError
from resample_pipeline.models.estimators import Standardiser
from resample_pipeline.models.grids import Candidate, whole_steps
from resample_pipeline.models.numerics.neighbours import Neighbours, tie_width
from resample_pipeline.settings import Count, Settings
from resample_pipeline.splits import Splits


class Neighbourhood(Settings):
    k: Count = 5
    scale: bool = True


class TiedNeighbours:
    """The plain estimator. It differs from scikit-learn's in that ties do not fall to the order of the rows."""

    def __init__(self, k: int, rounding: float) -> None:
        self.k, self.rounding = k, rounding

    def fit(self, x: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        self.x, self.y, self.weights = x, y, np.ones(len(x)) if sample_weight is None else sample_weight
        return self

    def predict(self, x: Floats) -> Floats:
        return np.concatenate([self._means(x[block]) for block in slices(len(x), len(self.x))])

    def _means(self, x: Floats) -> Floats:
        distances = cdist(x, self.x)
        last = np.partition(distances, self.k - 1)[:, [self.k - 1]]
        tied = np.abs(distances - last) <= tie_width(last, self.rounding)
        nearer = (distances < last) & ~tied
        left = (self.k - nearer.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
        weights = (nearer + tied * left) * self.weights
        return np.asarray(weights @ self.y / weights.sum(axis=1, keepdims=True))


class Knn(Family):
    hyperparameters: ClassVar[type[Settings]] = Neighbourhood
    flexibility: ClassVar[str | None] = "k"
    larger_is_flexible: ClassVar[bool] = False
    shares_grid: ClassVar[bool] = True
    holds_gil: ClassVar[bool] = False

    name: str = "knn"

    def default_values(self, whole: Training) -> list[Any]:
        return whole_steps(1, min(len(whole) // 3, max(100, round(2 * len(whole) ** 0.5)), 500), 20)

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        if candidate["k"] > len(training):
            raise UnfitError("k is above the number of training rows")
        place, rounding = _space(training, candidate["scale"])
        fitted = TiedNeighbours(candidate["k"], rounding).fit(
            place(training.features), training.outcomes(), training.weights
        )
        return lambda new: fitted.predict(place(new))[:, slice(None) if training.classes else 0]

    def path(self, training: Training, candidates: list[Candidate], new: Features) -> Floats:
        return _searcher(training, candidates, len(new))(new, None)

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        if not leave_one_out:
            return None
        search = _searcher(whole, candidates, len(whole))

        def predict(splits: Splits) -> Floats:
            rows = splits.held_out.flat
            return search(whole.features.take(rows), None if splits.is_everything else rows)

        return predict

    def cost(self, rows: int, columns: int) -> float:
        return 400 + rows * (int(max(self.grid.get("k", [5]))) + columns + rows / 20) / 50


def _space(training: Training, scale: bool) -> tuple[Callable[[Features], Floats], float]:
    """The coordinates in which distance is measured, and their rounding."""
    scaled = Standardiser(training.reference.x)
    if not scale:
        scaled.scale = np.sign(scaled.scale)
    rounding = 4 * np.spacing(np.abs(training.reference.x).max(axis=0)) @ scaled.scale
    return lambda features: scaled(features.x), float(rounding)


def _searcher(
    training: Training, candidates: list[Candidate], queries: int
) -> Callable[[Features, Ints | None], Floats]:
    (place, rounding), ks = (
        _space(training, candidates[0]["scale"]),
        np.array([candidate["k"] for candidate in candidates]),
    )
    neighbours = Neighbours(place(training.features), training.outcomes(), training.weights, rounding, queries)

    def search(new: Features, without: Ints | None) -> Floats:
        possible = ks <= len(training) - (without is not None)
        means = neighbours.means(place(new), np.where(possible, ks, 1), without)
        means[~possible] = np.nan
        return means if training.classes else means[..., 0]

    return search
