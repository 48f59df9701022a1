"""K nearest neighbours, for numbers or classes."""

import numpy as np
from scipy.spatial.distance import cdist

from resample_pipeline.arrays import Floats, Ints, slices, weights_or_ones
from resample_pipeline.data.features import Features
from resample_pipeline.models.base import Family, Piped, Predictor, Refits, Shortcut, Training, UnfitError, matrix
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

    def __init__(self, k: int, rounding: float, x: Floats, y: Floats, weights: Floats | None) -> None:
        self.k, self.rounding, self.x, self.y, self.weights = k, rounding, x, y, weights_or_ones(weights, len(x))

    def __call__(self, x: Floats) -> Floats:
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
    refits = Refits.ONE_BY_ONE
    least_flexibility = 1
    hyperparameters = Neighbourhood
    flexibility = "k"
    larger_is_flexible = False
    shares_grid = True
    holds_gil = False

    name: str = "knn"

    def default_values(self, whole: Training) -> list[int]:
        return whole_steps(1, min(len(whole) // 3, max(100, round(2 * len(whole) ** 0.5)), 500), 20)

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        if candidate["k"] > len(training):
            raise UnfitError("k is above the number of training rows")
        scaled, rounding = _space(training, candidate["scale"])
        x = scaled(training.features.x)
        fitted = TiedNeighbours(candidate["k"], rounding, x, training.outcomes(), training.weights)
        return Piped(matrix, scaled, fitted, np.asarray if training.classes else np.ravel)

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor | None:
        least = min(candidate["k"] for candidate in candidates)
        return Search(training, candidates) if least <= len(training) else None

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        if not leave_one_out:
            return None
        search = Search(whole, candidates)
        neighbours = search.neighbours(len(whole))

        def predict(splits: Splits) -> Floats:
            rows = splits.held_out.flat
            return search.means(neighbours, whole.features.take(rows), None if splits.is_everything else rows)

        return predict


def _space(training: Training, scale: bool) -> tuple[Standardiser, float]:
    """The coordinates in which distance is measured, and their rounding."""
    scaled = Standardiser(training.reference.x)
    if not scale:
        scaled.scale = np.sign(scaled.scale)
    return scaled, float(4 * np.spacing(np.abs(training.reference.x).max(axis=0)) @ scaled.scale)


class Search:
    """One search of the training rows serves every k."""

    def __init__(self, training: Training, candidates: list[Candidate]) -> None:
        self.scaled, self.rounding = _space(training, candidates[0]["scale"])
        self.ks, self.has_classes = np.array([candidate["k"] for candidate in candidates]), bool(training.classes)
        self.x, self.outcomes, self.weights = self.scaled(training.features.x), training.outcomes(), training.weights

    def __call__(self, new: Features) -> Floats:
        return self.means(self.neighbours(len(new)), new, None)

    def neighbours(self, queries: int) -> Neighbours:
        return Neighbours(self.x, self.outcomes, self.weights, self.rounding, queries)

    def means(self, neighbours: Neighbours, new: Features, without: Ints | None) -> Floats:
        possible = self.ks <= len(self.x) - (without is not None)
        means = neighbours.means(self.scaled(new.x), np.where(possible, self.ks, 1), without)
        means[~possible] = np.nan
        return means if self.has_classes else means[..., 0]
