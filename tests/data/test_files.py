import gzip
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.data.reading.table import Table
from resample_pipeline.errors import ResampleError

CLEAN = {"x": [1.5, 2.25], "y": [3, 4]}


def contents(table):
    return {name: [None if pd.isna(cell) else cell for cell in table.values(name)] for name in table.columns}


@pytest.fixture
def read(tmp_path):
    def read(data, name="t.csv", **options):
        path = tmp_path / name
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return contents(Table.from_file(path, ReadOptions(**options)))

    return read


@pytest.fixture
def workbook(tmp_path):
    def workbook(sheets, **options):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "t.xlsx")
        return contents(Table.from_file(tmp_path / "t.xlsx", ReadOptions(**options)))

    return workbook


@pytest.mark.parametrize(
    "text",
    [
        "x;y\r\n1,5;3\r\n2,25;4\r\n",
        "x|y\r1.5|3\r2.25|4",
        "Trial results\n\nx,y\n1.5,3\n\n  \n2.25,4\n,\n\n",
        "Trial, second run\n\nx;y\n1,5;3\n2,25;4\n",
        ",Trial,\n,,\n,x,y\n,1.5,3\n,2.25,4\n",
        "sep=;\nx;y\n1,5;3\n2,25;4\n",
        ' x , "y"\n 1.5 , 3\n2.25,\xa04\n',
        "x,y\n1.5,3,\n2.25,4,\n",
        "x,y,\n1.5,3\n2.25,4\n",
        'x,y\n"1,5",3\n"2,25",4\n',
        "x,y\n1.5,3\n2.25,4\nTotal,7\n",
    ],
)
def test_text_as_people_save_it(read, text):
    assert read(text) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["año", "°C", "€", "Größe (cm)", "µ°±²"])
def test_encodings(read, encoding, name):
    assert read(f"{name},y\n1,2\n".encode(encoding)) == {name: [1], "y": [2]}


def test_a_row_called_total_stays_unless_it_is_the_sum(read):
    assert read("firm,y\nBP,1\nShell,2\nTotal,5\n")["y"] == [1, 2, 5]


@pytest.mark.parametrize(
    "below",
    [
        "Total,7\nAverage,2.33",
        "Total,7\nCount,3\nSubtotal,6\nStd. dev.,1.5",
        "Count,3\nMean,2.3\nGrand total,7\nMax,4",
        "Total,7\n,\nMedian,2\nSource: us",
        "Average,2.3",
    ],
)
def test_all_summaries_below_a_table_are_left_out(tmp_path, below):
    (path := tmp_path / "t.csv").write_text(f"firm,y\nAnn,1\nBob,2\nMax,4\n{below}\n")
    table = Table.from_file(path, ReadOptions())
    assert contents(table) == {"firm": ["Ann", "Bob", "Max"], "y": [1, 2, 4]}
    assert "totals" in " ".join(table.notes)


def test_rows_of_data_may_bear_a_summarys_name(read):
    assert read("rating,year,y\nGood,2020,1\nPoor,2020,2\nAverage,2020,4\n")["y"] == [1, 2, 4]
    assert read("rating,y\nGood,1\nPoor,2\nAverage,1.5\nGood,3\nPoor,2\nAverage,1.9\n")["y"][-1] == 1.9
    assert len(read("name,y\n" + "Ann,3\n" * 2000 + "Max,1\nTotal,6001\n")["y"]) == 2001
    assert len(read("name,y\n" + "Ann,3\n" * 2000 + "Average,3\nTotal,6000\n")["y"]) == 2000


def test_a_long_table_may_end_in_a_level_called_average(read):
    assert len(read("y,rating\n" + "1.5,Good\n2.5,Average\n" * 50_000)["y"]) == 100_000


def test_a_header_may_leave_columns_unnamed(read):
    assert read(",x,y,\n0,1,2,a\n1,3,4,b\n") == {
        "Unnamed: 0": [0, 1],
        "x": [1, 3],
        "y": [2, 4],
        "Unnamed: 3": ["a", "b"],
    }


def test_other_columns_settle_the_decimal_mark(read):
    assert read("x;y\n1.200;0,5\n3.400;1\n")["x"] == [1200, 3400]
    assert read("x;y\n1.200;0.5\n3.400;1\n")["x"] == [1.2, 3.4]
    assert read('x,y\n"1,200",1.250\n') == {"x": [1200], "y": [1.25]}


