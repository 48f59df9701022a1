"""Any estimator with scikit-learn's interface, after any transformers."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, ConfigDict
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils.validation import has_fit_parameter

from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.settings import Task
from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.models.base import Family, Predictor, Training
from resample_pipeline.models.estimators import Fitted, NeutralColumns
from resample_pipeline.models.grids import Point
from resample_pipeline.settings import Settings, as_list
from resample_pipeline.usercode import Code, load_estimator

ENCODERS = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)
# Settings with which a library reads or writes files, or reaches other machines.
UNSAFE_WORDS = ("memory", "file", "_dir", "path", "machine", "config", "output_model", "input_model", "forced")


class AnyKnobs(Settings):
    model_config = ConfigDict(extra="allow")


def check_parameters(family: Family, known: Iterable[Any]) -> None:
    known = list(known)
    for section in ("grid", "params"):
        for key in getattr(family, section):
            if key not in known:
                raise ResampleError(f'model.{section}: the estimator has no parameter "{key}". {suggest(key, known)}')


class AnyEstimator(Family):
    """A parameter is the last estimator's, or else a step's by scikit-learn's `step__parameter`."""

    knobs: ClassVar[type[Settings]] = AnyKnobs

    name: str = "sklearn"
    estimator: Code
    steps: Annotated[list[Code], BeforeValidator(as_list)] = []

    def _pipeline(self) -> Pipeline:
        last = _instance(self.estimator, "model.estimator")
        steps = [_instance(step, "model.steps") for step in self.steps]
        if not hasattr(last, "predict"):
            raise ResampleError(
                f"model.estimator: {type(last).__name__} cannot predict. Transformers go in model.steps."
            )
        if odd := [step for step in steps if not hasattr(step, "transform")]:
            raise ResampleError(f"model.steps: {type(odd[0]).__name__} is not a transformer.")
        if not isinstance(last, Pipeline):
            return make_pipeline(*steps, last)
        return Pipeline([*(make_pipeline(*steps).steps if steps else []), *last.steps])

    def needed_task(self) -> Task | None:
        last = self._pipeline()[-1]
        if not hasattr(last, "__sklearn_tags__"):
            return None
        return "classification" if is_classifier(last) else "regression" if is_regressor(last) else None

    def reads_raw_columns(self) -> bool:
        """A pipeline that picks or encodes columns gets a DataFrame of them, with their names, levels and gaps."""
        return any(isinstance(part, ENCODERS) for part in self._pipeline().get_params().values())

    def check(self, data: Dataset) -> None:
        last = self._pipeline()[-1]
        if self.reads_raw_columns() and not data.design.is_plain:
            raise ResampleError("data.formula: this pipeline encodes the columns itself. Name them in data.features.")
        if data.weights is not None and not has_fit_parameter(last, "sample_weight"):
            raise ResampleError(f"data.weights: {type(last).__name__} cannot take weights. Choose a model that can.")

    def gives_probabilities(self) -> bool:
        return hasattr(self._configured(self.params | {k: v[0] for k, v in self.grid.items()}, 0), "predict_proba")

    def resolved(self, whole: Training) -> Self:
        pipeline = self._pipeline()
        # CatBoost lists only the parameters that have been set.
        if not type(pipeline[-1]).__module__.startswith("catboost"):
            check_parameters(self, [*pipeline[-1].get_params(), *(key for key in pipeline.get_params() if "__" in key)])
        if unsafe := [key for key in [*self.grid, *self.params] if any(word in key for word in UNSAFE_WORDS)]:
            raise ResampleError(f'model: "{unsafe[0]}" reaches outside the data. Set it on an estimator of your own.')
        return super().resolved(whole)

    def _configured(self, point: Point, seed: int) -> Pipeline:
        pipeline = self._pipeline()
        known, last = pipeline.get_params(), pipeline.steps[-1][0]
        unseeded = [key for key, value in known.items() if key.endswith("random_state") and value is None]
        named = {key if "__" in key and key in known else f"{last}__{key}": value for key, value in point.items()}
        return pipeline.set_params(**dict.fromkeys(unseeded, seed) | clone(named, safe=False))

    def fit(self, training: Training, point: Point) -> Predictor:
        pipeline = self._configured(point, training.seed)
        neutral: Any = NeutralColumns(training.features) if training.features.raw is None else attrgetter("raw")
        fitted = Fitted(pipeline, neutral(training.features), training, f"{pipeline.steps[-1][0]}__sample_weight")
        return lambda new: fitted(neutral(new))


def _instance(given: Any, key: str) -> Any:
    made = load_estimator(given, key) if isinstance(given, str) else given
    try:
        return clone(made if hasattr(made, "fit") and not isinstance(made, type) else made())
    except TypeError as error:
        raise ResampleError(f"{key}: {given} is not an estimator that can be made as it is: {error}") from None
