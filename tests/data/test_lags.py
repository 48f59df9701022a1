import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from statsmodels.tsa.ar_model import AutoReg
from support import column, config, job, predictions, run, warned

import resample_pipeline as rp
from resample_pipeline.data.predicting.extended import Extended
from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.settings import DataSettings
from resample_pipeline.data.time_series.lags import History, Lag
from resample_pipeline.data.time_series.timeline import taken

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


def test_a_row_whose_lag_of_another_column_is_unknown_gets_no_prediction():
    frame = series(42).assign(x=np.cos(np.arange(42) ** 2))
    results = rp.run(config("linear", STEPS, formula="y ~ lag(y, 1) + lag(x, 1)", time="day"), data=frame[:40])
    with pytest.warns(UserWarning, match=r"lag\(x, 1\) is unknown"):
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
    data = job(frame, STEPS, formula=f"y ~ lag(Y, {steps})", time="day", group="site").problem.data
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
    tested = predictions(result, "test_predictions")
    theta = AutoReg(frame.y[:40], 2).fit().params.to_numpy()
    assert_allclose(tested.iloc[:, 0], (theta[0] + theta[1] * frame.y.shift(1) + theta[2] * frame.y.shift(2))[40:])


def test_a_random_walk_is_not_forecast_better_than_by_its_last_value():
    walk = series(60).assign(y=np.random.default_rng(1).normal(size=60).cumsum())
    naive = np.mean(walk.y.diff()[31:] ** 2)
    assert warned(run(walk, "knn", STEPS, **AR2), "repeats the latest value", f"{naive:.4g}")
    logged = run(walk.assign(y=np.exp(walk.y)), "knn", STEPS, formula="log(y) ~ lag(y, 1) + lag(y, 2)", time="day")
    assert warned(logged, "repeats the latest value", f"{naive:.4g}")
    assert not warned(run(series(), "linear", STEPS, **AR2), "does not beat")


def test_a_point_can_set_a_lag():
    at = {"start": {"lag(y, 1)": 2, "lag(y, 2)": 0}}
    intercept, slope, _, point = run(series(), "linear", {"name": "bootstrap", "draws": 9}, at=at, **AR2).estimates
    assert point.estimate == pytest.approx(intercept.estimate + 2 * slope.estimate)


def months(count=40):
    return series(count).assign(day=pd.date_range("2019-01-01", periods=count, freq="MS"))


def test_a_skipped_month_is_still_a_step():
    frame = months().assign(expected=lambda f: f.y.mask(f.index == 15).shift(12)).drop(index=15)
    made = job(frame, STEPS, formula="y ~ lag(y, 12)", time="day", missing="impute")
    assert_allclose(made.problem.data.columns["lag(y, 12)"], frame.expected.dropna())
    assert not any("unevenly" in note for note in made.notes)


def coded(dates, form):
    return dates.strftime(form).astype(int)


WEEKDAYS = pd.bdate_range(end="2022-12-30", periods=60).append(pd.bdate_range("2023-01-02", periods=2))
MONTHS = pd.date_range(end="2023-02-01", periods=62, freq="MS")
QUARTERS = pd.period_range(end="2023Q2", periods=62, freq="Q")
# Each ends in two times to predict, which lie past a weekend or the turn of a year.
CALENDARS = {
    "weekdays": WEEKDAYS,
    "holidays": WEEKDAYS.delete([5, 23, 24, 56]),
    "closed on Sundays": pd.bdate_range(end="2023-01-03", periods=62, freq="C", weekmask="1111110"),
    "local weekdays": pd.bdate_range(end="2023-04-18", periods=62, tz="Europe/London"),
    "YYYYMMDD": coded(pd.date_range(end="2023-01-02", periods=62), "%Y%m%d"),
    "YYYYMMDD weekdays": coded(WEEKDAYS.delete(9), "%Y%m%d"),
    "YYYYMMDD months": coded(MONTHS, "%Y%m%d"),
    "YYYYMM": coded(MONTHS, "%Y%m"),
    "YYYYMM in one year": coded(MONTHS[-14:], "%Y%m"),
    "YYYYMM quarters": coded(QUARTERS.to_timestamp(), "%Y%m"),
    "YYYYQ": QUARTERS.year * 10 + QUARTERS.quarter,
    "quarters": QUARTERS.astype(str),
    "last working days": pd.date_range("2018-01-01", periods=62, freq="BME"),
    "local months": MONTHS.tz_localize("Europe/Berlin"),
    "four weeks": pd.date_range("2021-01-01", periods=62, freq="28D"),
    "long numbers": pd.Index(2**60 + np.arange(62)),
}


@pytest.mark.parametrize("name", CALENDARS)
def test_a_calendar_is_known_in_the_run_and_after_it(name):
    frame = series(len(CALENDARS[name])).assign(day=CALENDARS[name])
    made = job(frame[:-2], STEPS, formula="y ~ lag(y, 1) + lag(y, 2)", time="day")
    assert_allclose(made.problem.data.columns["lag(y, 1)"], frame.y[1:-3])
    assert not any("unevenly" in note for note in made.notes)
    for steps, expected in [(1, [frame.y.iloc[-3], np.nan]), (2, frame.y[-4:-2])]:
        history = History.of(Lag("y", steps), made.problem.roles.settings, made.problem.table).latest()
        history = pickle.loads(pickle.dumps(history))
        assert len(history.rows) == steps
        alone = [carried_on(history, frame[["day"]].iloc[[row]]).item() for row in (-2, -1)]
        assert_allclose([alone, carried_on(history, frame[["day"]][-2:])], [expected] * 2)


