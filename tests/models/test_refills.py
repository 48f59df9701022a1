"""Rare levels and missing values stay on the fast path, and give the numbers of plain refits."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import FOLDS, SPLITS, column, predictions, run, table

from resample_pipeline.models.model import Model

MODELS = {
    "linear": ("y", "linear"),
    "poisson": ("count", "poisson"),
    "logistic": ("label", "logistic"),
    "multinomial": ("trio", "logistic"),
    "lda": ("trio", "lda"),
    "ridge": ("y", {"name": "ridge", "grid": {"alpha": [0.1, 10]}}),
    "elastic_net": ("y", {"name": "elastic_net", "grid": {"alpha": [0.01, 0.3]}}),
    "ridge-classes": ("trio", {"name": "ridge", "params": {"alpha": 0.01}}),
    "lasso-classes": ("label", {"name": "lasso", "params": {"alpha": 0.01}}),
}
FEATURES = ["x", "z", "kind", "rare", "flag"]


def messy(rows=120):
    """x is often missing and z seldom. The reference level of `rare` has one row, as has another, and as has `flag`."""
    frame = table(rows)
    place = frame.index
    return frame.assign(
        x=frame.x.mask(place % 9 == 0),
        z=frame.z.mask(place == 7),
        kind=frame.kind.mask(place % 10 == 3),
        rare=np.select([place == 4, place == 9, place % 2 == 0], ["a", "d", "b"], "c"),
        flag=1.0 * (place == 14),
    )


def both_ways(frame, name, resampling, monkeypatch, **keys):
    """The result, that by refits, and how many splits the first refitted."""
    (target, model), learned, learn = MODELS[name], [], Model._learn
    keys = {"target": target, "features": FEATURES, "missing": "indicate"} | keys
    with monkeypatch.context() as patch:
        patch.setattr(Model, "_learn", lambda *arguments: learned.append(1) or learn(*arguments))
        fast = run(frame, model, resampling, **keys)
    return fast, run(frame, model, resampling, fast=False, **keys), len(learned)


def assert_same(fast, plain):
    assert_allclose(predictions(fast).select_dtypes(float), predictions(plain).select_dtypes(float), atol=1e-5)
    assert_allclose(column(fast.curve, "train"), column(plain.curve, "train"), atol=1e-6)
    assert {frozenset(text.replace(",", "").replace(":", "").replace(".", "").split()) for text in fast.warnings} == {
        frozenset(text.replace(",", "").replace(":", "").replace(".", "").split()) for text in plain.warnings
    }


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        (name, keys)
        for name in MODELS
        for keys in [{}, {"weights": "w"}, {"missing": "impute"}, {"missing": "drop"}]
        if not (name == "lda" and "weights" in keys)
    ],
    ids=str,
)
def test_no_fold_is_refitted(name, keys, monkeypatch):
    features = FEATURES[:-1] if MODELS[name][1] in ("logistic", "poisson") else FEATURES  # the flag would separate
    fast, plain, refitted = both_ways(messy(), name, FOLDS, monkeypatch, features=features, **keys)
    assert_same(fast, plain)
    assert refitted == 0


@pytest.mark.parametrize("scheme", ["loocv", "time_series", "out_of_bag", "group_kfold"])
@pytest.mark.parametrize("name", ["linear", "logistic", "lda", "ridge", "lasso-classes"])
def test_other_schemes(name, scheme, monkeypatch):
    resampling, roles = SPLITS[scheme]
    fast, plain, refitted = both_ways(messy(48), name, resampling, monkeypatch, features=["x", "rare"], **roles)
    assert_same(fast, plain)
    assert refitted <= 2


@pytest.mark.parametrize("formula", ["y ~ x + kind + rare * w", "y ~ x * w + rare", "y ~ x + rare + offset(w)"])
def test_formulas(formula, monkeypatch):
    assert_same(*both_ways(messy(), "linear", FOLDS, monkeypatch, formula=formula, target=None, features=None)[:2])


def test_a_count_that_is_seldom_above_0_may_separate_the_classes(monkeypatch):
    frame = table(120)
    frame["boats"] = (frame.label == frame.label[0]) * (frame.index % 7 == 0) * (1 + frame.index % 3)
    fast, plain, refitted = both_ways(frame, "logistic", FOLDS, monkeypatch, features=["x", "z", "boats"])
    assert_same(fast, plain)
    assert any("Separation in some or all fits, by boats:" in text for text in fast.warnings)
    assert refitted == 0


@pytest.mark.parametrize("far", [1, 1e9], ids=["plain", "outlier"])
@pytest.mark.parametrize("name", ["logistic", "poisson"])
def test_a_fold_that_holds_out_all_that_separates_has_a_maximum(name, far, monkeypatch):
    frame = table(120)
    alike = frame.index[(frame.fold == 0) & (frame.label == frame.label[0])][:3]
    frame["rare"] = np.where(frame.index.isin(alike), "c", np.where(frame.index % 2, "a", "b"))
    frame.loc[alike, "count"] = 0
    frame.loc[frame.index[(frame.fold == 1) & (frame["count"] == 0)][0], "x"] *= far
    fast, plain, _ = both_ways(frame, name, FOLDS, monkeypatch, features=["x", "z", "rare"])
    assert_same(fast, plain)
    assert any("Separation in some or all fits" in text for text in fast.warnings)


def test_a_count_that_is_fitted_exactly_is_no_separation(monkeypatch):
    frame = table(120)
    none, some = frame.index[frame["count"] == 0][0], frame.index[frame["count"] > 0][0]
    frame["rare"] = np.select([frame.index == none, frame.index == some], ["none", "some"], "a")
    fast, plain, _ = both_ways(frame, "poisson", FOLDS, monkeypatch, features=["x", "rare"])
    assert_same(fast, plain)
    assert any("by rare[T.none]:" in text for text in fast.warnings)


@pytest.mark.parametrize("name", ["logistic", "poisson"])
def test_many_columns_mend_the_hessian_of_all_rows(name, monkeypatch):
    frame, rng = table(400), np.random.default_rng(0)
    frame["town"] = np.char.add("town ", (rng.zipf(1.4, len(frame)) % 25).astype(str))
    fast, plain, refitted = both_ways(frame, name, FOLDS, monkeypatch, features=["x", "z", "town"], weights="w")
    assert_same(fast, plain)
    assert refitted == 0


def test_lda_on_a_fold_that_lacks_a_class(monkeypatch):
    frame = messy().assign(trio=lambda f: f.trio.astype(str).mask(f.index.isin(f.index[f.fold == 0][:3]), "seldom"))
    fast, plain, refitted = both_ways(frame, "lda", FOLDS, monkeypatch, features=["x", "rare"])
    assert_same(fast, plain)
    assert refitted == 1


def test_columns_that_are_missing_together_or_nested(monkeypatch):
    frame = messy().assign(z=lambda f: f.z.mask(f.x.isna()), flag=lambda f: f.rare.replace({"b": "c"}))
    fast, plain, refitted = both_ways(frame, "linear", FOLDS, monkeypatch)
    assert_same(fast, plain)
    assert refitted == 0


@settings(max_examples=16, deadline=None, derandomize=True)
@given(st.sampled_from(list(MODELS)), st.integers(0, 1000))
def test_a_fold_owes_nothing_to_its_other_rows_or_its_targets(name, seed):
    frame, (target, model), rng = messy(), MODELS[name], np.random.default_rng(seed)
    changed, held_out = frame.copy(), frame.index[frame.fold == 0]
    changed.loc[held_out, target] = rng.permutation(frame[target][held_out].to_numpy())
    changed.loc[held_out[5:], "x"] = rng.choice([np.nan, 3, 5], len(held_out) - 5)
    changed.loc[held_out[5:], "kind"] = rng.choice(["a", "new", None], len(held_out) - 5)
    keys = {"target": target, "features": FEATURES[:-1], "missing": "indicate"}
    first, second = (predictions(run(rows, model, **keys)).select_dtypes(float) for rows in (frame, changed))
    assert_allclose(first.loc[held_out[:5]], second.loc[held_out[:5]], atol=1e-6)
