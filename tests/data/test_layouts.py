"""Tables as they are published: what surrounds them is left out and said, and no row of data is lost."""

import csv
import io

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resample_pipeline.data.reading.files import ReadOptions, read_file
from resample_pipeline.data.reading.table import Table
from resample_pipeline.errors import ResampleError

HEADER = ["name", "x", "y"]
BODY = [["Ann", 1.5, 3], ["Bo Li", 2.25, 40], ["Cy", 10.5, 5]]
CLEAN = {"name": ["Ann", "Bo Li", "Cy"], "x": [1.5, 2.25, 10.5], "y": [3, 40, 5]}


def write(path, rows):
    if isinstance(rows, str):
        path.write_text(rows)
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        csv.writer(text := io.StringIO(), delimiter="\t" if path.suffix == ".tsv" else ",").writerows(rows)
        path.write_bytes(text.getvalue().encode())
    return path


@pytest.fixture
def table(tmp_path):
    def table(rows, name="t.txt", **options):
        return Table.from_file(write(tmp_path / name, rows), ReadOptions(**options))

    return table


@pytest.fixture(params=["t.csv", "t.tsv", "t.xlsx"])
def saved(request, table):
    return lambda rows, **options: table(rows, request.param, **options)


def contents(table):
    return {name: [None if pd.isna(cell) else cell for cell in table.values(name)] for name in table.columns}


@pytest.mark.parametrize(
    ("above", "under", "below", "said"),
    [
        ([["Trial"], []], [], [], None),
        ([["# made by", " a", " b"], ["# in 2020"]], [], [], None),
        ([[f"# line {line}"] for line in range(70)], [], [], None),
        ([["Source", "An office"], [], ["Updated", "2020-01-01"], []], [], [], "titles: 2 rows"),
        ([["Trial", "second run", "by Ann"], []], [], [], "titles: 1 row"),
        ([], [["Your name?", "How busy?", "How happy?"]], [], "labels under the header: 1 row"),
        ([], [["Name", "Busy", "Happy"], ['{"ImportId":"a"}', '{"ImportId":"b"}', '{"ImportId":"c"}']], [], "2 rows"),
        ([], [[None, "cm", "cm"]], [], "labels"),
        ([], [[None, None, "%"]], [], "labels"),
        ([], [[None, "-", "-"]], [], "labels"),
        ([], [["----", "---", "---"]], [], "labels"),
        ([], [["# first batch"]], [], "comments: 1 row"),
        ([], [], [[], ["Source: an office", " 2020"]], 'notes below the table: 1 row, starting "Source: an office"'),
        ([], [], [["Notes:"], ["1 Provisional"], [], ["Ask us for more."]], "notes below the table: 3 rows"),
        ([], [], [[], ["Figures are rounded,\nand may change"]], "notes below"),
        ([], [], [["* provisional"]], "notes below"),
        ([], [], [["Total", 14.25, 48], [], ["Source: us"]], "totals"),
    ],
)
def test_what_surrounds_a_table_is_left_out_and_said(saved, above, under, below, said):
    got = saved([*above, HEADER, *under, *BODY, *below])
    assert contents(got) == CLEAN
    assert said in " ".join(got.notes) if said else not got.notes


@pytest.mark.parametrize(
    ("first", "last"),
    [
        ([["Di", "absent", "absent"]], []),
        ([["Di", "12 b", "<5"]], []),
        ([["Di", "NA", None]], []),
        ([["Di", None, None]], []),
        ([["Ann", "not asked", "not known"]], []),
        ([["#1", 1, 2]], [["# of cats", 1, 2]]),
        ([], [["Di Wu", None, None]]),
        ([], [["Di Wu", "not asked", "not known"]]),
        ([], [[], ["Di Wu", 1, 2]]),
        ([], [["(a) Di", 1, 2]]),
    ],
)
def test_an_odd_row_of_data_stays(saved, first, last):
    got = saved([HEADER, *first, *BODY, *last])
    assert list(got.frame["name"]) == [row[0] for row in [*first, *BODY, *last] if row]
    assert not got.notes


def test_keys_settle_labels_and_notes(saved):
    assert contents(saved([HEADER, [1, 2, 3], *BODY, ["Mean", 4.75, 16]], labels=1, footer=1)) == CLEAN
    assert len(saved([HEADER, [None, "cm", "kg"], *BODY, ["Source: us", 1, 2]], labels=0, footer=0)) == 5


@pytest.mark.parametrize("names", [["name", 2019, 2020], [2021, 2020, 2019], ["name", "2020-01-31", "2020-02-29"]])
def test_years_and_dates_can_name_columns(saved, names):
    got = saved([["Source", "An office"], [], names, *BODY])
    assert list(contents(got).items()) == list(zip(map(str, names), CLEAN.values(), strict=True))