@pytest.mark.parametrize("name", CALENDARS)
def test_a_forecast_continues_the_calendar(name):
    frame = series(len(days := CALENDARS[name])).assign(day=days)
    results = rp.run(config("linear", STEPS, formula="y ~ lag(y, 1)", time="day"), data=frame[:-2])
    expected = pd.PeriodIndex(days, freq="Q").to_timestamp() if name == "quarters" else days
    assert list(rp.predict(results, steps=2, data=frame[:-2]).day) == list(expected[-2:])


def later(frame):
    return Table.from_frame(frame, ReadOptions())


def carried_on(history, frame):
    extended = Extended.of([history], None, {}, later(frame))
    return taken(extended.lagged(history.lag), extended.timeline.slots)


def lagged(frame, steps):
    return Lag("y", steps).values(DataSettings(time="day", group="site"), later(frame))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(["D", "B", "W-MON", "W-THU", "2W", "MS", "ME", "QS"]), min_size=1, max_size=4), st.data()
)
def test_each_series_counts_its_own_steps(paces, data):
    parts = [
        pd.DataFrame({"site": site, "day": pd.date_range("2021-01-01", periods=40, freq=pace), "y": np.arange(40.0)})
        for site, pace in enumerate(paces)
    ]
    steps, lost = data.draw(st.integers(1, 12)), data.draw(st.integers(1, 38))
    frame = pd.concat(parts, ignore_index=True)
    if paces[0] != "B":  # where a lost row would pass for a holiday
        frame.loc[lost, "y"] = np.nan
    frame = (
        frame.assign(expected=frame.groupby("site").y.shift(steps)).dropna(subset="y").sample(frac=1, random_state=0)
    )
    assert_allclose(lagged(frame, steps), frame.expected)


def test_visits_at_uneven_times_are_each_a_step():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"site": np.repeat(range(30), 8), "day": rng.integers(1, 30, (30, 8)).cumsum(1).ravel()})
    frame["y"] = rng.normal(size=240)
    assert_allclose(lagged(frame, 1), frame.groupby("site").y.shift(1))


@pytest.mark.parametrize(("waves", "lost"), [([1990, 1991, 1995, 2003, 2005, 2020], 0.2), (range(2000, 2020), 0.5)])
def test_a_series_that_misses_a_shared_wave_skips_a_step(waves, lost):
    rng = np.random.default_rng(0)
    frame = pd.MultiIndex.from_product([range(200), waves], names=["site", "day"]).to_frame(index=False)
    frame["y"] = np.where(rng.random(len(frame)) < lost, np.nan, rng.normal(size=len(frame)))
    frame = frame.assign(expected=frame.groupby("site").y.shift(1)).dropna(subset="y")
    assert_allclose(lagged(frame, 1), frame.expected)


def test_months_lost_here_and_there_are_still_steps():
    frame = series(62).assign(day=coded(MONTHS, "%Y%m"), site=1, y=lambda rows: rows.y.mask(rows.index % 4 == 1))
    frame = frame.assign(expected=frame.y.shift(12)).dropna(subset="y")
    assert_allclose(lagged(frame, 12), frame.expected)


def test_opening_hours_are_counted_as_they_come():
    frame = series().assign(day=pd.date_range("2021-01-04", periods=40, freq="bh"))
    made = job(frame, STEPS, formula="y ~ lag(y, 8)", time="day")
    assert_allclose(made.problem.data.columns["lag(y, 8)"], frame.y[:-8])
    assert any("unevenly" in note for note in made.notes)


def test_rows_with_no_time_have_no_lag():
    history = History.of(Lag("y", 1), DataSettings(time="day"), later(series()))
    assert_allclose(carried_on(history, pd.DataFrame({"day": [None], "y": [1]})), [np.nan])


def test_a_lost_week_is_no_holiday():
    frame = series(62).assign(day=WEEKDAYS, site=1, y=lambda rows: rows.y.mask(rows.index.isin(range(20, 25))))
    frame = frame.assign(expected=frame.y.shift(1)).dropna(subset="y")
    assert_allclose(lagged(frame, 1), frame.expected)


def test_later_observations_show_their_holidays_and_no_row_is_on_a_weekend():
    frame = series(59).assign(day=WEEKDAYS.delete([5, 23, 57]))
    history = History.of(Lag("y", 1), DataSettings(time="day"), later(frame[:50]))
    assert_allclose(carried_on(history, frame[50:]), frame.y[49:-1])
    with pytest.raises(rp.ResampleError, match="between the steps"):
        carried_on(history, pd.DataFrame({"day": ["2022-12-24"]}))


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


def test_the_question_names_the_horizon_and_what_is_known():
    question = run(series(), "linear", STEPS | {"horizon": 5}, **AR2).question
    assert "up to 5 steps ahead, from the values of y that each origin knows" in question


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
        ("y ~ lag(y, 99)", "day", "0 complete rows"),
    ],
)
def test_a_lag_that_means_nothing_is_refused(formula, time, words):
    frame = series().assign(kind=["a", "b"] * 20, week=np.arange(40) // 7)
    with pytest.raises(rp.ResampleError, match=words):
        run(frame, "linear", "kfold", formula=formula, time=time)
