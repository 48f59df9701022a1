import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso, Ridge, RidgeCV
from sklearn.preprocessing import StandardScaler
from support import column, predictions, refits, run, table, warned

ESTIMATORS = {"ridge": Ridge, "lasso": lambda alpha: Lasso(alpha, tol=1e-12, max_iter=10**5)}
FEATURES = ["x", "z", "kind"]


def design(rows):
    return pd.get_dummies(rows[FEATURES]).to_numpy(dtype=float)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_predictions_are_scikit_learns_on_standardised_columns_of_every_level(name, weights):
    frame, alphas = table(), [0.3, 0.01, 3]

    def fitted(training, held):
        shares = training.w / frame.w.mean() if weights else None
        scaled = StandardScaler().fit(design(training), sample_weight=shares).transform
        fits = (ESTIMATORS[name](alpha).fit(scaled(design(training)), training.y, shares) for alpha in alphas)
        return np.transpose([fit.predict(scaled(design(held))) for fit in fits])

    result = run(frame, {"name": name, "grid": {"alpha": alphas}}, features=FEATURES, weights=weights)
    assert_allclose(predictions(result), refits(frame, fitted), atol=1e-4 if name == "lasso" else 1e-9)


def test_leave_one_out_ridge_is_scikit_learns_closed_form():
    frame, alphas = table(), [0.1, 10]
    oracle = RidgeCV(alphas, store_cv_results=True).fit(StandardScaler().fit_transform(design(frame)), frame.y)
    result = run(frame, {"name": "ridge", "grid": {"alpha": alphas}}, "loocv", features=FEATURES)
    assert_allclose(column(result.curve, "value"), oracle.cv_results_.mean(axis=0))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_coefficients_are_in_the_features_own_units(name):
    frame = table()
    scaler = StandardScaler().fit(frame[["x", "z"]])
    fit = ESTIMATORS[name](0.1).fit(scaler.transform(frame[["x", "z"]]), frame.y)
    slopes = fit.coef_ / scaler.scale_
    result = run(frame, {"name": name, "params": {"alpha": 0.1}})
    assert_allclose(column(result.estimates, "estimate"), [fit.intercept_ - slopes @ scaler.mean_, *slopes], rtol=1e-5)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_default_grid_runs_from_least_squares_to_the_mean(name, scale):
    frame = table().assign(y=lambda own: own.y * scale)
    ends = [run(frame, model).curve[0].train for model in ("linear", "baseline")]
    train = column(run(frame, name).curve, "train")
    assert_allclose([train.min(), train.max()], ends, rtol=0.02)


def test_a_best_point_at_the_edge_is_said_to_be():
    def at_edge(*alphas):
        return warned(run(table(), {"name": "ridge", "grid": {"alpha": list(alphas)}}), "edge", "smaller alpha")

    assert at_edge(100, 1000)
    assert not at_edge(1e-3, 2, 1000)
