"""The fast path of every family gives the numbers of the plain loop of refits.

Where the product has only one way to a number, the plain side takes an oracle's.
"""

import numpy as np
import pytest
import statsmodels.api as sm
from formulaic import model_matrix
from numpy.testing import assert_allclose
from oracles import DenseReml, oracles
from sklearn.model_selection import ShuffleSplit
from support import FAMILIES, SPLITS, by_term, column, predictions, run, run_family, table

from resample_pipeline.models import FAMILIES as REGISTERED
from resample_pipeline.models.draws.basis_averages import Part
from resample_pipeline.models.draws.coefficients import Coefficients
from resample_pipeline.models.regression.random_intercept import RandomIntercept
from resample_pipeline.schemes import SCHEMES

REGRESSIONS = ["linear", "polynomial", "spline", "poisson", "logistic", "mixed"]
GROWN = [name for name in FAMILIES if name.startswith(("tree", "forest", "boosting", "lightgbm", "sklearn"))]
SHARE_SPLITS = ["polynomial", "spline", "poisson", "ridge", "lasso", "knn", "logistic", "lasso-classes"]
BY_DESCENT = ("lasso", "elastic_net")  # whose plain fit stops short of the minimum
NO_WEIGHTS = ("mixed", "lda", "qda")


def with_missing_values(frame):
    return frame.assign(x=frame.x.mask(frame.index % 7 == 0), kind=frame.kind.mask(frame.index % 11 == 1))


# How each situation changes the table, and the keys that it sets.
SITUATIONS = {
    "weights": (lambda f: f, {"weights": "w"}),
    "groups": (lambda f: f, {"group": "site"}),
    "time": (lambda f: f, {"time": "day"}),
    "rare-level": (lambda f: f.assign(kind=f.kind.mask(f.index == 5, "A")), {"features": ["x", "kind"]}),
    "missing": (with_missing_values, {"features": ["x", "kind"], "missing": "impute"}),
    "formula": (lambda f: f, {"formula": "{} ~ scale(x) * log(z) + ns(w, 2)"}),
    "ties": (lambda f: f.assign(x=f.x.round(), z=(f.z / 3).round()), {}),
    "years": (lambda f: f.assign(x=2000 + (4 * f.x).round(), z=1e9 + f.z), {}),
    "outlier": (lambda f: f.assign(x=f.x.mask(f.index == 3, 300.0)), {}),
    "collinear": (lambda f: f.assign(both=f.x - f.z, one=1.0), {"features": ["x", "z", "both", "one"]}),
}


def situated(family, situation, rows=48):
    change, keys = SITUATIONS[situation]
    if "formula" in keys:
        keys = {"formula": keys["formula"].format(FAMILIES[family][0]), "target": None}
    return change(table(rows)), keys


def assert_same(fast, plain, family):
    close = {"rtol": 1e-3, "atol": 1e-4} if family in BY_DESCENT else {"rtol": 1e-6, "atol": 1e-6}
    assert fast.curve or fast.estimates
    if fast.curve:
        assert_allclose(predictions(fast), predictions(plain), **close)
        for name in ("value", "se", "train", "ci_low", "ci_high"):
            assert_allclose(column(fast.curve, name), column(plain.curve, name), err_msg=name, **close)
    if "draws" in fast.tables:
        assert_allclose(fast.tables["draws"](), plain.tables["draws"](), **close)
    for name in ("estimate", "se", "se_model", "ci_low", "ci_high", "draws"):
        assert_allclose(column(fast.estimates, name), column(plain.estimates, name), err_msg=name, **close)


def both_ways(frame, family, resampling, **keys):
    fast = run_family(frame, family, resampling, **keys)
    with oracles():
        return fast, run_family(frame, family, resampling, fast=False, **keys)


def check(frame, family, resampling, **keys):
    assert_same(*both_ways(frame, family, resampling, **keys), family)