def test_options_settle_what_is_ambiguous(read):
    assert read("x;y\n1.200;1\n", decimal=",")["x"] == [1200]
    assert read("x\n1,5\n2,5\n", separator="tab") == {"x": [1.5, 2.5]}
    assert read("x\nŁódź\n".encode("cp1250"), encoding="cp1250") == {"x": ["Łódź"]}
    assert read("2019,2020\n1,2\n", header=1) == {"2019": [1], "2020": [2]}
    assert read("by,Ann\nx,y\n1.5,3\n2.25,4\n", header=2) == CLEAN


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("x,y", "no rows"),
        (bytes(range(256)), "not text"),
        ("x,y\n1,2\n3\n4,5\n", "'3' has 1"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "'3,4,5' has 3"),
        ("x,y\n1,5,2\n3,5,4\n", "'1,5,2' has 3"),
        ('x,y\n1,"a\n2,b\n3,c\n', "never closed"),
        ("x, x\n1,2\n", 'several columns called "x"'),
        ("1,2\n3,4\n", "data.read.header"),
        ("x\n1,5\n2,5\n", "data.read.separator"),
        ("a, cm;b, kg\n1,5;2,5\n3,5;4,5\n", "data.read.separator"),
        ("x;y\n1.200;1\n", "data.read.decimal"),
        ("x\ty\n1,200\t1\n", "data.read.decimal"),
    ],
)
def test_refusals(read, data, message):
    with pytest.raises(ResampleError, match=message):
        read(data)


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "feather", "jsonl", "dta", "sav", "csv.gz", "zip"])
def test_damaged_files_are_refused(read, ending):
    with pytest.raises(ResampleError, match=r"data\.path: cannot read"):
        read(gzip.compress(b"x,y\n1,2\n")[:15], f"t.{ending}")


def test_a_long_file_follows_the_same_rules(tmp_path):
    def last_row(ending, **options):
        rows = "".join(f"{row},5;{row};00{row};1.200;{'a' * 5000}\n" for row in range(1000))
        (tmp_path / "t.csv").write_bytes(f"x;n;id;k;word\n{rows}{ending}".encode("cp1252"))
        table = Table.from_file(tmp_path / "t.csv", ReadOptions(**options))
        return [table.typed(name, "levels" if name == "id" else "values")[-1] for name in table.columns]

    assert last_row(";;;;\n") == [999.5, 999, "00999", 1200, "a" * 5000]
    assert last_row("1.000,5;2,5;7;3;é", encoding="windows-1252") == [1000.5, 2.5, "7", 3, "é"]
    with pytest.raises(ResampleError, match='"oops" in data row 1001'):
        last_row("oops;1;7;3;b")
    with pytest.raises(ResampleError, match=r"data\.read\.encoding"):
        last_row("1;1;7;3;é")


def test_paths_that_are_not_files(tmp_path):
    (tmp_path / "cars.csv").touch()
    with pytest.raises(ResampleError, match=r'^assessment\.path: .*no such file. Did you mean "cars\.csv"'):
        Table.from_file(tmp_path / "car.csv", ReadOptions(), "assessment.path")
    with pytest.raises(ResampleError, match="folder"):
        Table.from_file(tmp_path, ReadOptions())


def test_a_workbook_with_a_title_notes_and_numbers_as_text(workbook):
    rows = [
        [],
        [None, "Trial"],
        [None, "x", 2020],
        [None, 1.125, "A1"],
        [],
        [None, "2,25", 7],
        [None, 3, "B2"],
    ]
    expected = {"x": [1.125, 2.25, 3], "2020": ["A1", "7", "B2"]}
    assert workbook({"Notes": [["Read me"], ["first"]], "Data": rows}) == expected


def test_choosing_a_sheet(workbook):
    sheets = {"Old": [["x", "y"], [1, 2]], "2024": [["x", "y"], [3, 4]]}
    assert workbook(sheets, sheet=2024)["x"] == [3]
    assert workbook(sheets, sheet="old")["x"] == workbook(sheets, sheet=2)["x"] == [1]
    with pytest.raises(ResampleError, match=r"data\.read\.sheet to one of: Old, 2024"):
        workbook(sheets)
    with pytest.raises(ResampleError, match='Did you mean "Old"'):
        workbook(sheets, sheet="Olde")
    with pytest.raises(ResampleError, match="empty"):
        workbook({})


