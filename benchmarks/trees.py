"""Default jobs of the tree families on untidy tables, and a search, each beside what a user would write instead.

uv run python benchmarks/trees.py [FILE TARGET ...]     also on these tables
"""

import sys
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit, cross_val_predict
from timing import QUIET, Workload
from workloads import GIVEN_FOLDS, main, table

import resample_pipeline as rp

FOLDS = KFold(10, shuffle=True, random_state=0)
TREES = [10, 15, 20, 30, 50, 75, 100, 125, 150, 200]
SPACE = {"learning_rate": "loguniform(0.01, 0.3)", "max_leaf_nodes": "randint(4, 32)"}


def untidy(rows=4000):
    """Skewed numbers with missing values, and levels of which many are rare."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(size=(rows, 10)).round(2)).add_prefix("x")
    y = np.log1p(frame["x0"] * frame["x1"]) + np.sin(frame["x2"]) + rng.normal(size=rows)
    for count in (2, 3, 5, 8, 20, 60):
        codes = rng.zipf(1.5, rows) % count
        frame[f"of{count}"], y = np.char.add("level ", codes.astype(str)), y + rng.normal(0, 0.4, count)[codes]
    return frame.mask(rng.random(frame.shape) < 0.02).assign(y=y)


def parts(frame, target):
    x, y = frame.drop(columns=target), frame[target]
    has_classes = not pd.api.types.is_numeric_dtype(y)
    x = x.astype({name: "category" for name in x if not pd.api.types.is_numeric_dtype(x[name])})
    return x, y.factorize()[0] if has_classes else y.to_numpy(), has_classes


def forest(frame, target):
    x, y, has_classes = parts(frame, target)
    x = pd.get_dummies(x, dtype=float)
    model = (RandomForestClassifier if has_classes else RandomForestRegressor)(200, random_state=0)
    predicted = cross_val_predict(model, x.fillna(x.mean()), y, cv=FOLDS, n_jobs=-1)
    return np.mean((predicted - y) ** 2)


def boosting(frame, target):
    """For numbers, or two classes."""
    x, y, has_classes = parts(frame, target)
    objective, metric = ("binary", "binary_error") if has_classes else ("regression", "l2")
    params = {"objective": objective, "metric": metric, "verbose": -1}
    return min(lightgbm.cv(params, lightgbm.Dataset(x, y), 200, folds=list(FOLDS.split(x)))[f"valid {metric}-mean"])


def default_jobs(name, frame, target):
    """The two sides have their own folds and settings, so their errors agree only roughly."""
    peers = [
        ("forest", "cross_val_predict", 1, forest),
        ("boosting", "lightgbm.cv", 0.7, boosting),
        ("lightgbm", "lightgbm.cv", 1.5, boosting),
    ]
    for model, peer_name, goal, peer in peers:
        config = {"data": {"target": target}, "model": model}
        yield Workload(
            f"Default {model}, {name}", peer_name, goal, frame, config, partial(peer, frame, target), least, 0.15
        )


def least(results):
    return results.curve["value"].min()


def search(trials=40):
    """scikit-learn is handed the same candidates, as RandomizedSearchCV would draw others."""
    frame, x, y = table(2000, 10, 5, curved=True)
    model = {"name": "boosting", "space": SPACE, "trials": trials, "grid": {"trees": TREES}}
    config = {"data": {"target": "y"}, "model": model, "resampling": GIVEN_FOLDS}
    drawn = rp.run(QUIET | config, "model.grid.trees=1", data=frame).runs[0].candidates
    grids = [{"max_iter": [trees]} | {key: [trial[key]] for key in SPACE} for trial in drawn for trees in TREES]

    def peer():
        estimator, folds = HistGradientBoostingRegressor(early_stopping=False), PredefinedSplit(frame["fold"])
        searched = GridSearchCV(estimator, grids, scoring="neg_mean_squared_error", cv=folds, n_jobs=-1).fit(x, y)
        return -searched.cv_results_["mean_test_score"]

    return Workload(f"{trials} trials of boosting, 10 tree counts, 5-fold", "GridSearchCV", 3, frame, config, peer)


def workloads(arguments):
    yield from default_jobs("simulated", untidy(), "y")
    for path, target in zip(arguments[::2], arguments[1::2], strict=True):
        yield from default_jobs(Path(path).stem, pd.read_csv(path), target)
    yield search()


if __name__ == "__main__":
    sys.exit(main([], partial(workloads, sys.argv[1:])))
