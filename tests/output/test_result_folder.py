import errno
import json
from pathlib import Path

import pandas as pd
import pytest

import resample_pipeline as rp
from resample_pipeline.output.folders import writing
from resample_pipeline.output.folders.reading import read_results

QUIET = ["small.yaml", "tracking=off"]


def names(folder):
    return {path.name for path in Path(folder).iterdir()}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_folder_holds_the_result_and_reads_back(folder):
    results = rp.run(*QUIET, "uncertainty=bootstrap", "uncertainty.draws=50", "plots.show=curve", out="out")
    assert {"config.yaml", "curve.csv", "predictions.parquet", "draws.parquet", "curve.png"} <= names("out")
    assert json.loads(Path("out/result.json").read_text(encoding="utf-8")) == results.to_dict()
    stored = read_results(Path("out"))
    assert rp.Results.of(stored) == results
    assert list(stored.runs[0].tables["folds"]()["value"]) == list(results.runs[0].tables["folds"]()["value"])
    assert list(pd.read_csv("out/curve.csv", engine="pyarrow")["value"]) == list(results.curve["value"])


@pytest.mark.parametrize("sweep", [[], ["model=linear,knn", "resampling.k=3,4"]])
def test_a_saved_config_runs_as_it_is_from_any_folder(folder, tmp_path, monkeypatch, numbers, sweep):
    results = rp.run(*QUIET, *sweep, out="out")
    monkeypatch.chdir(tmp_path)
    again = rp.run(folder / "out" / "config.yaml")
    assert (numbers(again), again.config) == (numbers(results), results.config)
    for run, path in zip(results.runs, sorted(folder.glob("out/*/config.yaml")), strict=False):
        assert rp.run(path).runs[0].curve == run.curve


def test_a_new_result_replaces_an_earlier_one_and_nothing_else(folder):
    rp.run(*QUIET, "model=linear,knn", out="out")
    assert {"1-linear", "2-knn", "comparison.csv"} <= names("out")
    Path("out/notes.txt").write_text("mine")
    Path("out/2-knn/notes.txt").write_text("mine")
    rp.run(*QUIET, out="out")
    assert not {"1-linear", "comparison.csv"} & names("out")
    assert "notes.txt" in names("out")
    assert names("out/2-knn") == {"notes.txt"}


def test_the_users_own_files_are_not_overwritten(folder, cli):
    Path("small.yaml").rename("config.yaml")
    assert "would be overwritten" in cli("run", "config.yaml", "--out", ".").refusal


@pytest.mark.parametrize("name", ["study.csv", "forecast.csv", "details/notes.txt", "1-mine/curve.csv"])
def test_a_file_of_the_users_with_a_name_that_results_use_stays(folder, cli, name):
    rp.run(*QUIET, out="out")
    (mine := Path("out", name)).parent.mkdir(exist_ok=True)
    mine.write_bytes(rows := Path("rows.csv").read_bytes())
    assert cli("run", *QUIET, "resampling.k=3", "--out", "out").status == 0
    assert (mine.read_bytes(), read_results(Path("out")).config["resampling"]["k"]) == (rows, 3)


@pytest.mark.parametrize("name", ["config.yaml", "curve.csv", "2-knn/folds.csv"])
def test_a_file_that_the_user_changed_is_not_overwritten(folder, cli, name):
    rp.run(*QUIET, "model=linear,knn", out="out")
    Path("out", name).write_text("mine")
    before = contents("out")
    assert f"{Path(name)} is not as" in cli("run", *QUIET, "model=linear,knn", "--out", "out").refusal
    assert contents("out") == before


def test_an_input_stays_though_an_earlier_result_wrote_it(folder, cli):
    rp.run(*QUIET, "model=linear,knn", out="out")
    words = ["data.path=out/1-linear/predictions.parquet", "data.target=observed", "data.features=fold", "tracking=off"]
    assert "this run's input" in cli("run", *words, "model=linear,knn", "--out", "out").refusal
    assert cli("run", *words, "plots.show=[]", "--out", "out").status == 0
    assert names("out/1-linear") == {"predictions.parquet"}


def test_a_manifest_names_no_file_outside_its_folder(folder):
    rp.run(*QUIET, out="out")
    Path("curve.csv").write_bytes(Path("out/curve.csv").read_bytes())
    listed = (manifest := Path("out/.result.sha256")).read_text()
    manifest.write_text(listed + listed.replace("  ", "  ../"))
    rp.run(*QUIET, out="out")
    assert Path("curve.csv").exists()


def test_a_full_disk_leaves_the_earlier_result_whole(folder, cli, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    rp.run(*QUIET, out="out")
    before = contents("out"), names("out")
    monkeypatch.setattr(writing, "write_json", full)
    done = cli("run", *QUIET, "model=linear,knn", "--out", "out")
    assert (done.status, "No space left" in done.err) == (1, True)
    assert (contents("out"), names("out")) == before


def test_a_result_is_reproduced_into_its_own_folder(folder):
    rp.run(*QUIET, out="out")
    assert not rp.reproduce("out", "seeds=1", out="out").agrees
    assert rp.reproduce("out", out="out").agrees


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "damaged"), ("[]", "damaged"), ('{"format": 1, "runs": []}', "damaged"), ('{"format": 99}', "Upgrade")],
)
def test_a_result_that_cannot_be_read_is_refused(folder, cli, text, cause):
    Path("result.json").write_text(text)
    assert cause in cli("reproduce", ".").refusal
