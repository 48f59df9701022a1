"""The other families' default jobs on clean numbers, each beside GridSearchCV on the same grid and 10 folds.

uv run python benchmarks/families.py [WORD ...]
"""

import sys
from functools import partial

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from timing import QUIET, Workload
from workloads import GIVEN_FOLDS, least, main, table

import resample_pipeline as rp

ROWS = 5000
# Each family's target, its number of features, the script's steps, and their name for the grid's key.
FAMILIES = {
    "linear": ("y", 6, [LinearRegression()], None),
    "polynomial": ("y", 1, [StandardScaler(), PolynomialFeatures(), LinearRegression()], "1__degree"),
    "spline": ("y", 1, [SplineTransformer(knots="quantile"), LinearRegression()], "0__n_knots"),
    "poisson": ("count", 6, [PoissonRegressor(alpha=0, solver="newton-cholesky")], None),
    "lda": ("label", 6, [LinearDiscriminantAnalysis()], None),
    "qda": ("label", 6, [QuadraticDiscriminantAnalysis()], None),
    "knn": ("y", 6, [StandardScaler(), KNeighborsRegressor()], "1__n_neighbors"),
    "tree": ("y", 6, [DecisionTreeRegressor()], "0__max_leaf_nodes"),
}


def least_error(steps, grid, x, y, folds):
    has_classes = y.dtype == bool
    pipeline, scoring = Pipeline([(str(k), step) for k, step in enumerate(steps)]), "neg_mean_squared_error"
    search = GridSearchCV(pipeline, grid, scoring="accuracy" if has_classes else scoring, cv=folds, n_jobs=-1)
    return has_classes - search.fit(x, y).best_score_


def workloads():
    for name, (target, columns, steps, key) in FAMILIES.items():
        frame, x, y = table(ROWS, columns, 10, curved=True)
        frame["y"] = {"y": y, "label": y > 0, "count": np.random.default_rng(0).poisson(np.exp(y / 8))}[target]
        config = {"data": {"target": "y"}, "model": name, "resampling": GIVEN_FOLDS}
        tried = rp.run(QUIET | config, data=frame).runs[0].tried
        grid = {key: [value + (name == "spline") for value in next(iter(tried.values()))]} if key else {}
        peer = partial(least_error, steps, grid, x, frame["y"].to_numpy(), PredefinedSplit(frame["fold"]))
        yield Workload(name, "GridSearchCV", 2, frame, config, peer, least, 0.02)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], workloads))
