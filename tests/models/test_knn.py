import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import column, predictions, refits, run, table, warned

from resample_pipeline.models.numerics.neighbours import _least

BOTH_PATHS = pytest.mark.parametrize("fast", [True, False])


def knn(*ks, **params):
    return {"name": "knn", "grid": {"k": list(ks)}, "params": params}


@pytest.mark.parametrize("columns", [2, 9])
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("target", ["y", "trio"])
def test_without_ties_it_is_scikit_learns(target, scale, columns):
    extra = {f"v{k}": own * (k + 1) for k, own in enumerate(np.random.default_rng(1).normal(size=(columns, 48)))}
    frame, names = table().assign(**extra), list(extra)

    def fitted(training, held):
        last = (KNeighborsRegressor if target == "y" else KNeighborsClassifier)(5)
        fit = make_pipeline(StandardScaler(with_std=scale), last).fit(training[names], training[target])
        return (fit.predict if target == "y" else fit.predict_proba)(held[names])

    result = run(frame, knn(5, scale=scale), target=target, features=names)
    assert_allclose(predictions(result).squeeze(), refits(frame, fitted), atol=1e-12)


@BOTH_PATHS
@pytest.mark.parametrize("x", [np.arange(11), np.arange(11) / 10, 2000 + np.arange(11) / 10, 1e7 + np.arange(11) / 10])
def test_tied_neighbours_share_the_weight_and_too_large_a_k_is_null(x, fast):
    result = run(pd.DataFrame({"x": x, "y": np.arange(11)}), knn(1, 10, 11), "loocv", features=["x"], fast=fast)
    assert_allclose(column(result.curve, "value"), [2 / 11, 12.1, np.nan])
    assert result.selected.params == {"k": 1}
    assert warned(result, "k=11")


@BOTH_PATHS
def test_a_tie_between_classes_costs_what_a_fair_draw_would(fast):
    frame = pd.DataFrame({"x": [0, 1, 2] * 2, "y": list("abc") * 2, "fold": [0, 0, 0, 1, 1, 1]})
    assert run(frame, knn(3), features=["x"], fast=fast).curve[0].value == pytest.approx(2 / 3)


def test_a_class_of_one_row_is_one_mistake():
    frame = pd.DataFrame({"x": [0, 1, 10, 12, 30], "y": list("aabbc")})
    assert run(frame, knn(1), "loocv", features=["x"]).curve[0].value == pytest.approx(0.2)


def test_weights_weigh_the_neighbours():
    frame = pd.DataFrame({"x": [0, 1, 3, 9], "y": [5, 10, 20, 0], "w": [1, 3, 1, 1]})
    assert predictions(run(frame, knn(2), "loocv", features=["x"], weights="w")).iloc[0, 0] == pytest.approx(12.5)


@pytest.mark.parametrize("rows", [12, 40])
@pytest.mark.parametrize("model", ["knn", "polynomial", "spline", "tree"])
def test_a_default_grid_fits_a_small_table(model, rows):
    assert np.isfinite(column(run(table(rows), model, features=["x"]).curve, "value")).all()


@pytest.mark.parametrize("columns", [1, 9])
def test_far_apart_clusters_keep_their_own_neighbours(columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, columns)) + 1e9 * (np.arange(120) % 2)[:, None]
    frame, names = table(120), [f"v{k}" for k in range(columns)]
    frame[names] = x
    ours = predictions(run(frame, {"name": "knn", "params": {"k": 3, "scale": False}}, features=names))

    def nearest(training, held_out):
        distances = np.linalg.norm(held_out[names].to_numpy()[:, None] - training[names].to_numpy(), axis=2)
        return training.y.to_numpy()[distances.argsort()[:, :3]].mean(axis=1)

    assert_allclose(ours.iloc[:, 0], refits(frame, nearest))


@pytest.mark.parametrize("width", [50, 401, 1000])
def test_the_least_of_a_wide_row_are_found_in_bundles(width):
    values = np.random.default_rng(0).integers(300, size=(40, width)).astype(float)
    values[0, -1] = -1  # in a column that is left over
    assert_allclose(np.sort(np.take_along_axis(values, _least(values, 7), axis=1)), np.sort(values)[:, :7])
