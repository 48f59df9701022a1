"""Where XGBoost, LightGBM and CatBoost depart from scikit-learn's conventions."""

import inspect

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from resample_pipeline.models.base import Estimator

# Parts of the names of parameters with which a library reads or writes files, or reaches other machines.
OUTWARD = ("memory", "file", "_dir", "_path", "machine", "config", "put_model", "put_borders", "snapshot", "forced")


class Library:
    """scikit-learn's own conventions."""

    takes_codes = False  # whether classes must be numbered from 0

    def parameters(self, estimator: Estimator) -> dict[str, str]:
        """Every name that a parameter goes by, with its main name."""
        return {name: name for name in estimator.get_params()}

    def defaults(self, estimator: Estimator, seed: int) -> dict[str, object]:
        """What to set unless the user has: the seed, one thread as the pool has the cores, and silence."""
        return {"random_state": seed} if "random_state" in estimator.get_params(deep=False) else {}

    def reaches_out(self, name: str, value: object) -> bool:
        return bool(value) and (name == "path" or any(part in name for part in OUTWARD))

    def unfitted(self, estimator: Estimator) -> Estimator:
        return clone(estimator)

    def complete(self, estimator: Estimator, seed: int) -> None:
        names = self.parameters(estimator)
        given = {names.get(name) for name, value in estimator.get_params(deep=False).items() if value is not None}
        defaults = self.defaults(estimator, seed)
        if unset := {name: value for name, value in defaults.items() if names.get(name, name) not in given}:
            estimator.set_params(**unset)


class XGBoost(Library):
    takes_codes = True
    # Its own parameters that the scikit-learn interface takes as keywords alone.
    ALIASES = {"seed": "random_state", "nthread": "n_jobs"}
    FURTHER = """eta min_split_loss lambda alpha updater refresh_leaf process_type max_cached_hist_node sample_type
        normalize_type rate_drop one_drop skip_drop feature_selector top_k tweedie_variance_power huber_slope
        quantile_alpha expectile_alpha num_class seed_per_iteration disable_default_eval_metric""".split()  # noqa: SIM905

    def parameters(self, estimator: Estimator) -> dict[str, str]:
        return super().parameters(estimator) | {name: name for name in self.FURTHER} | self.ALIASES

    def defaults(self, estimator: Estimator, seed: int) -> dict[str, object]:
        return {"random_state": seed, "n_jobs": 1}


class LightGbm(Library):
    OUTWARD = ("data", "valid", "output_result", "save_binary", "convert_model", "local_listen_port", "tree_learner")

    def parameters(self, estimator: Estimator) -> dict[str, str]:
        from lightgbm.basic import _ConfigAliases

        aliases = _ConfigAliases._get_all_param_aliases()
        return super().parameters(estimator) | {alias: name for name in aliases for alias in aliases[name]}

    def defaults(self, estimator: Estimator, seed: int) -> dict[str, object]:
        return {"random_state": seed, "n_jobs": 1, "verbose": -1}

    def reaches_out(self, name: str, value: object) -> bool:
        """Its parameters travel as one line of name=value pairs, so a value could hold another."""
        return name in self.OUTWARD or "=" in str(value) or super().reaches_out(name, value)


class CatBoost(Library):
    ALIASES = {"random_state": "random_seed", "silent": "verbose", "logging_level": "verbose"}

    def parameters(self, estimator: Estimator) -> dict[str, str]:
        """`get_params` lists only those that have been set."""
        return {name: name for name in inspect.signature(type(estimator)).parameters} | self.ALIASES

    def defaults(self, estimator: Estimator, seed: int) -> dict[str, object]:
        return {"random_seed": seed, "thread_count": 1, "verbose": False, "allow_writing_files": False}

    def unfitted(self, estimator: Estimator) -> Estimator:
        """`clone` fails on a parameter that is a list, such as `cat_features`."""
        return type(estimator)(**estimator.get_params())


LIBRARIES = {"xgboost": XGBoost(), "lightgbm": LightGbm(), "catboost": CatBoost()}


def library_of(estimator: Estimator) -> Library:
    packages = (kind.__module__.partition(".")[0] for kind in type(estimator).__mro__)
    return next((LIBRARIES[package] for package in packages if package in LIBRARIES), Library())


def unfitted(estimator: Estimator) -> Estimator:
    if type(estimator) is Pipeline:
        steps = [(name, step if isinstance(step, str | None) else unfitted(step)) for name, step in estimator.steps]
        return Pipeline(**estimator.get_params(deep=False) | {"steps": steps})
    return library_of(estimator).unfitted(estimator)


def parts_of(estimator: Estimator) -> list[Estimator]:
    """An estimator, and all those within it."""
    within = estimator.get_params().values()
    return [estimator, *(part for part in within if hasattr(part, "get_params") and not isinstance(part, type))]