@pytest.mark.parametrize(
    "rows",
    [
        BODY,
        [["Ann", None, 3], *BODY],
        [[1990, "a"], [1991, "b"], [1992, "c"]],
        [["2020-01-01", "a"], ["2020-01-02", "b"]],
        [["low", "red"], ["low", "blue"], ["high", "red"]],
        [[5]],
    ],
)
def test_a_file_with_no_header(saved, rows):
    with pytest.raises(ResampleError, match=r"row 1 looks like data.*data\.read\.header=0.*data\.read\.header=1"):
        saved(rows)
    got = saved(rows, header=0)
    assert (len(got), got.columns) == (len(rows), ["column1", "column2", "column3"][: len(rows[0])])
    assert len(saved([*rows, rows[0]], header=1)) == len(rows)


@pytest.mark.parametrize(
    "text",
    [
        'name x y\nAnn 1.5 3\n"Bo Li" 2.25 40\nCy 10.5 5\n',
        "name       x    y\nAnn     1.50    3\nBo Li   2.25   40\nCy     10.50    5\n",
        " name     x  y\n  Ann  1.50  3\nBo Li  2.25 40\n   Cy 10.50  5\n",
        "name    x     y\n-----  ----  --\nAnn    1,5   3\nBo Li  2,25  40\nCy     10,5  5\n",
        'name x y\nAnn  1.5\t3\n"Bo Li"  2.25\t40\nCy  10.5\t5\n',
        '# made, once, by us\n# name x y\nAnn 1.5 3\n"Bo Li" 2.25 40\nCy 10.5 5\n',
        "A small trial\n\nname   x     y\nAnn    1.5   3\nBo Li  2.25  40\nCy     10.5  5\n\nSource: an office\n",
    ],
)
def test_text_aligned_with_spaces(table, text):
    assert contents(table(text)) == contents(table(text, separator=" ")) == CLEAN


@pytest.mark.parametrize("text", ["a    b    c\n1         3\n4    5    6\n7    8\n", "a b c\n1  3\n4 5 6\n7 8 \n"])
def test_an_empty_cell_between_spaces_shifts_no_other(table, text):
    assert contents(table(text, separator=" ")) == {"a": [1, 4, 7], "b": [None, 5, 8], "c": [3, 6, None]}


@pytest.mark.parametrize(
    "text",
    [
        '"x" "y"\n"Ann" 1.5 3\n"Bo Li" 2.25 40\n"Cy" 10.5 5\n',
        '"x","y"\n"7",1.5,3\n"2",2.25,40\n"9",10.5,5\n',
        "x,y\n1,1.5,3\n2,2.25,40\n3,10.5,5\n",
        "x\ty\nAnn\t1.5\t3\nBo Li\t2.25\t40\nCy\t10.5\t5\n",
        "          x  y\nAnn    1.50  3\nBo Li  2.25 40\nCy    10.50  5\n",
    ],
)
def test_row_names_from_r_are_a_saved_index(table, text):
    got = table(text)
    assert got.saved_index == ["Unnamed: 0"]
    assert [contents(got)[name] for name in "xy"] == [CLEAN["x"], CLEAN["y"]]


def test_a_header_that_lacks_a_name_is_not_shifted(table):
    with pytest.raises(ResampleError, match="the header has 2 cells"):
        table("year\tpeople births\n1935\t127\t23\n1936\t128\t24\n")


@pytest.mark.parametrize(
    "cells",
    [["5"], ["2020"], ["a"], ["New York", "San Diego"], ["15 March 2024"], ["2024-03-15 10:00"], ["5 kg"], ["#f00"]],
)
@pytest.mark.parametrize("name", ["x", "Start date"])
def test_a_short_file_of_one_column(saved, name, cells):
    got = saved([[name], *([cell] for cell in cells)])
    assert (got.columns, list(got.frame[name]), got.notes) == ([name], cells, [])


def test_a_long_file_has_the_same_layout(table):
    rows = "".join(f'{row}.5,"line\n{"a" * 500}"\n' + "# half way\n" * (row == 1500) for row in range(3000))
    got = table(f"# a comment\nx,word\nHow far?,Which word?\n{rows}\nSource: an office, 2020\n")
    assert list(got.values("x")) == [row + 0.5 for row in range(3000)]
    assert len(got.notes) == 3


WORDS = st.sampled_from(["", "a", "New York", "not known", "#1", "* b", "(a) c", "x, y", "two\nlines"])
NUMBERS = st.sampled_from(["", "NA"]) | st.integers(-3000, 3000).map(str)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.data(), st.lists(st.sampled_from([WORDS, NUMBERS]), max_size=3))
def test_a_clean_table_keeps_every_row(tmp_path_factory, data, columns):
    rows = data.draw(st.lists(st.tuples(*columns, st.integers(0, 2100).map(str)), min_size=1, max_size=8))
    names = [f"v{place}" for place in range(len(columns) + 1)]
    path = write(tmp_path_factory.getbasetemp() / "clean.csv", [names, *rows])
    frame = read_file(path, ReadOptions(), "data.path").frame
    assert (list(frame.columns), list(frame[names[-1]])) == (names, [row[-1] for row in rows])
