"""Penalised classification and a search, each beside its peer. glum is used if it is installed.

uv run --with glum python benchmarks/tuning.py [WORD ...]
"""

import sys
from importlib.util import find_spec

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.preprocessing import StandardScaler
from timing import QUIET, Workload
from workloads import GIVEN_FOLDS, curve, main, table

import resample_pipeline as rp

TREES = [10, 15, 20, 30, 50, 75, 100, 125, 150, 200]
SPACE = {"learning_rate": "loguniform(0.01, 0.3)", "max_leaf_nodes": "randint(4, 32)"}


def two_classes():
    frame, x, y = table(20_000, 50, 10)
    y = 1 * (y / 3 > np.random.default_rng(0).logistic(size=len(y)))
    return frame.assign(y=y), x, y


def log_loss_curve(name, alphas):
    return curve({"name": name, "grid": {"alpha": alphas.tolist()}}, GIVEN_FOLDS) | {"metrics": ["log_loss"]}


def ridge_logistic():
    (frame, x, y), alphas = two_classes(), np.logspace(0, -5, 30)

    def peer():
        keys = {"cv": PredefinedSplit(frame["fold"]), "scoring": "neg_log_loss", "n_jobs": -1}
        fit = LogisticRegressionCV(Cs=1 / (0.9 * len(y) * alphas), **keys).fit(StandardScaler().fit_transform(x), y)
        return -fit.scores_[1].mean(axis=0)

    name, config = "Ridge logistic, 30 alphas, 10-fold, n = 20,000, p = 50", log_loss_curve("ridge", alphas)
    return Workload(name, "LogisticRegressionCV", 2, frame, config, peer, tolerance=0.002)


def lasso_logistic():
    (frame, x, y), alphas = two_classes(), np.logspace(-0.8, -4, 30)

    def peer():
        from glum import GeneralizedLinearRegressorCV

        keys = {"family": "binomial", "l1_ratio": 1, "cv": PredefinedSplit(frame["fold"]), "n_jobs": -1}
        fit = GeneralizedLinearRegressorCV(alphas=alphas, **keys).fit(StandardScaler().fit_transform(x), y)
        deviances = fit.deviance_path_.mean(axis=0).ravel()
        return deviances / deviances[0]

    def relative(results):
        return results.curve["value"] / results.curve["value"][0]

    return Workload(
        "Lasso logistic, the same", "glum", 2, frame, log_loss_curve("lasso", alphas), peer, relative, 0.002
    )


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


def workloads():
    yield ridge_logistic()
    if find_spec("glum"):
        yield lasso_logistic()
    yield search()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], workloads))
