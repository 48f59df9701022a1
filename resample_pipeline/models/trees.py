"""Trees, forests and boosting. Each grows once to its largest size, and is read at the smaller ones."""

from functools import partial
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import ConfigDict, Field
from sklearn import ensemble, tree

from resample_pipeline.arrays import Floats
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.any_estimator import check_parameters
from resample_pipeline.models.base import Estimator, Family, Piped, Predictor, Training
from resample_pipeline.models.estimators import Fitted, NeutralColumns
from resample_pipeline.models.grids import Candidate, whole_steps
from resample_pipeline.settings import Settings


class Leaves(Settings):
    model_config = ConfigDict(extra="allow")

    leaves: Annotated[int, Field(ge=2, le=10**6)] = 16


class Trees(Settings):
    model_config = ConfigDict(extra="allow")

    trees: Annotated[int, Field(ge=1, le=10**5)] = 100


class Grown(Family):
    """Any other setting goes to scikit-learn's estimator under its own name."""

    least_flexibility = 1
    shares_grid = True
    estimators: ClassVar[tuple[Estimator, Estimator]]  # for numbers, and for classes
    size_parameter: ClassVar[str]
    fixed: ClassVar[Candidate] = {}

    @staticmethod
    def read(estimator: Estimator, x: Floats, sizes: list[int]) -> Floats:
        raise NotImplementedError

    def resolved(self, whole: Training) -> Self:
        if clash := {self.size_parameter, *self.fixed} & {*self.settings()}:
            raise ResampleError(
                f'model: {self.name} sets "{min(clash)}" itself. Its size is model.grid.{self.flexibility}.'
            )
        check_parameters(self, [*self.estimators[bool(whole.classes)]().get_params(), self.flexibility or ""])
        return super().resolved(whole)

    def _grow(self, training: Training, candidate: Candidate) -> tuple[Fitted, NeutralColumns]:
        settings = {self.size_parameter if key == self.flexibility else key: value for key, value in candidate.items()}
        estimator = self.estimators[bool(training.classes)](**{"random_state": training.seed} | self.fixed | settings)
        neutral = NeutralColumns(training.features)
        return Fitted(estimator, neutral(training.features), training), neutral

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        fitted, neutral = self._grow(training, candidate)
        return Piped(neutral, fitted)

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor | None:
        sizes = [candidate[self.flexibility or ""] for candidate in candidates]
        if candidates[0].get("ccp_alpha"):  # pruning depends on how far the tree grew
            return None
        fitted, neutral = self._grow(training, candidates[sizes.index(max(sizes))])
        read = partial(self.read, fitted.estimator, sizes=sizes)
        return None if fitted.is_certain else Piped(neutral, read, fitted.widened)


class Tree(Grown):
    least_flexibility = 2
    hyperparameters = Leaves
    flexibility = "leaves"
    estimators = (tree.DecisionTreeRegressor, tree.DecisionTreeClassifier)
    size_parameter = "max_leaf_nodes"

    name: str = "tree"

    def default_values(self, whole: Training) -> list[int]:
        return whole_steps(2, min(len(whole) // 4, 1024), 14)

    @staticmethod
    def read(estimator: Estimator, x: Floats, sizes: list[int]) -> Floats:
        """Nodes are numbered as they are made, so the tree of L leaves is the first 2L − 1 of them."""
        grown, nodes = estimator.tree_, estimator.apply(x)
        parents, inner = np.zeros(grown.node_count, dtype=np.intp), np.flatnonzero(grown.children_left >= 0)
        parents[grown.children_left[inner]] = parents[grown.children_right[inner]] = inner
        reached = {}
        for size in sorted(sizes, reverse=True):
            while (deep := nodes >= 2 * size - 1).any():
                nodes = np.where(deep, parents[nodes], nodes)
            reached[size] = nodes
        values = grown.value[:, 0] if hasattr(estimator, "classes_") else grown.value[:, 0, 0]
        return np.asarray(values[np.array([reached[size] for size in sizes])])


class Forest(Grown):
    hyperparameters = Trees
    flexibility = "trees"
    levels_off = True
    estimators = (ensemble.RandomForestRegressor, ensemble.RandomForestClassifier)
    size_parameter = "n_estimators"

    name: str = "forest"

    def default_values(self, whole: Training) -> list[int]:
        return [10, 25, 50, 100, 200]

    @staticmethod
    def read(estimator: Estimator, x: Floats, sizes: list[int]) -> Floats:
        x, total, means = x.astype(np.float32), 0.0, {}
        for size, member in enumerate(estimator.estimators_, 1):
            total = total + getattr(member, "predict_proba", member.predict)(x, check_input=False)
            if size in sizes:
                means[size] = total / size
        return np.array([means[size] for size in sizes])


class Boosting(Grown):
    hyperparameters = Trees
    flexibility = "trees"
    estimators = (ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier)
    size_parameter = "max_iter"
    fixed = {"early_stopping": False}

    name: str = "boosting"

    def default_values(self, whole: Training) -> list[int]:
        return [5, 10, 15, 20, 30, 50, 75, 100, 150, 200, *([300, 500] if len(whole) >= 10_000 else [])]

    @staticmethod
    def read(estimator: Estimator, x: Floats, sizes: list[int]) -> Floats:
        stages = getattr(estimator, "staged_predict_proba", estimator.staged_predict)(x)
        kept = {size: stage for size, stage in enumerate(stages, 1) if size in sizes}
        return np.array([kept[size] for size in sizes])
