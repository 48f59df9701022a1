"""Selecting a point, and assessing the selection."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import column, predictions, refits, run, table, warned

XZ = ["x", "z"]
DEGREES = {"name": "polynomial", "grid": {"degree": [0, 1, 2, 3]}}
ALPHAS = [0.1, 3, 10, 30]


@pytest.mark.parametrize(
    ("name", "key", "values", "simplest"),
    [
        ("ridge", "alpha", [1, 100, 0.01], 100),
        ("lasso", "alpha", [0.01, 0.1, 0.001], 0.1),
        ("knn", "k", [20, 30, 15], 30),
        ("polynomial", "degree", [2, 0, 1], 0),
        ("spline", "df", [2, 1, 3], 1),
    ],
)
def test_on_noise_one_se_picks_the_least_flexible_point(name, key, values, simplest):
    result = run(table(60), {"name": name, "grid": {key: values}}, "loocv", features=["w"], select="one_se")
    assert result.selected.params == {key: simplest}


def test_one_se_reads_an_unknown_grid_as_listed():
    model = {"name": "sklearn", "estimator": "sklearn.linear_model.Ridge", "grid": {"alpha": [2, 1, 3]}}
    assert run(table(), model, select="one_se").selected.params == {"alpha": 2}


@pytest.mark.parametrize(("metric", "sign"), [("mse", 1), ("r2", -1), ("rmse", 1)])
def test_the_rules_follow_the_reported_curve(metric, sign):
    frame, ks = table(80), list(range(1, 60))
    result = run(frame, {"name": "knn", "grid": {"k": ks}}, metrics=[metric], select="one_se")
    values, se = sign * column(result.curve, "value"), column(result.curve, "se")
    assert result.selected.by_rule["min"] == {"k": ks[values.argmin()]}
    assert result.selected.params == {"k": max(np.array(ks)[values <= values.min() + se[values.argmin()]])}


def test_nested_is_scikit_learns_search_inside_each_fold():
    def searched(training, held):
        grid, folds = {"ridge__alpha": ALPHAS}, PredefinedSplit(training.fold)
        search = GridSearchCV(
            make_pipeline(StandardScaler(), Ridge()), grid, cv=folds, scoring="neg_mean_squared_error"
        )
        return search.fit(training[XZ].to_numpy(), training.y).predict(held[XZ].to_numpy())

    frame = table()
    result = run(frame, {"name": "ridge", "grid": {"alpha": ALPHAS}}, assessment={"method": "nested"})
    assert result.assessment.value == pytest.approx(np.mean((refits(frame, searched) - frame.y) ** 2))


@pytest.mark.parametrize(("role", "unit"), [("group", "site"), ("time", "day")])
def test_nested_keeps_units_whole_at_both_levels(role, unit):
    frame = table(72)

    def errors(rows, own, degree):
        held = rows[unit] == own
        return (np.polyval(np.polyfit(rows.x[~held], rows.y[~held], degree), rows.x[held]) - rows.y[held]) ** 2

    def selected(rows):
        return np.argmin([sum(errors(rows, own, degree).sum() for own in set(rows[unit])) for degree in range(3)])

    expected = pd.concat(errors(frame, own, selected(frame[frame[unit] != own])) for own in set(frame[unit])).mean()
    model = {"name": "polynomial", "grid": {"degree": [0, 1, 2]}}
    result = run(frame, model, "loocv", features=["x"], assessment={"method": "nested"}, **{role: unit})
    assert result.assessment.value == pytest.approx(expected)


def test_bbc_is_a_plain_bootstrap_of_the_held_out_losses():
    frame, rng = table(60), np.random.default_rng(0)
    result = run(frame, {"name": "knn", "grid": {"k": [2, 3, 5, 8, 12]}}, assessment={"method": "bbc"})
    losses = predictions(result).sub(frame.y, axis=0).to_numpy() ** 2
    counts = rng.multinomial(60, np.full(60, 1 / 60), 20_000)
    picks = (counts @ losses).argmin(axis=1)
    assert result.assessment.value == pytest.approx(losses.T[picks].mean(axis=1, where=counts == 0).mean(), rel=0.01)
    assert_allclose(column(result.curve, "chosen"), np.bincount(picks) / 20_000, atol=0.05)


def test_on_noise_nested_is_honest_and_bbc_removes_four_fifths_of_the_optimism():
    """The classes are fair coins, so every model's true error is one half."""
    model, resampling = {"name": "knn", "grid": {"k": "range(1, 101)"}}, {"name": "kfold", "k": 4, "stratify": False}
    best, bbc, nested = [], [], []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame({"x": rng.normal(size=180), "z": rng.normal(size=180), "y": rng.integers(2, size=180)})
        result = run(frame, model, resampling, assessment={"method": "bbc"})
        best.append(column(result.curve, "value").min())
        bbc.append(result.assessment.value)
        if seed < 30:
            nested.append(run(frame, model, resampling, assessment={"method": "nested"}).assessment.value)
    assert np.mean(best) < 0.46
    assert np.mean(nested) > 0.5 - 2 * stats.sem(nested)
    assert 0.5 - np.mean(bbc) < (0.5 - np.mean(best)) / 5


def assert_scored_once(result, training, test):
    alone = run(training, DEGREES, "loocv", features=["x"])
    assert_allclose(column(result.curve, "value"), column(alone.curve, "value"))
    fit = np.polyfit(training.x, training.y, result.selected.params["degree"])
    losses = (np.polyval(fit, test.x) - test.y) ** 2
    assert (result.assessment.method, result.assessment.value) == ("test", pytest.approx(losses.mean()))
    assert result.assessment.ci_high == pytest.approx(stats.norm.ppf(0.975, losses.mean(), stats.sem(losses)))


def test_a_test_set_by_fraction():
    frame = table(60)
    result = run(frame, DEGREES, "loocv", features=["x"], assessment={"fraction": 0.25})
    rows = predictions(result, "test_predictions").index
    assert len(rows) == 15
    assert_scored_once(result, frame.drop(rows), frame.loc[rows])


def test_a_test_set_by_path(tmp_path):
    table(20, seed=1).to_csv(path := tmp_path / "test.csv", index=False)
    result = run(table(), DEGREES, "loocv", features=["x"], assessment={"path": str(path)})
    assert_scored_once(result, table(), table(20, seed=1))


def test_a_test_set_is_whole_groups_or_the_last_times():
    frame, keys = table(), {"assessment": {"fraction": 0.25}}
    by_group, by_time = (
        frame.loc[predictions(run(frame, DEGREES, "loocv", **keys | role), "test_predictions").index]
        for role in ({"group": "site"}, {"time": "day"})
    )
    assert list(by_group.site.value_counts()) == [6, 6]
    assert sorted(by_time.day) == [9] * 4 + [10] * 4 + [11] * 4


def test_a_test_set_in_time_keeps_the_gap_and_window():
    frame, resampling = table(), {"name": "time_series", "initial": 4, "gap": 2, "window": 3}
    result = run(frame, "baseline", resampling, time="day", assessment={"fraction": 0.25})
    assert_allclose(predictions(result, "test_predictions"), frame.y[frame.day.between(4, 6)].mean())


def test_an_undefined_test_score_is_explained(tmp_path):
    table().query("label == 'no'").to_csv(path := tmp_path / "test.csv", index=False)
    result = run(table(seed=1), "logistic", target="label", metrics=["auc"], assessment={"path": str(path)})
    assert result.assessment.value is None
    assert warned(result, "auc", "test")
