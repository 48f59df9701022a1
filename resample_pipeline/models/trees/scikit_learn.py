"""Trees, forests and boosting, by scikit-learn."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
from pydantic import ConfigDict, Field
from sklearn import ensemble, tree

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.models.base import Estimator, Piped, Predictor, Training
from resample_pipeline.models.grids import Candidate, whole_steps
from resample_pipeline.models.trees.base import Grown
from resample_pipeline.models.trees.columns import by_frequency, level_codes
from resample_pipeline.settings import Settings
from resample_pipeline.usercode import Code

FEW_ROWS, SOME_ROWS, MANY_ROWS = 1000, 5000, 10_000
GROWN_NODE_SIZE = 5  # a forest of any larger node size is grown to this one, and cut back


class Leaves(Settings):
    model_config = ConfigDict(extra="allow")

    leaves: Annotated[int, Field(ge=2, le=10**6)] = 16


class Trees(Settings):
    model_config = ConfigDict(extra="allow")

    trees: Annotated[int, Field(ge=1, le=10**5)] = 100


class TreesAndNodes(Trees):
    node_size: Annotated[int, Field(ge=2, le=10**9)] = 2  # the fewest rows that a node needs to be split


class Tree(Grown):
    least_flexibility = 2
    hyperparameters = Leaves
    flexibility = "leaves"
    estimators = (tree.DecisionTreeRegressor, tree.DecisionTreeClassifier)
    size_parameter = "max_leaf_nodes"

    name: str = "tree"

    def default_values(self, whole: Training) -> list[int]:
        return whole_steps(2, min(len(whole) // 4, 1024), 14)

    def reader(self, estimator: Estimator, candidates: list[Candidate]) -> Callable[[Floats], Floats] | None:
        """Pruning depends on how far the tree grew."""
        return None if estimator.ccp_alpha else partial(self.read, estimator, sizes=self.sizes(candidates))

    @staticmethod
    def read(estimator: Estimator, x: Floats, sizes: list[int]) -> Floats:
        """Nodes are numbered as they are made, so the tree of L leaves is the first 2L − 1 of them."""
        is_kept = np.arange(estimator.tree_.node_count) < 2 * np.array(sizes)[:, None] - 1
        return _cut_back(estimator, _parents(estimator), is_kept, estimator.apply(x))


class Forest(Grown):
    hyperparameters = TreesAndNodes
    flexibility = "trees"
    levels_off = True
    default_space = {"max_features": "uniform(0.1, 1)", "node_size": "randint(5, 50)"}
    estimators = (ensemble.RandomForestRegressor, ensemble.RandomForestClassifier)
    size_parameter = "n_estimators"

    name: str = "forest"

    def default_grid(self, whole: Training) -> dict[str, list[Code]]:
        node_sizes = [size for size in (15, 50, 150) if size <= len(whole) / 4]
        return {"node_size": [GROWN_NODE_SIZE, *node_sizes], "trees": [10, 25, 50, 100, 150]}

    def paths(self, candidates: list[Candidate]) -> list[list[int]]:
        return super().paths([one | {"node_size": min(one["node_size"], GROWN_NODE_SIZE)} for one in candidates])

    def estimator(self, training: Training, candidate: Candidate) -> Estimator:
        settings = {key: value for key, value in candidate.items() if key != "node_size"}
        growth = {"min_samples_split": min(candidate["node_size"], GROWN_NODE_SIZE)}
        return super().estimator(training, growth | settings)

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        path = self.path(training, [candidate]) if candidate["node_size"] > GROWN_NODE_SIZE else None
        return Piped(*path.steps, _only) if isinstance(path, Piped) else super().fit(training, candidate)

    def reader(self, estimator: Estimator, candidates: list[Candidate]) -> Callable[[Floats], Floats]:
        node_sizes = [candidate["node_size"] for candidate in candidates]
        return partial(self.read, estimator, sizes=self.sizes(candidates), node_sizes=node_sizes)

    @staticmethod
    def read(estimator: Estimator, x: Floats, sizes: list[int], node_sizes: list[int] | None = None) -> Floats:
        """Each tree is walked once, whatever the sizes."""
        least, cuts = np.unique(node_sizes or [2] * len(sizes), return_inverse=True)
        x, total, means = np.ascontiguousarray(x, np.float32), np.zeros(1), {}
        for size, member in enumerate(estimator.estimators_, 1):
            parents = _parents(member)
            is_kept = member.tree_.n_node_samples[parents] >= least[:, None]
            total = total + _cut_back(member, parents, is_kept, member.tree_.apply(x))
            if size in sizes:
                means[size] = total / size
        return np.array([means[size][cut] for size, cut in zip(sizes, cuts, strict=True)])


class Boosting(Grown):
    hyperparameters = Trees
    flexibility = "trees"
    default_space = {
        "learning_rate": "loguniform(0.02, 0.3)",
        "max_leaf_nodes": "randint(3, 32)",
        "min_samples_leaf": "randint(3, 50)",
        "max_features": "uniform(0.3, 1)",
    }
    estimators = (ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier)
    size_parameter = "max_iter"
    leaves_parameter: ClassVar[str] = "max_leaf_nodes"
    fixed = {"early_stopping": False}

    name: str = "boosting"

    def default_grid(self, whole: Training) -> dict[str, list[Code]]:
        """Two small sizes of tree cost less than the library's 31 leaves, which many rows need. Few rows cannot
        tell those two apart, and do as well with one between them.

        Steps a little longer than the library's reach much the same error in fewer trees. A user's own may be shorter.
        """
        is_small = len(whole) < MANY_ROWS
        trees = [3, 5, 10, 15, 20, 30, 50, 75, 100, 150]
        sizes: list[Code] = [6] if len(whole) < FEW_ROWS else [4, 12]
        leaves = {self.leaves_parameter: sizes} if len(whole) < SOME_ROWS else {}
        if self.space or self.trials or "learning_rate" in map(self.main_name, self.params):
            more = [200] if is_small else [200, 300, 500]
            return leaves | {"trees": trees[1:] + more}
        return {"learning_rate": [0.15 if is_small else 0.2]} | leaves | {"trees": trees}

    def main_name(self, key: str) -> str:
        """Of a parameter that has several."""
        return key

    def numbering(self, levels: Ints, training: Training, estimator: Estimator) -> Floats:
        return level_codes(levels, getattr(estimator, "max_bins", np.inf))

    def declare_levels(self, estimator: Estimator, columns: list[int]) -> dict[str, object]:
        estimator.set_params(categorical_features=columns)
        return {}

    def class_ranks(self, training: Training, estimator: Estimator) -> Ints | None:
        """Its search among levels is not the same for a class as for the other, and names must not choose."""
        has_levels = isinstance(estimator.categorical_features, list)
        return by_frequency(training.target) if has_levels and estimator.monotonic_cst is None else None

    def reader(self, estimator: Estimator, candidates: list[Candidate]) -> Callable[[Floats], Floats] | None:
        return partial(self.read, estimator, sizes=self.sizes(candidates))

    @staticmethod
    def read(estimator: Estimator, x: Floats, sizes: list[int]) -> Floats:
        stages = getattr(estimator, "staged_predict_proba", estimator.staged_predict)(x)
        kept = {size: stage for size, stage in enumerate(stages, 1) if size in sizes}
        return np.array([kept[size] for size in sizes])


def _only(predictions: Floats) -> Floats:
    return np.asarray(predictions[0])


def _parents(member: Estimator) -> Ints:
    """Of each node. The root is its own."""
    left, right = member.tree_.children_left, member.tree_.children_right
    parents, inner = np.zeros(len(left), dtype=np.intp), np.flatnonzero(left >= 0)
    parents[left[inner]] = parents[right[inner]] = inner
    return parents


def _cut_back(member: Estimator, parents: Ints, is_kept: Mask, leaves: Ints) -> Floats:
    """(cuts, rows), and then classes: the value of each leaf's nearest kept ancestor. `is_kept` is (cuts, nodes)."""
    count = len(parents)
    starts = count * np.arange(len(is_kept))[:, None]
    ancestors = (np.where(is_kept, np.arange(count), parents) + starts).ravel()
    while ((further := ancestors[ancestors]) != ancestors).any():  # each pass doubles the steps taken
        ancestors = further
    values = member.tree_.value[:, 0] if hasattr(member, "classes_") else member.tree_.value[:, 0, 0]
    return np.asarray(values.take(ancestors[leaves + starts] - starts, axis=0))
