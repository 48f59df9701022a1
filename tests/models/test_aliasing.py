"""Where training rows leave a prediction open, the names of levels do not decide it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import FAMILIES, FOLDS, by_term, predictions, run, table

MODELS = {name: FAMILIES[name] for name in ["linear", "polynomial", "spline", "poisson", "logistic", "lda"]}
MODELS["multinomial"] = ("trio", "logistic")
FORMULAS = ["shop * size", "shop * x", "shop * size + z", "shop * size * x", "shop:size", "shop / size", "shop / x"]


def villages(order):
    """Four regions of villages, of which those from 20 on have one row each. `order` renames them."""
    frame, rng = table(200), np.random.default_rng(0)
    village = np.where(frame.index < 8, 20 + frame.index, rng.integers(20, size=200))
    names = np.char.add("v", np.array(order)[village].astype(str))
    return frame.assign(village=names, region=np.array(list("nesw"))[village % 4], height=village**0.5)


@pytest.mark.parametrize("fast", [True, False])
def test_a_new_village_takes_its_regions_mean(fast):
    frame = villages(range(28))
    found = predictions(run(frame, features=["region", "village"], fast=fast)).squeeze()
    for row in frame[:8].itertuples():
        others = frame[(frame.fold != row.fold) & (frame.region == row.region)]
        assert found[row.Index] == pytest.approx(others.y.mean())


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.permutations(range(28)),
    st.sampled_from(["linear", "poisson", "logistic", "multinomial", "lda"]),
    st.permutations(["x", "region", "height", "village"]),
)
def test_names_do_not_choose_among_levels_that_other_columns_determine(order, name, features):
    target, model = MODELS[name]
    keys = {"target": target, "features": features, "weights": None if name == "lda" else "w"}
    first, second = run(villages(range(28)), model, fast=False, **keys), run(villages(order), model, **keys)
    assert_allclose(predictions(first).select_dtypes(float), predictions(second).select_dtypes(float), atol=1e-5)


def shops(shop_order=range(5), size_order=range(3)):
    """Each of rows 0 to 2 is alone in its cell, and shop 4 has only rows 3 and 4. The orders rename the levels."""
    frame, rng = table(240), np.random.default_rng(1)
    shop, size = rng.integers(4, size=240), rng.integers(3, size=240)
    size = np.where(size == shop, (size + 1) % 3, size)
    shop[:5], size[:5] = [0, 1, 2, 4, 4], [0, 1, 2, 0, 1]
    frame = frame.assign(y=frame.y + shop * size + shop * frame.x, fold=frame.index % 5)
    names = {"shop": np.array(shop_order)[shop], "size": np.array(size_order)[size]}
    return frame.assign(**{key: np.char.add(key, codes.astype(str)) for key, codes in names.items()})


@pytest.mark.parametrize("fast", [True, False])
def test_an_empty_cell_takes_the_main_effects(fast):
    """Of the cells' means, each weighed by the product of its levels' shares."""
    frame = shops().drop([3, 4]).reset_index(drop=True)
    found = predictions(run(frame, formula="y ~ shop * size", target=None, features=None, fast=fast)).squeeze()
    for row in range(3):
        others = frame[frame.fold != frame.fold[row]]
        cells = others.groupby(["shop", "size"], as_index=False).y.mean()
        weights = cells.shop.map(others.shop.value_counts()) * cells["size"].map(others["size"].value_counts())
        additive = smf.wls("y ~ shop + size", cells, weights=weights).fit()
        assert found[row] == pytest.approx(additive.predict(frame.loc[[row]]).item())


@pytest.mark.parametrize("fast", [True, False])
def test_a_level_of_one_row_takes_the_average_slope(fast):
    frame = shops()
    found = predictions(run(frame, formula="y ~ shop * x", target=None, features=None, fast=fast)).squeeze()
    others = frame[(frame.fold != 3) & (frame.shop != "shop4")].groupby("shop")
    slopes = pd.Series({shop: np.polyfit(rows.x, rows.y, 1)[0] for shop, rows in others})
    slope = np.average(slopes, weights=others.size())
    assert found[3] == pytest.approx(frame.y[4] + slope * (frame.x[3] - frame.x[4]))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.permutations(range(5)), st.permutations(range(3)), st.sampled_from(list(MODELS)), st.sampled_from(FORMULAS))
def test_names_do_not_fill_an_interactions_empty_cells(shop_order, size_order, name, terms):
    target, model = MODELS[name]
    keys = {"formula": f"{target} ~ {terms}", "target": None, "features": None}
    keys |= {"weights": None if name == "lda" else "w"}
    first = run(shops(), model, FOLDS, fast=False, **keys)
    second = run(shops(shop_order, size_order), model, FOLDS, **keys)
    assert_allclose(predictions(first).select_dtypes(float), predictions(second).select_dtypes(float), atol=1e-5)


@pytest.mark.parametrize("scheme", [FOLDS, "loocv"])
@pytest.mark.parametrize("terms", FORMULAS)
def test_nor_do_they_beside_absorbed_effects(terms, scheme):
    data = {"formula": f"y ~ {terms}", "absorb": ["site"]}
    first = run(shops(), "linear", scheme, data=data, fast=False)
    second = run(shops([4, 2, 0, 1, 3], [2, 0, 1]), "linear", scheme, data=data)
    assert_allclose(predictions(first), predictions(second), atol=1e-6)


def estimates(frame, formula, model="linear", at=None, **data):
    scheme = {"name": "bootstrap", "draws": 20}
    result = run(frame, model, scheme, data={"formula": formula} | data, effects=True, at=at or {})
    return {term: row.estimate for term, row in by_term(result).items()}


@pytest.mark.parametrize("labels", [(0, 1), ("a", "b"), ("b", "a")])
def test_an_absorbed_feature_has_no_effect_through_its_interaction(labels):
    frame = table(240).assign(state=lambda f: f.index % 8, post=lambda f: f.index // 120)
    frame["treated"] = np.take(labels, frame.state // 4)
    at = {"moved": {"treated": labels[1]}, "kept": {"post": 1}}
    found = estimates(frame, "y ~ treated * post + x", at=at, absorb=["state"])
    assert [term for term in found if found[term] is None and not term.startswith("treated")] == [
        "effect(treated)" if 0 in labels else "effect(treated[T.b])",
        "moved",
    ]
    dummies = smf.ols("y ~ C(state) + post + post:I(state // 4) + x", frame).fit()
    after, before = (dummies.predict(frame.assign(post=post)).mean() for post in (1, 0))
    assert [found["kept"], found["effect(post)"]] == pytest.approx([after, after - before])


@pytest.mark.parametrize("name", ["linear", "poisson"])
@pytest.mark.parametrize("order", [range(5), [4, 2, 0, 1, 3], [1, 0, 4, 3, 2]])
def test_a_point_in_an_empty_cell_is_null(name, order):
    frame, target = shops(order).assign(count=lambda f: f["count"] + 1), MODELS[name][0]
    at = {size: {"shop": f"shop{order[4]}", "size": size} for size in ("size1", "size2")}
    found = estimates(frame, f"{target} ~ shop * size", name, at)
    assert found["size1"] == pytest.approx(frame[target][4])
    assert found["size2"] is None
    assert found["effect(size[T.size2])"] is not None  # only two rows would move to that cell


def test_a_dropped_copy_or_power_leaves_a_features_effect():
    frame = table().assign(copy=lambda f: 2 * f.x, z=lambda f: 1 + f.index % 3)
    found = estimates(frame, "y ~ x + copy + z", {"name": "polynomial", "params": {"degree": 3}})
    assert [found[f"effect({name})"] is None for name in ("x", "copy", "z")] == [False, True, False]
