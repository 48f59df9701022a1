"""Fitting anything that has scikit-learn's interface."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from resample_pipeline.arrays import Floats, Ints, is_constant
from resample_pipeline.data.bases import ROUNDING
from resample_pipeline.data.dataset import typed_labels
from resample_pipeline.data.features import Features
from resample_pipeline.errors import listed
from resample_pipeline.models.base import Estimator, Training, UnfitError


class Fitted:
    """An estimator fitted to `x`. A class that the training rows lack has probability 0.

    It meets the user's own labels if it `decides`, as its `predict` and its parameters may then refer to them.
    Otherwise it meets codes, so that names change nothing.
    """

    predicts_likeliest = False

    def __init__(
        self,
        estimator: Estimator,
        x: Floats | pd.DataFrame,
        training: Training,
        weights_key: str = "sample_weight",
        *,
        decides: bool = False,
        class_ranks: Ints | None = None,
        arguments: dict[str, object] | None = None,
    ) -> None:
        """`class_ranks` orders the codes that it meets, and `arguments` go to its `fit`."""
        from resample_pipeline.models.libraries import predicts_likeliest

        self.predicts_likeliest = predicts_likeliest(estimator)
        self.estimator, self.classes, self.decides = estimator, training.classes, decides
        target = training.target
        if self.classes:
            self.present, self.labels = _labels(estimator, training) if decides else _codes(training, class_ranks)
            target = self.labels[pd.Index(self.present).get_indexer(pd.Index(target))]
            _key_class_weights(estimator, training.labels, dict(zip(self.present, self.labels.tolist(), strict=True)))
        self.is_certain = bool(self.classes) and len(self.present) == 1
        if not self.is_certain:
            weights = {} if training.weights is None else {weights_key: training.weights}
            attempted(estimator.fit, x, target, **weights, **arguments or {})

    def __call__(self, x: Floats) -> Floats:
        if not self.classes:
            return np.ravel(attempted(self.estimator.predict, x)).astype(float)
        has_probabilities = hasattr(self.estimator, "predict_proba") and not self.is_certain
        if has_probabilities and (self.predicts_likeliest or not self.decides):
            return self.widened(attempted(self.estimator.predict_proba, x))
        decided = self._decided(x)
        if has_probabilities:
            probabilities = self._of_all_classes(attempted(self.estimator.predict_proba, x))
        else:
            probabilities = np.eye(self.classes)[decided]
        return np.column_stack([probabilities, decided]) if self.decides else probabilities

    def _decided(self, x: Floats) -> Ints:
        if self.is_certain:
            return np.repeat(self.present, len(x))
        places = pd.Index(self.labels).get_indexer(pd.Index(np.ravel(attempted(self.estimator.predict, x))))
        if places.min(initial=0) < 0:
            raise UnfitError("it predicts a label that is none of its training rows' classes")
        return np.asarray(self.present[places])

    def widened(self, predictions: Floats) -> Floats:
        """The estimator's numbers or probabilities, as a predictor gives them. Any decision is the likeliest class."""
        if not self.classes:
            return predictions
        decided = [self.present[predictions.argmax(axis=-1, keepdims=True)]] if self.decides else []
        return np.concatenate([self._of_all_classes(predictions), *decided], axis=-1)

    def _of_all_classes(self, predictions: Floats) -> Floats:
        """From the probabilities of the classes present, in the order of their labels."""
        probabilities = np.zeros((*predictions.shape[:-1], self.classes))
        probabilities[..., self.present] = predictions
        return probabilities


def _codes(training: Training, ranks: Ints | None) -> tuple[Ints, NDArray[np.generic]]:
    present = np.unique(training.target)
    return present if ranks is None else present[np.argsort(ranks[present], kind="stable")], np.arange(len(present))


def _labels(estimator: Estimator, training: Training) -> tuple[Ints, NDArray[np.generic]]:
    """The classes present and the label that the estimator meets for each, in the order of those labels."""
    from resample_pipeline.models.libraries import library_of, parts_of

    present = np.unique(training.target)
    labels = typed_labels(training.labels)[present]
    order = np.argsort(labels)
    if not any(library_of(part).takes_codes for part in parts_of(estimator)):
        return present[order], labels[order]
    if len(present) == 2 and set(labels.tolist()) != {0, 1}:  # its parameters call class 1 the positive one
        order = np.argsort(present == training.positive, kind="stable")
    return present[order], np.arange(len(present))


def _key_class_weights(estimator: Estimator, classes: tuple[str, ...], met: dict[int, object]) -> None:
    """Users key a class weight by their own label, as text or not. `met` is what the estimator meets for each class."""
    codes = {key: code for keys in (classes, typed_labels(classes).tolist()) for code, key in enumerate(keys)}
    for name, weights in estimator.get_params().items():
        if name.endswith(("class_weight", "class_weights")) and isinstance(weights, dict):
            if unknown := [key for key in weights if key not in codes]:
                raise UnfitError(f'{name} names "{unknown[0]}", and the classes are {listed(classes)}')
            estimator.set_params(**{name: {met[codes[key]]: weights[key] for key in weights if codes[key] in met}})


def attempted(step: Callable[..., Floats], /, *arguments: object, **keywords: object) -> Floats:
    """An estimator's method, whose failure makes its candidate unfit."""
    from sklearn import config_context

    try:
        # The host program's setting would hold in its own thread alone, and so depend on the workers.
        with config_context(enable_metadata_routing=False):
            return step(*arguments, **keywords)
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
        self.constant = is_constant(x)
        self.values = np.where(self.constant, x[0], 0)

    def __call__(self, features: Features) -> Floats:
        return np.where(self.constant, self.values, features.x).take(self.order, axis=1)


class Standardiser:
    """Centres columns and scales them to unit variance. A constant column becomes 0 in every row."""

    def __init__(self, x: Floats, weights: Floats | None = None) -> None:
        shares = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
        self.centre = x[0] + shares @ (x - x[0])
        spread = np.sqrt(shares @ np.square(x - self.centre))
        self.scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > ROUNDING * np.abs(self.centre))

    def __call__(self, x: Floats) -> Floats:
        return np.asarray((x - self.centre) * self.scale)
