"""What a saved model may name without being trusted: this package's own values, and a few libraries' estimators."""

import re
from functools import reduce
from importlib import import_module
from types import FunctionType

import numpy as np

from resample_pipeline.models.base import Family
from resample_pipeline.usercode import SKLEARN_MODULES

PACKAGE = "resample_pipeline"
CLASS_MODULES = re.compile(rf"{PACKAGE}\.(data|models|analysis)\.[\w.]+")
FUNCTION_MODULES = re.compile(rf"{PACKAGE}\.(data\.design|models\.[\w.]+|analysis\.\w+)")
NUMPY = {f"numpy:{name}": getattr(np, name) for name in ("asarray", "ravel", "full_like", "exp", "expm1")}
ESTIMATOR_METHODS = ("predict", "predict_proba", "decision_function", "transform")
SKLEARN_PARTS = (*SKLEARN_MODULES, "_loss", "pipeline", "model_selection", "utils._bunch")
ESTIMATOR_CLASSES = re.compile(
    rf"sklearn\.({'|'.join(map(re.escape, SKLEARN_PARTS))})\.[\w.]+"
    r"|sklearn\.metrics\._(dist_metrics|scorer)\.\w+"
    r"|xgboost\.(sklearn\.XGB\w+|core\.Booster)|lightgbm\.(sklearn\.LGBM\w+|basic\.Booster)"
    r"|catboost\.core\.CatBoost(Regressor|Classifier)|scipy\.interpolate\._bsplines\.BSpline"
)
ESTIMATOR_FUNCTIONS = re.compile(
    r"sklearn\.feature_selection\._(univariate_selection|mutual_info)\.\w+"
    r"|sklearn\.metrics\._(regression|classification|ranking)\.\w+"
    r"|sklearn\.(metrics\._dist_metrics|neighbors\._(kd|ball)_tree)\.newObj"
    r"|sklearn\.utils\.validation\.check_array"
)
PLAIN_TYPES = (
    "collections.OrderedDict",
    "collections.defaultdict",
    "functools.partial",  # whose function is vetted as any other is
    *(f"numpy.{name}" for name in ("dtype", "number", "floating", "integer")),
    "scipy._lib.array_api_compat.numpy._aliases.asarray",  # which a spline keeps
)


def name_of(value: object) -> str | None:
    """The name under which a class or function is saved, if it is trusted."""
    if isinstance(value, type):
        is_trusted = CLASS_MODULES.fullmatch(value.__module__) and not issubclass(value, Family)
    elif isinstance(value, FunctionType):
        is_trusted = FUNCTION_MODULES.fullmatch(value.__module__) and "<" not in value.__qualname__
    else:
        return next((name for name, function in NUMPY.items() if function is value), None)
    return f"{value.__module__}:{value.__qualname__}" if is_trusted else None


def named(name: str) -> object:
    """The reverse of `name_of`. A name that a module has merely imported is refused."""
    module, _, path = name.partition(":")
    found = reduce(getattr, path.split("."), import_module(module)) if CLASS_MODULES.fullmatch(module) else None
    if name_of(found := NUMPY.get(name, found)) != name:
        raise ValueError(f"{name} is no part of a model")
    return found


def is_trusted_method(owner: object, name: str) -> bool:
    return name in ESTIMATOR_METHODS or name_of(getattr(type(owner), name, None)) is not None


def is_estimator_part(name: str) -> bool:
    """`name` is one that skops does not trust by itself."""
    if name in PLAIN_TYPES or ESTIMATOR_FUNCTIONS.fullmatch(name):
        return name in PLAIN_TYPES or _defined(name) is not None
    return bool(ESTIMATOR_CLASSES.fullmatch(name)) and ".tests." not in name and isinstance(_defined(name), type)


def _defined(name: str) -> object:
    module, _, attribute = name.rpartition(".")
    found = getattr(import_module(module), attribute, None)
    return found if getattr(found, "__module__", None) == module else None
