import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.tsa.ar_model import AutoReg
from support import column, config, job, predictions, run, warned

import resample_pipeline as rp

STEPS = {"name": "time_series", "horizon": 1}
AR2 = {"formula": "y ~ lag(y, 1) + lag(y, 2)", "time": "day"}


def series(length=40, seed=0):
    rng = np.random.default_rng(seed)
    days = pd.date_range("2021-01-25", periods=length).strftime("%d/%m/%Y")
    return pd.DataFrame({"day": days, "y": np.sin(np.arange(length)) + rng.normal(0, 0.2, length)})


def test_coefficients_and_the_next_step_are_those_of_an_autoregression():
    frame, oracle = series(41), AutoReg(series(41).y[:40], 2).fit()
    past = frame[:40].sample(frac=1, random_state=0)
    results = rp.run(config("linear", STEPS, **AR2), data=past)
    assert_allclose(column(results.runs[0].estimates, "estimate"), oracle.params)
    assert results.runs[0].data.dropped == 2
    assert rp.predict(results, frame[["day"]][40:], data=past).prediction.item() == pytest.approx(
        oracle.forecast().item()
    )


def test_a_step_whose_lag_is_unknown_gets_no_prediction():
    frame = series(42)
    results = rp.run(config("linear", STEPS, **AR2), data=frame[:40])
    with pytest.warns(UserWarning, match="is unknown"):
        assert rp.predict(results, frame[["day"]][40:], data=frame[:40]).prediction.isna().tolist() == [False, True]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 3))
def test_lags_stay_in_their_group_and_skip_no_missing_time(seed, steps):
    rng = np.random.default_rng(seed)
    full = pd.DataFrame(
        {"site": np.repeat(list("abc"), 12), "day": np.tile(np.arange(12), 3), "y": rng.normal(size=36)}
    )
    full["y"] = full.y.mask((full.site != "a") & (rng.random(36) < 0.2))
    frame = (
        full.assign(expected=full.groupby("site").y.shift(steps)).dropna(subset="y").sample(frac=1, random_state=seed)
    )
    data = job(frame, STEPS, formula=f"y ~ lag(Y, {steps})", time="day", group="site").data
    assert_allclose(data.columns[f"lag(y, {steps})"], frame.expected.dropna())


def test_no_forecast_knows_its_own_time_or_a_later_one():
    frame = series()
    changed = frame.assign(y=frame.y + 50 * (frame.index >= 30))
    first, second = (predictions(run(own, "linear", STEPS, **AR2)) for own in (frame, changed))
    assert_allclose(first.loc[:30], second.loc[:30])
    assert not np.allclose(first.loc[31], second.loc[31])


def test_a_sweep_over_lags_shares_its_rows_and_each_job_keeps_them_alone(tmp_path):
    series().to_csv(path := tmp_path / "series.csv", index=False)
    formulas = ["y ~ lag(y, 1)", "y ~ I(lag(y, 1) - lag(y, 3))"]
    given = config("linear", STEPS) | {"data": {"path": str(path), "time": "day"}, "sweep": {"data.formula": formulas}}
    results = rp.run(given)
    assert [own.data.rows for own in results.runs] == [37, 37]
    assert rp.run(results.runs[0].config).runs[0].curve == results.runs[0].curve


def test_a_test_file_carries_on_from_the_data(tmp_path):
    frame = series(50)
    frame[40:].to_csv(path := tmp_path / "test.csv", index=False)
    result = run(frame[:40], "linear", STEPS, assessment={"path": str(path)}, **AR2)
    assert result.tables["forecast"]().time.tolist() == frame.day[2:40].tolist()
    tested = predictions(result, "test_predictions")
    theta = AutoReg(frame.y[:40], 2).fit().params.to_numpy()
    assert_allclose(tested.iloc[:, 0], (theta[0] + theta[1] * frame.y.shift(1) + theta[2] * frame.y.shift(2))[40:])