def test_the_contract_covers_every_family_and_scheme():
    """The two that need a series are held to it in forecasts/test_backtests.py."""
    assert {model["name"] for _, model in FAMILIES.values()} | {"naive", "autoregression"} == set(REGISTERED)
    assert {*SPLITS, "bootstrap", "pseudo_bayes", "permutation", "sklearn"} == set(SCHEMES)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_splitter_of_scikit_learns(family):
    check(
        table(), family, {"name": "sklearn", "splitter": ShuffleSplit(2, test_size=0.2, train_size=0.7, random_state=0)}
    )


@pytest.mark.parametrize("scheme", SPLITS)
@pytest.mark.parametrize("family", FAMILIES)
def test_split_schemes(family, scheme):
    resampling, roles = SPLITS[scheme]
    check(table(16 if scheme == "loocv" else 48), family, resampling, **roles)


@pytest.mark.parametrize(
    ("family", "situation"),
    [
        (family, situation)
        for family in FAMILIES
        for situation in SITUATIONS
        if not (situation == "weights" and family in NO_WEIGHTS)
        and (family, situation) != ("qda", "rare-level")  # refused: a class has no spread in that level
        and (family not in GROWN or situation in ("weights", "rare-level", "ties"))
    ],
)
def test_awkward_data_in_folds(family, situation):
    frame, keys = situated(family, situation, 60)
    check(frame, family, {"name": "kfold", "k": 3}, **keys)


@pytest.mark.parametrize("situation", SITUATIONS)
@pytest.mark.parametrize("family", SHARE_SPLITS)
def test_awkward_data_left_out_one_at_a_time(family, situation):
    frame, keys = situated(family, situation, 24)
    check(frame, family, {"name": "loocv"}, **keys)


@pytest.mark.parametrize("window", [None, 20, 40])
@pytest.mark.parametrize("family", [*SHARE_SPLITS, "baseline", "baseline-classes", "lda", "qda"])
def test_windows_that_overlap(family, window):
    frame = table(90).assign(day=lambda f: f.index * 37 % 90)
    keys = {"features": ["x", "z"]} if family in NO_WEIGHTS else {"features": ["x", "kind"], "weights": "w"}
    check(frame, family, {"name": "time_series", "initial": 70, "horizon": 1, "window": window}, time="day", **keys)


@pytest.mark.parametrize("family", ["baseline", "linear", "spline", "ridge", "lasso"])
@pytest.mark.parametrize("trouble", ["fading weights", "a fill value"])
def test_a_window_owes_nothing_to_far_larger_rows_before_it(family, trouble):
    frame = table(400).assign(day=np.arange(400), w=0.9 ** np.arange(400) if trouble == "fading weights" else 1)
    frame.loc[0, "y"] = 1e20 if trouble == "a fill value" else 0
    scheme = {"name": "time_series", "initial": 40, "window": 30, "horizon": 1, "step": 5}
    fast, plain = both_ways(frame, family, scheme, time="day", weights="w")
    assert_allclose(predictions(fast), predictions(plain), rtol=1e-3 if family == "lasso" else 1e-6, atol=1e-6)


@pytest.mark.parametrize("estimator", ["optimism", "632plus"])
@pytest.mark.parametrize("family", SHARE_SPLITS)
def test_out_of_bag_with_weights_groups_and_a_rare_level(family, estimator):
    frame, keys = situated(family, "rare-level")
    check(frame, family, {"name": "out_of_bag", "draws": 4, "estimator": estimator}, weights="w", group="site", **keys)


@pytest.mark.parametrize("family", [name for name, (target, _) in FAMILIES.items() if target == "label"])
def test_three_classes(family):
    check(table(60), family, {"name": "kfold", "k": 3}, target="trio", metrics=["brier", "auc", "error_rate"])


