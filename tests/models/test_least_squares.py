import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose
from support import by_term, column, config, predictions, refits, run, table, warned

import resample_pipeline as rp

BOTH_PATHS = pytest.mark.parametrize("fast", [True, False])
ALL = {"features": None}


def polynomial(*degrees):
    return {"name": "polynomial", "grid": {"degree": list(degrees)}}


@pytest.mark.parametrize("weights", [None, "w"])
def test_held_out_predictions_are_statsmodels(weights):
    def fitted(training, held):
        formula = "y ~ x + I(x**2) + z + I(z**2) + kind"
        return smf.wls(formula, training, weights=training.w if weights else 1.0).fit().predict(held)

    result = run(table(), polynomial(2), features=["x", "z", "kind"], weights=weights)
    assert_allclose(predictions(result).squeeze(), refits(table(), fitted))


def test_coefficients_and_their_classical_errors_are_statsmodels():
    result = run(table(), polynomial(2), features=["x", "kind"])
    fit = smf.ols("y ~ kind + x + I(x**2)", table()).fit()
    order = [0, 3, 4, 1, 2]
    assert list(by_term(result)) == ["Intercept", "x", "x^2", "kind[T.b]", "kind[T.c]"]
    for name, expected in {"estimate": fit.params, "se_model": fit.bse, "p_model": fit.pvalues}.items():
        assert_allclose(column(result.estimates, name), expected.iloc[order])
    assert_allclose([result.fits[0].r2, result.fits[0].sigma], [fit.rsquared, np.sqrt(fit.scale)])
    assert result.curve[0].train == pytest.approx(fit.ssr / 48)


@pytest.mark.parametrize(("departure", "is_dropped"), [(0, True), (1e-10, True), (3e-6, False), (1e-3, False)])
def test_a_column_is_dropped_only_if_the_rows_show_it_determined(departure, is_dropped):
    frame = table().assign(both=lambda f: f.x - f.z + departure * f.w)
    result = run(frame, features=["x", "z", "both"])
    assert bool(warned(result, "Dropped")) == is_dropped
    fit = smf.ols("y ~ x + z" if is_dropped else "y ~ x + z + w", frame).fit()
    assert result.curve[0].train == pytest.approx(fit.ssr / len(frame))


LONG_COLUMNS = {
    "skewed": lambda rng, rows: rng.lognormal(size=rows),
    "mostly zeros": lambda rng, rows: rng.integers(1, 30, rows) * (rng.random(rows) < 0.005),
    "in step with a sample": lambda rng, rows: np.arange(rows) % 30 + rng.random(rows),
}


@pytest.mark.parametrize("shape", LONG_COLUMNS)
def test_leave_one_out_on_many_rows_is_the_press_of_arnoldis_basis(shape):
    rng = np.random.default_rng(0)
    x = 1.0 * LONG_COLUMNS[shape](rng, 30_000)
    y, basis, expected = np.log1p(x) + rng.normal(size=len(x)), np.ones((len(x), 1)) / np.sqrt(len(x)), []
    for _ in range(6):
        basis = np.linalg.qr(np.column_stack([basis, x * basis[:, -1]]))[0]
        expected.append(np.mean(np.square((y - basis @ (y @ basis)) / (1 - np.vecdot(basis, basis)))))
    result = run(pd.DataFrame({"x": x, "y": y}), polynomial(1, 2, 3, 4, 5, 6), "loocv", features=["x"])
    assert_allclose(column(result.curve, "value"), expected, rtol=1e-6)


def test_leave_one_out_on_years_is_numpys_scaled_fit():
    frame = table(40).assign(x=np.arange(1981.0, 2021))
    expected = [Polynomial.fit(frame.x.drop(k), frame.y.drop(k), 9)(frame.x[k]) for k in frame.index]
    assert_allclose(predictions(run(frame, polynomial(9), "loocv", features=["x"])).squeeze(), expected, rtol=1e-6)


@BOTH_PATHS
def test_a_cubic_in_years_is_fitted_exactly(fast):
    frame = pd.DataFrame({"x": np.arange(2001, 2021), "y": np.arange(-9, 11) ** 3})
    assert run(frame, polynomial(3), "loocv", fast=fast, **ALL).curve[0].value < 1e-9


def test_a_caret_in_a_formula_is_a_power():
    frame = pd.DataFrame({"x": np.arange(8), "y": np.arange(8) ** 2})
    assert run(frame, "linear", "loocv", formula="y ~ x + I(x^2)").curve[0].value < 1e-9


def truncated_powers(x, knots):
    """The natural cubic spline basis of Hastie, Tibshirani and Friedman, section 5.2.1."""
    d = [((x - k).clip(0) ** 3 - (x - knots[-1]).clip(0) ** 3) / (knots[-1] - k) for k in knots[:-1]]
    return np.column_stack([np.ones(len(x)), x, *(own - d[-1] for own in d[:-1])])


