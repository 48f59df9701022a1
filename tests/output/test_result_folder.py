import json
from pathlib import Path

import pandas as pd
import pytest

import resample_pipeline as rp
from resample_pipeline.output.stored import read_results

QUIET = ["small.yaml", "tracking=off"]


def names(folder):
    return {path.name for path in Path(folder).iterdir()}


def test_a_folder_holds_the_result_and_reads_back(folder):
    results = rp.run(*QUIET, "uncertainty=bootstrap", "uncertainty.draws=50", "plots.show=curve", out="out")
    assert {"config.yaml", "curve.csv", "predictions.parquet", "draws.parquet", "curve.png"} <= names("out")
    assert json.loads(Path("out/result.json").read_text(encoding="utf-8")) == results.to_dict()
    stored = read_results(Path("out"))
    assert stored == results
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


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "damaged"), ("[]", "damaged"), ('{"format": 1, "runs": []}', "damaged"), ('{"format": 99}', "Upgrade")],
)
def test_a_result_that_cannot_be_read_is_refused(folder, cli, text, cause):
    Path("result.json").write_text(text)
    assert cause in cli("reproduce", ".").refusal
