"""What must never change a number: held-out rows, names, row order and workers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import FAMILIES, FOLDS, SPLITS, column, predictions, run, run_family, table

SEEDS = st.integers(1, 10_000)
MIXED_FEATURES = {"features": ["x", "kind"], "missing": "impute"}
RANDOM = ("tree", "forest", "boosting", "lightgbm", "sklearn")
NOT_RANDOM = [name for name in FAMILIES if not name.startswith(RANDOM)]


def examples(count):
    quiet = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    return settings(max_examples=count, derandomize=True, phases=[Phase.generate], **quiet)


def untidy(rows, seed):
    """With gaps, and a level that one row has."""
    frame = table(rows, seed)
    return frame.assign(x=frame.x.mask(frame.index % 9 == 4), kind=frame.kind.mask(frame.index == 2, "A"))


def first_split(result):
    held_out = result.tables["predictions"]()
    return held_out.row[held_out.fold == 0].to_numpy() - 1, (held_out.fold == 0).to_numpy()


def tolerance(family):
    return {"rtol": 1e-3, "atol": 1e-4} if family == "lasso" else {"rtol": 1e-6, "atol": 1e-6}


@pytest.mark.parametrize("scheme", SPLITS)
@pytest.mark.parametrize("family", FAMILIES)
@examples(1)
@given(SEEDS)
def test_a_prediction_owes_nothing_to_held_out_targets_or_other_held_out_rows(family, scheme, seed):
    (resampling, roles), target = SPLITS[scheme], FAMILIES[family][0]
    if scheme in ("holdout", "kfold", "group_kfold"):
        resampling = resampling | {"stratify": False}  # or the split itself would follow the classes
    frame = table(14 if scheme == "loocv" else 48, seed)
    before = run_family(frame, family, resampling, **roles)
    rows, in_split = first_split(before)
    changed = frame.copy()
    flipped = frame.label.map({"no": "yes", "yes": "no"})
    changed.loc[rows, target] = (flipped if target == "label" else frame[target] + 20)[rows]
    changed.loc[rows[1:], ["x", "z"]] = 3 * frame.loc[rows[1:], ["x", "z"]] + 1
    after = run_family(changed, family, resampling, **roles)
    assert_allclose(predictions(after)[in_split].iloc[0], predictions(before)[in_split].iloc[0], **tolerance(family))


@pytest.mark.parametrize("formula", [None, "{} ~ poly(x, 2) + scale(w) + I(z > median(z))"])
@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "qda"])
@examples(1)
@given(SEEDS)
def test_fills_levels_and_a_formulas_scales_come_from_training_rows(family, formula, seed):
    frame = untidy(48, seed)
    keys = {"formula": formula.format(FAMILIES[family][0]), "target": None} if formula else MIXED_FEATURES
    others = (frame.fold == 0) & (frame.index != 4)  # row 4 has a gap
    changed = frame.assign(kind=frame.kind.mask(others, "B"), **{c: frame[c] + 5 * others for c in "xzw"})
    before, after = (run_family(own, family, **keys | {"missing": "impute"}) for own in (frame, changed))
    assert_allclose(predictions(after).loc[4], predictions(before).loc[4], **tolerance(family))


def test_sklearn_steps_get_no_exception_under_leave_one_out():
    frame = table(14)
    alone = frame.assign(fold=frame.index)
    assert_allclose(
        predictions(run_family(frame, "sklearn", {"name": "loocv"})), predictions(run_family(alone, "sklearn"))
    )


@pytest.mark.parametrize("family", ["polynomial", "ridge", "lasso", "knn"])
def test_a_test_set_has_no_say_in_the_curve_or_the_grid(family):
    frame, keys = table(), {"assessment": {"method": "test", "fraction": 0.25}}
    before = run(frame, family, {"name": "kfold", "k": 3}, weights="w", **keys)
    rows = predictions(before, "test_predictions").index
    frame.loc[rows, ["x", "y", "w"]] *= 30
    after = run(frame, family, {"name": "kfold", "k": 3}, weights="w", **keys)
    assert_allclose(column(after.curve, "value"), column(before.curve, "value"), rtol=1e-6)
    assert_allclose(column(after.fits, "sigma"), column(before.fits, "sigma"))


@pytest.mark.parametrize("roles", [{}, {"group": "site"}], ids=["rows", "groups"])
@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "qda"])
@examples(1)
@given(SEEDS)
def test_names_of_columns_levels_classes_and_groups_change_nothing(family, roles, seed):
    frame = untidy(48, seed)
    renamed = frame.assign(
        kind=frame.kind.map({"A": "zz", "a": "m", "b": "c", "c": "k"}),
        label=frame.label.map({"no": "up", "yes": "down"}),
        site=frame.site.map(lambda name: f"g{9 - int(name[1])}"),
    ).rename(columns={"x": "the width", "kind": "a"})
    keys = roles | {"missing": "impute"}
    if FAMILIES[family][0] == "label":
        keys["metrics"] = ["error_rate", "brier", "auc", "balanced_error"]
    before = run_family(frame, family, {"name": "kfold", "k": 3}, features=["x", "kind"], **keys)
    after = run_family(renamed, family, {"name": "kfold", "k": 3}, features=["the width", "a"], **keys)
    for name in ("value", "se"):
        assert_allclose(column(after.curve, name), column(before.curve, name), **tolerance(family))


@pytest.mark.parametrize("family", ["logistic", "lda", "qda", "knn-classes", "tree-classes", "boosting-classes"])
@examples(2)
@given(SEEDS)
def test_names_of_three_classes_change_nothing(family, seed):
    frame, keys = table(60, seed), {"target": "trio", "metrics": ["error_rate", "brier", "auc"]}
    renamed = frame.assign(trio=frame.trio.map({"p": "c", "q": "a", "r": "b"}))
    before, after = (run_family(own, family, {"name": "kfold", "k": 3}, **keys) for own in (frame, renamed))
    assert_allclose(column(after.curve, "value"), column(before.curve, "value"), atol=1e-6)


@pytest.mark.parametrize("scheme", ["loocv", "time_series", "predefined"])
@pytest.mark.parametrize("family", NOT_RANDOM)
@examples(1)
@given(SEEDS)
def test_row_order_changes_nothing_where_nothing_is_random(family, scheme, seed):
    frame, (resampling, roles) = table(36, seed), SPLITS[scheme]
    frame["x"] = frame.x.round(1)
    features = ["x", "z"] if family == "qda" else ["x", "kind"]
    before, after = (
        run_family(own, family, resampling, features=features, **roles)
        for own in (frame, frame.sample(frac=1, random_state=seed))
    )
    for name in ("value", "se", "fold_mean", "train"):
        assert_allclose(column(after.curve, name), column(before.curve, name), **tolerance(family))


@pytest.mark.parametrize(
    ("family", "resampling", "keys"),
    [
        ("polynomial", {"name": "kfold", "k": 4, "repeats": 400}, {"assessment": {"method": "nested"}}),
        ("forest", FOLDS, {"seeds": [0, 1]}),
        ("knn", {"name": "out_of_bag", "draws": 20}, {"assessment": {"method": "bbc"}}),
        ("logistic", {"name": "bootstrap", "draws": 3000}, {"seeds": [3, 4]}),
        ("linear", {"name": "pseudo_bayes", "draws": 9000}, {}),
    ],
)
def test_workers_change_nothing(family, resampling, keys):
    one, three = (run_family(table(200), family, resampling, workers=workers, **keys) for workers in (1, 3))
    assert (one.curve, one.assessment, one.estimates) == (three.curve, three.assessment, three.estimates)


def test_index_labels_change_nothing():
    frame, resampling = table(), {"name": "bootstrap", "draws": 20}
    keys = {"statistics": {"own": lambda rows: rows.y.mean()}}
    labelled = frame.set_axis(pd.Index(np.arange(48) % 5))
    assert run(labelled, "linear", resampling, **keys).estimates == run(frame, "linear", resampling, **keys).estimates


@pytest.mark.parametrize(
    ("name", "labels"), [("trio", {"p": "z", "q": "a", "r": "b"}), ("kind", {"a": "z", "b": "a", "c": "b"})]
)
def test_names_change_nothing_under_separation(name, labels):
    frame = table(60).assign(trio=lambda f: pd.qcut(f.x, 3, labels=list("pqr")).astype(str))
    keys = {"target": "trio", "features": ["x", "z", "kind"], "metrics": ["brier", "error_rate"]}
    before, after = (run(own, "logistic", **keys) for own in (frame, frame.assign(**{name: frame[name].map(labels)})))
    assert_allclose(column(after.curve, "value"), column(before.curve, "value"), rtol=1e-4)
