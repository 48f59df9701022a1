"""A combination that makes no sense is refused, and the message names one that does."""

import pandas as pd
import pytest
from support import FOLDS, run, table

import resample_pipeline as rp

CLASSES, GROUPS, TIMES = {"target": "label"}, {"group": "site"}, {"time": "day"}


def kfold(**keys):
    return {"name": "kfold", "k": 4} | keys


def bootstrap(**keys):
    return {"name": "bootstrap", "draws": 10} | keys


def pseudo_bayes(**keys):
    return {"name": "pseudo_bayes", "draws": 10} | keys


def interval(method):
    return {"interval": {"method": method}}


def statistic(text):
    return {"statistics": {"own": text}}


# The model, the scheme, other keys, and words that the message must hold.
REFUSED = {
    "misspelt key": ("linear", kfold(repeets=2), {}, "repeets repeats"),
    "misspelt column": ("linear", FOLDS, {"features": ["kinde"]}, 'kinde "kind"'),
    "code in a formula": ("linear", FOLDS, {"formula": "y ~ I(x + len(dir()))"}, "formula"),
    "more folds than rows": ("linear", kfold(k=50), {}, "50 48 loocv"),
    "more folds than groups": ("linear", kfold(k=9), GROUPS, "9 8 groups"),
    "group_kfold with no group": ("linear", "group_kfold", {}, "data.group"),
    "time_series with no time": ("linear", "time_series", {}, "data.time"),
    "nothing left to forecast": ("linear", {"name": "time_series", "initial": 12}, TIMES, "initial"),
    "a gap with no time": ("linear", kfold(gap=1), {}, "gap data.time"),
    "a gap that leaves nothing": ("linear", kfold(gap=9), TIMES, "gap less"),
    "repeats in time": ("linear", kfold(repeats=2), TIMES, "repeats time_series"),
    "folds that split a group": ("linear", FOLDS, GROUPS, "site unit=row"),
    "auc with no pairs": ("logistic", "loocv", CLASSES | {"metrics": ["auc"]}, "auc kfold"),
    "a metric of numbers": ("logistic", FOLDS, CLASSES | {"metrics": ["mse"]}, "mse error_rate"),
    "a metric of classes": ("linear", FOLDS, {"metrics": ["brier"]}, "brier mse"),
    "deviance of negatives": ("linear", FOLDS, {"metrics": ["poisson_deviance"]}, "counts mse"),
    "no probabilities": (
        {"name": "sklearn", "estimator": "sklearn.svm.LinearSVC"},
        FOLDS,
        CLASSES | {"metrics": ["brier"]},
        "error_rate",
    ),
    "least squares on classes": ("linear", FOLDS, CLASSES, "logistic"),
    "logistic on numbers": ("logistic", FOLDS, {}, "linear"),
    "poisson on negatives": ("poisson", FOLDS, {}, "counts linear"),
    "mixed with no group": ("mixed", FOLDS, {}, "data.group"),
    "mixed with weights": ("mixed", kfold(), GROUPS | {"weights": "w"}, "weights linear"),
    "lda with weights": ("lda", FOLDS, CLASSES | {"weights": "w"}, "weights logistic"),
    "too wide": ({"name": "polynomial", "params": {"degree": 30}}, FOLDS, {}, "ridge"),
    "no draw can be fitted": (
        {"name": "knn", "params": {"k": 100}},
        {"name": "out_of_bag", "draws": 4},
        GROUPS,
        "training rows",
    ),
    "nested in time": ("linear", kfold(), TIMES | interval("nested"), "nested time"),
    "nested after holdout": ("linear", "holdout", interval("nested"), "kfold"),
    "corrected_t on 4 splits": ("linear", kfold(), interval("corrected_t"), "5 wald"),
    "bca for a curve": ("linear", FOLDS, interval("bca"), "wald"),
    "wald for draws": ("linear", bootstrap(), interval("wald"), "percentile"),
    "bca for pseudo-Bayes": ("linear", pseudo_bayes(), interval("bca"), "bootstrap percentile"),
    "assessing draws": ("linear", bootstrap(), {"assessment": {"method": "nested"}}, "kfold"),
    "draws after draws": ("linear", bootstrap(), {"uncertainty": "bootstrap"}, "uncertainty"),
    "pseudo-Bayes for knn": ("knn", pseudo_bayes(), {}, "bootstrap"),
    "pseudo-Bayes for ridge": ("ridge", pseudo_bayes(), {}, "bootstrap"),
    "nothing to estimate": ("knn", bootstrap(), {}, "at. kfold"),
    "blocks with no time": ("linear", bootstrap(kind="block"), {}, "data.time"),
    "pairs in time": ("linear", bootstrap(kind="pairs"), TIMES, "stationary"),
    "residuals in groups": ("linear", bootstrap(kind="residual"), GROUPS, "wild"),
    "parametric in groups": ("linear", bootstrap(kind="parametric"), GROUPS, "mixed"),
    "wild for classes": ("logistic", bootstrap(kind="wild"), CLASSES, "parametric"),
    "bayesian for lda": ("lda", bootstrap(kind="bayesian"), CLASSES, "pairs"),
    "hc3 in groups": ("linear", pseudo_bayes(covariance="hc3"), GROUPS, "data.group auto"),
    "cr1 with no group": ("linear", pseudo_bayes(covariance="cr1"), {}, "data.group"),
    "hac with no time": ("linear", pseudo_bayes(covariance="hac"), {}, "data.time"),
    "lags without hac": ("linear", pseudo_bayes(covariance="model", lags=2), TIMES, "lags hac"),
    "a length with no time": ("linear", {"name": "out_of_bag", "length": 5}, {}, "length data.time"),
    "a column that never varies": ("linear", pseudo_bayes(), statistic("mean(x)"), "pairs"),
    "an unknown term": ("linear", bootstrap(), statistic('coef("w")'), "statistics.own Intercept"),
    "an unknown point": ("linear", bootstrap(), statistic('at("lo")') | {"at": {"low": {"x": 0}}}, '"low"'),
    "a bare column": ("linear", bootstrap(), statistic("x"), "mean(x)"),
    "a point off the features": ("linear", bootstrap(), {"at": {"low": {"w": 0}}}, "at.low feature"),
    "an unknown level": ("linear", bootstrap(), {"features": ["kind"], "at": {"low": {"kind": "d"}}}, "level"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused(case):
    model, resampling, keys, words = REFUSED[case]
    with pytest.raises(rp.ResampleError) as refusal:
        run(table(), model, resampling, **keys)
    assert [word for word in words.split() if word not in str(refusal.value)] == []


@pytest.mark.parametrize("resampling", [bootstrap(), pseudo_bayes()])
def test_separation_has_no_standard_errors(resampling):
    frame = pd.DataFrame({"dose": [0, 0, 0, 0, 1, 1, 1], "y": [0, 0, 1, 1, 1, 1, 1]})
    with pytest.raises(rp.ResampleError, match="separation by dose"):
        run(frame, "logistic", resampling, features=["dose"])


@pytest.mark.parametrize(("roles", "words"), [(GROUPS, "in both files"), (TIMES, "must come after")])
def test_a_test_file_must_be_of_new_groups_or_later_times(roles, words, tmp_path):
    table(seed=1).to_csv(path := tmp_path / "test.csv", index=False)
    with pytest.raises(rp.ResampleError, match=words):
        run(table(), "linear", kfold(), assessment={"path": str(path)}, **roles)
