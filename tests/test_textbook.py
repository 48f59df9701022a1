"""The figures of An Introduction to Statistical Learning, chapters 3 and 5, and R's on the same data."""

import pytest
from numpy.testing import assert_allclose
from support import QUIET, built_in, by_term, column, run

import resample_pipeline as rp

LOOCV = [24.23151, 19.24821, 19.33498, 19.42443, 19.03321, 18.97864, 18.83305, 18.96115, 19.06863, 19.49093]
CARS = {"target": "mpg", "features": ["horsepower"]}
AUTO = built_in("auto")


def degrees(first, last):
    return {"name": "polynomial", "grid": {"degree": list(range(first, last + 1))}}


@pytest.mark.parametrize(("rule", "degree"), [("min", 7), ("one_se", 2)])
def test_the_leave_one_out_curve(rule, degree):
    given = {"data": {"name": "auto"}, "model": degrees(1, 10), "resampling": "loocv", "select": rule}
    (result,) = rp.run(QUIET | given | {"interval": {"method": "wald"}, "assessment": {"method": "none"}}).runs
    assert_allclose(column(result.curve, "value"), LOOCV, atol=5e-6)
    assert_allclose(column(result.curve, "se")[:2], [1.8609202093, 1.7699474995])
    assert (result.selected.params, result.data.rows) == ({"degree": degree}, 392)


def test_ten_folds_give_the_errors_of_rs_lm():
    result = run(AUTO.assign(fold=AUTO.index % 10), degrees(9, 10), metrics=["mse", "mae"], **CARS)
    assert_allclose(column(result.curve, "value"), [18.904659332, 3.2351694593, 19.506203398, 3.2713254323], rtol=1e-6)


def test_training_on_half_the_rows_costs_a_little():
    (point,) = run(AUTO, degrees(2, 2), {"name": "holdout", "fraction": 0.5, "repeats": 400}, **CARS).curve
    assert 19.0 < point.value < 19.8


def test_repeats_do_not_shrink_the_standard_error():
    (point,) = run(AUTO, degrees(2, 2), {"name": "kfold", "repeats": 20}, **CARS).curve
    assert 19.1 < point.value < 19.45
    assert 1.7 < point.se < 1.85


def test_a_formula_with_transforms_levels_and_an_interaction():
    (point,) = run(AUTO, "linear", "loocv", formula="mpg ~ log(weight) + C(origin) * year").curve
    assert point.value == pytest.approx(9.4519556438)


def test_the_regression_table_in_raw_powers():
    resampling = {"name": "pseudo_bayes", "draws": 20_000, "covariance": "model"}
    result = run(AUTO, degrees(1, 7), resampling, at={"mid": {"horsepower": 100}}, **CARS)
    intercepts, mid = [row for row in result.estimates if row.term == "Intercept"], result.estimates[-1]
    assert_allclose(column(intercepts, "estimate"), [39.94, 56.90, 60.68, 47.57, -32.23, -162.14, -489.06], atol=0.005)
    assert_allclose(column(intercepts, "se_model"), [0.72, 1.80, 4.56, 11.96, 28.57, 71.43, 189.83], atol=0.005)
    assert_allclose(column(intercepts, "se"), column(intercepts, "se_model"), rtol=0.03)
    assert_allclose(column(result.fits, "r2")[[0, -1]], [0.60594825789, 0.70247928923])
    assert_allclose(column(result.fits, "sigma")[[0, -1]], [4.9057569195, 4.295905229])
    assert_allclose([mid.ci_low, mid.ci_high], [21.13738398, 22.626101155], rtol=0.002)


def test_the_bootstrap_of_mpg_on_year():
    rows = run(AUTO, "linear", {"name": "bootstrap", "draws": 10_000}, target="mpg", features=["year"]).estimates
    assert_allclose(column(rows, "estimate"), [-70.01167, 1.23004], atol=5e-6)
    assert_allclose(column(rows, "se_model"), [6.64516, 0.08736], atol=5e-6)
    assert_allclose(column(rows, "se"), [6.454, 0.08514], rtol=0.025)


def test_a_ratio_of_coefficients_has_the_error_of_rs_boot():
    keys = {
        "features": ["acceleration", "horsepower"],
        "statistics": {"r": 'coef("acceleration") / (1 - coef("horsepower"))'},
    }
    ratio = by_term(run(AUTO, "linear", {"name": "bootstrap", "draws": 10_000}, target="mpg", **keys))["r"]
    assert ratio.estimate == pytest.approx(-0.51329077695)
    assert ratio.se == pytest.approx(0.12016, rel=0.03)


def test_the_titanic_logit_is_rs_glm():
    at = {"woman": {"Class": "3rd", "Sex": "Female", "Age": "Adult"}}
    given = {"data": {"name": "titanic"}, "resampling": {"name": "pseudo_bayes", "draws": 20_000}, "at": at}
    *terms, woman = rp.run(QUIET | given).runs[0].estimates
    assert_allclose(
        column(terms, "estimate"), [2.043837, -1.018095, -1.777762, -0.857676, -2.420060, 1.061542], rtol=1e-5
    )
    assert_allclose(column(terms, "se"), [0.16793, 0.19600, 0.17157, 0.15734, 0.14041, 0.24403], rtol=0.025)
    assert_allclose([woman.estimate, woman.ci_low, woman.ci_high], [0.56613, 0.50317, 0.62702], rtol=0.006)


def test_the_titanic_bootstrap_is_rs():
    given = {"data": {"name": "titanic"}, "resampling": "bootstrap", "interval": {"method": "percentile"}}
    rows = rp.run(QUIET | given).runs[0].estimates
    assert_allclose(column(rows, "se"), [0.14686, 0.16542, 0.16904, 0.14834, 0.13818, 0.28292], rtol=0.05)
