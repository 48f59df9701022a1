"""Copies, ids, dated series and the target in other units, under default settings."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import QUIET, built_in, by_term, splits, warned

import resample_pipeline as rp


def run(frame, data=None, **sections):
    return rp.run(QUIET | {"data": {"target": "y"} | (data or {})} | sections, data=frame).runs[0]


def tosses(rows=200, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(y=rng.choice(["heads", "tails"], rows))


def doubled(frame):
    return pd.concat([frame, frame], ignore_index=True)


ONE_NEIGHBOUR = {"name": "knn", "grid": {"k": [1]}}
COPIED = {
    "doubled": doubled(tosses()),
    "one feature": doubled(tosses(columns=1)),
    "one class oversampled": pd.concat([tosses(), *[tosses().query("y == 'heads'")] * 2], ignore_index=True),
    "numbered afterwards": doubled(tosses()).assign(row_id=range(400)),
    "stacked with a source": doubled(tosses()).assign(uuid=range(400), file=["a"] * 200 + ["b"] * 200),
    "numbered before": doubled(tosses().assign(row_id=range(200))),
}


@pytest.mark.parametrize("case", COPIED)
def test_copies_do_not_make_a_coin_predictable(case):
    result = run(
        COPIED[case],
        {"exclude": ["file"]} if "file" in COPIED[case] else {},
        model=ONE_NEIGHBOUR,
        metrics="balanced_error",
    )
    assert result.assessment.value > 0.38
    assert result.data.rows - result.data.copies == 200
    assert warned(result, "copies")


def test_rows_with_the_same_values_in_other_columns_are_no_copies():
    patterns = pd.DataFrame(np.arange(2**12)[:, None] >> np.arange(12) & 1).add_prefix("x")
    result = run(doubled(patterns).assign(y=lambda frame: frame["x0"] + frame["x1"] * frame["x2"]), model="linear")
    assert result.data.copies == len(patterns)


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["kfold", "holdout", "loocv", {"name": "out_of_bag", "draws": 3}]),
    st.booleans(),
)
def test_no_row_is_held_out_while_its_copy_trains(seed, scheme, in_known_groups):
    once = tosses(80, seed=seed).assign(site=np.arange(80) % 5)
    frame = pd.concat([once, once.sample(30, random_state=seed)], ignore_index=True).sample(frac=1, random_state=seed)
    scheme = scheme if isinstance(scheme, dict) else {"name": scheme}
    roles = {"group": "site"} if in_known_groups else {}
    for training, held_out in splits(frame, scheme | {"unit": "row"}, features=["x0"], **roles):
        assert not set(training.x0) & set(held_out.x0)


def test_copies_add_no_precision():
    once = tosses(400)
    result = run(doubled(once), {"target": None}, statistics={"mean": "mean(x0)"})
    assert by_term(result)["mean"].se == pytest.approx(once.x0.sem(), rel=0.05)


def test_copies_are_found_in_a_long_table():
    once = tosses(30_000)
    assert run(pd.concat([once, once[:2000]]), model="baseline").data.copies == 2000


def test_copies_that_are_real_and_predefined_folds_stand():
    frame = COPIED["doubled"]
    assert run(frame, {"copies": "keep"}, model=ONE_NEIGHBOUR).assessment.value < 0.1
    folds = {"name": "predefined", "column": "fold"}
    assert run(frame.assign(fold=frame.index // 200), model=ONE_NEIGHBOUR, resampling=folds).assessment.value == 0


def test_rows_that_repeat_by_chance_are_no_copies():
    answers = np.random.default_rng(0).integers(4, size=(1500, 5))
    assert run(pd.DataFrame(answers, columns=list("abcdy"))).data.copies == 0
    assert run(built_in("titanic"), {"target": "Survived"}).data.copies == 0


def test_a_common_case_is_no_copy():
    """Customers who bought nothing, and orders of the same few goods."""
    idle = tosses(600).mask(lambda frame: frame.x0 > 0.5, 0).assign(y=lambda frame: frame.x1.astype(float) * 2)
    assert run(idle.astype(float)).data.copies == 0
    goods = tosses(100).sample(400, replace=True, random_state=0)
    assert run(goods.assign(order_id=range(400))).data.copies == 0


def test_copies_among_dropped_rows_go_unmentioned():
    frame = tosses(300)
    frame.loc[:39, "y"] = None
    assert not warned(run(pd.concat([frame, frame[:40]])), "copies")


def test_a_test_file_may_not_repeat_the_training_rows(tmp_path):
    tosses()[:60].to_csv(path := tmp_path / "test.csv", index=False)
    with pytest.raises(rp.ResampleError, match=r"data\.copies=keep"):
        run(tosses(), assessment={"path": str(path)})


IDS = "id,PassengerId,customer_id,Cust. No.,PID,userid,Order,#,LOANID,id2,uuid,ORDERNUMBER,empno,batch_no,level_0"


@pytest.mark.parametrize("name", IDS.split(","))
def test_an_id_is_no_default_feature(name):
    frame = tosses().sort_values("y").assign(**{name: np.arange(200) * 7 + 1000})
    assert run(frame).config["data"]["features"] == ["x0", "x1", "x2"]
    assert name in run(frame, {"features": [name]}, model="tree").config["data"]["features"]


@pytest.mark.parametrize("name", ["paid", "price_index", "number_of_calls", "income", "uric_acid", "prepaid"])
def test_distinct_amounts_stay_features(name):
    assert name in run(tosses().assign(**{name: np.arange(200)})).config["data"]["features"]


def test_a_count_named_number_stays_a_feature():
    frame = tosses().assign(platelet_number=np.random.default_rng(0).integers(150_000, 450_000, 200))
    assert "platelet_number" in run(frame).config["data"]["features"]


def walks(series=1, length=120):
    rng = np.random.default_rng(0)
    days = pd.date_range("2022-01-01", periods=length)
    parts = [{"shop": f"s{k}", "date": days, "y": 50 * k + rng.normal(size=length).cumsum()} for k in range(series)]
    frame = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
    return frame.assign(x=rng.normal(size=len(frame))).sample(frac=1, random_state=0)


SERIES = {
    "days": walks(),
    "text": walks().assign(date=lambda frame: frame.date.dt.strftime("%d/%m/%Y")),
    "months": walks().sort_index().assign(date=pd.period_range("2001-01", periods=120, freq="M").astype(str)),
    "coded days": walks().assign(date=lambda frame: frame.date.dt.strftime("%Y%m%d").astype(int)),
    "a panel": walks(40),
    "classes": walks().assign(y=lambda frame: frame.y > frame.y.median()),
}


@pytest.mark.parametrize("case", SERIES)
def test_a_dated_series_is_not_shuffled_unasked(case):
    with pytest.raises(rp.ResampleError, match=r"data\.time=date"):
        run(SERIES[case], model="baseline")


def numbered(series=1, **times):
    frame = walks(series).sort_index().drop(columns="date")
    return frame.assign(**{name: np.tile(values, series) for name, values in times.items()})


STEPS = np.arange(120)
NUMBERED = {
    "time": numbered(time=1875 + STEPS),
    "year in twelfths": numbered(time=1990 + STEPS / 12),
    "period": numbered(period=STEPS),
    "seconds": numbered(dt=1.6e9 + 3600 * STEPS),
    "a panel of years": numbered(8, year=1900 + STEPS),
    "year and month": numbered(year=2000 + STEPS // 12, month=1 + STEPS % 12),
}


@pytest.mark.parametrize("case", NUMBERED)
def test_numbers_can_date_a_series(case):
    with pytest.raises(rp.ResampleError, match=r"data\.time="):
        run(NUMBERED[case], model="baseline")


@pytest.mark.parametrize("name", ["sales_last_year", "income_per_month", "year_built"])
def test_an_amount_or_a_trait_is_no_date(name):
    rng = np.random.default_rng(0)
    values = rng.integers(1900, 2000, 300) if name == "year_built" else rng.choice(10**6, 300, replace=False)
    assert run(pd.DataFrame({name: values, "y": values / values.std() + rng.normal(size=300)})).data.rows == 300


@pytest.mark.parametrize("settled", [{"time": "date"}, {"exclude": "date"}, {"features": ["date"]}])
def test_naming_the_date_settles_it(settled):
    assert run(walks(), settled).data.rows == 120


def test_a_date_among_independent_rows_is_a_feature():
    frame = walks(10).assign(y=np.random.default_rng(1).normal(size=1200))
    assert "date" in run(frame).config["data"]["features"]
    assert "year" in run(built_in("auto"), {"target": "mpg"}).config["data"]["features"]


def test_init_declares_a_series(folder, cli):
    walks().to_csv("walk.csv", index=False)
    assert cli("init", "walk.csv", "--target", "y").status == 0
    assert (
        "future" in cli("run", "experiment.yaml", "tracking=off", "model=linear", "--json").json["runs"][0]["question"]
    )


@pytest.mark.parametrize(
    "twin", [lambda y: (235.2 / y).round(1), np.log, lambda y: 0.425 * y, lambda y: y.mask(y.index % 3 == 0)]
)
def test_the_target_in_other_units_is_named(twin):
    cars = built_in("auto")
    assert warned(run(cars.assign(economy=twin(cars.mpg)), {"target": "mpg"}), "target follows economy almost")
    assert not warned(run(cars, {"target": "mpg"}), "target follows")


def test_a_feature_that_defines_the_classes_is_named():
    frame = tosses().assign(y=lambda frame: frame.x0 > 0.5, word=lambda frame: frame.y.map({True: "a", False: "b"}))
    assert warned(run(frame, model="tree"), "target follows x0, word almost")


def test_a_code_whose_every_level_has_one_class_is_named():
    rng = np.random.default_rng(0)
    year, y = rng.integers(30, size=600).astype(str), rng.choice(["PASS", "FAIL"], 600)
    frame = pd.DataFrame({"code": np.char.add(y, year), "studio": np.char.add("s", year), "x": rng.normal(size=600)})
    assert warned(run(frame.assign(y=y), model="baseline"), "target follows code almost")