@pytest.mark.parametrize("scheme", ["kfold", "loocv"])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("columns", [13, 30])
@pytest.mark.parametrize("family", ["ridge", "lasso", "elastic_net", "knn", "ridge-classes", "lasso-classes"])
def test_wide_data(family, columns, weights, scheme):
    extra = {f"v{k}": values for k, values in enumerate(np.random.default_rng(1).normal(size=(columns, 15)))}
    check(table(15).assign(**extra), family, SPLITS[scheme][0], features=list(extra), weights=weights)


@pytest.mark.parametrize("scheme", ["kfold", "loocv", "time_series", "out_of_bag"])
def test_years_to_the_tenth_power(scheme):
    frame, (resampling, roles) = table(60), SPLITS[scheme]
    frame["x"] = 1960.0 + frame.day * 5 + frame.index % 5
    model = {"name": "polynomial", "grid": {"degree": [2, 6, 10]}}
    both = (run(frame, model, resampling, features=["x"], fast=fast, **roles) for fast in (True, False))
    assert_same(*both, "polynomial")


KINDS = {
    "pairs": FAMILIES,
    "bayesian": [name for name in FAMILIES if name not in NO_WEIGHTS],
    "block": ["polynomial", "logistic", "ridge", "knn"],
    "stationary": ["polynomial", "poisson", "lasso", "tree"],
    "residual": ["linear", "polynomial", "spline"],
    "wild": ["linear", "polynomial", "spline"],
    "parametric": REGRESSIONS,
}
POINTS = {"one": {"x": 0.5, "z": 9}, "shifted": {"x": "x + 1"}}


@pytest.mark.parametrize(("kind", "family"), [(kind, family) for kind, served in KINDS.items() for family in served])
def test_bootstrap_kinds(kind, family):
    keys = {"time": "day"} if kind in ("block", "stationary") else {"group": "site"} if family == "mixed" else {}
    check(table(), family, {"name": "bootstrap", "kind": kind, "draws": 5}, at=POINTS, **keys)


@pytest.mark.parametrize("situation", SITUATIONS)
@pytest.mark.parametrize("family", ["polynomial", "poisson", "logistic", "ridge", "lasso", "lda", "knn"])
def test_awkward_data_in_draws(family, situation):
    frame, keys = situated(family, "ties" if family in NO_WEIGHTS and situation == "weights" else situation)
    at = {"shifted": {"x": "x + 1"}}
    check(frame, family, {"name": "bootstrap", "draws": 6}, at=at, interval={"method": "symmetric"}, **keys)


@pytest.mark.parametrize("outlier", [999, 9999, 999_999])
@pytest.mark.parametrize("family", ["linear", "polynomial", "spline"])
def test_draws_that_lack_a_far_outlier(family, outlier):
    frame = table().assign(x=lambda f: f.x.mask(f.index == 3, outlier))
    check(frame, family, {"name": "bootstrap", "draws": 20}, features=["x"])


@pytest.mark.parametrize("kind", ["pairs", "parametric"])
def test_three_classes_in_draws(kind):
    check(table(60), "logistic", {"name": "bootstrap", "kind": kind, "draws": 6}, target="trio", at=POINTS)


@pytest.mark.parametrize("family", REGRESSIONS)
def test_pseudo_bayes(family):
    check(table(), family, {"name": "pseudo_bayes", "draws": 50}, at=POINTS, group="site")


# The model's settings, and its columns in x and z. Both sides above share their columns and their covariance.
RAW = {
    "linear": ({}, "x + z"),
    "polynomial": ({"degree": 2}, "x + z + I(x**2) + I(z**2)"),
    "spline": ({"df": 2}, "ns(x) + ns(z)"),
    "poisson": ({}, "x + z"),
    "logistic": ({"degree": 1}, "x + z"),
    "mixed": ({}, "x + z"),
}


