"""data.where and data.reference, against pandas and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from support import column, config, run, table, warned

import resample_pipeline as rp

FRAME = table(120).assign(
    flag=lambda rows: rows.z > 9,
    when=lambda rows: (pd.Timestamp("2020-01-01") + pd.to_timedelta(rows.day, "D")).dt.strftime("%Y-%m-%d"),
    gappy=lambda rows: rows.z.mask(rows.day < 8),
)


def fitted(data, model="linear", frame=FRAME):
    return rp.run(config(model) | {"data": data}, data=frame).runs[0]


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ('x > -1 and kind != "b"', None),
        ("not (x > 0 or z < 9)", None),
        ("-1 < x <= 1", None),
        ("z > 9 and -1 < x or .5 < x", None),
        ('kind in ["a", "c"] and day not in [1, 2]', None),
        ('x > 0 & kind == "A" | !flag', '(x > 0 and kind == "a") or not flag'),
        ("flag == true", "flag"),
        ('when >= "2020-01-05"', "day >= 4"),
        ("gappy > 9 or x > 0", None),
        ("not gappy > 9", "gappy <= 9"),
        ("missing(gappy)", "day < 8"),
    ],
)
def test_where_keeps_the_rows_that_pandas_does(where, query):
    result, rows = fitted({"formula": "y ~ x", "where": where}), FRAME.query(query or where)
    assert (result.data.rows, result.data.dropped) == (len(rows), 0)
    assert column(result.estimates, "estimate") == pytest.approx(smf.ols("y ~ x", rows).fit().params.to_numpy())


def test_missing_values_outside_the_subset_cost_nothing():
    result = fitted({"formula": "y ~ gappy", "where": "day >= 8", "missing": "error"})
    assert (result.data.rows, result.data.filled) == (40, 0)
    assert warned(fitted({"formula": "y ~ x", "where": "gappy > 0"}), "80 rows", "data.where")


def test_a_sweep_gives_each_subset_its_own_rows():
    results = rp.run(config() | {"sweep": {"data.where": ["day < 3", "day >= 3"]}}, data=FRAME)
    assert [result.data.rows for result in results.runs] == [30, 90]


def test_a_subset_picks_one_series_for_lags():
    both = pd.DataFrame({"t": np.arange(40) % 20, "shop": np.arange(40) // 20, "y": FRAME.y[:40]})
    data = {"formula": "y ~ lag(y, 1)", "time": "t", "where": "shop == 1"}
    expected = np.polyfit(both.y[20:-1], both.y[21:], 1)[::-1]
    assert column(run(both, "linear", "kfold", data=data).estimates, "estimate") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"where": 'kind == "d"'}, 'no level "d"'),
        ({"where": "x > 100"}, "0 of 120 rows"),
        ({"where": "x + 1"}, "must be a condition"),
        ({"where": "day = 1"}, "=="),
        ({"where": "when > 2020"}, "holds dates"),
        ({"where": 'x == "high"'}, "holds numbers"),
        ({"reference": {"kind": "d"}}, 'data.reference.kind: no level "d"'),
        ({"reference": {"knid": "a"}}, 'Did you mean "kind"'),
    ],
)
def test_refusals(data, message):
    with pytest.raises(rp.ResampleError, match=message):
        fitted({"formula": "y ~ kind"} | data)


@pytest.mark.parametrize(("name", "level"), [("kind", "c"), ("day", 3)])
def test_a_reference_is_statsmodels_treatment_level(name, level):
    result = fitted({"formula": f"y ~ {name}", "reference": {name: level}})
    expected = smf.ols(f"y ~ C({name}, Treatment({level!r}))", FRAME).fit().params
    assert column(result.estimates, "estimate") == pytest.approx(expected.to_numpy())


def test_the_targets_reference_is_the_base_of_the_odds():
    turned = fitted({"formula": "label ~ x", "reference": {"label": "yes"}}, "logistic")
    usual = run(FRAME, "logistic", formula="label ~ x")
    assert column(turned.estimates, "estimate") == pytest.approx(-column(usual.estimates, "estimate"))
