"""`predict --steps`, from a run and from an exported model."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.signal import lfilter
from series import AR2, YEARS, autoreg, months, panel
from statsmodels.tsa.ar_model import AutoReg
from support import config

import resample_pipeline as rp

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ENDS = ["prediction_low", "prediction_high"]


def fitted(frame, model="linear", scheme=YEARS, **keys):
    return rp.fit(rp.run(config(model, scheme, **AR2 | keys), data=frame), data=frame)


def test_the_next_steps_are_statsmodels_and_rows_may_ask_for_them_too():
    frame = months(68)
    model = fitted(frame[:62])
    ahead = model.forecast(6)
    assert ahead.month.tolist() == frame.month[62:].tolist()
    assert_allclose(ahead.prediction, autoreg(frame.y, 62, 6))
    assert_allclose(model.predict(ahead[["month"]].iloc[[5, 2]]), ahead.drop(columns="month").iloc[[5, 2]])


def test_each_series_goes_on_from_its_own_end_and_day():
    frame = panel(4)
    ahead = fitted(frame, group="shop").forecast(3)
    for shop, last in frame.groupby("shop").month.max().items():
        expected = pd.date_range(last, periods=4, freq="ME" if shop % 2 else "MS")[1:]
        assert ahead.month[ahead.shop == shop].tolist() == expected.tolist()
    assert ahead.notna().all(axis=None)


def test_a_model_with_no_lags_continues_its_trend_and_season():
    frame = months(74).assign(shop="a")
    model = fitted(frame[:62], formula="y ~ month + month(month)")
    assert_allclose(model.forecast(12).prediction, model.predict(frame[62:]).prediction)


def test_other_features_need_a_file_unless_they_are_traits_of_a_series():
    frame = pd.concat([months(64, shop).assign(shop=shop, size=shop % 2) for shop in range(3)], ignore_index=True)
    past, future = frame[frame.month < "2020-03"], frame[frame.month >= "2020-03"].drop(columns="y")
    model = fitted(past, formula="y ~ lag(y, 1) + size", group="shop")
    assert_allclose(model.forecast(2).prediction, model.predict(future).prediction)
    model = fitted(past, formula="y ~ lag(y, 1) + size + x", group="shop")
    assert_allclose(model.forecast(2, future.drop(columns="size")).prediction, model.predict(future).prediction)
    with pytest.raises(rp.ResampleError, match="future values of x"):
        model.forecast(2)


def test_lags_of_a_feature_that_is_known_beyond_the_target_need_no_file():
    frame = months(65).assign(y=lambda rows: rows.y.mask(rows.index >= 62))
    model = fitted(frame, formula="y ~ lag(x, 1)")
    line = np.polyfit(frame.x[:61], frame.y[1:62], 1)
    assert_allclose(model.forecast(4).prediction, np.polyval(line, frame.x[61:]))


def test_a_target_that_cannot_be_fed_back_is_predicted_one_step_with_its_interval():
    frame = months(102)
    model = fitted(frame[:100], scheme="time_series", formula="I(y * x) ~ lag(y, 1)")
    assert model.predict(frame[["month"]][100:]).notna().sum(axis=1).tolist() == [3, 0]


def test_the_pictures_table_has_each_series_history_backtests_and_forecast():
    frame = pd.concat([months(seed=shop).assign(shop=shop) for shop in (0, 1)])
    results = rp.run(config("linear", YEARS, group="shop", **AR2), data=frame)
    table, ahead = results.runs[0].tables["forecast"](), rp.predict(results, steps=12, data=frame)
    second = table[table.series == "1"]
    assert_allclose(second.observed[:62], frame.y[62:])
    assert_allclose(second.prediction[38:62], results.runs[0].tables["predictions"]().prediction[24:])
    assert_allclose(second[["prediction", *ENDS]][62:], ahead[["prediction", *ENDS]][12:])


def test_an_exported_model_forecasts_as_its_run_does_and_takes_newer_history(tmp_path):
    import mlflow.pyfunc

    frame = months(100)
    results = rp.run(config("linear", YEARS, **AR2), data=frame[:90])
    rp.export(results, tmp_path / "model", data=frame[:90])
    ahead = rp.predict(tmp_path / "model", steps=6)
    assert_frame_equal(ahead, rp.predict(results, steps=6, data=frame[:90]))
    assert_allclose(mlflow.pyfunc.load_model(tmp_path / "model").predict(ahead[["month"]]), ahead.drop(columns="month"))
    later = rp.predict(tmp_path / "model", frame[90:], steps=3)
    assert later.month[0] == frame.month[99] + pd.offsets.MonthBegin()
    assert_allclose(later.prediction, AutoReg(frame.y[:90].to_numpy(), 2).fit().apply(frame.y.to_numpy()).forecast(3))
    widening = np.diff(later[ENDS]) / np.diff(ahead[ENDS][:3])  # the scale follows the newer history
    assert_allclose(widening, widening[0, 0])


def test_intervals_hold_at_every_step_for_small_and_large_series():
    rng, sizes = np.random.default_rng(0), np.repeat([1, 100], 300)
    y = lfilter([1], [1, -0.8], rng.normal(size=(600, 64))) * sizes[:, None]
    frame = pd.DataFrame({"shop": np.repeat(range(600), 60), "month": np.tile(range(60), 600), "y": y[:, :60].ravel()})
    ahead = fitted(frame, scheme="time_series", formula="y ~ lag(y, 1)", group="shop").forecast(4)
    low, high = ahead[ENDS].to_numpy().T.reshape(2, 600, 4)
    holds = (low <= y[:, 60:]) & (y[:, 60:] <= high)
    assert_allclose([*holds.mean(axis=0), holds[:300].mean(), holds[300:].mean()], 0.95, atol=0.03)


def test_too_few_errors_give_no_interval():
    with pytest.warns(UserWarning, match="too few for 95% prediction intervals"):
        assert fitted(months(20), scheme="time_series").forecast(2)[ENDS].isna().all(axis=None)
    with pytest.warns(UserWarning, match="Past step 3"):
        assert fitted(months(32), scheme="time_series").forecast(6).prediction_low.notna().sum() == 3


def test_the_command_needs_no_file(tmp_path, cli):
    (frame := months()).to_csv(path := tmp_path / "sales.csv", index=False)
    given = config("linear", YEARS, **AR2) | {"plots": {"show": []}}
    rp.run(given, f"data.path={path}", out=tmp_path / "out")
    shown = cli("predict", tmp_path / "out", f"data.path={path}", "--steps", "2")
    ahead = pd.read_csv(io.StringIO(shown.out))
    assert ahead.month.tolist() == ["2020-03-01", "2020-04-01"]
    assert_allclose(ahead.prediction, autoreg(frame.y, 62, 2))


@pytest.mark.parametrize(
    ("keys", "steps", "words"),
    [(AR2, 0, "from 1 to 10,000"), (AR2, None, "--steps"), ({"formula": "y ~ x"}, 2, "no series to continue")],
)
def test_what_cannot_be_forecast_is_refused(keys, steps, words):
    results = rp.run(config("linear", "kfold", **keys), data=months())
    with pytest.raises(rp.ResampleError, match=words):
        rp.predict(results, steps=steps, data=months())


def test_a_model_with_a_window_is_handed_on_with_that_window():
    frame = months()
    ahead = fitted(frame, scheme=YEARS | {"window": 20}).forecast(4)
    assert_allclose(ahead.prediction, autoreg(frame.y[-22:], 22, 4))


def test_a_series_too_short_for_its_lags_keeps_its_traits_and_is_pointed_out():
    frame = pd.concat([months(60, shop).assign(shop=shop, size=shop**2) for shop in range(3)], ignore_index=True)
    frame = frame[(frame.shop < 2) | (frame.month >= "2019-10")]
    model = fitted(frame, formula="y ~ lag(y, 6) + size", group="shop")
    with pytest.warns(UserWarning, match=r"3 forecast\(s\) have a lag at which their series has no y"):
        ahead = model.forecast(6)
    rows = frame.assign(lag=frame.groupby("shop").y.shift(6)).dropna()
    fit = np.linalg.lstsq(np.c_[np.ones(len(rows)), rows.lag, rows["size"]], rows.y)[0]
    assert_allclose(ahead.prediction[-3:], np.c_[np.ones(3), frame.y[-3:], np.full(3, 4)] @ fit)


@pytest.mark.parametrize("keys", [{"group": "shop"}, {"where": "shop == 1"}])
def test_future_rows_of_the_runs_own_table_give_the_features(keys, tmp_path):
    frame = pd.concat([months(64, shop).assign(shop=shop) for shop in range(2)], ignore_index=True)
    frame = frame.assign(y=frame.y.mask(frame.month >= "2020-02"), deal=np.where(frame.z > 0.5, "on", "off"))
    frame.loc[frame.y.isna(), "month"] += pd.Timedelta(days=2)  # a plan need not keep to the usual day
    settings = config("linear", YEARS, formula="y ~ lag(y, 1) + x + deal", time="month")
    results = rp.run(settings | {"data": settings["data"] | keys}, data=frame)
    frame_in_use = frame.query(keys.get("where", "shop >= 0"))
    future = frame_in_use[frame_in_use.y.isna()]
    expected = rp.predict(results, future, data=frame).prediction.to_numpy()
    rp.export(results, tmp_path / "model", data=frame)
    assert np.isfinite(expected).all()
    assert_allclose(rp.predict(results, steps=3, data=frame).prediction, expected)
    assert_allclose(rp.predict(tmp_path / "model", steps=3).prediction, expected)
    assert results.runs[0].tables["forecast"]().prediction_low.notna().sum() == len(future)
    changed = future.assign(x=9.0)
    assert_allclose(
        rp.predict(tmp_path / "model", changed[["month", "shop", "x"]], steps=3).prediction,
        rp.predict(results, changed, data=frame).prediction,
    )


def test_newer_history_under_another_name_is_not_ignored_in_silence():
    frame = months(68)
    with pytest.warns(UserWarning, match='no column "y" and no feature'):
        fitted(frame[:62]).forecast(1, frame[62:].rename(columns={"y": "units"}))


@pytest.mark.parametrize(
    ("last", "expected"), [("2020-12-21", [202053, 202101, 202102]), ("2021-12-20", [202152, 202201, 202202])]
)
def test_numbered_weeks_go_on_into_the_new_year(last, expected):
    weeks = pd.date_range(end=last, periods=120, freq="W-MON").strftime("%G%V").astype(int)
    frame = months(120).assign(month=weeks)
    results = rp.run(config("linear", YEARS, **AR2), data=frame)
    ahead = rp.predict(results, steps=3, data=frame)
    assert (ahead.month.tolist(), results.runs[0].naive[0].season) == (expected, 52)
    assert_allclose(ahead.prediction, autoreg(frame.y, 120, 3))


def test_years_of_52_numbered_weeks_skip_none():
    frame = months(104).assign(month=[100 * year + week for year in (2020, 2021) for week in range(1, 53)])
    assert_allclose(fitted(frame).forecast(3).prediction, autoreg(frame.y, 104, 3))


@pytest.mark.parametrize("factor", [0.4, 1, 3])
def test_intervals_follow_the_noise_of_newer_history(factor):
    noise = np.random.default_rng(0).normal(size=(600, 161)) * np.where(np.arange(161) < 60, 1, factor)
    y = lfilter([1], [1, -0.6], noise)
    frame = pd.DataFrame({"shop": np.repeat(range(600), 160), "t": np.tile(range(160), 600), "y": y[:, :160].ravel()})
    model = fitted(frame[frame.t < 60], formula="y ~ lag(y, 1)", time="t", group="shop")
    ahead = model.forecast(1, frame[frame.t >= 60]).sort_values("shop")
    assert 0.92 < np.mean((ahead.prediction_low <= y[:, 160]) & (y[:, 160] <= ahead.prediction_high)) < 0.98
    assert_frame_equal(model.forecast(1, frame[frame.t < 60]), model.forecast(1))
