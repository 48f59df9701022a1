"""A search: its trials, its numbers against scikit-learn's, and what is shown of it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from support import config, run, table

import resample_pipeline as rp
from resample_pipeline.config.compose import compose
from resample_pipeline.models.search import draw_trials
from resample_pipeline.output import plots
from resample_pipeline.output.tables import job_sheets
from resample_pipeline.tracking.series import metrics_of

SPACE = {"learning_rate": "loguniform(0.01, 0.3)", "min_samples_leaf": "randint(2, 9)"}
BOOSTING = {"name": "boosting", "space": SPACE, "trials": 4, "grid": {"trees": [1, 3]}}
RIDGE = ["small.yaml", "tracking=off", "model=ridge", "model.space.alpha=loguniform(0.01,10)", "model.trials=5"]


@pytest.fixture(scope="module")
def searched():
    return rp.run(config(BOOSTING), data=table())


def test_trials_follow_their_distributions_more_evenly_than_chance():
    space = {"a": "uniform(2, 5)", "b": "loguniform(0.001, 10)", "c": "randint(4, 8)", "d": ["p", None]}
    trials = pd.DataFrame(draw_trials(space, 64, seed=0))
    assert stats.kstest(trials["a"], stats.uniform(2, 3).cdf).statistic < 0.02
    assert stats.kstest(trials["b"], stats.loguniform(0.001, 10).cdf).statistic < 0.02
    assert trials["c"].value_counts().to_dict() == dict.fromkeys(range(4, 8), 16)
    assert trials["d"].isna().sum() == 32


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.integers(1, 30), st.floats(1e-9, 1e9), st.floats(1e-3, 1e3))
def test_more_trials_add_to_the_earlier_ones_whatever_the_order_of_keys(seed, count, low, ratio):
    high = low * (1 + ratio)
    space = {"a": f"uniform({low}, {high})", "b": f"loguniform({low}, {high})"}
    trials = draw_trials(space, count, seed)
    assert trials == draw_trials(dict(reversed(space.items())), 40, seed)[:count]
    assert all(low <= value <= high for trial in trials for value in trial.values())


def test_a_small_space_has_no_trial_twice():
    trials = draw_trials({"a": [1, 2], "b": "randint(0, 3)"}, 20, seed=0)
    assert sorted((trial["a"], trial["b"]) for trial in trials) == [(a, b) for a in (1, 2) for b in range(3)]


def test_each_trial_crosses_the_grid_and_agrees_with_scikit_learn(searched):
    frame, curve = table(), searched.runs[0].curve
    assert [point.params["trees"] for point in curve] == [1, 3] * 4
    for point in curve:
        params = {"max_iter" if key == "trees" else key: value for key, value in point.params.items()}
        model = HistGradientBoostingRegressor(**params)
        predicted = cross_val_predict(model, frame[["x", "z"]], frame["y"], cv=PredefinedSplit(frame["fold"]))
        assert_allclose(point.value, np.mean((frame["y"] - predicted) ** 2))


@pytest.mark.parametrize(
    ("name", "space"), [("ridge", {"alpha": stats.loguniform(0.01, 10)}), ("knn", {"k": stats.randint(1, 20)})]
)
def test_a_searched_flexibility_is_the_grid_of_its_draws(name, space):
    found = run(table(), {"name": name, "space": space, "trials": 6}, assessment={"method": "nested"})
    listed = run(table(), {"name": name, "grid": found.tried}, assessment={"method": "nested"})
    assert len(found.curve) == 6
    assert (found.curve, found.assessment) == (listed.curve, listed.assessment)


def test_the_seed_alone_decides_the_trials():
    model = {"name": "ridge", "space": {"alpha": "loguniform(0.01, 10)"}}
    one, same, other = (run(table(seed=rows), model, seeds=[seed]).tried for rows, seed in [(0, 1), (1, 1), (0, 2)])
    assert one == same != other
    assert len(one["alpha"]) == 20


def test_a_saved_search_reproduces_and_predicts(folder, cli):
    results = rp.run(*RIDGE, out="out")
    assert results.config["model"]["space"] == {"alpha": "loguniform(0.01,10)"}
    assert cli("reproduce", "out", "tracking=off").status == 0
    rp.run(*RIDGE[:3], f"model.grid.alpha={results.runs[0].selected.params['alpha']}", out="plain")
    assert_allclose(rp.predict("out", "rows.csv")["prediction"], rp.predict("plain", "rows.csv")["prediction"])


@pytest.mark.parametrize(
    ("words", "space"),
    [
        (["model.space.k=randint(1,9)"], {"k": "randint(1,9)"}),
        (["model.space.k=1,2,3"], {"k": [1, 2, 3]}),
        (["model.space.k=range(1,4)"], {"k": [1, 2, 3]}),
        (["model.space={k: randint(1, 9), scale: [true, false]}"], {"k": "randint(1, 9)", "scale": [True, False]}),
    ],
)
def test_a_space_is_taken_as_typed_and_replaces_a_files_grid(words, space):
    (plan,) = compose({"model": {"name": "knn", "grid": {"k": [3]}}}, words)
    assert (plan.config.model.space, plan.config.model.grid) == (space, {})


def test_a_sweep_gives_a_space_to_the_models_that_have_its_key():
    plans = compose(None, ["model=knn,ridge", "model.space.k=randint(1,9)"])
    assert [plan.config.model.space for plan in plans] == [{"k": "randint(1,9)"}, {}]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("model.space.alpha=normal(0,1)", "should look like uniform(0, 1)"),
        ("model.space.alpha=uniform(3,1)", "the lower one first"),
        ("model.space.alpha=loguniform(0,1)", "ends above 0"),
        ("model.space.alpha=uniform(-1,1)", "model.space.alpha: should be greater"),
        ("model.space.alfa=uniform(0,1)", 'Did you mean "alpha"'),
        ("model.trials=0", "model.trials: should be greater"),
        ("model=tree model.space.max_dept=1,2", 'model.space: the estimator has no parameter "max_dept"'),
        ("model=tree model.space.max_depth=1,2 model.trials=9000", "past the limit of 10,000"),
        ("model.space.alpha=uniform(1,2) resampling=bootstrap interval=auto", "selects no trial"),
    ],
)
def test_a_bad_search_is_refused(folder, cli, words, message):
    model = [] if words.startswith("model=") else ["model=ridge"]
    assert message in cli("run", "small.yaml", "tracking=off", *model, *words.split()).refusal


def test_what_is_shown_has_one_line_for_each_trial(searched):
    best = searched.curve.groupby("learning_rate", sort=False)["value"].min()
    sheet = job_sheets.curve(searched.runs[0], 3)
    assert_allclose(list(map(float, sheet.columns["mse"][:3])), sorted(best)[:3], atol=1e-3)
    assert sheet.columns[""] == ["best", "", "", "one SE"]
    assert "The 3 best of 4 trials, each at its best trees." in sheet.caption
    series = pd.DataFrame(metrics_of(searched), columns=["key", "value", "step"]).groupby("key")
    assert_allclose(series.get_group("trial/mse")["value"], best)
    assert_allclose(series.get_group("best_so_far/mse")["value"], best.cummin())
    assert_allclose(series.get_group("space/learning_rate")["value"], best.index)
    assert series.get_group("curve/mse")["step"].tolist() == [1, 3]
    panels = plots.leading(searched).axes
    assert [panel.get_xlabel() for panel in panels] == [*SPACE, "trees"]
    assert_allclose(panels[0].lines[0].get_xydata(), best.reset_index())
