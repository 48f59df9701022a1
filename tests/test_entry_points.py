"""Another package adds a family, schemes and a metric, and they serve wherever a built-in one does."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from support import installed

import resample_pipeline as rp

ENTRY_POINTS = {
    "models": {"shrunk": "Shrunk", "ridge": "Shrunk", "absent": "Absent", "a_scheme": "Striped"},
    "schemes": {"striped": "Striped", "halves": "Halves", "kfold": "Halves", "absent": "Absent", "made": "STRIPED"},
    "metrics": {"cubed": "CUBED", "absent": "Absent", "a_function": "cubed_error"},
}
CONFIG = """
data: {path: rows.csv, target: y, features: [x, z]}
model: {name: shrunk, grid: {keep: [0.5, 0.9]}}
resampling: {name: striped, stripes: 4}
metrics: [cubed]
assessment: {method: none}
plots: {show: []}
execution: {workers: 1}
"""
RUN = ("run", "added.yaml", "tracking=off", "--json")


@pytest.fixture(scope="module", autouse=True)
def _extras(tmp_path_factory):
    with installed(Path(__file__).parent / "packages" / "extras.py", ENTRY_POINTS, tmp_path_factory.mktemp("extras")):
        yield


@pytest.fixture(autouse=True)
def rows(folder):
    Path("added.yaml").write_text(CONFIG)
    return pd.read_csv("rows.csv")


def cubed_error(rows, keep, stripes=4):
    folds = PredefinedSplit(np.arange(len(rows)) % stripes)
    predicted = keep * cross_val_predict(LinearRegression(), rows[["x", "z"]], rows.y, cv=folds)
    return np.mean(np.abs(predicted - rows.y) ** 3)


def test_a_config_in_a_process_of_its_own_with_workers(launch, rows):
    out, err = launch(*RUN, "execution.workers=2", "plots.show=auto", "--out", "out").communicate()
    assert out, err
    (run,) = json.loads(out)["runs"]
    assert [row["value"] for row in run["curve"]] == pytest.approx([cubed_error(rows, 0.5), cubed_error(rows, 0.9)])
    assert (run["label"], run["curve"][0]["metric"]) == ("shrunk, striped", "cubed")


@pytest.mark.parametrize(
    "overrides",
    [
        ["model=shrunk"],
        ["resampling=striped"],
        ["metrics=cubed"],
        ["resampling=halves", "resampling.draws=20"],
        ["uncertainty=halves", "uncertainty.draws=20"],
        [],
    ],
)
def test_provenance_has_the_version_of_a_package_that_was_used(cli, overrides):
    assert cli("run", "small.yaml", "tracking=off", "interval=auto", *overrides, "--out", "out").status == 0
    versions = json.loads(Path("out/provenance.json").read_text())["versions"]
    assert versions.get("extras") == ("1.2.3" if overrides else None)


def test_a_sweep_and_its_comparison(cli, rows):
    result = cli(*RUN, "model=shrunk,linear", "resampling.stripes=3,5").json
    values = {run["label"]: run["curve"][-1]["value"] for run in result["runs"]}
    keeps = {"shrunk": 0.9, "linear": 1}
    expected = {f"{name} stripes={k}": cubed_error(rows, keep, k) for name, keep in keeps.items() for k in (3, 5)}
    assert values == pytest.approx(expected)
    assert len(cli(*RUN, "resampling=striped,kfold").json["runs"]) == 2


def test_an_ensemble(cli):
    assert len(cli(*RUN, "model=shrunk,knn", "ensemble=ebma").json["ensemble"]) == 2


def test_a_tracked_run_predicts_compares_and_reproduces(project, cli, rows):
    run = cli("run", "added.yaml", "model.grid.keep=0.9", "--json").json["runs"][0]
    assert cli("predict", "last", "rows.csv", "--out", "new.csv").status == 0
    fitted = LinearRegression().fit(rows[["x", "z"]], rows.y).predict(rows[["x", "z"]])
    assert_allclose(pd.read_csv("new.csv").prediction, 0.9 * fitted)
    reproduced = cli("reproduce", "last")
    assert reproduced.status == 0, reproduced
    other = cli("run", "added.yaml", "model=linear", "--json").json["runs"][0]
    members = cli("compare", run["run_id"], other["run_id"], "--json").json["comparison"]
    difference = abs(cubed_error(rows, 0.9) - cubed_error(rows, 1))
    assert max(member["difference"] for member in members) == pytest.approx(difference)


@pytest.mark.parametrize("section", ["resampling", "uncertainty"])
def test_a_scheme_of_draws(cli, rows, section):
    """Half-samples have the variance of the mean of all rows."""
    keys = [f"{section}=halves", f"{section}.draws=2000", "model=baseline", "--out", "out"]
    (run,) = cli(*RUN, *keys).json["runs"]
    assert run["config"][section]["name"] == "halves"
    assert run["estimates"][0]["se"] == pytest.approx(rows.y.sem(), rel=0.05)
    assert cli("reproduce", "out", "tracking=off").status == 0


def test_a_scheme_as_a_splitter(rows):
    assert [list(held_out[:2]) for _, held_out in rp.CV("striped", stripes=2).split(rows)] == [[0, 2], [1, 3]]


def test_list_shows_the_first_line_of_a_docstring(cli):
    found = cli("list", "--json").json
    assert found["model"]["shrunk"] == "Least squares, shrunk toward zero."
    assert found["resampling"]["striped"] == "Deals the units into folds in turn."
    assert found["metrics"]["cubed"] == "Mean cubed absolute error."
    assert "cannot be loaded" in found["model"]["absent"]
    assert "Least squares, shrunk toward zero." in cli("list", "models").out


def test_list_imports_nothing_slow_where_nothing_is_added(launch, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    before = "import atexit, sys; atexit.register(lambda: print({'numpy', 'pydantic'} & set(sys.modules)))"
    assert launch("list", before=before).communicate()[0].endswith("set()\n")


def test_no_entry_point_replaces_a_built_in_member(cli):
    (run,) = cli(*RUN, "model=ridge", "resampling=kfold").json["runs"]
    assert (list(run["selected"]["params"]), run["scheme"]) == (["alpha"], "10-fold")


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("model=absent", 'models: "absent" (extras:Absent) cannot be loaded: AttributeError'),
        ("resampling=absent", 'schemes: "absent" (extras:Absent) cannot be loaded'),
        ("uncertainty=absent", 'schemes: "absent" (extras:Absent) cannot be loaded'),
        ("metrics=absent", 'metrics: "absent" (extras:Absent) cannot be loaded'),
        ("model=a_scheme", "must be a subclass of Family. Mend or uninstall extras."),
        ("resampling=made", "must be a subclass of SplitScheme or DataDraws"),
        ("metrics=a_function", "must be an instance of Metric"),
        ("uncertainty=striped", "uncertainty: striped holds rows out"),
        ("uncertainty=kfold", "uncertainty: kfold holds rows out"),
        ("model=shrunc", 'Did you mean "shrunk"?'),
        ("model.grid.keep=2", "model.grid.keep: should be less than 1"),
        ("metrics=auc", "cubed"),
    ],
)
def test_refusals(cli, override, words):
    assert words in cli(*RUN, override).refusal


def test_a_broken_entry_point_spoils_nothing_else(cli):
    assert cli("init", "rows.csv", "--target", "y").status == 0
