"""Classes and counts beside a feature of many levels: the fit to its codes is the fit to its dummies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import FOLDS, column, config, predictions, run, table, warned

import resample_pipeline as rp
from resample_pipeline.models.regression import absorbed

MODELS = {
    "logistic": "logistic",
    "curved": {"name": "logistic", "grid": {"degree": [1, 2]}},
    "ridge": {"name": "ridge", "grid": {"alpha": [0.001, 0.3, 0.01]}},
}
SHOPS = np.random.default_rng(0).zipf(1.4, 200) % 30
FRAME = table(200).assign(shop=[f"s{code}" for code in SHOPS])


def keep_as_codes(monkeypatch):
    monkeypatch.setattr(absorbed, "MANY_LEVELS", 10)
    monkeypatch.setattr(absorbed, "MANY_REPORTED_LEVELS", 10)
    monkeypatch.setattr(absorbed, "MANY_DUMMY_CELLS", 0)


@pytest.mark.parametrize(
    "keys",
    [
        {"target": "label"},
        {"target": "label", "positive": "no", "weights": "w"},
        {"target": "trio"},
        {"target": "trio", "weights": "w", "features": ["shop"]},
    ],
    ids=str,
)
@pytest.mark.parametrize("name", MODELS)
def test_held_out_probabilities_are_those_of_dummies(name, keys, monkeypatch):
    keys = {"features": ["x", "kind", "shop"], "metrics": ["brier"]} | keys
    dummies = run(FRAME, MODELS[name], FOLDS, **keys)
    keep_as_codes(monkeypatch)
    codes = run(FRAME, MODELS[name], FOLDS, **keys)
    assert warned(codes, '"shop" has')
    assert warned(codes, "separation") == (name != "ridge")
    assert_allclose(predictions(codes), predictions(dummies), atol=1e-4)
    assert_allclose(column(codes.curve, "train"), column(dummies.curve, "train"), atol=1e-6)


@pytest.mark.parametrize("size", [1, 1e5])
@pytest.mark.parametrize("keys", [{}, {"weights": "w"}, {"exposure": "people"}], ids=str)
def test_held_out_counts_are_those_of_dummies(keys, size, monkeypatch):
    frame = FRAME.assign(count=size * FRAME["count"] * (FRAME.shop != "s3"), people=1e6 * FRAME.w)
    given = config("poisson", data=keys | {"target": "count", "features": ["x", "kind", "shop"]})
    dummies = rp.run(given, data=frame).runs[0]
    keep_as_codes(monkeypatch)
    codes = rp.run(given, data=frame).runs[0]
    assert warned(codes, '"shop" has')
    assert warned(codes, "separation")
    assert_allclose(predictions(codes), predictions(dummies), rtol=1e-4, atol=1e-4 * size)


@pytest.mark.parametrize(("model", "target"), [("logistic", "label"), ("poisson", "count")])
def test_levels_that_separate_nothing_keep_their_coefficients(model, target, monkeypatch):
    keep_as_codes(monkeypatch)
    frame = table(600).assign(shop=np.resize(list("abcdefghijkl"), 600))
    result = run(frame, model, FOLDS, target=target, features=["shop"])
    assert len(result.estimates) == 12


def test_an_offset_is_heeded(monkeypatch):
    keys = {"formula": "label ~ x + shop + offset(w)", "target": None, "features": None}
    dummies = run(FRAME, "logistic", FOLDS, **keys)
    keep_as_codes(monkeypatch)
    assert_allclose(predictions(run(FRAME, "logistic", FOLDS, **keys)), predictions(dummies), atol=1e-4)


@pytest.mark.parametrize("name", ["logistic", "ridge"])
def test_a_fold_that_trains_on_one_class_predicts_it(name, monkeypatch):
    keep_as_codes(monkeypatch)
    frame = FRAME.assign(label=FRAME.label.where(FRAME.fold == 0, "no"))
    result = run(frame, MODELS[name], FOLDS, target="label", features=["x", "shop"])
    assert (predictions(result)[frame.fold == 0] == 0).all(axis=None)


def test_standard_errors_are_refused_by_the_features_name(monkeypatch):
    keep_as_codes(monkeypatch)
    with pytest.raises(rp.ResampleError, match="separation by shop"):
        run(FRAME, "logistic", "bootstrap", target="label", features=["x", "shop"])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("model", ["logistic", {"name": "ridge", "params": {"alpha": 0.01}}], ids=str)
def test_an_exported_model_predicts_as_dummies_do(model, monkeypatch, tmp_path):
    given, new = config(model, target="trio", features=["x", "shop"]), FRAME[:20].replace({"shop": {"s1": "new"}})
    expected = rp.predict(rp.run(given, data=FRAME), new, data=FRAME)
    keep_as_codes(monkeypatch)
    rp.export(rp.run(given, data=FRAME), tmp_path / "model", data=FRAME)
    columns = ["p_p", "p_q", "p_r"]
    assert_allclose(rp.predict(tmp_path / "model", new)[columns], expected[columns], atol=1e-4)
