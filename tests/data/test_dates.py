from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.data.reading.table import Table
from resample_pipeline.errors import ResampleError


def times(cells, **options):
    return Table.from_frame(pd.DataFrame({"day": cells}), ReadOptions(**options)).times("day")


@pytest.mark.parametrize(
    "rising",
    [
        ["9", "10", "10.5"],
        ["13/01/2024", "02/02/2024", "1/3/2024"],
        ["12/31/23", "1/2/24", "2/1/24"],
        ["30.12.23", "02.01.24", "01.02.24"],
        ["01/01/2023", "01/01/2024"],
        ["2023-12-31", "13/01/2024", "2 Feb 2024", "Friday, March 1st, 2024"],
        ["1/13/2024 9:00 AM", "1/13/2024 11:00 AM", "1/13/2024 1:00 PM"],
        ["2024-01-01T12:00+05:00", "2024-01-01T08:00Z"],
        ["Dec 2023", "Jan 2024", "Sept 2024"],
        ["2023Q4", "2024-Q1", "Q2 2024"],
        ["12.2023", "01.2024"],
        ["9:30", "10:15"],
        pytest.param([date(1500, 1, 1), date(2024, 1, 1)], marks=pytest.mark.needs("pandas>=3")),
        [pd.Timestamp("2024-01-01"), "13/01/2024"],
        pd.period_range("2023Q4", periods=3, freq="Q"),
        pd.date_range("2024-01-01", periods=3, freq="ns"),
        pd.to_timedelta([1, 2], unit="h"),
        [2**60, 2**60 + 1],
        [str(2**60), str(2**60 + 1)],
        [f"{-(2**60) - 1}.0", f"{-(2**60)}.0", "0", f"{2**60}.0", f"{2**60 + 1}.0"],
        pd.to_datetime([0, 2**60, 2**60 + 1]),
        [f"{year} jan" for year in range(2000, 2020)],
    ],
)
def test_times_sort_as_times(rising):
    assert (np.diff(times(rising)) > 0).all()


def test_gaps_and_equal_times():
    np.testing.assert_array_equal(times(["1970-01-03", "NA", None, "3 Jan 1970"]), [2, np.nan, np.nan, 2])


@pytest.mark.parametrize(
    ("written", "date_format"),
    [
        ("2023/01/15 4:45:00 PM GMT+1", None),
        ("2023/01/15 9:15:00 pm GMT+5:30", None),
        ("2023/01/15 10:45:00 AM EST", None),
        ("2023/01/15 7:45:00\u202fa.m. GMT-8", None),
        ("2023-01-15 03:45:00 PM", None),
        ("2023-01-15 15:45:00 UTC", None),
        ("2023-01-15T17:45:00 CEST", None),
        ("01/15/2023 03:45:00 PM", None),
        ("1/15/2023 16:45 +01:00", None),
        ("1/15/23, 3:45PM", None),
        ("Jan 15, 2023 at 8:45 AM MST", None),
        ("15 Jan 2023 9 PM +0515", None),
        ("Sun Jan 15 2023 16:45:00 GMT+0100 (Central European Standard Time)", None),
        ("15/01/2023 10:45 AM EST", "%d/%m/%Y"),
        ("15/01/2023 4:45 PM GMT+1", "%d/%m/%Y %I:%M %p"),
    ],
)
def test_survey_timestamps(written, date_format):
    frame = Table.from_frame(pd.DataFrame({"t": [written, None]}), ReadOptions(date_format=date_format))
    expected = [(date(2023, 1, 15) - date(1970, 1, 1)).days + 15.75 / 24, np.nan]
    np.testing.assert_array_equal([frame.times("t"), frame.values("t")], [expected] * 2)


def test_zones_order_the_hour_that_a_clock_change_repeats():
    minutes = np.diff(times(["2023/11/05 1:50:00 AM EDT", "2023/11/05 1:10:00 AM EST", "2023-11-05T06:15Z"])) * 1440
    assert minutes == pytest.approx([20, 5])


def test_a_stated_format():
    assert list(times(["01/02/1970", "02/01/1970"], date_format="%d/%m/%Y")) == [31, 1]
    assert list(times([1121970, 13011970], date_format="%d%m%Y")) == [334, 12]


@pytest.mark.parametrize(
    ("cells", "date_format", "message"),
    [
        (["01/02/2024", "02/01/2024"], None, r"day, month .*data\.read\.date_format"),
        (["01/01/2024", "01/02/2024", "01/03/2024"], None, "more than one order"),
        (["2024/01/15 9:00 AM IST", "2024/01/15 9:00 AM EST"], None, 'the zone "IST"'),
        (["24/01/15", "24/02/03", "24/03/28"], None, r"more than one order"),
        (["13/01/2024", "01/14/2024"], None, '"01/14/2024" in data row 2'),
        (["2024-01-01", "2024-02-30"], None, '"2024-02-30" in data row 2'),
        (["2024-01-01", "today"], None, '"today" in data row 2'),
        (["10:00-11:00"], None, "not a date"),
        (["spring", "summer"], None, '"spring" in data row 1'),
        (["31/12/68", "13/01/69"], None, "either century"),
        (["2024-01-01"], "%d/%m/%Y", "does not fit"),
        (["2024-01-01"], "%Q", "date_format"),
    ],
)
def test_refusals(cells, date_format, message):
    with pytest.raises(ResampleError, match=message):
        times(cells, date_format=date_format)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    st.lists(st.dates(date(1900, 1, 1), date(2100, 1, 1))),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%d%b%Y", "%B %d, %Y"]),
)
def test_written_dates_are_days_since_1970(dates, form):
    dates = [*dates, date(2024, 1, 31)]
    assert list(times([day.strftime(form) for day in dates])) == [(day - date(1970, 1, 1)).days for day in dates]


@pytest.mark.parametrize(
    ("pace", "form"),
    [
        *(("MS", form) for form in ("%b-%y", "%y-%b", "%B '%y", "%YM%m", "%Y.%m", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y")),
        *(("QS", form) for form in ("{quarter}Q%Y", "{quarter}Q%y", "Q{quarter}-%y", "%m/%d/%y")),
        *(("W-MON", form) for form in ("%G-W%V", "%GW%V", "Week %V, %G")),
    ],
)
def test_periods_as_planners_write_them(pace, form):
    starts = pd.date_range("2020-06-01", periods=40, freq=pace)
    cells = [start.strftime(form.format(quarter=start.quarter)) for start in starts]
    assert list(times(cells)) == list((starts - pd.Timestamp(0)).days)


@pytest.mark.parametrize(("first", "count", "pace"), [("01-01", 365, "D"), ("03-10", 15, "D"), ("01-02", 52, "7D")])
@pytest.mark.parametrize("form", ["%b %d", "%d-%b"])
def test_days_with_no_year_are_not_taken_for_months(first, count, pace, form):
    with pytest.raises(ResampleError, match="not a date"):
        times(pd.date_range(f"2023-{first}", periods=count, freq=pace).strftime(form))


def test_a_week_that_its_year_lacks_is_refused():
    with pytest.raises(ResampleError, match="2021-W53"):
        times(["2021-W52", "2021-W53"])
