"""Value labels, and ids too long for a float."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from support import QUIET, warned

import resample_pipeline as rp
from resample_pipeline.data.reading.files import ReadOptions, read_file
from resample_pipeline.data.reading.table import Table


@pytest.fixture(params=["sav", "dta"])
def labelled(request, tmp_path):
    def labelled(values, labels, **options):
        path = tmp_path / f"t.{request.param}"
        getattr(pyreadstat, f"write_{request.param}")(
            pd.DataFrame({"v": values}), path, variable_value_labels={"v": labels}
        )
        return read_file(path, ReadOptions(**options), "data.path")

    return labelled


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


def test_levels_are_in_the_order_of_their_codes(labelled):
    got = labelled([10, 2, None, 1], {1: "None", 2: "NA", 3: "Unused", 10: "A lot"}).frame.v
    assert (list(got.cat.categories), cells(got)) == (["None", "NA", "A lot"], ["A lot", "NA", None, "None"])


def test_codes_that_share_a_label_stay_apart(labelled):
    assert cells(labelled([1, 2, 3], {1: "Acme", 2: "Acme", 3: "Bolt"}).frame.v) == ["Acme (1)", "Acme (2)", "Bolt"]


@pytest.mark.parametrize(
    ("values", "labels"), [([0, 3, 0, 7], {0: "None"}), ([0, 0], {0: "None"}), ([1, 2, 4, 5], {1: "Low", 5: "High"})]
)
def test_a_partly_labelled_column_is_numeric(labelled, values, labels):
    got = labelled(values, labels)
    assert (cells(got.frame.v), got.far_codes) == (values, {"v": []})


def test_a_labelled_code_far_from_the_scale_is_pointed_out(labelled):
    assert labelled([1, 2, 99], {99: "Refused"}).far_codes == {"v": ['99 "Refused"']}
    for mark in (99, "Refused"):
        got = labelled([1, 2, 99], {99: "Refused"}, gaps=mark)
        assert (cells(got.frame.v), got.far_codes) == ([1, 2, None], {"v": []})


def test_a_run_points_out_the_far_codes_of_its_own_columns(tmp_path):
    frame = pd.DataFrame({f"q{k}": [1, 2, 3, 99] for k in range(30)})
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels={name: {99: "Refused"} for name in frame})
    config = {"data": {"path": tmp_path / "t.sav"}, "statistics": {"m": "mean(q29)"}, "resampling": "bootstrap"}
    assert warned(rp.run(QUIET | config).runs[0], 'count as numbers: 99 "Refused" in q29. List')


def test_declared_missing_values_are_missing(tmp_path):
    labels = {1: "yes", 2: "no"}
    pyreadstat.write_sav(
        pd.DataFrame({"v": [1, 9, 2]}),
        tmp_path / "t.sav",
        variable_value_labels={"v": labels | {9: "Refused"}},
        missing_ranges={"v": [9]},
    )
    pyreadstat.write_dta(
        pd.DataFrame({"v": [1, "a", 2]}),
        tmp_path / "t.dta",
        variable_value_labels={"v": labels | {"a": "Refused"}},
        missing_user_values={"v": ["a"]},
    )
    for name in ("t.sav", "t.dta"):
        assert cells(read_file(tmp_path / name, ReadOptions(), "data.path").frame.v) == ["yes", None, "no"]


def as_text(ids):
    return pd.DataFrame({"id": ["" if id_ is None else str(id_) for id_ in ids], "n": 1})


WRITERS = {
    "t.jsonl": lambda ids, path: path.write_text("".join(json.dumps({"id": id_, "n": 1}) + "\n" for id_ in ids)),
    "t.parquet": lambda ids, path: pq.write_table(pa.table({"id": ids}), path),
    "t.feather": lambda ids, path: pd.DataFrame({"id": pd.array(ids, "Int64")}).to_feather(path),
    "t.xlsx": lambda ids, path: as_text(ids).to_excel(path, index=False),
    "t.dta": lambda ids, path: pyreadstat.write_dta(as_text(ids), path),
    "t.sav": lambda ids, path: pyreadstat.write_sav(as_text(ids), path),
    "long.csv": lambda ids, path: as_text(ids).assign(pad="a" * 100_000).loc[list(range(4)) * 4].to_csv(path),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("first", [2**53, 1234567890123456789])
def test_long_ids_stay_exact(tmp_path, name, first):
    ids = [first, None, first + 1, first + 2]
    WRITERS[name](ids, tmp_path / name)
    got = Table.from_file(tmp_path / name, ReadOptions()).levels("id")
    assert cells(got)[:4] == [id_ and str(id_) for id_ in ids]


def test_ids_that_a_workbook_has_rounded_together_are_pointed_out(tmp_path):
    pd.DataFrame({"id": [10**18 + 1, 10**18 + 2], "debt": [1e18, 2e18]}).to_excel(tmp_path / "t.xlsx", index=False)
    [note] = read_file(tmp_path / "t.xlsx", ReadOptions(), "data.path").notes
    assert '"id" rounded' in note
