import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from support import by_term, column, config, predictions, refits, run, table, warned

import resample_pipeline as rp

RATIOS = {"ridge": 0, "lasso": 1, "elastic_net": 0.5}
FEATURES = ["x", "z", "kind"]


def oracle(name, alpha, x, y, weights=None):
    """scikit-learn's fit, and its scaler."""
    weights = np.ones(len(x)) if weights is None else weights
    scaler = StandardScaler().fit(x, sample_weight=weights)
    keys = {"l1_ratio": RATIOS[name], "solver": "saga", "tol": 1e-10, "max_iter": 10**5, "random_state": 0}
    if LogisticRegression().l1_ratio is None:  # before scikit-learn 1.8
        keys["penalty"] = "elasticnet"
    return LogisticRegression(C=1 / (alpha * weights.sum()), **keys).fit(scaler.transform(x), y, weights), scaler


def assert_as_scikit_learn(frame, name, alpha, target, features, weights=None):
    x = pd.get_dummies(frame[features]).astype(float)

    def fitted(training, held):
        fit, scaler = oracle(name, alpha, x.loc[training.index], training[target], weights and training[weights])
        chances = pd.DataFrame(fit.predict_proba(scaler.transform(x.loc[held.index])), columns=fit.classes_)
        return chances.reindex(columns=np.unique(frame[target]), fill_value=0)

    result = run(frame, {"name": name, "params": {"alpha": alpha}}, target=target, features=features, weights=weights)
    found = predictions(result).select_dtypes(float)
    assert_allclose(found, refits(frame, fitted)[:, -found.shape[1] :], atol=1e-5)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("target", ["label", "trio"])
@pytest.mark.parametrize("name", RATIOS)
def test_probabilities_are_scikit_learns(name, target, weights):
    assert_as_scikit_learn(table(), name, 0.03, target, FEATURES, weights)


@pytest.mark.parametrize("target", ["label", "trio"])
@pytest.mark.parametrize("name", RATIOS)
def test_more_columns_than_rows(name, target):
    extra = {f"v{k}": values for k, values in enumerate(np.random.default_rng(1).normal(size=(70, 24)))}
    assert_as_scikit_learn(table(24).assign(**extra), name, 0.1, target, list(extra))


@pytest.mark.parametrize("name", RATIOS)
def test_separated_classes_have_a_finite_fit(name):
    assert_as_scikit_learn(table().assign(label=lambda f: f.x > 0), name, 0.01, "label", ["x", "z"])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    st.sampled_from(list(RATIOS)),
    st.sampled_from(["label", "trio"]),
    st.lists(st.sampled_from([1e-6, 1e-3, 0.0010001, 0.002, 0.01, 0.0101, 0.3, 1, 1e4]), min_size=5, unique=True),
)
def test_a_path_on_an_uneven_grid_gives_each_fit_alone(name, target, alphas):
    model, keys = {"name": name, "grid": {"alpha": alphas}}, {"target": target, "features": FEATURES}
    path, alone = (predictions(run(table(), model, fast=fast, **keys)).select_dtypes(float) for fast in (True, False))
    assert_allclose(path, alone, atol=1e-5)


def test_a_class_that_training_lacks_has_no_chance():
    frame = table().assign(trio=lambda f: f.trio.mask(f.index == 5, "once"))
    assert_as_scikit_learn(frame, "ridge", 0.1, "trio", FEATURES)


@pytest.mark.parametrize("name", RATIOS)
def test_many_classes_meet_the_conditions_for_the_minimum(name):
    rng, alpha, ratio = np.random.default_rng(0), 0.004, RATIOS[name]
    x = StandardScaler().fit_transform(rng.normal(size=(600, 12)))
    y = (x @ rng.normal(size=(12, 15)) + rng.gumbel(size=(600, 15))).argmax(axis=1)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=[f"c{k:02}" for k in y], fold=np.arange(600) % 2)
    result = run(frame, {"name": name, "params": {"alpha": alpha}}, features=list(frame)[:12])
    theta = np.vstack([np.zeros(13), column(result.estimates, "estimate").reshape(14, 13)])
    pulls = (np.eye(15)[y] - softmax(theta[:, 0] + x @ theta[:, 1:].T, axis=1)).T @ x / len(x) / alpha
    # Terms are against the first class. Each class's own slopes follow from their pulls, up to the L1 part.
    slopes = np.sign(pulls) * (np.abs(pulls) - ratio).clip(0)
    assert_allclose(slopes - slopes[0], (1 - ratio) * theta[:, 1:], atol=2e-3)
    assert (np.abs(pulls) > ratio - 1e-3).mean() > 0.5


@pytest.mark.parametrize(("target", "positive"), [("label", "yes"), ("label", "no"), ("trio", "q")])
def test_coefficients_are_log_odds_in_the_features_own_units(target, positive):
    frame = table().assign(z=lambda f: 2000 + f.z)
    fit, scaler = oracle("elastic_net", 0.02, frame[["x", "z"]], frame[target])
    slopes = fit.coef_ / scaler.scale_
    theta = np.column_stack([fit.intercept_ - slopes @ scaler.mean_, slopes])
    expected = theta[1:] - theta[0] if target == "trio" else theta * (1 if positive == "yes" else -1)
    model, at = {"name": "elastic_net", "params": {"alpha": 0.02}}, {"one": {"x": 1, "z": 2010}}
    result = run(frame, model, {"name": "bootstrap", "draws": 20}, target=target, positive=positive, at=at)
    *terms, point = result.estimates
    assert_allclose(column(terms, "estimate"), expected.ravel(), rtol=1e-4)
    assert terms[1].term == ("q: x" if target == "trio" else "x")
    assert terms[1].se > 0
    assert terms[1].ci_low is None
    chances = fit.predict_proba(scaler.transform(pd.DataFrame([at["one"]])))[0]
    assert point.estimate == pytest.approx(chances[list(fit.classes_).index(positive)], abs=1e-6)


