"""Levels and missing values in the tree families, LightGBM, and the tree counts that boosters share."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import Booster, LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor
from support import column, config, predictions, refits, run, table

import resample_pipeline as rp

FEATURES = ["x", "site"]
SMALL = {
    "tree": {"name": "tree", "params": {"leaves": 6}},
    "forest": {"name": "forest", "params": {"trees": 3, "node_size": 20}},
    "boosting": {"name": "boosting", "params": {"trees": 3}},
    "lightgbm": {"name": "lightgbm", "params": {"trees": 3, "min_data_per_group": 5}},
}


def untidy(rows=400, seed=0):
    """x is missing where y is large, which a mean would hide."""
    frame = table(rows, seed)
    return frame.assign(x=frame.x.mask((frame.y > 2) & (frame.index % 3 > 0)))


def held_out(frame, estimator, features, target="y"):
    def fitted(training, held):
        estimator.fit(training[features], training[target])
        return (estimator.predict if target != "trio" else estimator.predict_proba)(held[features])

    return refits(frame, fitted)


@pytest.mark.parametrize(
    ("name", "estimator", "features"),
    [
        ("tree", DecisionTreeRegressor(max_leaf_nodes=6, random_state=0), ["x", "z"]),
        ("boosting", HistGradientBoostingRegressor(max_iter=3), FEATURES),
        ("lightgbm", LGBMRegressor(n_estimators=3, min_data_per_group=5, verbose=-1, n_jobs=1), FEATURES),
    ],
)
def test_levels_and_missing_values_reach_the_library_as_they_are(name, estimator, features):
    frame = untidy()
    expected = held_out(frame.astype({"site": "category"}), estimator, features)
    assert_allclose(predictions(run(frame, SMALL[name], features=features)).squeeze(), expected)


def test_a_stump_takes_the_best_of_all_the_ways_to_part_the_levels():
    frame = table(400)
    codes = frame.site.str[1].astype(int).to_numpy()
    sides = (np.arange(1, 128)[:, None] >> codes) & 1
    least = min(frame.y.groupby(side).transform(lambda y: y - y.mean()).pow(2).mean() for side in sides)
    result = run(frame, {"name": "tree", "params": {"leaves": 2}}, features=["site"])
    assert result.curve[0].train == pytest.approx(least)


@pytest.mark.parametrize("features", [["kind"], ["kind", "x"]])
def test_a_feature_of_levels_has_its_importance_and_its_effects(features):
    frame = table(300).assign(y=lambda rows: rows.kind.map({"a": 0, "b": 3, "c": 0.5}) + rows.z / 1000)
    model, keys = {"name": "tree", "params": {"leaves": 3}}, {"features": features, "effects": True}
    result = run(frame, model, diagnostics={"importance": True}, uncertainty={"name": "bootstrap", "draws": 5}, **keys)
    importance = {row.feature: row.value for row in result.importance}
    assert importance["kind"] == pytest.approx(2 * frame.y.var(), rel=0.15)
    effects = {row.term: row.estimate for row in result.estimates if "kind" in row.term}
    assert effects == pytest.approx({"effect(kind[T.b])": 3, "effect(kind[T.c])": 0.5}, abs=0.01)


@pytest.mark.parametrize(("effect", "error"), [(0, 0.01), (3, 0.02)])
def test_many_rare_levels_are_used_only_where_they_matter(effect, error):
    rng = np.random.default_rng(0)
    frame = table(2000).assign(shop=rng.integers(200, size=2000))
    frame["y"] = np.sign(frame.x) + effect * (frame.shop % 2) + rng.normal(0, 0.1, 2000) if effect else frame.z
    frame["shop"] = "s" + frame.shop.astype(str)
    model = {"name": "tree", "params": {"leaves": 4}}
    both = run(frame, model, features=["x", "shop"]).curve[0].value
    assert both == pytest.approx(0.01 if effect else run(frame, model, features=["x"]).curve[0].value, abs=error)


@pytest.mark.parametrize("target", ["y", "label", "trio"])
@pytest.mark.parametrize("name", SMALL)
@pytest.mark.needs("scikit-learn>=1.8")  # before that, its own tree depends on the order of rows with missing values
@settings(max_examples=1, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_names_change_nothing_nor_does_row_order_where_nothing_is_random(name, target, seed):
    frame = untidy(240, seed)
    frame["site"] = frame.site.mask(frame.index % 9 == 0)
    other = frame.assign(
        site=frame.site.map(lambda site: f"g{9 - int(site[1])}", na_action="ignore"),
        label=frame.label.map({"no": "up", "yes": "down"}),
        trio=frame.trio.map({"p": "c", "q": "a", "r": "b"}),
    )
    other = other.sample(frac=1, random_state=seed) if (name, target) in [("tree", "y"), ("boosting", "y")] else other
    keys = {"target": target, "features": FEATURES, "metrics": ["mse" if target == "y" else "brier"]}
    before, after = (run(rows, SMALL[name], **keys).curve[0].value for rows in (frame, other))
    assert after == pytest.approx(before, rel=1e-6)


def test_a_forest_cut_back_is_the_forest_that_stops_there():
    """With one feature, no random draw depends on how far a tree grew."""
    frame = table(200)
    result = run(frame, {"name": "forest", "grid": {"node_size": [2, 5, 30], "trees": [3, 2]}}, features=["x"])
    forests = [RandomForestRegressor(n, min_samples_split=size, random_state=0) for size in (2, 5, 30) for n in (3, 2)]
    assert_allclose(predictions(result).T, [held_out(frame, forest, ["x"]) for forest in forests])


@pytest.mark.parametrize(
    ("target", "params"),
    [("y", {}), ("trio", {}), ("count", {"objective": "poisson"}), ("y", {"boosting_type": "dart", "drop_rate": 0.9})],
)
def test_a_count_of_lightgbms_trees_is_its_fit_of_that_many(target, params, capfd):
    frame, kind = table(200), LGBMClassifier if target == "trio" else LGBMRegressor
    model = {"name": "lightgbm", "grid": {"trees": [6, 3]}, "params": params | {"max_leaf_nodes": 3, "eta": 0.3}}
    found = predictions(run(frame, model, target=target)).filter(like="=3").squeeze()
    assert capfd.readouterr() == ("", "")
    estimator = kind(n_estimators=3, num_leaves=3, learning_rate=0.3, random_state=0, verbose=-1, n_jobs=1, **params)
    assert_allclose(found, held_out(frame, estimator, ["x", "z"], target))


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        ("lightgbm.LGBMRegressor", "y"),
        ("lightgbm.LGBMClassifier", "label"),
        ("xgboost.XGBRegressor", "y"),
        ("xgboost.XGBClassifier", "label"),
        ("xgboost.XGBClassifier", "trio"),
    ],
)
def test_a_booster_under_sklearn_gives_the_numbers_of_separate_fits(estimator, target):
    grid = {"learning_rate": [0.1, 0.5], "n_estimators": [4, 1, 2]}
    model = {"name": "sklearn", "estimator": estimator, "steps": ["sklearn.preprocessing.StandardScaler"], "grid": grid}
    shared, plain = (run(table(120), model, target=target, fast=fast) for fast in (True, False))
    assert_allclose(predictions(shared), predictions(plain), atol=1e-6)
    assert_allclose(column(shared.curve, "value"), column(plain.curve, "value"), atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        {"name": "lightgbm", "grid": {"trees": [2, 5, 9]}},
        {"name": "sklearn", "estimator": "lightgbm.LGBMRegressor", "grid": {"n_estimators": [2, 5, 9]}},
    ],
)
def test_no_tree_is_grown_or_walked_twice(model, monkeypatch):
    grown, walked, update, predict = [], [], Booster.update, Booster.predict

    def counted(booster, x, start_iteration, num_iteration, **keys):
        walked.append(num_iteration)
        return predict(booster, x, start_iteration, num_iteration, **keys)

    monkeypatch.setattr(Booster, "update", lambda booster, **keys: grown.append(update(booster, **keys)))
    monkeypatch.setattr(Booster, "predict", counted)
    run(table(120), model)
    assert len(grown) == sum(walked) == 9 * 5  # four folds, and all rows


@pytest.mark.parametrize(("rows", "leaves"), [(999, {6}), (1000, {4, 12})])
def test_few_rows_are_boosted_with_one_size_of_tree(rows, leaves):
    assert {candidate["num_leaves"] for candidate in run(table(rows), "lightgbm").candidates} == leaves


def test_a_default_grid_yields_to_a_parameter_under_another_name():
    result = run(table(60), {"name": "lightgbm", "params": {"max_leaf_nodes": 3, "eta": 0.3}})
    assert list(result.tried) == ["trees"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model.params.num_round=5", "Its size is model.grid.trees"),
        ("model.params.eta=0.1 model.grid.learning_rate=0.2", "are one parameter"),
        ("model.params.num_leafs=3", 'Did you mean "num_leaf'),
        ("model.space.output_model=a,b", "reaches outside the data"),
    ],
)
def test_lightgbms_refusals(folder, cli, words, message):
    assert message in cli("run", "small.yaml", "tracking=off", "model=lightgbm", *words.split()).refusal


def test_lightgbm_says_how_to_install_it(folder, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert "resample-pipeline[lightgbm]" in cli("run", "small.yaml", "tracking=off", "model=lightgbm").refusal


@pytest.mark.parametrize("name", SMALL)
def test_a_model_of_levels_is_exported_without_code(folder, name):
    frame, new = untidy(), pd.DataFrame({"x": [np.nan, 0, 1], "site": ["s1", "unknown", None]})
    results = rp.run(config(SMALL[name], features=FEATURES), data=frame)
    rp.export(results, "model", data=frame)
    with pytest.warns(UserWarning, match="levels that the training rows lack|missing"):
        exported, fresh = rp.predict("model", new), rp.predict(results, new, data=frame)
    assert not list(Path("model").rglob("*.pkl"))
    assert exported.prediction.notna().all()
    assert_allclose(exported.prediction, fresh.prediction)


def test_a_result_from_before_native_levels_still_reproduces(folder, cli):
    table(200).to_csv("rows.csv", index=False)
    rp.run("small.yaml", "tracking=off", "data.features=x,site", "model=tree", "model.encoding=dummies", out="out")
    saved = yaml.safe_load(Path("out/config.yaml").read_text())
    del saved["model"]["encoding"]
    Path("out/config.yaml").write_text(yaml.safe_dump(saved))
    assert cli("reproduce", "out").status == 0
    assert cli("reproduce", "out", "model.encoding=native").status != 0