def test_a_random_walk_is_not_forecast_better_than_by_its_last_value():
    walk = series(60).assign(y=np.random.default_rng(1).normal(size=60).cumsum())
    naive = np.mean(walk.y.diff()[31:] ** 2)
    assert warned(run(walk, "knn", STEPS, **AR2), "repeating lag(y, 1)", f"{naive:.4g}")
    logged = run(walk.assign(y=np.exp(walk.y)), "knn", STEPS, formula="log(y) ~ lag(y, 1) + lag(y, 2)", time="day")
    assert warned(logged, "repeating lag(y, 1)", f"{naive:.4g}")
    assert not warned(run(series(), "linear", STEPS, **AR2), "repeating")


def test_a_point_can_set_a_lag():
    at = {"start": {"lag(y, 1)": 2, "lag(y, 2)": 0}}
    intercept, slope, _, point = run(series(), "linear", {"name": "bootstrap", "draws": 9}, at=at, **AR2).estimates
    assert point.estimate == pytest.approx(intercept.estimate + 2 * slope.estimate)


def months(count=40):
    return series(count).assign(day=pd.date_range("2019-01-01", periods=count, freq="MS"))


def test_a_skipped_month_is_still_a_step():
    frame = months().assign(expected=lambda own: own.y.mask(own.index == 15).shift(12)).drop(index=15)
    made = job(frame, STEPS, formula="y ~ lag(y, 12)", time="day", missing="impute")
    assert_allclose(made.data.columns["lag(y, 12)"], frame.expected.dropna())
    assert not any("unevenly" in note for note in made.notes)


@pytest.mark.parametrize("times", [pd.bdate_range("2021-01-04", periods=40), months().day.dt.strftime("%Y%m").map(int)])
def test_weekdays_and_month_codes_are_counted_as_they_come(times):
    made = job(series().assign(day=times), STEPS, formula="y ~ lag(y, 1)", time="day")
    assert_allclose(made.data.columns["lag(y, 1)"], series().y[:-1])
    assert any("unevenly" in note for note in made.notes)


def test_a_new_month_has_its_own_lags_whatever_comes_with_it():
    frame = months(43)
    results = rp.run(config("linear", STEPS, formula="y ~ lag(y, 12)", time="day"), data=frame[:40])
    intercept, slope = column(results.runs[0].estimates, "estimate")
    for first in (40, 42):
        predicted = rp.predict(results, frame[["day"]][first:], data=frame[:40]).prediction
        assert predicted.iloc[-1] == pytest.approx(intercept + slope * frame.y[30])
    with pytest.raises(rp.ResampleError, match="between the steps"):
        rp.predict(results, frame[["day"]][39:40] + pd.Timedelta(days=1), data=frame[:40])


def test_a_change_can_be_the_target():
    levels, changes = (
        column(run(series(), "linear", STEPS, formula=f"{target} ~ lag(y, 1)", time="day").estimates, "estimate")
        for target in ("y", "I(y - lag(y, 1))")
    )
    assert_allclose(changes, levels - [0, 1])


def test_the_question_names_the_lag_and_the_age_of_the_fit():
    question = run(series(), "linear", STEPS | {"horizon": 5}, **AR2).question
    assert "y of 1 step before, and a fit that ends up to 5 steps before" in question


@pytest.mark.parametrize(
    ("formula", "time", "words"),
    [
        ("y ~ lag(y, 1)", None, "needs data.time"),
        ("y ~ lag(y, 0)", "day", "whole number from 1"),
        ("y ~ lag(y, -1)", "day", "whole number from 1"),
        ("y ~ lag(log(y), 1)", "day", "takes a column"),
        ("y ~ lag(y)", "day", r"lag\(x, k\)"),
        ("y ~ C(lag(y, 1))", "day", "C takes one column"),
        ("y ~ lag(kind, 1)", "day", "holds text"),
        ("y ~ lag(y, 1)", "week", "data row 2 .* repeats"),
        ("y ~ lag(y, 99)", "day", "0 rows without gaps"),
    ],
)
def test_a_lag_that_means_nothing_is_refused(formula, time, words):
    frame = series().assign(kind=["a", "b"] * 20, week=np.arange(40) // 7)
    with pytest.raises(rp.ResampleError, match=words):
        run(frame, "linear", "kfold", formula=formula, time=time)
