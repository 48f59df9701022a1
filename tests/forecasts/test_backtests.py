"""Backtests against a plain loop that feeds a fit its own forecasts."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from series import AR2, YEARS, autoreg, months, panel
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from statsmodels.tsa.ar_model import AutoReg
from support import FAMILIES, column, config, predictions, run, warned

import resample_pipeline as rp
from resample_pipeline.config.compose import compose
from resample_pipeline.runner.planning.prepare import prepare


def by_loop(past, steps, features, predict=None):
    """Least squares, unless `predict(x, y)` makes another fit. `features(path)` gives a row from its past."""
    path = list(past)
    x, y = np.array([features(path[:t]) for t in range(3, len(path))]), np.array(path[3:])
    fitted = (
        predict(x, y) if predict else lambda row: np.append(1, row) @ np.linalg.lstsq(np.c_[np.ones(len(x)), x], y)[0]
    )
    for _ in range(steps):
        path.append(fitted(features(path)))
    return np.array(path[len(past) :])


def forecasts(result, name="predictions"):
    return predictions(result, name).iloc[:, 0].to_numpy()


@pytest.mark.parametrize("fast", [True, False])
def test_each_origin_gives_statsmodels_forecast(fast):
    y = (frame := months()).y
    expected = np.array([autoreg(y, origin, 6) for origin in range(38, 62, 6)])
    result = run(frame, "linear", YEARS, metrics=["mae"], fast=fast, **AR2)
    assert_allclose(forecasts(result), expected.ravel())
    assert_allclose(column(result.horizons, "value"), abs(expected - y[38:].to_numpy().reshape(4, 6)).mean(axis=0))


@pytest.mark.parametrize("metric", ["mae", "r2"])
def test_the_first_step_is_a_backtest_of_one_step(metric):
    frame = pd.concat([months(seed=shop).assign(shop=shop) for shop in range(5)])
    keys = {"metrics": [metric], "weights": "x", "group": "shop", **AR2}
    (one,), (first, *_) = (run(frame, "linear", YEARS | {"horizon": h, "step": 1}, **keys).horizons for h in (1, 4))
    whole = run(frame, "linear", YEARS | {"horizon": 1}, **keys).curve[0]
    assert [first.value, first.se, first.value] == pytest.approx([one.value, one.se, whole.value])
    assert [first.ci_low, first.ci_high] == pytest.approx([one.ci_low, one.ci_high])


def test_a_gap_is_forecast_through():
    y = (frame := months()).y
    result = run(frame, "linear", YEARS | {"gap": 3, "horizon": 3, "step": 6}, **AR2)
    assert_allclose(forecasts(result), np.ravel([autoreg(y, origin, 6)[3:] for origin in range(38, 62, 6)]))
    assert column(result.horizons, "step").tolist() == [4, 5, 6]


def test_a_missing_month_is_forecast_through():
    y = (frame := months(44)).y
    result = run(frame.drop(index=39), "linear", YEARS, **AR2)
    assert_allclose(forecasts(result), autoreg(y, 38, 6)[[0, 4, 5]])
    assert column(result.horizons, "step").tolist() == [1, 5, 6]


def test_each_candidate_is_fed_its_own_forecasts():
    y = (frame := months(45)).y
    formula = "y ~ I(lag(y, 1) - lag(y, 3) + rolling_mean(y, 3))"
    result = run(frame, {"name": "knn", "grid": {"k": [1, 5]}}, YEARS, formula=formula, time="month")
    for k, found in zip((1, 5), predictions(result).T.to_numpy(), strict=True):

        def knn(x, y, k=k):
            return lambda row: KNeighborsRegressor(k).fit(x, y).predict([row])[0]

        assert_allclose(found, by_loop(y[:39], 6, lambda past: [past[-1] - past[-3] + np.mean(past[-3:])], knn))


@pytest.mark.parametrize(
    ("formula", "scale"),
    [
        ("log(y) ~ log(lag(y, 1)) + log(lag(y, 2))", np.log),
        ("sqrt(y) ~ sqrt(lag(y, 1)) + sqrt(lag(y, 2))", np.sqrt),
        ("I(3 - 100 / y) ~ I(1 / lag(y, 1)) + I(1 / lag(y, 2))", lambda y: 3 - 100 / y),
        ("I(y - lag(y, 1)) ~ I(lag(y, 1) - lag(y, 2)) + I(lag(y, 2) - lag(y, 3))", lambda y: y.diff()[1:]),
    ],
)
def test_a_transformed_target_is_an_autoregression_on_its_scale(formula, scale):
    frame = months(44 + formula.count("lag(y, 3)"))
    by_lags = run(frame, "linear", YEARS, formula=formula, time="month")
    assert_allclose(forecasts(by_lags), autoreg(scale(frame.y), 38, 6))
    model = {"name": "autoregression", "params": {"lags": 2}}
    by_order = run(frame, model, YEARS, formula=formula.split("~")[0] + "~ 1", time="month")
    assert_allclose(forecasts(by_order), forecasts(by_lags))


def test_an_autoregression_on_the_log_scale_has_its_lags_there_too():
    frame, model = months(), {"name": "autoregression", "params": {"lags": 1}, "transform": "log"}
    by_hand = run(frame, {"name": "linear", "transform": "log"}, YEARS, formula="y ~ log(lag(y, 1))", time="month")
    assert_allclose(forecasts(run(frame, model, YEARS, formula="y ~ 1", time="month")), forecasts(by_hand))


def test_a_lag_as_an_offset_fits_the_change_and_forecasts_the_level():
    y = (frame := months(43)).y
    result = run(frame, "linear", YEARS, formula="y ~ offset(lag(y, 1))", time="month")
    assert_allclose(forecasts(result), y[36] + y[:37].diff().mean() * np.arange(1, 7))


def test_times_as_levels_that_training_lacks_take_the_average_effect():
    frame = pd.concat([months(20, shop).assign(shop=shop, month=range(20)) for shop in range(3)])
    keys = {"formula": "y ~ lag(y, 1) + C(month)", "time": "month", "group": "shop"}
    one, two = (run(frame, "linear", {"name": "time_series", "horizon": h, "step": 30}, **keys) for h in (1, 2))
    assert_allclose(forecasts(two)[::2], forecasts(one))


def test_slow_fits_get_fewer_origins_by_default_which_meet_every_season():
    given = config(None, "time_series", sweep={"model": ["linear", "tree"]}, **AR2)
    assert [job.config.resampling.step for job in prepare(compose(given, (), None), months(700))] == [5, 5]


def test_a_target_that_hides_its_column_is_forecast_one_step_alone():
    keys = {"formula": "I(y > lag(y, 1)) ~ lag(y, 1)", "time": "month"}
    assert run(months(), "logistic", "time_series", **keys).curve[0].value < 0.6
    with pytest.raises(rp.ResampleError, match='does not tell the value of "y"'):
        run(months(), "logistic", YEARS, **keys)


def test_a_class_is_fed_back_as_its_chance():
    frame = months(43).assign(y=lambda rows: 1 * (rows.y > 20))
    chances = forecasts(run(frame, "logistic", YEARS, formula="y ~ lag(y, 1)", time="month"))
    odds = np.log(1 / frame.y[1:37].groupby(frame.y.shift()).mean() - 1)
    assert_allclose(chances[1:], 1 / (1 + np.exp(odds[0] + (odds[1] - odds[0]) * chances[:-1])), rtol=1e-6)


@pytest.mark.parametrize(
    ("scheme", "keys", "table"),
    [
        ({"name": "holdout", "fraction": 0.1}, {}, "predictions"),
        ({"name": "sklearn", "splitter": TimeSeriesSplit(2, test_size=6)}, {}, "predictions"),
        (YEARS, {"assessment": {"fraction": 0.1}}, "test_predictions"),
        ({"name": "kfold", "k": 3}, {"assessment": {"fraction": 0.1}}, "test_predictions"),
    ],
)
def test_any_last_rows_that_are_held_out_are_forecast(scheme, keys, table):
    frame = months()
    assert_allclose(forecasts(run(frame, "linear", scheme, **keys, **AR2), table)[-6:], autoreg(frame.y, 56, 6))


def test_a_long_test_set_is_forecast_a_horizon_at_a_time():
    y = (frame := months()).y.to_numpy()
    fit = AutoReg(y[:50], 2).fit()
    expected = [fit.apply(y[:origin]).forecast(6) for origin in (50, 56)]
    assert_allclose(
        forecasts(run(frame, "linear", YEARS, assessment={"fraction": 0.2}, **AR2), "test_predictions"),
        np.ravel(expected),
    )


def test_a_nested_assessment_scores_forecasts():
    model = {"name": "ridge", "grid": {"alpha": [1e-9, 1e-8]}}
    nested = run(months(), model, YEARS, assessment={"method": "nested"}, **AR2).assessment
    assert (nested.method, nested.value) == (
        "nested",
        pytest.approx(run(months(), "linear", YEARS, **AR2).curve[0].value),
    )


NUMERIC = {name: model for name, (target, model) in FAMILIES.items() if target == "y"}
NUMERIC |= {
    "naive": {"name": "naive", "params": {"season": 4}},
    "autoregression": {"name": "autoregression", "grid": {"lags": [1, 3]}},
}
NUMERIC["transform"] = {"name": "linear", "transform": "log"}


@pytest.mark.parametrize("family", NUMERIC)
@settings(max_examples=2, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 10**4), st.sampled_from(["y", "log(y)", "I(y / lag(y, 1))"]))
def test_no_value_after_an_origin_moves_its_forecasts(family, seed, target):
    frame, scheme = panel(seed), {"name": "time_series", "initial": 50, "horizon": 5, "step": 100}
    keys = {"formula": f"{target} ~ lag(y, 1) + rolling_mean(y, 3) + x", "time": "month", "group": "shop"}
    before = predictions(run(frame, NUMERIC[family], scheme, **keys))
    changed = frame.assign(y=frame.y.mask(frame.month >= frame.month[before.index].min(), 3 * frame.y))
    assert_allclose(
        predictions(run(changed, NUMERIC[family], scheme, **keys)),
        before,
        rtol=1e-3 if family in ("lasso", "elastic_net") else 1e-6,
    )


@pytest.mark.parametrize("family", ["linear", "polynomial", "ridge", "naive", "autoregression"])
def test_the_fast_way_gives_the_plain_refits_forecasts(family):
    keys = {
        "formula": "y ~ lag(y, 1) + lag(x, 2) + quarter(month) + C(shop)",
        "time": "month",
        "group": "shop",
        "weights": "x",
    }
    model, scheme = NUMERIC[family], {"name": "time_series", "horizon": 3, "step": 7, "window": 40}
    fast, plain = (predictions(run(panel(3), model, scheme, fast=fast, **keys)) for fast in (True, False))
    assert_allclose(fast, plain, rtol=1e-6)


def test_a_series_that_starts_among_the_held_out_rows_shows_none_of_its_values():
    frame = pd.concat([months().assign(shop="old"), months(seed=1)[54:].assign(shop="new")], ignore_index=True)
    changed = frame.assign(y=frame.y.mask(frame.shop == "new", 0))
    keys = {"group": "shop", "assessment": {"fraction": 0.2}, **AR2}
    tested = (run(rows, "linear", YEARS | {"horizon": 12}, **keys) for rows in (frame, changed))
    assert_allclose(*(forecasts(result, "test_predictions") for result in tested))


def test_series_that_are_dated_apart_each_count_their_own_steps():
    result = run(panel(1), "linear", {"name": "time_series", "horizon": 6}, group="shop", **AR2)
    assert column(result.horizons, "step").tolist() == [1, 2, 3, 4, 5, 6]


def test_a_forecast_that_diverges_costs_only_its_candidate():
    frame = months(100).assign(y=lambda rows: rows.y + np.arange(100) ** 1.5)
    model = {"name": "polynomial", "grid": {"degree": [1, 9]}}
    result = run(frame, model, YEARS | {"horizon": 40}, formula="y ~ lag(y, 1)", time="month")
    assert [point.value is None for point in result.curve] == [False, True]
    assert warned(result, "degree=9", "not finite")


def test_the_default_horizon_is_1_for_every_job_beside_a_lag():
    sweep = {"model": ["naive", "autoregression", "baseline"]}
    results = rp.run(config(None, "time_series", time="month", features=["x"], sweep=sweep), data=months())
    assert {result.config["resampling"]["horizon"] for result in results.runs} == {1}
    assert len({result.pairing for result in results.runs}) == 1
    for result in results.runs:
        assert rp.run(result.config, data=months()).runs[0].curve == result.curve


def test_orders_are_scored_on_the_same_rows_beside_the_formulas_own_terms():
    frame, model = months(), {"name": "autoregression", "grid": {"lags": [0, 1, 3]}}
    result = run(frame, model, YEARS, formula="y ~ lag(y, 2) + x", time="month")
    formulas = ["y ~ lag(y, 2) + x" + more for more in ("", " + lag(y, 1)", " + lag(y, 1) + lag(y, 3)")]
    apart = rp.run(
        config("linear", YEARS) | {"data": {"time": "month"}, "sweep": {"data.formula": formulas}}, data=frame
    )
    assert_allclose(column(result.curve, "value"), apart.curve["value"])


def test_mase_scales_each_error_by_its_series_before_its_origin():
    parts = [months(seed=shop).assign(shop=shop, y=lambda rows: rows.y * 10**rows.shop) for shop in (0, 1)]
    scaled = [
        abs(y[t : t + 6] - y[t - 1]) / abs(y[12:t] - y[: t - 12]).mean()
        for y in (part.y.to_numpy() for part in parts)
        for t in range(38, 62, 6)
    ]
    result = run(pd.concat(parts), "naive", YEARS | {"initial": 38}, metrics=["mase"], time="month", group="shop")
    assert result.curve[0].value == pytest.approx(np.mean(scaled))
    assert result.data.dropped == 0


def test_mase_leaves_out_a_series_that_has_never_changed():
    frame, keys = months().assign(shop="a"), {"metrics": ["mase"], "time": "month", "group": "shop"}
    both = run(pd.concat([frame, frame.assign(shop="b", y=0)]), "naive", YEARS, **keys)
    assert both.curve[0].value == pytest.approx(run(frame, "naive", YEARS, **keys).curve[0].value)
    assert warned(both, "mase leaves out 26")


def test_the_naive_model_is_the_benchmark_where_months_are_missing():
    keys = {"metrics": ["mae"], "time": "month", "group": "shop"}
    result = run(panel(2), {"name": "naive", "params": {"season": 12}}, {"name": "time_series", "initial": 8}, **keys)
    assert_allclose(column(result.horizons, "value"), column(result.horizons, "naive"))
    assert not warned(result, "seasonal naive")


def test_a_model_that_loses_to_the_season_is_told_so():
    y = (frame := months().assign(y=lambda rows: rows.y + 40 * (rows.month.dt.month == 12))).y
    result = run(frame, "linear", YEARS, metrics=["mae"], **AR2)
    naive = abs(y.diff(12))[38:].mean()
    assert result.naive[0].value == pytest.approx(naive)
    assert warned(result, "does not beat the seasonal naive", f"{naive:.4g}")


@pytest.mark.parametrize(
    ("times", "season"),
    [
        (pd.date_range("2020-01-01", periods=120, freq=pace), season)
        for pace, season in {"ME": 12, "QS": 4, "YS": 1, "D": 7, "B": 5, "W": 52, "h": 24}.items()
    ]
    + [(np.arange(120), 1), (np.round(1990 + np.arange(120) / 12, 3), 12)],
)
def test_the_season_follows_from_the_dates(times, season):
    assert run(months(120).assign(month=times), "linear", "time_series", **AR2).naive[0].season == season


def test_parts_of_dates_are_levels_alone_and_numbers_in_arithmetic():
    frame = months().assign(m=lambda rows: rows.month.dt.month, day=lambda rows: rows.month.dt.dayofweek + 1)
    formulas = ["y ~ month(month) + sin(weekday(month))", "y ~ C(m) + sin(day)"]
    assert_allclose(*(forecasts(run(frame, "linear", YEARS, formula=formula, time="month")) for formula in formulas))


def test_where_picks_a_series_before_its_lags_are_taken():
    frame = pd.concat([months(seed=shop).assign(shop=shop) for shop in (0, 1)])
    kept = rp.run(config("linear", YEARS, **AR2), "data.where=shop == 1", data=frame).runs[0]
    assert kept.curve == run(months(seed=1), "linear", YEARS, **AR2).curve


def test_memory_does_not_grow_with_origins_times_rows():
    def peak(count):
        frame = pd.DataFrame({"month": range(count), "y": np.random.default_rng(0).normal(size=count)})
        tracemalloc.start()
        run(frame, "linear", {"name": "time_series", "horizon": 3, "step": 1}, **AR2)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(4000) < 6 * peak(1000)


@pytest.mark.parametrize(
    ("model", "scheme", "keys", "words"),
    [
        ("naive", "kfold", {}, "naive .*time_series"),
        ({"name": "naive", "params": {"season": 99}}, YEARS, {}, "season: the longest series has 62"),
        ("naive", YEARS, {"time": None}, "naive needs data.time"),
        ("autoregression", YEARS, {"time": "year"}, "one row for each year"),
        ("linear", "kfold", {"metrics": ["mase"]}, "mase .*time_series"),
        ("linear", YEARS | {"initial": 2}, {"metrics": ["mase"], "time": "year"}, "mase .*one row"),
        ("linear", YEARS, {"formula": "y ~ month(x)"}, "needs dates"),
        ("linear", YEARS, {"formula": "y ~ rolling_mean(y, 0)"}, "whole number from 1"),
    ],
)
def test_what_has_no_meaning_is_refused(model, scheme, keys, words):
    with pytest.raises(rp.ResampleError, match=words):
        run(months().assign(year=lambda rows: rows.month.dt.year), model, scheme, **{"time": "month"} | keys)


def default_orders(frame, **keys):
    scheme = {"name": "time_series", "horizon": 6}
    (run,) = rp.run(config("autoregression", scheme, formula="y ~ 1", time="month", **keys), data=frame).runs
    return max(point.params["lags"] for point in run.curve), run


def test_the_default_orders_leave_half_the_rows_of_a_series_with_missing_weeks():
    frame = months(260).assign(month=pd.date_range("2015-01-04", periods=260, freq="W"))
    frame = frame[np.random.default_rng(0).random(260) > 0.06]
    is_known = frame.set_index("month").y.asfreq("W").notna()
    kept = {order: int((is_known.rolling(order + 1).sum() == order + 1).sum()) for order in range(1, 59)}
    longest, run = default_orders(frame)
    assert longest == max(order for order, rows in kept.items() if rows >= len(frame) / 2)
    assert any(f"in the lags of y ({len(frame) - kept[longest]})" in warning for warning in run.warnings)


def test_three_years_of_a_panel_reach_the_season():
    frame = pd.concat([months(36, shop).assign(shop=shop) for shop in range(5)], ignore_index=True)
    assert default_orders(frame, group="shop")[0] == 12
    assert default_orders(months(36))[0] == 9


@pytest.mark.parametrize(
    ("emptied", "formula", "advice"),
    [
        (["y"], "y ~ x", "name another column as the target"),
        (["y"], "y ~ lag(y, 1)", "name another column as the target"),
        (["z"], "y ~ x", "give the role to another column"),
        ([], "y ~ lag(y, 70)", "use shorter or fewer"),
        (["x"], "y ~ x", "Leave such features out"),
    ],
)
def test_too_few_complete_rows_get_the_advice_that_fits(emptied, formula, advice):
    frame = months().assign(**dict.fromkeys(emptied, np.nan))
    with pytest.raises(rp.ResampleError, match=advice):
        rp.run(config("linear", YEARS, formula=formula, time="month", weights="z", missing="drop"), data=frame)


@pytest.mark.filterwarnings("error")
def test_periods_are_read_with_no_warning():
    frame = months().assign(month=lambda frame: frame.month.dt.to_period("M"))
    assert rp.run(config("linear", YEARS, **AR2), data=frame).runs[0].naive[0].season == 12


OVERLAPPING = YEARS | {"horizon": 12, "step": 1}


def test_a_difference_from_perfect_forecasts_has_the_variance_of_the_error():
    """Overlapping origins widen both alike. The error's interval is symmetric in its logarithm."""
    frame = months().assign(twin=lambda rows: rows.y)
    sweep = {"data.formula": [AR2["formula"], AR2["formula"] + " + twin"]}
    results = rp.run(config("linear", OVERLAPPING, **AR2, interval={"method": "auto"}, sweep=sweep), data=frame)
    error, difference = results.runs[0].curve[0], results.comparison[0]
    assert difference.ci_high - difference.difference == pytest.approx(
        error.value * np.log(error.ci_high / error.value)
    )


def test_diagnostics_of_all_forecasts_repeat_the_curve():
    asked = {"interval": {"method": "auto"}, "diagnostics": {"segments": ["shop"], "learning_curve": True}}
    result = run(months().assign(shop="only"), "linear", OVERLAPPING, **AR2, **asked)
    (whole,), longest = result.curve, result.learning_curve[-1]
    for row in (*result.segments, longest):
        assert [row.value, row.ci_low, row.ci_high] == pytest.approx([whole.value, whole.ci_low, whole.ci_high])
    assert longest.train is None


def test_an_ensemble_cannot_forecast_a_random_walk():
    """Nothing beats the naive forecast there, unless it has seen later values."""
    asked = config(None, OVERLAPPING, **AR2, ensemble="ebma", metrics=["mae"], sweep={"model": ["linear", "naive"]})
    ratios = []
    for seed in range(15):
        frame = months().assign(y=np.random.default_rng(seed).normal(size=62).cumsum())
        _, naive, blend = rp.run(asked, data=frame).comparison
        ratios.append(blend.value / naive.value)
    assert np.mean(ratios) > 0.95
