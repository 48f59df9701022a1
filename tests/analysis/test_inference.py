"""Quantities whose naive standard error, interval or test would mislead."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx  # noqa: PT013
from support import by_term, config, run, table, warned

import resample_pipeline as rp

AUTO = {"interval": {"method": "auto"}}
DRAWS = {"name": "bootstrap", "draws": 60}
RATIOS = {
    'exp(coef("x"))': (np.exp, 1),
    '100 * (exp(coef("x")) - 1)': (lambda b: 100 * np.expm1(b), None),
    '1 / exp(coef("x"))': (lambda b: np.exp(-b), 1),
    'exp(coef("x"))^2': (lambda b: np.exp(2 * b), 1),
    'sqrt(exp(coef("x")))': (lambda b: np.exp(b / 2), 1),
    'exp(coef("x")) / 2': (lambda b: np.exp(b) / 2, 0.5),
    '-exp(coef("x")) / sqrt(4)': (lambda b: -np.exp(b) / 2, -0.5),
    '1 - 10^coef("x")': (lambda b: 1 - 10**b, None),
}


@pytest.mark.parametrize("scheme", ["bootstrap", "pseudo_bayes"])
@pytest.mark.parametrize("text", RATIOS)
def test_an_exponential_has_its_exponents_interval_and_p_value(text, scheme):
    transform, null = RATIOS[text]
    result = run(table(80), "logistic", {"name": scheme, "draws": 400}, target="label", statistics={"s": text}, **AUTO)
    slope, ratio = by_term(result)["x"], by_term(result)["s"]
    assert ratio.estimate == approx(transform(slope.estimate))
    assert [ratio.ci_low, ratio.ci_high] == approx(sorted(transform(np.array([slope.ci_low, slope.ci_high]))), rel=1e-6)
    assert (ratio.p_value, ratio.p_model, ratio.null) == (approx(slope.p_value), approx(slope.p_model), null)
    draws = result.tables["draws"]().rename(columns=lambda name: name.split()[0])
    assert list(draws["s"]) == approx(list(transform(draws["x"])))
    if scheme == "bootstrap":
        assert ratio.se == approx(draws["s"].std())
    else:  # by the delta method
        assert ratio.se == approx(np.ptp(transform(slope.estimate + np.array([-1e-6, 1e-6]) * slope.se)) / 2e-6)


def test_a_risk_ratio_is_tested_against_one():
    at, statistics = {"a": {"z": 10}, "b": {"z": 11}}, {"ratio": 'at("a") / at("b")', "gap": 'at("a") - at("b")'}
    terms = by_term(run(table(200), "logistic", "pseudo_bayes", target="label", at=at, statistics=statistics))
    assert terms["gap"].p_value > 0.05
    assert terms["ratio"].p_value == approx(terms["gap"].p_value, abs=0.02)


@pytest.mark.parametrize(
    ("text", "shift", "null"),
    [
        ('100 * at("a") / at("b")', 0, 100),
        ('at("a") / (at("b") / 100)', 0, 100),
        ('100 * (at("a") / at("b") - 1)', -100, None),
    ],
)
def test_a_ratio_in_percent_is_the_ratio_rescaled(text, shift, null):
    keys = {"at": {"a": {"z": 10}, "b": {"z": 11}}, "statistics": {"ratio": 'at("a") / at("b")', "percent": text}}
    *_, ratio, percent = run(table(200), "logistic", DRAWS, target="label", **keys, **AUTO).estimates
    assert [percent.ci_low, percent.ci_high] == approx([100 * ratio.ci_low + shift, 100 * ratio.ci_high + shift])
    assert (percent.p_value, percent.p_model, percent.null) == (approx(ratio.p_value), approx(ratio.p_model), null)
    assert (percent.se, percent.se_model) == approx((100 * ratio.se, 100 * ratio.se_model))


@pytest.mark.parametrize("model", ["ridge", "lasso"])
@pytest.mark.parametrize("method", ["auto", "percentile"])
def test_a_penalised_coefficient_has_a_standard_error_and_no_interval(model, method):
    statistics = {"twice": '2 * coef("x")', "step": 'at("b") - at("a")', "mean": "mean(y)"}
    keys = {"at": {"a": {"x": 0}, "b": {"x": 1}}, "statistics": statistics, "interval": {"method": method}}
    result = run(table(), {"name": model, "params": {"alpha": 0.1}}, DRAWS, **keys)
    assert all(row.se > 0 for row in result.estimates)
    for name in ("ci_low", "ci_high", "p_value", "interval"):
        assert [row.term for row in result.estimates if getattr(row, name) is not None] == ["a", "b", "mean"]
    assert warned(result, "twice, step, Intercept, x, z: the penalty")


@pytest.mark.parametrize(
    ("model", "scheme", "keys", "is_shown"),
    [
        ("linear", "loocv", {}, True),
        ("linear", "loocv", {"group": "site"}, False),
        ("linear", "kfold", {"time": "day"}, False),
        ("linear", DRAWS, {"group": "site"}, True),
        ("mixed", "loocv", {"group": "site"}, True),
        ("linear", "loocv", {"missing": "impute"}, False),
        ("linear", DRAWS, {"missing": "impute"}, False),
    ],
)
def test_classical_errors_are_withheld_where_they_would_mislead(model, scheme, keys, is_shown):
    frame = table(120).assign(x=lambda rows: rows.x.mask(rows.index < 4))
    slope = by_term(run(frame, model, scheme, **keys))["x"]
    assert (slope.se_model is not None, slope.p_model is not None) == (is_shown, is_shown)


def test_a_sum_is_refused_where_other_columns_cost_it_rows():
    frame = pd.DataFrame({"income": [np.nan, *range(1, 20)], "rent": [1, np.nan, *range(18)]})
    keys = {"target": None, "features": None, "statistics": {"total": "sum(income)", "usual": "mean(rent)"}}
    with pytest.raises(rp.ResampleError, match=r"total.* in rent drop 1 row .* income.*data\.missing=drop"):
        run(frame, None, DRAWS, **keys)
    assert run(frame, None, DRAWS, missing="drop", **keys).estimates[0].estimate == 189
    assert run(frame.fillna({"rent": 1}), None, DRAWS, **keys).estimates[0].estimate == 190


def test_a_warning_names_the_users_quantities_first():
    keys = {"formula": "y ~ C(state) + year", "group": "state", "at": {"third": {"state": 3}}}
    result = run(states(), "linear", DRAWS, statistics={"gap": 'coef("C(state)[T.19]")'}, **keys)
    assert warned(result, "determines gap, third, ", "more")


def states(treated=1):
    state, year = np.divmod(np.arange(20 * 6), 6)
    walks = np.random.default_rng(0).normal(size=(20, 6)).cumsum(axis=1).ravel()
    return pd.DataFrame({"state": state, "year": year, "treated": (state < treated) * (year > 2) * 1, "y": walks})


@pytest.mark.parametrize("formula", ["y ~ treated + C(state) + C(year)", "y ~ treated + year"])
@pytest.mark.parametrize(
    ("model", "scheme"),
    [
        ("linear", DRAWS),
        ("linear", DRAWS | {"kind": "bayesian"}),
        ("linear", DRAWS | {"kind": "wild"}),
        ("linear", {"name": "pseudo_bayes"}),
        ("linear", {"name": "pseudo_bayes", "covariance": "model"}),
        ({"name": "ridge", "params": {"alpha": 1}}, DRAWS),
        ({"name": "ridge", "params": {"alpha": 1}}, DRAWS | {"kind": "bayesian"}),
        ({"name": "lasso", "params": {"alpha": 0.01}}, DRAWS | {"kind": "bayesian"}),
    ],
)
def test_a_term_that_one_group_determines_has_no_uncertainty_to_show(model, scheme, formula):
    keys = {"formula": formula, "group": "state", "statistics": {"twice": '2 * coef("treated")'}}
    result = run(states(), model, scheme, **keys)
    for row in (by_term(result)["treated"], by_term(result)["twice"]):
        assert {row.se, row.se_model, row.ci_low, row.ci_high, row.p_value, row.p_model} == {None}
        assert row.draws > 0
    assert warned(result, "one group alone", "treated")
    assert by_term(run(states(treated=8), model, scheme, **keys))["treated"].se > 0


@pytest.mark.parametrize("kind", ["pairs", "bayesian"])
def test_the_mean_of_one_group_has_no_standard_error(kind):
    statistics = {"of_treated": "sum(y * treated) / sum(treated)", "of_all": "mean(y)"}
    terms = by_term(
        run(states(), None, DRAWS | {"kind": kind}, target=None, features=None, group="state", statistics=statistics)
    )
    assert terms["of_treated"].se is None
    assert terms["of_all"].se > 0


def test_under_weights_a_sum_is_the_populations_total_and_no_classical_se_is_shown():
    frame = table(400).assign(w=lambda frame: 1000 * frame.w)
    results = rp.run(config("linear", "bootstrap", weights="w", statistics={"total": "sum(y)"}), data=frame)
    total = by_term(results.runs[0])["total"]
    assert total.estimate == approx(frame.y @ frame.w)
    assert total.se == approx(len(frame) * (frame.y * frame.w).sem(), rel=0.05)
    assert {row.se_model for row in results.runs[0].estimates} == {None}
    assert "weighted by w" in str(results)


def test_results_count_the_groups():
    results = rp.run(config(resampling={"name": "kfold", "k": 4}, group="site"), data=table())
    assert results.to_dict()["runs"][0]["data"]["groups"] == 8
    assert "48 rows in 8 groups" in str(results)


def test_mixed_fits_a_line_to_zeros_and_ones_only_when_asked():
    frame, keys = table().assign(y=lambda frame: 1 * (frame.y > 1)), {"group": "site"}
    with pytest.raises(rp.ResampleError, match=r"data\.task=regression"):
        run(frame, "mixed", "loocv", **keys)
    assert run(frame, "mixed", "loocv", task="regression", **keys).curve[0].metric == "mse"


@pytest.mark.parametrize("heap", [0, 3, 6])
@pytest.mark.parametrize("keys", [{"formula": "y ~ ns(x, 4)"}, {"features": ["x"], "model": "spline"}])
def test_a_spline_bends_where_most_values_are_one_and_the_same(keys, heap):
    rng = np.random.default_rng(0)
    x = np.where(rng.random(600) < 0.9, heap, rng.uniform(0, 6, 600))
    frame = pd.DataFrame({"x": x, "y": 3 * np.sin(x) + rng.normal(0, 0.2, 600)})
    assert run(frame, resampling="kfold", **keys).selected_points[0].value < 0.06  # the noise is 0.04


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(("rows", "code"), [([3], 9_999_999), ([3, 7, 20], 1e9), ([3], -1e8)])
def test_far_outliers_on_their_own_side_leave_the_fit_of_the_other_rows(rows, code, fast):
    frame = table(120).assign(yes=lambda frame: 1 * (frame.label == "yes"))
    frame.loc[rows, ["x", "yes"]] = [code, int(code > 0)]
    oracle = smf.logit("yes ~ x + z", frame.drop(rows)).fit(disp=0)
    result = run(frame, "logistic", target="yes", uncertainty={"name": "bootstrap", "draws": 200}, fast=fast)
    assert [row.estimate for row in result.estimates] == approx(list(oracle.params), rel=1e-5)
    assert [row.se_model for row in result.estimates] == approx(list(oracle.bse), rel=1e-4)
    assert [row.se for row in result.estimates] == approx(list(oracle.bse), rel=0.3)
    assert not warned(result, "predicted perfectly")
