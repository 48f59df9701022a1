from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, Lasso, Ridge, RidgeCV, lasso_path
from sklearn.preprocessing import StandardScaler
from support import FOLDS, column, predictions, refits, run, table, warned

from resample_pipeline.models.penalised import lasso
from resample_pipeline.models.penalised.lasso import ElasticNet as OurElasticNet
from resample_pipeline.models.penalised.lasso import Lasso as OurLasso
from resample_pipeline.models.regression import absorbed

EXACT = {"tol": 1e-12, "max_iter": 10**5}
ESTIMATORS = {"ridge": Ridge, "lasso": partial(Lasso, **EXACT), "elastic_net": partial(ElasticNet, **EXACT)}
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
    frame = table().assign(y=lambda f: f.y * scale)
    ends = [run(frame, model).curve[0].train for model in ("linear", "baseline")]
    train = column(run(frame, name).curve, "train")
    assert_allclose([train.min(), train.max()], ends, rtol=0.02)


def test_a_best_point_at_the_edge_is_said_to_be():
    def at_edge(*alphas):
        return warned(run(table(), {"name": "ridge", "grid": {"alpha": list(alphas)}}), "edge", "smaller value")

    assert at_edge(100, 1000)
    assert not at_edge(1e-3, 2, 1000)


def sparse_factors(rows=40):
    """So many rare levels that some pairs of them share their only training row."""
    rng = np.random.default_rng(1)
    codes = (3 * rng.normal(size=(6, rows))).astype(int)
    return pd.DataFrame({f"f{k}": own for k, own in enumerate(codes)}).assign(y=codes[0] + rng.normal(size=rows))


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("factors", [2, 6])
def test_the_names_of_rare_levels_do_not_change_a_lasso(factors, fast):
    frame, features = sparse_factors(), [f"f{k}" for k in range(factors)]
    frame["nested"] = frame.f0 * 2 + frame.index % 2
    model, features = {"name": "lasso", "grid": {"alpha": [0.3, 0.05]}}, [*features, "nested"]
    named = (
        frame.assign(**{f: frame[f].map(lambda code, s=sign: f"k{50 + s * code}") for f in features})
        for sign in (1, -1)
    )
    orders = zip(named, (features, features[::-1]), strict=True)
    first, second = (run(own, model, {"name": "kfold", "k": 4}, features=order, fast=fast) for own, order in orders)
    assert_allclose(predictions(first), predictions(second), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("fast", [True, False])
def test_twin_columns_share_a_lassos_coefficient(fast):
    frame, model = table().assign(twin=lambda f: 5 - f.x), {"name": "lasso", "params": {"alpha": 0.1}}
    _, alone = column(run(frame, model, features=["x"]).estimates, "estimate")
    _, *shared = column(run(frame, model, features=["x", "twin"], fast=fast).estimates, "estimate")
    assert_allclose(shared, [alone / 2, -alone / 2], rtol=1e-5)


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_a_wide_lasso_meets_the_conditions_for_its_minimum(correlation):
    rng, alphas = np.random.default_rng(0), np.array([0.05, 0.5, 0.005])
    x = rng.normal(size=(40, 300)) * np.sqrt(1 - correlation) + rng.normal(size=(40, 1)) * np.sqrt(correlation)
    x -= x.mean(axis=0)
    y = x[:, 0] + (noise := rng.normal(size=40)) - noise.mean()
    path = OurLasso().from_rows(x, y, 40, [{"alpha": alpha} for alpha in alphas])
    pulls = (y - path @ x.T) @ x / 40 / alphas[:, None]
    assert np.abs(pulls).max() < 1 + 1e-4
    assert_allclose(pulls[path != 0], np.sign(path[path != 0]), atol=1e-4)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("features", [["x", "kind", "shop"], ["shop"]])
@pytest.mark.parametrize("scheme", [FOLDS, "loocv", {"name": "bootstrap", "draws": 5}], ids=str)
def test_ridge_beside_many_levels_is_ridge_on_their_dummies(scheme, features, weights, monkeypatch):
    frame = table(60).assign(shop=[f"s{code}" for code in np.random.default_rng(0).integers(25, size=60)])
    model, keys = {"name": "ridge", "grid": {"alpha": [0.1, 30]}}, {"features": features, "weights": weights}
    keys["at"] = {"first": {"shop": frame.shop.mode()[0]}} if "draws" in scheme else {}
    dummies = run(frame, model, scheme, **keys)
    monkeypatch.setattr(absorbed, "MANY_LEVELS", 10)
    monkeypatch.setattr(absorbed, "MANY_REPORTED_LEVELS", 10)
    monkeypatch.setattr(absorbed, "MANY_DUMMY_CELLS", 0)
    codes = run(frame, model, scheme, **keys)
    listed = [row for row in dummies.estimates if row.term != "Intercept" and not row.term.startswith("shop")]
    assert [row.term for row in codes.estimates] == [row.term for row in listed]
    assert_allclose(column(codes.estimates, "estimate"), column(listed, "estimate"), atol=1e-9)
    if codes.curve:
        assert_allclose(predictions(codes), predictions(dummies), atol=1e-9)
        assert_allclose(column(codes.curve, "train"), column(dummies.curve, "train"))


@pytest.mark.parametrize(("scale", "l1_ratio"), [(1, 0.5), (1000, 0.5), (1, 0.01), (1, 0)])
def test_a_wide_elastic_net_meets_the_conditions_for_its_minimum(scale, l1_ratio):
    rng, alphas = np.random.default_rng(0), np.array([0.05, 5, 0.005])
    x = rng.normal(size=(30, 400))
    y = scale * (x[:, 0] + rng.normal(size=30))
    path = OurElasticNet().from_rows(x, y, 30, [{"alpha": alpha, "l1_ratio": l1_ratio} for alpha in alphas])
    pulls = (y - path @ x.T) @ x / 30 / alphas[:, None] - (1 - l1_ratio) * path
    assert np.abs(pulls).max() < l1_ratio + 1e-5
    assert_allclose(pulls[path != 0], l1_ratio * np.sign(path[path != 0]), atol=1e-5)


@pytest.mark.parametrize("few_columns", [0, 1000], ids=["one by one", "all at once"])
def test_a_long_path_on_many_columns_is_scikit_learns(few_columns, monkeypatch):
    monkeypatch.setattr(lasso, "FEW_COLUMNS", few_columns)
    rng, alphas = np.random.default_rng(0), np.logspace(0.5, -3, 60)
    x = rng.normal(size=(400, 40))
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x[:, :3] @ [3, -2, 1] + rng.normal(size=400) / 5)

    def fitted(training, held):
        scaled, middle = StandardScaler().fit(x[training.index]).transform, training.y.mean()
        path = lasso_path(scaled(x[training.index]), training.y - middle, alphas=alphas, **EXACT)[1]
        return middle + scaled(x[held.index]) @ path

    frame["fold"] = frame.index % 3
    result = run(frame, {"name": "lasso", "grid": {"alpha": alphas.tolist()}}, features=list(frame)[:40])
    assert_allclose(predictions(result), refits(frame, fitted), atol=1e-6)


