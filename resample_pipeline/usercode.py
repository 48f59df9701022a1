"""The only door from a config to code. Without trust it opens for a few estimator libraries alone."""

import sys
from importlib import import_module
from pathlib import Path
from threading import RLock
from typing import Annotated, Any

from pydantic import PlainSerializer

from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.saving import escaped

HYDRA_LOCK = RLock()  # two threads that first import Hydra at once meet half-made modules
LIBRARIES = ("sklearn", "xgboost", "lightgbm", "catboost")
# scikit-learn's other modules load files, reach the network or serve its own tests.
SKLEARN_MODULES = """calibration cluster compose cross_decomposition decomposition discriminant_analysis dummy
    ensemble feature_selection gaussian_process impute isotonic kernel_approximation kernel_ridge linear_model
    manifold multiclass naive_bayes neighbors neural_network preprocessing random_projection svm tree""".split()  # noqa: SIM905


def is_users(reference: object) -> bool:
    """Whether a setting is an object, or a `module:name` that points to one."""
    if not isinstance(reference, str):
        return True
    module, colon, name = reference.partition(":")
    return bool(colon) and all(part.isidentifier() for part in [*module.split("."), name])


def describe(value: object) -> Any:
    """A setting as plain data: an object becomes its name or its own description."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {key: describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}:{value.__qualname__}"
    return " ".join(repr(value).split())


Code = Annotated[Any, PlainSerializer(describe, when_used="json")]  # a setting that may be any object of the user's


def load_trusted(reference: object, key: str, *, trust: bool) -> Code:
    """The object that `module:name` points to, or that Hydra makes of a `_target_`. Anything else is kept."""
    target = reference.get("_target_") if isinstance(reference, dict) else None
    if not (target or (isinstance(reference, str) and is_users(reference))):
        return reference
    if not trust:
        raise ResampleError(
            f'{key}: "{target or reference}" is your own code, and a config runs none by itself. '
            "If you trust it, add --trust (trust=True in Python)."
        )
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    if isinstance(reference, dict):
        return _instantiated(reference, key)
    module, _, name = str(reference).partition(":")
    return _attribute(module, name, key)


def _instantiated(description: dict[str, object], key: str) -> object:
    with HYDRA_LOCK:
        from hydra.utils import instantiate

    try:
        return instantiate(escaped(description), _convert_="all")
    except Exception as error:
        raise ResampleError(f"{key}: {' '.join(str(error).split())}") from None


def load_estimator(path: str, key: str) -> type:
    """An estimator class from one of LIBRARIES, by its public dotted path."""
    if "(" in path:
        raise ResampleError(
            f"{key}: {path} was an object in Python, and a saved config only describes it. In Python, pass the result "
            "itself; or name the estimator as module:name."
        )
    module, _, name = path.rpartition(".")
    allowed = [f"sklearn.{part}" for part in SKLEARN_MODULES] + list(LIBRARIES[1:])
    if module not in allowed:
        hint = "For your own, write module:name and add --trust."
        raise ResampleError(
            f'{key}: "{path}" is not the full name of an estimator in scikit-learn, XGBoost, LightGBM or '
            f"CatBoost, such as sklearn.svm.SVR. {suggest(module, allowed) if module.startswith('sk') else hint}"
        )
    found = _attribute(module, name, key)
    if not isinstance(found, type) or not hasattr(found, "fit"):
        raise ResampleError(f'{key}: "{path}" is not an estimator class.')
    return found


def _attribute(module: str, name: str, key: str) -> object:
    try:
        imported = import_module(module)
    except Exception as error:
        raise ResampleError(f'{key}: importing "{module}" failed: {error!r}. Is it installed?') from None
    if not hasattr(imported, name):
        public = [known for known in dir(imported) if not known.startswith("_")]
        raise ResampleError(f'{key}: {module} has no "{name}". {suggest(name, public)}')
    return getattr(imported, name)