@pytest.mark.parametrize("once", [False, True], ids=["knots-from-training-rows", "leave-one-out"])
def test_splines_are_the_truncated_power_basis(once):
    frame = table().assign(fold=lambda f: f.index if once else f.fold)

    def fitted(training, held):
        knots = np.quantile((frame if once else training).x, [0, 0.25, 0.5, 0.75, 1])
        return truncated_powers(held.x, knots) @ np.linalg.lstsq(truncated_powers(training.x, knots), training.y)[0]

    resampling = "loocv" if once else {"name": "predefined", "column": "fold"}
    result = run(frame, {"name": "spline", "grid": {"df": [4]}}, resampling, features=["x"])
    assert_allclose(predictions(result).squeeze(), refits(frame, fitted))


@BOTH_PATHS
@pytest.mark.parametrize("levels", ["aabbc", "yyzza"])
def test_an_unseen_level_gets_the_average_effect(levels, fast):
    result = run(pd.DataFrame({"g": list(levels), "y": [1, 3, 5, 7, 20]}), "linear", "loocv", fast=fast, **ALL)
    assert_allclose(predictions(result).squeeze(), [3, 1, 7, 5, 4])
    assert warned(result, "1 held-out", "level")


@pytest.mark.parametrize("model", ["linear", "ridge", "knn", "spline"])
def test_a_column_that_is_constant_in_training_has_no_effect(model):
    frame = table().assign(z=lambda f: np.where(f.fold == 0, f.z, 0.1))
    model = {"name": model, "grid": {"df": [3]} if model == "spline" else {}}
    with_it, without = (predictions(run(frame, model, features=names))[::4] for names in (["x", "z"], ["x"]))
    assert_allclose(with_it, without)


def test_a_fitted_spline_drops_a_constant_column():
    frame, model = table().assign(z=0.1), {"name": "spline", "params": {"df": 3}}
    results = (rp.run(config(model, features=names), data=frame) for names in (["x", "z"], ["x"]))
    with_it, without = (rp.fit(result, data=frame).predict(frame)["prediction"] for result in results)
    assert_allclose(with_it, without, equal_nan=False)


def test_gaps_take_the_training_mean():
    frame = table().assign(x=lambda f: f.x.mask(f.index % 5 == 0))

    def fitted(training, held):
        fills = {"x": training.x.mean()}
        return smf.ols("y ~ x + z", training.fillna(fills)).fit().predict(held.fillna(fills))

    assert_allclose(predictions(run(frame, missing="impute")).squeeze(), refits(frame, fitted))
    assert (run(frame, missing="drop").data.rows, run(frame, missing="drop").data.dropped) == (38, 10)


def test_an_aliased_column_is_named_and_has_no_coefficient():
    frame = table().assign(both=lambda f: 2 * f.x - f.z + 1)
    result, without = run(frame, features=["x", "z", "both", "w"]), run(frame, features=["x", "z", "w"])
    assert by_term(result)["both"].estimate is None
    assert warned(result, "both", "determined")
    for name in ("estimate", "se_model"):
        assert_allclose(column(result.estimates, name)[[0, 1, 2, 4]], column(without.estimates, name))


def test_a_degree_too_high_for_some_fold_is_null_and_never_selected():
    result = run(table(12), polynomial(1, 8, 9), features=["x"])
    assert [point.value is None for point in result.curve] == [False, False, True]
    assert warned(result, "degree=9", "ridge")


def test_every_row_counts_the_same_in_unequal_folds():
    frame = pd.DataFrame({"y": [0, 0, 0, 0, 6], "x": range(5), "fold": list("aabbc")})
    (point,) = run(frame, "baseline", **ALL).curve
    assert (point.value, point.fold_mean) == pytest.approx((10.4, 44 / 3))


def test_weights_act_in_the_fit_and_in_the_score():
    frame = pd.DataFrame({"y": [0, 4, 0, 4], "x": range(4), "w": [3, 1, 3, 1], "fold": [0, 0, 1, 1]})
    assert run(frame, "baseline", weights="w", **ALL).curve[0].value == pytest.approx(3)


def test_an_offset_in_the_target_moves_only_the_intercept():
    frame, resampling = table(), {"name": "bootstrap", "draws": 50}
    plain, moved = (run(frame.assign(y=frame.y + own), "linear", resampling).estimates[1:] for own in (0, 1e12))
    for name in ("estimate", "se"):
        assert_allclose(column(moved, name), column(plain, name), rtol=0.01)


def test_jobs_that_meet_unseen_levels_in_another_order_give_one_warning():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(["u", "v"], (40, 4)), columns=list("abcd")).assign(y=rng.normal(size=40))
    for row, name in enumerate("abcd"):
        frame.loc[row, name] = "rare"
    results = rp.run({"data": {"target": "y"}}, "model=linear,knn", "tracking=off", data=frame)
    (warning,) = {warning for run in results.runs for warning in run.warnings if "met a level" in warning}
    assert "of a, b, c, d that" in warning