@pytest.mark.parametrize("few_columns", [0, 1000], ids=["one by one", "all at once"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_a_path_on_which_columns_come_and_go_meets_the_conditions_for_its_minimum(l1_ratio, few_columns, monkeypatch):
    monkeypatch.setattr(lasso, "FEW_COLUMNS", few_columns)
    rng, alphas = np.random.default_rng(0), np.logspace(0, -3, 25)
    x = rng.normal(size=(200, 160)).cumsum(axis=1) / np.sqrt(np.arange(1, 161))
    table = np.column_stack([x, x @ rng.normal(size=160) + rng.normal(size=200)])
    covariances = np.cov(table.T)
    candidates = [{"alpha": alpha, "l1_ratio": l1_ratio} for alpha in alphas]
    (path,) = OurLasso().from_covariances(covariances[None], np.array([200]), candidates)
    pulls = (covariances[-1, :-1] - path @ covariances[:-1, :-1]) / alphas[:, None] - (1 - l1_ratio) * path
    assert ((path[:-1] != 0) & (path[1:] == 0))[np.count_nonzero(path[1:], axis=1) > 100].any()
    assert_allclose(pulls[path != 0], l1_ratio * np.sign(path[path != 0]), atol=1e-5)
    assert np.abs(pulls[path == 0]).max() <= l1_ratio


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_a_lasso_serves_units_that_single_precision_cannot_hold(unit):
    def predicted(unit):
        model = {"name": "lasso", "grid": {"alpha": [0.01 * unit, 0.3 * unit, 1e50 * unit]}}
        return predictions(run(table().assign(y=lambda f: f.y * unit), model, features=FEATURES)).to_numpy() / unit

    assert_allclose(predicted(unit), predicted(1), atol=1e-6)


def test_ridge_on_many_columns_is_scikit_learns():
    rng, alphas = np.random.default_rng(0), [0.1, 30]
    x = rng.normal(size=(150, 40)).cumsum(axis=1)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=1e6 * (x[:, 3] + rng.normal(size=150)), fold=np.arange(150) % 3)

    def fitted(training, held):
        scaled = StandardScaler().fit(x[training.index]).transform
        fits = (Ridge(alpha).fit(scaled(x[training.index]), training.y) for alpha in alphas)
        return np.transpose([fit.predict(scaled(x[held.index])) for fit in fits])

    result = run(frame, {"name": "ridge", "grid": {"alpha": alphas}}, features=list(frame)[:40])
    assert_allclose(predictions(result), refits(frame, fitted))


def test_threads_that_share_a_large_gram_matrix_change_no_bit():
    frame = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(30_000, 41))).add_prefix("x").rename(columns={"x40": "y"})
    )
    one, two = (run(frame, "ridge", "kfold", features=None, workers=workers) for workers in (1, 2))
    assert one.curve == two.curve


def test_an_edge_is_no_news_where_the_curve_is_flat():
    assert not warned(run(table(), {"name": "lasso", "grid": {"alpha": [100, 1000]}}), "edge")