def test_a_dropped_feature_has_exactly_no_coefficient():
    result = run(table(200), {"name": "lasso", "params": {"alpha": 0.1}}, target="label")
    assert by_term(result)["z"].estimate == 0 < by_term(result)["x"].estimate


@pytest.mark.parametrize("name", RATIOS)
def test_the_default_grid_runs_from_logistic_regression_to_the_shares(name):
    keys = {"target": "label", "metrics": ["log_loss"]}
    ends = [run(table(), model, **keys).curve[0].train for model in ("logistic", "baseline")]
    result = run(table(), name, **keys)
    train = column(result.curve, "train")
    assert_allclose([train.min(), train.max()], ends, rtol=0.01)
    assert not warned(result, "edge")


def test_a_grid_of_l1_ratios_is_crossed_with_the_default_alphas():
    result = run(table(), {"name": "elastic_net", "grid": {"l1_ratio": [0, 1]}}, target="label", metrics=["brier"])
    for name in ("ridge", "lasso"):
        rows = [row for row in result.curve if row.params["l1_ratio"] == RATIOS[name]]
        model = {"name": name, "grid": {"alpha": [row.params["alpha"] for row in rows]}}
        assert len(rows) > 20
        assert_allclose(
            column(rows, "value"), column(run(table(), model, target="label", metrics=["brier"]).curve, "value")
        )


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.permutations("pqrs"), st.permutations("abc"), st.sampled_from(list(RATIOS)))
def test_the_names_of_classes_and_levels_change_nothing(classes, levels, name):
    frame = table().assign(four=lambda f: f.trio.mask(f.y > 2.5, "s"))
    renamed = frame.replace(
        {"four": dict(zip("pqrs", classes, strict=True)), "kind": dict(zip("abc", levels, strict=True))}
    )
    keys = {"target": "four", "features": FEATURES, "metrics": ["log_loss"]}
    first, second = (run(rows, {"name": name, "grid": {"alpha": [0.1, 0.01]}}, **keys) for rows in (frame, renamed))
    assert_allclose(column(first.curve, "value"), column(second.curve, "value"), rtol=1e-6)


@pytest.mark.parametrize(
    ("sweep", "keys", "metric"),
    [
        ([], {}, "error_rate"),
        (["model=knn,ridge"], {}, "error_rate"),
        (["model=linear,ridge"], {}, "mse"),
        ([], {"metrics": ["mae"]}, "mae"),
        ([], {"task": "regression"}, "mse"),
    ],
)
def test_zeros_and_ones_stay_numbers_beside_a_metric_or_model_for_numbers(sweep, keys, metric):
    frame = table().assign(y=lambda f: 1 * (f.label == "yes"))
    results = rp.run(config("ridge", **keys), *sweep, data=frame)
    assert {result.curve[0].metric for result in results.runs} == {metric}


def test_an_exported_model_predicts_as_scikit_learn(tmp_path):
    frame = table()
    results = rp.run(config({"name": "lasso", "params": {"alpha": 0.02}}, target="trio"), data=frame)
    rp.export(results, tmp_path / "model", data=frame)
    fit, scaler = oracle("lasso", 0.02, frame[["x", "z"]], frame.trio)
    found = rp.predict(tmp_path / "model", frame)[["p_p", "p_q", "p_r"]]
    assert_allclose(found, fit.predict_proba(scaler.transform(frame[["x", "z"]])), atol=1e-5)


@pytest.mark.parametrize("name", RATIOS)
def test_a_row_far_on_the_wrong_side(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 3))
    y = x @ [3, 1, 0] > rng.logistic(size=3000)
    x[0, 0], y[0] = 15, False
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y, fold=np.arange(3000) % 2)
    assert_as_scikit_learn(frame, name, 0.001, "y", ["x0", "x1", "x2"])


def test_a_lasso_settles_where_levels_tell_some_classes_apart():
    rng = np.random.default_rng(1)
    role, x = rng.integers(60, size=400), rng.normal(size=400)
    y = np.where(role < 30, 0, 1 + (x + rng.logistic(size=400) > 0))
    frame = pd.DataFrame({"x": x, "role": np.char.add("r", role.astype(str)), "y": np.array(list("abc"))[y]})
    alphas, frame = [0.01, 0.001, 0.0001], frame.assign(fold=np.arange(400) % 2)
    result = run(frame, {"name": "lasso", "grid": {"alpha": alphas}}, features=["x", "role"])
    chances = predictions(result).select_dtypes(float).to_numpy()
    assert np.isfinite(chances).all()
    # At the minimum, no coefficient is pulled harder than alpha, and those in use are pulled just so hard.
    model = {"name": "lasso", "params": {"alpha": alphas[-1]}}
    fitted = rp.predict(rp.run(config(model, features=["x", "role"]), data=frame), frame, data=frame)
    columns = StandardScaler().fit_transform(pd.get_dummies(frame[["x", "role"]]).astype(float))
    pulls = (np.eye(3)[y] - fitted[["p_a", "p_b", "p_c"]].to_numpy()).T @ columns / len(frame)
    assert np.abs(pulls).max() == pytest.approx(alphas[-1], rel=1e-3)
