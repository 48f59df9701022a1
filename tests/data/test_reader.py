"""A later table is read as the run's was, or refused."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import config, predictions

import resample_pipeline as rp
from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.data.reading.reader import Reader
from resample_pipeline.data.reading.table import Table

BERLIN = pd.date_range("1970-01-02", periods=2, tz="Europe/Berlin")


def table(cells, **options):
    return Table.from_frame(pd.DataFrame({"x": cells}), ReadOptions(**options))


def read(training, later, kind="values", **options):
    reader = pickle.loads(pickle.dumps(Reader.of(table(training), [("x", kind)])))
    return reader.read(table(later, **options), "x", kind, "predict")


@pytest.mark.parametrize(
    ("training", "later", "expected"),
    [
        (["1,5", "2"], ["1.200", "3,250"], [1200, 3.25]),
        (["1,234.5", "2"], ["1,200"], [1200]),
        (["1,5", "2"], [1.2], [1.2]),
        (["1,5", "2"], pd.Categorical([1.2]), [1.2]),
        ([1.5, 2], ["2,5"], [2.5]),
        (["5%", "6%"], ["50%", None, "NA"], [0.5, np.nan, np.nan]),
        (["$5", "$6"], ["7", "$8"], [7, 8]),
        (["01/13/1970"], ["02/01/1970"], [31]),
        (["13/01/1970"], ["02/01/1970", "1970-01-05"], [1, 4]),
        (["13.01.70", "14.01.70"], ["02.01.70"], [1]),
        (["13/01/1970"], pd.to_datetime(["1970-01-03"]), [2]),
        (BERLIN, ["1970-01-05 01:00", "1970-01-05 00:00Z"], [4, 4]),
        (BERLIN, pd.to_datetime(["1970-01-05 01:00"]), [4]),
        (["1970/01/13 1:00 PM EST"], ["1970/01/01 7:00 PM", "1970/01/01 8:00 PM EDT"], [1, 1]),
        (pd.to_timedelta([1], "D"), pd.to_timedelta([12], "h"), [0.5]),
        *((training, [None], [np.nan]) for training in ([1], ["5%"], BERLIN, pd.to_timedelta([1]))),
    ],
)
def test_numbers_and_dates(training, later, expected):
    assert_allclose(read(training, later), expected)


@pytest.mark.parametrize(
    ("training", "later", "kind", "expected"),
    [
        (["007", "010"], [7, 10, 11], "levels", ["007", "010", "11"]),
        (["007", "7"], ["7", "007"], "levels", ["7", "007"]),
        (["1.0", "2.50", "other"] * 2 + ["more"] * 5, ["1.0", "2.50"], "values", ["1.0", "2.50"]),
        (["1.1", "1.10"], ["1.10"], "levels", ["1.10"]),
        ([1, 2], ["1.0", "x"], "levels", ["1", "x"]),
        (["1,5", "2,5"], ["1,500"], "levels", ["1.5"]),
        (["TRUE", "FALSE", "maybe"], ["TRUE"], "values", ["TRUE"]),
        (["TRUE", "FALSE", "maybe"], [False], "values", ["FALSE"]),
        ([True, False], ["TRUE", "maybe"], "values", ["True", "maybe"]),
        (["EU", "NA"], ["NA"], "levels", ["NA"]),
        (["EU", "NA"], pd.Categorical(["NA"]), "values", [None]),
        (pd.Categorical(["EU", "NA"]), ["NA", "NULL"], "values", ["NA", None]),
        (["None", "1", "2", "many", "most"], ["None", "1"], "values", ["None", "1"]),
        ([1, 2], ["None", "other"], "levels", [None, "other"]),
        (["a b", "c"], ["a\xa0 b"], "values", ["a b"]),
        (["a\nb", "c"], ["a b", "a\nb"], "values", ["a\nb", "a\nb"]),
        ([2**60, 2**60 + 1], [f"{2**60 + 1}.0", str(2**60 + 2)], "levels", [str(2**60 + 1), str(2**60 + 2)]),
        (["2024-01-01", "a", "b"], ["2024-01-01"], "values", ["2024-01-01"]),
    ],
)
def test_levels(training, later, kind, expected):
    assert [None if pd.isna(level) else level for level in read(training, later, kind)] == expected


def test_levels_keep_their_order():
    training = pd.Categorical(["low", "high"], ["low", "high"])
    assert list(read(training, pd.Categorical(["high", "a", "low"])).categories) == ["low", "high", "a"]


@pytest.mark.parametrize("times", [2**60 + np.arange(5), pd.date_range("2024-01-01", periods=5, freq="ns")])
def test_times_too_close_for_a_float_carry_on(times):
    steps = np.append(table(times[:3]).times("x"), read(times[:3], times[4:], "times"))
    assert_allclose(steps / steps[1], [0, 1, 2, 4])


@pytest.mark.parametrize(
    ("training", "later", "kind", "message"),
    [
        (["1,5"], ["2.5"], "values", 'data.read.decimal to "."'),
        (["1.5"], ["2,5"], "values", 'data.read.decimal to ","'),
        ([1.5], ["1,200"], "values", "decimals or thousands"),
        (["5%"], ["5"], "values", "numbers with %"),
        (["5%"], [5], "values", "numbers with %"),
        ([5], ["5%"], "values", "bare numbers"),
        (["$5"], ["€5"], "values", r"numbers with \$"),
        ([5], ["low"], "values", "holds text"),
        ([5], pd.Categorical(["None"]), "values", "holds text"),
        ([5], ["5 b"], "values", "holds text"),
        ([202301], ["2023-02-01"], "times", "text or dates"),
        ([5], pd.to_datetime(["2023-02-01"]), "values", "text or dates"),
        (["2023-01-01"], [45000], "times", "not a date"),
        (["2023-01-01"], ["04/01/2023"], "times", "more than one order"),
        (["01/13/2023"], ["13/04/2023"], "times", "the month first"),
        (["2023-01-01 10:00"], ["2023-01-02 10:00+02:00"], "times", "have no zone"),
        (["2023-01-01 10:00 EST", "2023-07-01 10:00 EDT"], ["2023-08-01 10:00"], "times", "Add its zone"),
        (["2023-01-01 10:00 IST"], ["2023-08-01 10:00Z"], "times", 'zone "IST"'),
        (pd.to_timedelta([1]), [1], "values", "durations"),
        (["low", "high"], [1, 2], "values", "the levels high, low"),
        (["007", "7"], [7], "levels", "any of the run's levels 007, 7"),
    ],
)
def test_a_contradiction_is_refused_by_name(training, later, kind, message):
    with pytest.raises(rp.ResampleError, match=f'^predict: column "x" of the data frame .*{message}'):
        read(training, later, kind)


def test_what_is_stated_for_the_later_table_comes_first():
    assert read(["1,5"], ["1.200"], decimal=".") == 1.2
    assert read(["01/13/1970"], ["02/01/1970"], date_format="%d/%m/%Y") == 1
    reader = Reader.of(table([1, -99], gaps=[-99]), [("x", "values")])
    assert_allclose(reader.read(table(["-99", "?", "1"], gaps=["?"]), "x", "values", "predict"), [np.nan, np.nan, 1])


def test_a_reader_holds_no_rows():
    rows = np.arange(5000)
    frame = pd.DataFrame({"x": rows.astype(str), "kind": rows % 3, "t": pd.to_datetime(rows, unit="D").astype(str)})
    reader = Reader.of(Table.from_frame(frame, ReadOptions()), [("x", "values"), ("kind", "levels"), ("t", "times")])
    assert len(pickle.dumps(reader)) < 2000


WORDS = ["7", "007", "7.0", "1.1", "1.10", "1,5", "2,500", "1.200", "5%", "$5", "TRUE", "false", "NA", "None", "a", ""]
DATES = ["01/02/2023", "13/02/2023", "02/13/2023", "2023-03-04", "2023-03-04 10:00Z", "4 Mar 2023 9:00 AM EST", "NA"]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=5) | st.lists(st.sampled_from(DATES), min_size=1, max_size=3),
    st.sampled_from(["values", "levels", "times"]),
)
def test_any_row_of_the_run_reads_alone_as_it_did_among_the_others(cells, kind):
    try:
        together = table(cells).typed("x", kind)
    except rp.ResampleError:
        return
    for cell, expected in zip(cells, together, strict=True):
        [alone] = read(cells, [cell], kind)
        assert alone == expected or (pd.isna(alone) and pd.isna(expected))


def test_a_test_file_and_new_rows_are_read_as_the_data_were(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), np.arange(94)
    x, code = np.append(rng.integers(5, 20_000, 90) / 4, [1200, 2500, 3100, 4700]), np.append(rows[:90] % 3, [0] * 4)
    y = rows + x / 100 + 5 * code + rng.normal(size=94)
    frame = pd.DataFrame(
        {
            "day": pd.date_range("2023-01-01", periods=94).strftime("%m/%d/%Y"),
            "x": [f"{number:,.2f}".translate({44: ".", 46: ","}).removesuffix(",00") for number in x],
            "code": np.array(["1.0", "A", "B"])[code],
            "y": [str(number).replace(".", ",") for number in y],
        }
    )
    frame[:90].to_csv("data.csv", sep=";", index=False)
    frame[90:].to_csv("test.csv", sep=";", index=False)
    frame[90:].drop(columns="y").to_csv("new.csv", sep=";", index=False)
    design = np.column_stack([rows, x, code[:, None] == range(3)])
    given = config("linear", "time_series", formula="y ~ day + x + code", time="day")
    results = rp.run(given, "data.path=data.csv", "assessment.method=test", "assessment.path=test.csv")
    tested = predictions(results.runs[0], "test_predictions").iloc[:, 0]
    assert_allclose(tested, design[90:] @ np.linalg.lstsq(design[:90], y[:90])[0])
    assert_allclose(rp.predict(results, "new.csv").prediction, design[90:] @ np.linalg.lstsq(design, y)[0])


@pytest.mark.parametrize("text", ["x\n1,5\n2,5\n", "x\n1,50\n2,500\n", "x,z\n1,5\n2,5\n"])
def test_the_runs_decimal_mark_tells_one_column_from_two(tmp_path, text):
    (data := tmp_path / "data.csv").write_text("x;y\n" + "".join(f"{x},25;{2 * x},5\n" for x in range(12)))
    (new := tmp_path / "new.csv").write_text(text)
    results = rp.run(config("linear", "kfold", features=["x"]), f"data.path={data}")
    assert_allclose(rp.predict(results, new).prediction, [2, 4] if "z" in text else [3, 5])


@pytest.mark.parametrize("training", [["1.5", "2"], [1, 2]])
def test_without_a_decimal_comma_in_the_run_such_a_file_is_refused(tmp_path, training):
    (new := tmp_path / "new.csv").write_text("x\n1,5\n2,5\n")
    reader = Reader.of(table(training), [("x", "values")])
    with pytest.raises(rp.ResampleError, match="two columns under one name"):
        reader.read(Table.from_file(new, ReadOptions()), "x", "values", "predict")
    stated = Table.from_file(new, ReadOptions(decimal=","))
    assert_allclose(reader.read(stated, "x", "values", "predict"), [1.5, 2.5])


def test_a_test_file_adds_no_third_class(tmp_path):
    frame = pd.DataFrame({"x": range(20), "y": ["no", "yes"] * 10})
    Path(path := tmp_path / "test.csv").write_text("x,y\n1,no\n2,Yes\n")
    with pytest.raises(rp.ResampleError, match=r'"y" of test\.csv has the class "Yes"'):
        rp.run(config("logistic", "kfold", features=["x"], assessment={"path": str(path)}), data=frame)
