"""Any estimator with scikit-learn's interface, after any transformers."""

import inspect
from collections.abc import Collection
from functools import partial
from typing import Annotated, Self

import pandas as pd
from pydantic import BeforeValidator, ConfigDict
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import get_tags

from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.features import Features
from resample_pipeline.data.settings import TaskType
from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.models.base import Estimator, Family, Piped, Predictor, Training
from resample_pipeline.models.estimators import Fitted, NeutralColumns, attempted
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.libraries import can_stage, check_inward, library_of, parts_of, staged, unfitted
from resample_pipeline.models.tunable import HYPERPARAMETER_SECTIONS
from resample_pipeline.settings import Settings, as_list
from resample_pipeline.usercode import Code, is_users, load_estimator, load_trusted

ENCODERS = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)


class AnyParameters(Settings):
    model_config = ConfigDict(extra="allow")


def check_parameters(family: Family, known: Collection[str]) -> None:
    for section in HYPERPARAMETER_SECTIONS:
        for key in getattr(family, section):
            if key not in known:
                raise ResampleError(f'model.{section}: the estimator has no parameter "{key}". {suggest(key, known)}')


class AnyEstimator(Family):
    """A parameter is the last estimator's, or else a step's by scikit-learn's `step__parameter`."""

    hyperparameters = AnyParameters
    decides = True

    name: str = "sklearn"
    estimator: Code
    steps: Annotated[list[Code], BeforeValidator(as_list)] = []

    def with_user_code(self, *, trust: bool) -> Self:
        estimator = load_trusted(self.estimator, "model.estimator", trust=trust)
        steps = [load_trusted(step, "model.steps", trust=trust) for step in self.steps]
        return self.model_copy(update={"estimator": estimator, "steps": steps})

    def holds_user_code(self) -> bool:
        return super().holds_user_code() or any(map(is_users, [self.estimator, *self.steps]))

    def _pipeline(self) -> Pipeline:
        last = _instance(self.estimator, "model.estimator")
        steps = [_instance(step, "model.steps") for step in self.steps]
        if not hasattr(last if isinstance(last, Pipeline) else type(last), "predict"):  # some have it only once fitted
            kind = type(last).__name__
            raise ResampleError(f"model.estimator: {kind} cannot predict. Transformers go in model.steps.")
        if odd := [step for step in steps if not hasattr(step, "transform")]:
            raise ResampleError(f"model.steps: {type(odd[0]).__name__} is not a transformer.")
        if not isinstance(last, Pipeline):
            return make_pipeline(*steps, last)
        return Pipeline([*(make_pipeline(*steps).steps if steps else []), *last.steps])

    def needed_task(self) -> TaskType | None:
        last = self._pipeline()[-1]
        if not hasattr(last, "__sklearn_tags__"):
            return None
        return "classification" if is_classifier(last) else "regression" if is_regressor(last) else None

    def reads_raw_columns(self) -> bool:
        """A pipeline that picks or encodes columns gets a DataFrame of them, with their names and levels."""
        parts = parts_of(self._first())
        return any(isinstance(part, ENCODERS) or part.get_params(deep=False).get("cat_features") for part in parts)

    def takes_missing_values(self) -> bool:
        pipeline = self._first()
        has_imputer = any("Imputer" in type(part).__name__ for part in parts_of(pipeline))
        last = pipeline[-1]
        return has_imputer or (hasattr(last, "__sklearn_tags__") and get_tags(last).input_tags.allow_nan)

    def check(self, data: Dataset) -> None:
        self._check_settings()
        last = self._pipeline()[-1]
        if self.reads_raw_columns() and not data.design.is_plain:
            raise ResampleError("data.formula: this pipeline encodes the columns itself. Name them in data.features.")
        parameters = inspect.signature(last.fit).parameters.values()
        takes_weights = any(one.name == "sample_weight" or one.kind is one.VAR_KEYWORD for one in parameters)
        if data.weights is not None and not takes_weights:
            raise ResampleError(f"data.weights: {type(last).__name__} cannot take weights. Choose a model that can.")

    def _check_settings(self) -> None:
        pipeline = self._pipeline()
        within = {key: part for key, part in pipeline.get_params().items() if hasattr(part, "get_params")}
        within |= {key: part for key, part in pipeline[-1].get_params().items() if hasattr(part, "get_params")}
        owners = {f"{key}__": part for key, part in within.items() if not isinstance(part, type)} | {"": pipeline[-1]}
        known = {
            prefix + alias: (library_of(part), name)
            for prefix, part in owners.items()
            for alias, name in library_of(part).parameters(part).items()
        }
        check_parameters(self, known)
        for key, values in self.settings().items():
            library, name = known[key]
            check_inward(library, key, name, values)

    def gives_probabilities(self) -> bool:
        return hasattr(self._first(), "predict_proba")

    def _first(self) -> Pipeline:
        """At each hyperparameter's first value."""
        return self._configured({key: values[0] for key, values in self.settings().items()}, 0)

    def _configured(self, candidate: Candidate, seed: int) -> Pipeline:
        pipeline = self._pipeline()
        last = pipeline.steps[-1][0]
        prefixes = tuple(f"{step}__" for step in pipeline.named_steps)
        named = {key if key.startswith(prefixes) else f"{last}__{key}": value for key, value in candidate.items()}
        pipeline.set_params(**clone(named, safe=False))
        for part in parts_of(pipeline):
            library_of(part).complete(part, seed)
        return pipeline

    def shared_hyperparameter(self) -> str | None:
        """A booster's tree count."""
        pipeline = self._first()
        keys = {"n_estimators", f"{pipeline.steps[-1][0]}__n_estimators"} & self.settings().keys()
        return keys.pop() if len(keys) == 1 and can_stage(pipeline[-1]) else None

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor | None:
        key = self.shared_hyperparameter() if len(candidates) > 1 else None
        sizes = [candidate[key] for candidate in candidates] if key else []
        if not sizes or not all(type(size) is int and size > 0 for size in sizes):
            return None
        pipeline = self._configured(candidates[sizes.index(max(sizes))], training.seed)
        if not can_stage(pipeline[-1]):
            return None
        columns, fitted = self._fitted(training, pipeline)
        steps = [pipeline[:-1].transform] if len(pipeline) > 1 else []
        read = partial(staged, pipeline[-1], sizes=sizes)
        return None if fitted.is_certain else Piped(columns, partial(attempted, Piped(*steps, read)), fitted.widened)

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        return Piped(*self._fitted(training, self._configured(candidate, training.seed)))

    def _fitted(self, training: Training, pipeline: Pipeline) -> "tuple[NeutralColumns | RawColumns, Fitted]":
        neutral = NeutralColumns(training.features) if training.features.raw is None else RawColumns(pipeline)
        weights_key = f"{pipeline.steps[-1][0]}__sample_weight"
        return neutral, Fitted(pipeline, neutral(training.features), training, weights_key, decides=True)


class RawColumns:
    """The columns as they came. Those that CatBoost is told are levels must be text, a missing value too."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.as_text = pipeline[0].get_params().get("cat_features", []) if pipeline[0] != "passthrough" else []

    def __call__(self, features: Features) -> pd.DataFrame:
        assert features.raw is not None
        names = [features.raw.columns[key] if isinstance(key, int) else key for key in self.as_text]
        return features.raw.assign(**{name: features.raw[name].map(str) for name in names if name in features.raw})


def _instance(given: Estimator, key: str) -> Estimator:
    made = load_estimator(given, key) if isinstance(given, str) else given
    try:
        return unfitted(made if hasattr(made, "fit") and not isinstance(made, type) else made())
    except TypeError as error:
        raise ResampleError(f"{key}: {given} is not an estimator that can be made as it is: {error}") from None
