import numpy as np
import pandas as pd
import pytest

import resample_pipeline as rp
from resample_pipeline.actions.starter import write_starter
from resample_pipeline.config.compose import compose


def sales(rows):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "StoreID": np.arange(rows) % 6,
            "sold": pd.date_range("2024-01-13", periods=rows).strftime("%d/%m/%Y"),
            "price": random.uniform(1, 9, rows).round(2),
            "units": random.normal(size=rows).round(2),
            "won": np.resize(["no", "yes", "yes"], rows),
        }
    )


@pytest.fixture
def start(tmp_path):
    def start(frame, target, *overrides, name="t.csv", **saving):
        frame.to_csv(tmp_path / name, index=False, **saving)
        return "\n".join(write_starter(tmp_path / name, target, overrides, tmp_path / "e.yaml")), tmp_path / "e.yaml"

    return start


@pytest.mark.parametrize(
    ("rows", "target", "models"),
    [
        (6, "units", ["baseline", "ridge", "lasso"]),
        (30, "UNITS", ["baseline", "linear", "elastic_net"]),
        (9, "won", ["baseline", "ridge", "lasso"]),
        (30, "won", ["baseline", "logistic", "elastic_net"]),
    ],
)
def test_the_config_runs_as_it_is(start, rows, target, models):
    runs = rp.run(start(sales(rows), target)[1], "tracking=off").runs
    assert [(run.label, run.status) for run in runs] == [(model, "done") for model in models]


@pytest.mark.parametrize(("rows", "flexible"), [(60, ["forest"]), (200, ["forest", "boosting"]), (2000, ["boosting"])])
def test_more_rows_get_a_flexible_model(start, rows, flexible):
    plans = compose(start(sales(rows)[["price", "units"]], "units")[1])
    assert [plan.config.model.name for plan in plans] == ["baseline", "linear", "spline", *flexible]


def test_groups_and_times_are_pointed_out_and_work_once_uncommented(start):
    told, file = start(sales(30), "units")
    assert '"StoreID" looks like groups' in told
    assert '"sold" looks like time' in told
    file.write_text(file.read_text().replace("# group:", "group:").replace("# time:", "time:"))
    config = rp.run(file, "tracking=off", "model=linear").config
    assert (config["data"]["group"], config["resampling"]["name"]) == ("StoreID", "time_series")


def test_counts_and_measures_get_no_hint_from_a_word_in_their_names(start):
    random = np.random.default_rng(0)
    names = ["customer_service_calls", "family_size", "total_day_minutes", "hours_per_week", "Time", "amount_paid", "y"]
    frame = pd.DataFrame(random.poisson(9, (300, len(names))), columns=names)
    frame["Year_Built"] = random.integers(1900, 2000, 300)
    frame["age group"], frame["roof"] = random.choice(list("abcdefghijklmnop"), (2, 300))
    told, file = start(frame, "y")
    assert "looks like" not in told
    assert not [text for text in rp.run(file, "tracking=off", "model=linear").runs[0].warnings if "looks like" in text]


def test_a_panel_is_seen_in_any_order(start):
    frame = pd.DataFrame(
        [(country, year) for country in "ABCDEF" for year in range(2000, 2010)], columns=["country", "year"]
    )
    told, _ = start(frame.assign(y=np.random.default_rng(0).normal(size=60)).sample(frac=1, random_state=0), "y")
    assert '"country" looks like groups' in told
    assert '"year" looks like time' in told


@pytest.mark.parametrize("name", ["no", "null", "1.10", "a: b #c", "${x}", 'Größe "cm" [$]\\', "a\x7fb"])
def test_names_and_paths_stay_text(start, tmp_path, name):
    _, file = start(sales(8).rename(columns={"units": name}), name, name="año #1 ${x}.csv")
    data = compose(file)[0].config.data
    assert (data.target, data.path) == (name, tmp_path / "año #1 ${x}.csv")


def test_read_settings_are_kept_and_unreadable_features_excluded(start):
    frame = sales(8).assign(price=[1, 2, 3, 4, 5, 6, 7, "oops"], StoreID=[1, 2, 3, 4, 5, 6, 7, "?"])
    told, file = start(frame, "units", "data.read.gaps=?", "data.read.separator=:", sep=":")
    data = compose(file)[0].config.data
    assert (data.read.gaps, data.read.separator, data.exclude) == (["?"], ":", ["price"])
    assert '"oops" in data row 8' in told


def test_refusals_leave_files_as_they_are(start, tmp_path):
    with pytest.raises(rp.ResampleError, match='Did you mean "units"'):
        start(sales(8), "unit")
    with pytest.raises(rp.ResampleError, match=r"only data\.read"):
        start(sales(8), "units", "model=knn")
    assert not (tmp_path / "e.yaml").exists()
    (tmp_path / "e.yaml").write_text("mine")
    with pytest.raises(rp.ResampleError, match="never overwrites"):
        start(sales(8), "units")
    assert (tmp_path / "e.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("data", "warns"), [({}, True), ({"group": "patient_id"}, False), ({"features": ["patient_id"]}, False)]
)
def test_a_run_points_out_a_default_feature_that_looks_like_groups(data, warns):
    frame = pd.DataFrame({"patient_id": [*range(12)] * 3, "x": range(36), "y": [k % 7 for k in range(36)]})
    (run,) = rp.run({"data": {"target": "y", **data}}, "tracking=off", data=frame).runs
    assert any("looks like groups" in warning for warning in run.warnings) == warns


@pytest.mark.parametrize(("events", "has_logistic"), [(40, False), (200, True)])
def test_logistic_needs_enough_events_for_its_columns(start, events, has_logistic):
    frame = pd.DataFrame({"zone": [f"z{k % 30}" for k in range(600)], "x": np.random.default_rng(0).normal(size=600)})
    plans = compose(start(frame.assign(won=frame.index < events), "won")[1])
    names = [plan.config.model.name for plan in plans]
    assert "elastic_net" in names
    assert ("logistic" in names) == has_logistic


@pytest.mark.parametrize("stores", [["a"], ["a", "b", "c"]])
def test_series_with_nothing_else_get_a_forecast(tmp_path, stores):
    months = pd.period_range("2015-01", periods=72, freq="M").astype(str)
    frame = pd.MultiIndex.from_product([stores, months], names=["store", "month"]).to_frame(index=False)
    frame["units"] = np.random.default_rng(0).normal(size=(len(stores), 72)).cumsum(axis=1).ravel()
    (frame if len(stores) > 1 else frame.drop(columns="store")).to_csv(tmp_path / "sales.csv", index=False)
    said = write_starter(tmp_path / "sales.csv", "units", [], tmp_path / "a.yaml")
    runs = rp.run(tmp_path / "a.yaml", "tracking=off").runs
    assert [(run.label, run.data.groups or 1) for run in runs] == [
        ("naive", len(stores)),
        ("autoregression", len(stores)),
    ]
    assert "an id" not in " ".join(said)


@pytest.mark.parametrize("name", ["ID", "StoreID"])
def test_a_few_values_are_no_groups_whatever_their_name(start, name):
    assert "looks like groups" not in start(sales(30)[["units"]].assign(**{name: list("abc") * 10}), "units")[0]