def test_a_named_index_in_parquet_is_a_column(tmp_path):
    pd.DataFrame(CLEAN).set_index("x").to_parquet(tmp_path / "t.parquet")
    assert contents(Table.from_file(tmp_path / "t.parquet", ReadOptions())) == CLEAN


def test_attributes_saved_with_a_frame_have_no_say(tmp_path):
    frame = pd.DataFrame(CLEAN)
    frame.attrs = {"notes": "From the survey"}
    frame.to_parquet(tmp_path / "t.parquet")
    assert Table.from_file(tmp_path / "t.parquet", ReadOptions()).notes == []


def test_value_labels_are_levels(tmp_path):
    labels = {"sex": {1: "male", 2: "female"}}
    pyreadstat.write_sav(pd.DataFrame({"sex": [1, 2, None]}), tmp_path / "t.sav", variable_value_labels=labels)
    assert contents(Table.from_file(tmp_path / "t.sav", ReadOptions())) == {"sex": ["male", "female", None]}


WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "european.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=",", encoding="cp1252"),
    "t.tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16", na_rep="NA"),
    **{f"t.csv.{end}": lambda frame, path: frame.to_csv(path, index=False) for end in ["gz", "xz", "zip"]},
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "t.parquet": pd.DataFrame.to_parquet,
    "t.parquet.gzip": lambda frame, path: frame.to_parquet(path, compression="gzip"),
    "t.feather": pd.DataFrame.to_feather,
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "t.sav": pyreadstat.write_sav,
}
ROWS = st.tuples(
    st.integers(-(10**9), 10**9),
    st.none() | st.integers(-(10**8), 10**8).map(lambda cents: cents / 100),
    st.sampled_from(["None", "no", "Zürich", "a, b", "c;d", 'say "hi"', "two\nlines", "it's"]),
)


@pytest.mark.parametrize("name", WRITERS)
@settings(derandomize=True, deadline=None, max_examples=6, database=None)
@given(rows=st.lists(ROWS, max_size=8))
def test_a_table_reads_back_the_same(tmp_path_factory, name, rows):
    columns = dict(zip(["n", "price", "word"], map(list, zip((1, 0.5, "a"), *rows, strict=True)), strict=True))
    path = tmp_path_factory.getbasetemp() / name
    WRITERS[name](pd.DataFrame(columns), path)
    assert contents(Table.from_file(path, ReadOptions())) == columns


PIECES = st.sampled_from([*',,;\t\n\n\r" .-/%$120xé', "NA", "inf", "2024", "1:30"])


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.binary() | st.lists(PIECES, max_size=40).map(lambda pieces: ("x,y\n" + "".join(pieces)).encode()))
def test_any_bytes_end_in_a_table_or_a_refusal(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(data)
    with suppress(ResampleError):
        table = Table.from_file(path, ReadOptions())
        for name in table.columns:
            assert len(table.levels(name)) == len(table)
            with suppress(ResampleError):
                assert isinstance(table.values(name), pd.Categorical) == table.is_text(name)
            with suppress(ResampleError):
                assert not np.isinf(table.times(name)).any()


def test_a_late_code_keeps_its_zeros(tmp_path):
    (tmp_path / "t.csv").write_text("id,word\n" + f"7,{'a' * 1000}\n" * 1100 + "007,b\n")
    assert list(Table.from_file(tmp_path / "t.csv", ReadOptions()).levels("id").categories) == ["007", "7"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("t.json", r"\.json files are not read. Save the table as \.csv"),
        ("t.JSON.gz", r"\.json files are not read"),
        ("t.xml", r"\.xml files are not read"),
        ("t.dta.gz", r"a compressed \.dta file is not read. Unpack it"),
        ("t.xlsx.zip", r"a compressed \.xlsx file is not read"),
    ],
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, message):
    pd.DataFrame({"x": [1, 2]}).to_json(tmp_path / name, orient="records")
    with pytest.raises(ResampleError, match=message):
        Table.from_file(tmp_path / name, ReadOptions())
