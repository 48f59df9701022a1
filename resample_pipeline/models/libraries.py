"""Where XGBoost, LightGBM and CatBoost depart from scikit-learn's conventions."""

import inspect
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from resample_pipeline.arrays import Floats
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import Estimator

# Parts of the names of parameters with which a library reads or writes files, or reaches other machines.
OUTWARD = ("memory", "file", "_dir", "_path", "machine", "config", "put_model", "put_borders", "snapshot", "forced")
# The modules whose classifiers predict the likeliest class, so that their trees need be walked only once.
LIKELIEST = ("sklearn.ensemble._forest", "sklearn.ensemble._gb", "sklearn.ensemble._hist", "sklearn.tree", "lightgbm.")
Link = Callable[[Floats], Floats]  # from a booster's margins to its predictions


def _probabilities(margins: Floats) -> Floats:
    return np.asarray(softmax(margins, axis=1) if margins.ndim > 1 else expit(np.outer(margins, [-1, 1])))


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

    def link(self, estimator: Estimator) -> Link | None:
        """None unless it is a booster whose first trees, as it is set, are the fit of that many."""
        return None

    def margins(self, estimator: Estimator, x: Floats, rounds: range, earlier: Floats | None) -> Floats:
        """A booster's margins after these rounds, from those before them."""
        raise NotImplementedError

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
    LINKS: dict[object, Link] = {
        **dict.fromkeys(["reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror"], np.asarray),
        **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], np.exp),
        **dict.fromkeys(["binary:logistic", "multi:softprob"], _probabilities),
    }

    def parameters(self, estimator: Estimator) -> dict[str, str]:
        return super().parameters(estimator) | {name: name for name in self.FURTHER} | self.ALIASES

    def defaults(self, estimator: Estimator, seed: int) -> dict[str, object]:
        return {"random_state": seed, "n_jobs": 1}

    def link(self, estimator: Estimator) -> Link | None:
        from xgboost import XGBClassifier, XGBRegressor

        given = estimator.get_params()
        is_plain = type(estimator) in (XGBClassifier, XGBRegressor) and given["booster"] in (None, "gbtree")
        drops_trees = any(given.get(name) for name in ("rate_drop", "one_drop", "callbacks"))
        return self.LINKS.get(given["objective"]) if is_plain and not drops_trees else None

    def margins(self, estimator: Estimator, x: Floats, rounds: range, earlier: Floats | None) -> Floats:
        span = (rounds.start, rounds.stop)
        return np.asarray(estimator.predict(x, output_margin=True, base_margin=earlier, iteration_range=span))


class LightGbm(Library):
    OUTWARD = ("data", "valid", "output_result", "save_binary", "convert_model", "local_listen_port", "tree_learner")
    LINKS: dict[object, Link] = {
        **dict.fromkeys(["regression", "l2", "regression_l1", "l1", "mae", "huber", "fair", "quantile"], np.asarray),
        **dict.fromkeys(["poisson", "gamma", "tweedie"], np.exp),
        **dict.fromkeys(["binary", "multiclass"], _probabilities),
    }
    # With one of these, the trees or the link are not the plain ones.
    UNUSUAL = ("boosting", "objective", "num_iterations", "sigmoid", "reg_sqrt", "early_stopping_round")

    @staticmethod
    @cache
    def aliases() -> dict[str, str]:
        from lightgbm.basic import _ConfigAliases

        aliases = _ConfigAliases._get_all_param_aliases()
        return {alias: name for name in aliases for alias in aliases[name]}

    def parameters(self, estimator: Estimator) -> dict[str, str]:
        return super().parameters(estimator) | self.aliases()

    def link(self, estimator: Estimator) -> Link | None:
        from lightgbm import LGBMClassifier, LGBMRegressor

        usual = {LGBMClassifier: "binary", LGBMRegressor: "regression"}.get(type(estimator))
        others = estimator.get_params().keys() - {"boosting_type", "objective", "n_estimators"}
        if not usual or estimator.boosting_type != "gbdt" or any(self.aliases().get(k) in self.UNUSUAL for k in others):
            return None
        return self.LINKS.get(estimator.objective or usual)

    def margins(self, estimator: Estimator, x: Floats, rounds: range, earlier: Floats | None) -> Floats:
        added = estimator.booster_.predict(x, rounds.start, len(rounds), raw_score=True, num_threads=1)
        return np.asarray(added if earlier is None else earlier + added)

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


def check_inward(library: Library, key: str, name: str, values: Iterable[object]) -> None:
    """`name` is the main name of the parameter that the user calls `key`."""
    if any(library.reaches_out(name, value) for value in values):
        raise ResampleError(f'model: "{key}" reaches outside the data. Set it on an estimator of your own.')


def can_stage(estimator: Estimator) -> bool:
    return library_of(estimator).link(estimator) is not None


def staged(estimator: Estimator, x: Floats, sizes: list[int]) -> Floats:
    """(sizes, rows), and then classes: a booster's predictions after so many rounds. Each tree is walked once."""
    library, stages, margins, done = library_of(estimator), {}, None, 0
    link = library.link(estimator)
    assert link
    for size in sorted(set(sizes)):
        margins, done = library.margins(estimator, x, range(done, size), margins), size
        stages[size] = link(margins)
    return np.array([stages[size] for size in sizes], dtype=float)


def predicts_likeliest(estimator: Estimator) -> bool:
    last = estimator[-1] if type(estimator) is Pipeline else estimator
    return type(last).__module__.startswith(LIKELIEST)


def unfitted(estimator: Estimator) -> Estimator:
    if type(estimator) is Pipeline:
        steps = [(name, step if isinstance(step, str | None) else unfitted(step)) for name, step in estimator.steps]
        return Pipeline(**estimator.get_params(deep=False) | {"steps": steps})
    return library_of(estimator).unfitted(estimator)


def parts_of(estimator: Estimator) -> list[Estimator]:
    """An estimator, and all those within it."""
    within = estimator.get_params().values()
    return [estimator, *(part for part in within if hasattr(part, "get_params") and not isinstance(part, type))]
