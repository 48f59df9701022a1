"""Default jobs on untidy tables, each beside the least that a user would write instead, on 10 folds.

uv run python benchmarks/tables.py [FILE TARGET ...] [--only WORD ...]     with no file, on a simulated table

The two sides have their own folds, grids and settings, so their least errors agree only roughly.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegression, RidgeCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import Workload
from workloads import least, main

FOLDS = KFold(10, shuffle=True, random_state=0)


def untidy(rows=4000):
    """Skewed numbers with missing values, and levels of which many are rare."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(size=(rows, 10)).round(2)).add_prefix("x")
    y = np.log1p(frame["x0"] * frame["x1"]) + np.sin(frame["x2"]) + rng.normal(size=rows)
    for count in (2, 3, 5, 8, 20, 60):
        codes = rng.zipf(1.5, rows) % count
        frame[f"of{count}"], y = np.char.add("level ", codes.astype(str)), y + rng.normal(0, 0.4, count)[codes]
    return frame.mask(rng.random(frame.shape) < 0.02).assign(y=y)


def design(x):
    """Dummies, and means for missing values, with indicators."""
    marks, x = x.loc[:, x.isna().any()].isna().add_prefix("missing "), pd.get_dummies(x, dtype=float)
    return StandardScaler().fit_transform(x.fillna(x.mean()).join(marks))


def forest(x, y):
    model = (RandomForestClassifier if y.dtype == bool else RandomForestRegressor)(200, random_state=0)
    return np.mean((1.0 * cross_val_predict(model, design(x), y, cv=FOLDS, n_jobs=-1) - y) ** 2)


def boosting(x, y):
    objective, metric = ("binary", "binary_error") if y.dtype == bool else ("regression", "l2")
    x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
    params = {"objective": objective, "metric": metric, "verbose": -1}
    return min(lightgbm.cv(params, lightgbm.Dataset(x, y), 200, folds=list(FOLDS.split(x)))[f"valid {metric}-mean"])


def lasso(x, y):
    return LassoCV(cv=FOLDS, n_jobs=-1).fit(design(x), y).mse_path_.mean(axis=1).min()


def ridge(x, y):
    return -RidgeCV(np.logspace(-1, 6, 29)).fit(design(x), y).best_score_


def logistic(x, y):
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(x.select_dtypes(exclude="number"))
    columns = make_column_transformer(levels, remainder=SimpleImputer(add_indicator=True))
    pipeline = make_pipeline(columns, StandardScaler(), LogisticRegression(solver="newton-cholesky"))
    return np.mean(cross_val_predict(pipeline, x, y, cv=FOLDS) != y)


OF_TREES = {
    "forest": ("cross_val_predict, 200 trees", 1, forest),
    "boosting": ("lightgbm.cv, 200 rounds", 0.7, boosting),
    "lightgbm": ("lightgbm.cv, 200 rounds", 1.5, boosting),
}
OF_NUMBERS = OF_TREES | {"lasso": ("LassoCV", 2, lasso), "ridge": ("RidgeCV, leave-one-out", 2, ridge)}
OF_CLASSES = {"logistic": ("cross_val_predict, newton-cholesky", 3, logistic)}
OF_TWO_CLASSES = OF_TREES | OF_CLASSES


def default_jobs(name, frame, target):
    """For a target of numbers, of two classes, or of several that are text."""
    frame = frame.dropna(subset=target)
    x, y, has_two = frame.drop(columns=target), frame[target].to_numpy(), frame[target].nunique() == 2
    peers = OF_TWO_CLASSES if has_two else OF_CLASSES if y.dtype == object else OF_NUMBERS
    for model, (peer_name, goal, peer) in peers.items():
        metric = "mse" if peers is OF_NUMBERS else "error_rate"
        config = {"data": {"target": target}, "model": model, "metrics": [metric]}
        work = partial(peer, x, y == y[0] if has_two else y)
        yield Workload(f"{model}, {name} ({target})", peer_name, goal, frame, config, work, least, 0.15)


def workloads(tables):
    if not tables:
        yield from default_jobs("simulated", untidy(), "y")
    for path, target in zip(tables[::2], tables[1::2], strict=True):
        frame = pd.read_csv(path, keep_default_na=False, na_values=["", "NA"])
        yield from default_jobs(Path(path).stem, frame, target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--only", nargs="*", default=[])
    options = parser.parse_args()
    sys.exit(main(options.only, partial(workloads, options.tables)))
