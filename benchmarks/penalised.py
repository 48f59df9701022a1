"""Penalised and logistic fits, each beside its peer: on clean matrices, and by default on a table of the usual kind.

uv run python benchmarks/penalised.py [WORD ...]     only those whose name holds a WORD. glum is used if installed.
"""

import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.model_selection import KFold, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from timing import Workload
from workloads import GIVEN_FOLDS, curve, main, table

FOLDS = KFold(10, shuffle=True, random_state=0)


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


def mixed_table(rows=3000, numbers=30, factors=40):
    """Correlated numbers, of which two have missing values, and factors with rare levels."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, numbers)) + rng.normal(size=(rows, 1))
    codes = np.minimum(rng.geometric(0.6, size=(factors, rows)), 9)
    y = x @ rng.normal(size=numbers) / 3 + sum(rng.normal(size=10)[each] for each in codes[::4]) + rng.normal(size=rows)
    x[:, :2][rng.random((rows, 2)) < 0.08] = np.nan
    levels = {f"f{k}": np.array(list("abcdefghij"))[each] for k, each in enumerate(codes)}
    return pd.DataFrame(x).add_prefix("x").assign(**levels, y=y)


def design(frame):
    x = pd.get_dummies(frame.drop(columns="y"), dtype=float)
    marks = frame.loc[:, frame.isna().any()].isna().add_prefix("missing ")
    return StandardScaler().fit_transform(x.fillna(x.mean()).join(marks))


def least(results):
    return results.curve["value"].min()


def default_jobs():
    """The two sides have their own grids and folds, so their least errors agree only roughly."""
    frame, name = mixed_table(), "by default, 3,000 rows with rare levels and missing values"

    def lasso():
        return LassoCV(cv=FOLDS, n_jobs=-1).fit(design(frame), frame["y"]).mse_path_.mean(axis=1).min()

    def ridge():
        return -RidgeCV(np.logspace(-1, 6, 29)).fit(design(frame), frame["y"]).best_score_

    for model, peer_name, peer in (("lasso", "LassoCV", lasso), ("ridge", "RidgeCV, leave-one-out", ridge)):
        config = {"data": {"target": "y"}, "model": model}
        yield Workload(f"{model.title()} {name}", peer_name, 2, frame, config, peer, least, 0.05)

    few = mixed_table(numbers=10, factors=4)
    few["y"] = 1 * (few["y"] - few["y"].median() > np.random.default_rng(1).logistic(size=len(few)))

    def logistic():
        columns = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(few.filter(like="f"))),
            remainder=SimpleImputer(add_indicator=True),
        )
        pipeline = make_pipeline(columns, LogisticRegression(solver="newton-cholesky"))
        return np.mean(cross_val_predict(pipeline, few.drop(columns="y"), few["y"], cv=FOLDS) != few["y"])

    yield Workload(f"Logistic {name}", "newton-cholesky", 3, few, {"data": {"target": "y"}}, logistic, least, 0.05)


def workloads():
    yield ridge_logistic()
    if find_spec("glum"):
        yield lasso_logistic()
    yield from default_jobs()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], workloads))
