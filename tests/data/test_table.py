import hashlib
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.data.reading.table import Table
from resample_pipeline.errors import ResampleError


def table(frame):
    return Table.from_frame(pd.DataFrame(frame) if isinstance(frame, dict) else frame, ReadOptions())


def test_a_frame_is_neither_changed_nor_copied():
    frame = pd.DataFrame({" x ": [1.0, 2.0], 7: ["a", "b"]}, index=["r", "r"])
    before = frame.copy()
    assert table(frame).columns == ["x", "7"]
    assert np.shares_memory(table(frame).values("x"), frame[" x "].to_numpy())
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("cells", [[b"Z\xfcrich", b"Bern", b"Z\xe9rich"], ["Z\udcfcrich", "Bern", "Z\udce9rich"]])
def test_text_of_an_unknown_encoding_is_levels(cells):
    got = table({"x": pd.Series([*cells, None, cells[0]], dtype=object)})
    assert (list(got.levels("x").codes), got.levels("x")[1], len(got.sha256)) == ([2, 0, 1, -1, 2], "Bern", 64)


def test_a_saved_index_is_known_by_its_header():
    assert table({"": [5], "Unnamed: 0.1": [5], "index": [0]}).saved_index == ["Unnamed: 0", "Unnamed: 0.1"]


def test_finding_a_column():
    cars = table({"Größe": [1], "horsepower": [1], "ab": [1], "AB": [1]})
    assert cars.find(" gro\u0308ße ", "data.target") == "Größe"
    assert cars.find("AB", "data.target") == "AB"
    with pytest.raises(ResampleError, match="could be any of ab, AB"):
        cars.find("Ab", "data.target")
    with pytest.raises(ResampleError, match=r'^data\.features: no column "horsepowr" .* mean "horsepower"\?'):
        cars.find("horsepowr", "data.features")


def test_an_unused_column_is_never_refused():
    assert list(table({"x": [1, 2], "bad": [np.inf, 1]}).values("x")) == [1, 2]


MIXED = {
    "count": [2, None],
    "money": [Decimal("1.125"), None],
    "day": [date(1970, 1, 3), None],
    "moment": [datetime(1970, 1, 1, 12), None],
    "flag": [True, None],
    "word": ["a", None],
    "nested": [[1, 2], None],
    "nothing": [None, None],
}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(MIXED),
        pd.DataFrame(MIXED, dtype=object),
        pd.DataFrame(MIXED).convert_dtypes(),
        pl.DataFrame(MIXED),
        pl.DataFrame(MIXED).cast({"word": pl.Categorical}),
    ],
)
def test_any_dtypes(frame):
    mixed = table(frame)
    firsts = {"count": 2, "money": 1.125, "day": 2, "moment": 0.5, "flag": "True", "word": "a"}
    assert {name: mixed.values(name)[0] for name in firsts} == firsts
    assert [name for name in MIXED if mixed.is_text(name)] == ["flag", "word", "nested"]
    assert all(pd.isna(mixed.values(name)[1]) and mixed.levels(name).codes[1] == -1 for name in MIXED)
    assert mixed.sha256 == table(frame).sha256


def test_a_polars_enum_keeps_its_order():
    frame = pl.DataFrame({"size": ["high", "low"]}, schema={"size": pl.Enum(["low", "mid", "high"])})
    assert list(table(frame).values("size").categories) == ["low", "high"]


def test_the_hash_follows_names_and_values_but_not_the_index():
    frame = pd.DataFrame({"x": [1.0, 2.0], "word": ["a", "b"]})
    others = [frame.assign(x=[1.0, 3.0]), frame.assign(word=["a", "c"]), frame.add_suffix("s"), frame[::-1]]
    assert table(frame.set_axis([8, 9])).sha256 == table(frame).sha256
    assert len({table(each).sha256 for each in [frame, *others]}) == 5


def test_a_frame_keeps_the_hash_that_format_1_stored():
    words, kinds = pd.array(["x", None, "é", "", "x"], "string"), pd.Categorical(["u", "v", None, "u", "v"])
    stored = "29ca9979945a54b415e86cd1506cf95c17b25b3c7dbd42603040460b8ab8d4ee"
    assert table({"word": words, "kind": kinds, "y": [1.5, 0, 2, 3, 7]}).sha256 == stored


def test_the_hash_of_a_file_is_of_its_bytes(tmp_path):
    (path := tmp_path / "t.csv").write_bytes(b"x\n1\n")
    assert Table.from_file(path, ReadOptions()).sha256 == hashlib.sha256(b"x\n1\n").hexdigest()


@pytest.mark.parametrize(
    ("frame", "message"),
    [([1, 2], "not list"), ({}, "no columns"), ({"x": []}, "no rows"), ({1: [1], "1": [2]}, "several")],
)
def test_refusals(frame, message):
    with pytest.raises(ResampleError, match=message):
        table(frame)


def test_readers_are_imported_only_when_used():
    code = "import sys, resample_pipeline.data.reading.table; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"clevercsv", "python_calamine", "pyreadstat", "polars", "sklearn", "hydra", "mlflow"}