@pytest.mark.parametrize("family", REGRESSIONS)
def test_pseudo_bayes_against_statsmodels_on_raw_columns(family):
    frame, target, (params, formula) = table(200), FAMILIES[family][0], RAW[family]
    point = {"x": 0.5, "z": 9}

    def ns(values):
        """By truncated powers, with knots at the ends and the median."""
        low, middle, high = frame[values.name].quantile([0, 0.5, 1])
        beyond = (values - high).clip(0) ** 3
        cubes = [((values - knot).clip(0) ** 3 - beyond) / (high - knot) for knot in (low, middle)]
        return np.column_stack([values, cubes[0] - cubes[1]])

    x, (at,) = (
        model_matrix(formula, rows, context={"ns": ns}).to_numpy() for rows in (frame, frame[:1].assign(**point))
    )
    y = frame[target].eq("yes") * 1.0 if family == "logistic" else frame[target]
    distribution = {"poisson": sm.families.Poisson, "logistic": sm.families.Binomial}.get(family, sm.families.Gaussian)
    if family == "mixed":
        x, y = map(DenseReml(x, y.to_numpy(), frame.site).decorrelated, (x, y.to_numpy()))
    fit = sm.GLM(y, x, distribution()).fit(tol=1e-12)
    expected = fit.get_prediction(at)

    scheme = {"name": "pseudo_bayes", "covariance": "model", "draws": 20_000}
    keys = {"target": target, "group": "site" if family == "mixed" else None, "at": {"one": point}}
    found = by_term(run(frame, {"name": family, "params": params}, scheme, **keys))
    assert found["one"].estimate == pytest.approx(expected.predicted_mean[0], rel=1e-6)
    assert found["one"].se == pytest.approx(expected.se_mean[0], rel=0.03)
    if family != "spline":  # whose coefficients depend on its basis
        assert [found["x"].estimate, found["x"].se_model] == pytest.approx(
            np.array([fit.params, fit.bse])[:, 1], rel=1e-6
        )


@pytest.mark.parametrize("family", ["polynomial", "ridge", "knn"])
def test_nested_assessment(family):
    fast, plain = both_ways(table(), family, SPLITS["kfold"][0], assessment={"method": "nested"})
    assert fast.assessment.method == "nested"
    assert fast.assessment.value == pytest.approx(plain.assessment.value)


def spoiled(value):
    """A tenth off: numbers, the first of several results, or what a function gives."""
    if callable(value):
        return lambda *arguments: spoiled(value(*arguments))
    if isinstance(value, tuple):
        return (spoiled(value[0]), *value[1:])
    return None if value is None else value * 1.1


def sabotage(monkeypatch, owner, method):
    sound = getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *arguments, **keys: spoiled(sound(*arguments, **keys)))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_fault_in_splits_fails_the_contract(family, monkeypatch):
    member = REGISTERED[FAMILIES[family][1]["name"]]
    member = getattr(member, "classifier", member) if family.endswith("-classes") else member
    if family == "mixed":
        slope = RandomIntercept._solve
        monkeypatch.setattr(RandomIntercept, "_solve", lambda self, log_ratio: slope(self, log_ratio) + 0.1)
    methods = {"sklearn": ["fit"], "mixed": [], "ridge-classes": ["shortcut"], "lasso-classes": ["shortcut"]}
    for method in methods.get(family, ["path", "shortcut"]):
        sabotage(monkeypatch, member, method)
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        test_split_schemes(family, "kfold")


@pytest.mark.parametrize("family", REGRESSIONS)
def test_a_fault_in_the_estimates_fails_the_contract(family, monkeypatch):
    sabotage(monkeypatch, REGISTERED[family], "estimate")
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        test_pseudo_bayes(family)


@pytest.mark.parametrize(("owner", "method"), [(Coefficients, "covariance_root"), (Part, "predictor")])
@pytest.mark.parametrize("family", REGRESSIONS)
def test_a_fault_that_both_sides_share_fails_the_contract(family, owner, method, monkeypatch):
    sabotage(monkeypatch, owner, method)
    with pytest.raises(AssertionError, match="Obtained"):
        test_pseudo_bayes_against_statsmodels_on_raw_columns(family)
