"""LightGBM, which is an extra."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import Estimator, Training
from resample_pipeline.models.grids import Candidate, Given
from resample_pipeline.models.libraries import LightGbm, can_stage, check_inward, staged
from resample_pipeline.models.trees.scikit_learn import Boosting
from resample_pipeline.usercode import Code

LIBRARY = LightGbm()
SET_HERE = {"num_iterations": "Its size is model.grid.trees.", "categorical_feature": "Use data.categorical."}


class LightGbmBoosting(Boosting):
    """A parameter may go by any of LightGBM's names for it."""

    default_space = {
        "learning_rate": "loguniform(0.02, 0.3)",
        "num_leaves": "randint(3, 32)",
        "min_child_samples": "randint(3, 50)",
        "colsample_bytree": "uniform(0.3, 1)",
    }
    size_parameter = "n_estimators"
    leaves_parameter = "num_leaves"
    fixed = {}

    name: str = "lightgbm"

    def check(self, data: Dataset) -> None:
        names, seen = LIBRARY.parameters(_estimator(has_classes=bool(data.classes))()), dict[str, str]()
        for key, values in self.settings().items():
            name = names.get(key, key)
            if name in SET_HERE:
                raise ResampleError(f'model: {self.name} sets "{key}" itself. {SET_HERE[name]}')
            if seen.setdefault(name, key) != key:
                raise ResampleError(f'model: "{seen[name]}" and "{key}" are one parameter. Keep one.')
            check_inward(LIBRARY, key, name, values)

    def resolved(self, whole: Training) -> Self:
        space = self._unset(self.default_space) if self.trials and not self.space else self.space
        return Boosting.resolved(self.model_copy(update={"space": space}), whole)

    def default_grid(self, whole: Training) -> dict[str, list[Code]]:
        return self._unset(super().default_grid(whole))

    def _unset(self, defaults: dict[str, Given]) -> dict[str, Given]:
        given = set(map(self.main_name, self.settings()))
        return {key: values for key, values in defaults.items() if self.main_name(key) not in given}

    def main_name(self, key: str) -> str:
        return LIBRARY.aliases().get(key, key)

    def parameters(self, whole: Training) -> Collection[str]:
        return LIBRARY.parameters(_estimator(has_classes=bool(whole.classes))())

    def estimator(self, training: Training, candidate: Candidate) -> Estimator:
        """Each parameter is renamed as the estimator has it, as its default would otherwise win over an alias."""
        kind = _estimator(has_classes=bool(training.classes))
        spellings = {self.main_name(key): key for key in [*kind().get_params(), "verbose"]} | {"trees": "n_estimators"}
        settings = {spellings.get(self.main_name(key), key): value for key, value in candidate.items()}
        if settings.get("subsample", 1) != 1:  # it is ignored without a frequency
            settings.setdefault("subsample_freq", 1)
        settings.setdefault("force_row_wise", not settings.get("force_col_wise"))  # or it would time both ways
        return kind(**LIBRARY.defaults(kind, training.seed) | settings)

    def declare_levels(self, estimator: Estimator, columns: list[int]) -> dict[str, object]:
        return {"categorical_feature": columns}

    def class_ranks(self, training: Training, estimator: Estimator) -> Ints | None:
        """Its parameters call class 1 the positive one."""
        return np.asarray(np.arange(2) == training.positive, np.intp) if training.classes == 2 else None

    def reader(self, estimator: Estimator, candidates: list[Candidate]) -> Callable[[Floats], Floats] | None:
        return partial(staged, estimator, sizes=self.sizes(candidates)) if can_stage(estimator) else None


def _estimator(*, has_classes: bool) -> Estimator:
    try:
        from lightgbm import LGBMClassifier, LGBMRegressor
    except ImportError:
        raise ResampleError(
            "model: lightgbm is an extra. Install it with `pip install 'resample-pipeline[lightgbm]'`, or use "
            "model=boosting."
        ) from None
    except OSError as error:
        raise ResampleError(f"model: lightgbm is installed, but lacks a library, often OpenMP's: {error}") from None
    return LGBMClassifier if has_classes else LGBMRegressor
