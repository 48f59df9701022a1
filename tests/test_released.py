"""`released/` has a sweep that the first release stored, with only its data's path changed, to /project."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import resample_pipeline as rp
from resample_pipeline.output.folders.reading import read_results

JOB = ["data.path=rows.csv", "data.target=y", "resampling.k=3", "resampling.repeats=1", "tracking=off"]
QUICK = [*JOB, "interval.method=wald", "plots.show=[]"]
WRITTEN_AT = 1.7e9


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("released"), tmp_path / "project"))
    for path in Path("result").rglob("*"):  # git keeps no times
        os.utime(path, (WRITTEN_AT, WRITTEN_AT))
    return read_results(Path("result"))


def test_it_opens_whole(stored):
    assert "polynomial" in rp.Results.of(stored)._repr_html_()
    for run in stored.runs:
        assert {"folds", "losses", "predictions", "draws"} <= run.tables.keys()
        assert all(len(table()) for table in run.tables.values())


def test_it_compares_with_itself_and_pairs_with_a_fresh_run(stored):
    assert [row.difference for row in rp.compare("result").comparison] == [row.difference for row in stored.comparison]
    fresh = rp.run(None, *QUICK, "model=linear")
    assert [row.difference for row in rp.compare("result/1-linear", fresh).comparison] == pytest.approx(
        [0, 0], abs=1e-9
    )


def test_it_predicts_by_least_squares(stored):
    rows = pd.read_csv("rows.csv")
    design = np.column_stack([np.ones(len(rows)), rows.x, rows.x**2, rows.kind == "a"])
    assert list(rp.predict("result", "rows.csv").prediction) == pytest.approx(
        design @ np.linalg.lstsq(design, rows.y)[0]
    )


def test_it_reproduces_its_point_estimates(stored):
    found = rp.reproduce("result")
    assert not [change for change in found.changes if change.startswith(("Config", "Data"))]
    assert list(found.results.curve["value"]) == pytest.approx(list(stored.curve["value"]))
    assert list(found.results.estimates["estimate"]) == pytest.approx(list(stored.estimates["estimate"]))


def test_a_new_result_replaces_it_but_not_what_the_user_added_or_changed(stored):
    mine = [Path("result", name) for name in ("study.csv", "forecast.csv", "2-polynomial/curve.csv")]
    for path in mine:
        path.write_text("mine")
    os.utime(mine[0], (WRITTEN_AT, WRITTEN_AT))
    rp.run(None, *QUICK, out="result")
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert [path.name for path in Path("result").glob("[12]-*/*")] == ["curve.csv"]
    assert not Path("result/comparison.csv").exists()


def test_a_file_of_it_that_the_user_changed_is_not_overwritten(stored):
    Path("result/config.yaml").write_text("mine")
    with pytest.raises(rp.ResampleError, match=r"config\.yaml is not as an earlier result wrote it"):
        rp.run(None, *QUICK, out="result")
