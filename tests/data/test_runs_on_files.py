"""Files as people save them, from the bytes to the result."""

import numpy as np
import pandas as pd
import pytest

import resample_pipeline as rp

X, Y = np.array([1.5, 2.5, 3.25, 4, 6.5, 7]), np.array([1.2, 3.4, 2.1, 4.8, 5.5, 8.25])
ROWS = [f"{x},{y}\n" for x, y in zip(X, Y, strict=True)]
BODY = "".join(ROWS)
IN_TIME = ["data.time=day", "model=baseline", "resampling={name:time_series,initial:4,horizon:1}"]


def loocv(x, y):
    """By refitting a line. A gap in x takes the mean of the training rows."""
    errors = []
    for row in range(len(x)):
        filled = np.where(np.isnan(x), np.nanmean(np.delete(x, row)), x)
        errors.append(y[row] - np.polyval(np.polyfit(np.delete(filled, row), np.delete(y, row), 1), filled[row]))
    return pytest.approx(np.mean(np.square(errors)), rel=1e-9)


def with_first(header, cells):
    return f"{header},x,y\n" + "".join(f"{cell},{row}" for cell, row in zip(cells, ROWS, strict=True))


@pytest.fixture
def run(tmp_path):
    def run(text, *overrides, encoding="utf-8"):
        (path := tmp_path / "t.csv").write_bytes(text.encode(encoding))
        config = {"data": {"path": path, "target": "y"}, "resampling": "loocv", "tracking": {"enabled": False}}
        return rp.run(config, *overrides).to_dict()["runs"][0]

    return run


@pytest.mark.parametrize(
    ("text", "encoding", "overrides"),
    [
        (f"x,y\n{BODY}".translate({44: ";", 46: ",", 10: "\r\n"}), "utf-8", []),
        (f"x,y\n{BODY}".translate({44: "\t", 10: "\r\n"}), "utf-16", []),
        (f"x,y\n{BODY}", "utf-8-sig", ["data.features=x"]),
        (f"Trial results\n\nx,y\n{BODY},\n\n", "utf-8", []),
        (f" X ,Y\n{BODY}", "utf-8", []),
        (f"Größe (cm),price [$]\n{BODY}", "utf-8", ["data.target=price [$]"]),
    ],
)
def test_a_file_gives_the_clean_result(run, text, encoding, overrides):
    result = run(text, *overrides, encoding=encoding)
    assert (result["data"]["rows"], result["curve"][0]["value"]) == (6, loocv(X, Y))


@pytest.mark.parametrize(
    ("header", "cells", "said"),
    [("", range(6), "saved row index: Unnamed: 0"), ("id", "PQRSTU", "names rows: id")],
)
def test_default_features_leave_out_and_say_so(run, header, cells, said):
    result = run(with_first(header, cells))
    assert result["curve"][0]["value"] == loocv(X, Y)
    assert said in " ".join(result["warnings"])


def test_a_published_file_gives_the_clean_result_and_says_what_is_left_out(run):
    result = run(f"# Trial\nx,y\nHow busy?,How happy?\n{BODY}\nSource: an office, 2020\n")
    assert result["curve"][0]["value"] == loocv(X, Y)
    assert len([warning for warning in result["warnings"] if warning.startswith("Left out of t.csv")]) == 2


def test_a_counter_with_a_name_is_a_feature_unless_it_has_a_role(run):
    text = with_first("n", range(1, 7))
    assert run(text)["config"]["data"]["features"] == ["n", "x"]
    for role in ("exclude", "weights", "group"):
        assert run(text, f"data.{role}=n")["config"]["data"]["features"] == ["x"]


def test_gaps(run):
    text = f"x,y\n{BODY}NA,3\n#DIV/0!,4\n5,\n"
    dropped, imputed = run(text, "data.missing=drop"), run(text, "data.missing=impute")
    assert (dropped["data"]["dropped"], dropped["curve"][0]["value"]) == (3, loocv(X, Y))
    assert "Dropped 3 of 9 rows for missing values in x (2), y (1)." in dropped["warnings"]
    assert imputed["data"]["dropped"] == 1
    assert imputed["curve"][0]["value"] == loocv(np.append(X, [np.nan] * 2), np.append(Y, [3, 4]))
    with pytest.raises(rp.ResampleError, match=r'"y" has 1 missing value in t\.csv, first in data row 9'):
        run(text, "data.missing=error")


def test_a_level_called_none_is_no_gap(run):
    assert run("g,y\nNone,1\nNone,3\nSome,5\nSome,7\n")["curve"][0]["value"] == pytest.approx(4)


@pytest.mark.parametrize("twin", ["north", "North.", "Ｎorth"])
def test_levels_that_look_alike_are_pointed_out(run, twin):
    warnings = run(with_first("g", ["North", "North", twin, twin, "South", "South"]))["warnings"]
    assert f'"g" has the levels "North" and "{twin}". If they are one, spell them alike.' in warnings


def test_dates_sort_as_dates(run):
    days = ["15/03/2024", "01/03/2024", "20/02/2024", "02/02/2024", "13/01/2024", "03/01/2024"]
    expected = np.mean([(Y[1] - Y[2:].mean()) ** 2, (Y[0] - Y[1:].mean()) ** 2])
    assert run(with_first("day", days), *IN_TIME)["curve"][0]["value"] == pytest.approx(expected)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d-%b-%y", "%A, %B %d, %Y"])
def test_dates_written_as_text_are_days_as_a_feature(run, form):
    days = (pd.Timestamp("2024-01-13") + pd.to_timedelta(4 * X, "D")).strftime(form)
    text = pd.DataFrame({"day": days, "y": Y}).to_csv(index=False)
    assert run(text)["curve"][0]["value"] == loocv(X, Y)


@pytest.mark.parametrize(
    ("text", "overrides", "message"),
    [
        (f"x,y\n{BODY}12..5,3\n", [], r'"x".*"12\.\.5" in data row 7'),
        (f"dose,y\n{BODY}inf,3\n", [], '"dose".*infinite'),
        (
            with_first("day", [f"0{d}/0{m}/2024" for d, m in ["12", "21", "34", "43", "56", "65"]]),
            IN_TIME,
            "day, month",
        ),
        (with_first("day", [f"01/0{month}/2024" for month in range(1, 7)]), [], r"data\.read\.date_format"),
        ("x,y\n", [], "no rows"),
        (f"x,y\n{BODY}", ["data.features=x,y"], '"y" is the target'),
    ],
)
def test_refusals(run, text, overrides, message):
    with pytest.raises(rp.ResampleError, match=message):
        run(text, *overrides)
