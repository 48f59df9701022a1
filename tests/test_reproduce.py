import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import resample_pipeline as rp


def edit(path, change):
    tree = json.loads(Path(path).read_text(encoding="utf-8"))
    change(tree)
    Path(path).write_text(json.dumps(tree), encoding="utf-8")


def change_the_data():
    rows = pd.read_csv("rows.csv")
    rows.assign(y=rows["y"].where(rows.index > 0, 9)).to_csv("rows.csv", index=False)


@pytest.fixture
def saved(folder):
    return rp.run("small.yaml", "tracking=off", out="out")


@pytest.mark.parametrize("sweep", [[], ["model=linear,knn"]])
def test_a_run_is_computed_afresh_by_any_of_its_names(project, cli, sweep):
    run_id = rp.run("small.yaml", *sweep, out="out").run_id
    for name in ("last", run_id, run_id[:6], "out", "out/config.yaml"):
        done = cli("reproduce", name, "--json")
        assert done.status == 0
        assert done.json["reproduction"] == {"agrees": True, "verdict": "The numbers agree exactly.", "changes": []}
        assert {run["status"] for run in done.json["runs"]} == {"done"}
        assert done.json["run_id"] not in (run_id, None)


def test_it_obeys_the_configs_tracking(saved, cli):
    assert "The numbers agree exactly." in cli("reproduce", "out").out
    assert not Path("mlflow.db").exists()
    assert not Path(".resample").exists()


def test_changed_data_are_named(saved, cli):
    change_the_data()
    done = cli("reproduce", "out")
    assert done.status == 1
    assert "The numbers differ.\nData: rows.csv has changed.\nResult: " in done.out


def test_a_changed_number_is_named(saved):
    edit("out/result.json", lambda tree: tree["runs"][0]["curve"][1].update(se=0.5))
    found = rp.reproduce("out")
    assert not found.agrees
    assert f"curve[1].se: 0.5 then, and {saved.runs[0].curve[1].se} now." in found.changes[-1]


def test_the_figure_to_report_is_checked_for_every_metric(folder):
    rp.run("small.yaml", "tracking=off", "metrics=mse,mae", "assessment=bbc", out="out")
    edit("out/result.json", lambda tree: tree["runs"][0]["assessments"][1].update(value=0.5))
    assert "assessments[1].value: 0.5 then" in rp.reproduce("out").changes[-1]


def test_results_in_memory_are_reproduced_and_compared(folder):
    sweep = rp.run("small.yaml", "model=linear,knn", "tracking=off")
    linear, knn, again = (rp.run("small.yaml", f"model={name}", "tracking=off") for name in ("linear", "knn", "knn"))
    assert rp.reproduce(sweep).verdict == "The numbers agree exactly."
    assert not rp.reproduce(knn, "seeds=1").agrees
    assert [row.ci_low for row in rp.compare(linear, knn).comparison] == [row.ci_low for row in sweep.comparison]
    assert [row.member[-2:] for row in rp.compare(knn, again).comparison] == ["#1", "#2"]


def test_another_version_is_named_and_is_no_difference_by_itself(saved):
    edit("out/provenance.json", lambda tree: tree["versions"].update(numpy="1.0"))
    found = rp.reproduce("out")
    assert found.agrees
    assert found.changes[0].startswith("Version: numpy was 1.0, and is ")


def test_another_source_is_named_as_a_likely_cause_of_a_difference(saved):
    edit("out/result.json", lambda tree: tree["runs"][0]["curve"][1].update(se=0.5))
    assert rp.reproduce("out").verdict == "The numbers differ."
    edit("out/provenance.json", lambda tree: tree.update(source="earlier"))
    assert "likely cause: another version of resample-pipeline" in rp.reproduce("out").verdict


def test_keys_that_were_added_since_are_no_change(saved):
    def as_it_once_was(tree):
        (run,) = tree["runs"]
        del run["config"]["ensemble"], run["config"]["resampling"]["gap"], run["curve"][0]["chosen"], run["estimates"]

    edit("out/result.json", as_it_once_was)
    found = rp.reproduce("out")
    assert (found.agrees, found.changes) == (True, [])
    assert rp.reproduce("out", "ensemble.wisdom=0.5").changes == ["Config: ensemble.wisdom changed."]


def test_overrides(saved):
    assert rp.reproduce("out", "execution.workers=2", "execution.fast=false").agrees
    assert rp.reproduce("out", "seeds=1").changes[0] == "Config: seeds changed."
    assert rp.reproduce("out", "resampling.k=3,4").changes == ["Config: 1 job then, and 2 now."]


def test_a_config_alone_is_checked_by_its_data(saved, cli):
    shutil.copy("out/config.yaml", "alone.yaml")
    done = cli("reproduce", "alone.yaml")
    assert (done.status, "The data are the same. No result is saved" in done.out) == (0, True)
    change_the_data()
    done = cli("reproduce", "alone.yaml")
    assert (done.status, "Data: rows.csv has changed." in done.out) == (1, True)


def test_moved_data(saved, cli):
    Path("rows.csv").rename("renamed.csv")
    assert "data.path=FILE" in cli("reproduce", "out").refusal
    assert cli("reproduce", "out", "data.path=renamed.csv").status == 0


def test_a_run_of_a_frame_needs_that_frame(folder, cli):
    frame = pd.read_csv("rows.csv")
    rp.run("small.yaml", "tracking=off", data=frame, out="out")
    assert "made from a data frame" in cli("reproduce", "out").refusal
    assert rp.reproduce("out", data=frame).agrees
    assert not rp.reproduce("out", data=frame[1:]).agrees


def test_a_stored_config_runs_no_code_without_trust(folder, cli):
    words = ["data.path=rows.csv", "resampling=bootstrap", "resampling.draws=50", "statistics.n=builtins:len"]
    rp.run(None, *words, "tracking=off", "plots.show=[]", trust=True, out="out")
    assert "--trust" in cli("reproduce", "out").refusal
    assert cli("reproduce", "out", "--trust").status == 0


def test_compare_gives_what_a_sweep_of_the_same_jobs_gives(project, cli):
    sweep = rp.run("small.yaml", "model=linear,knn,baseline", "tracking=off")
    linear, knn = (rp.run("small.yaml", f"model={name}").run_id for name in ("linear", "knn"))
    rp.run("small.yaml", "model=baseline", "tracking=off", out="out")
    compared = rp.compare(linear, knn[:8], "out")
    for stored, fresh in zip(compared.comparison, sweep.comparison, strict=True):
        assert vars(stored) | {"member": fresh.member} == vars(fresh)
    assert (compared.best.run_id, compared.best.value) == (knn, sweep.best.value)
    assert "Best: knn" in cli("compare", linear, knn).out


def test_compare_takes_a_sweep_for_its_jobs(project):
    sweep = rp.run("small.yaml", "model=linear,knn", out="out")
    assert rp.compare("last").comparison == rp.compare("out").comparison == sweep.comparison


def test_compare_names_runs_by_what_differs_and_pairs_only_equal_splits(project, cli):
    ids = [rp.run("small.yaml", f"seeds={seed}", force=True).run_id for seed in (1, 2, 2)]
    rows = rp.compare(*ids).comparison
    assert [row.member.split("seeds=")[1] for row in rows] == ["[1]", f"[2] {ids[1][:8]}", f"[2] {ids[2][:8]}"]
    assert [row.difference for row in rows] == [None, 0, 0]
    assert "two runs or more" in cli("compare", ids[0], ids[0]).refusal


def test_compare_sets_standard_errors_side_by_side(folder, cli):
    for scheme in ("bootstrap", "pseudo_bayes"):
        rp.run("small.yaml", "model=linear", f"resampling={scheme}", "~interval", "tracking=off", out=scheme)
    assert "The estimates of x: " in cli("compare", "bootstrap", "pseudo_bayes").out


def test_jobs_that_dropped_different_rows_are_reproduced_together(folder, cli):
    rows = pd.read_csv("rows.csv")
    rows.assign(z=rows["z"].where(rows.index >= 15)).to_csv("rows.csv", index=False)
    quiet = ["small.yaml", "model=linear", "tracking=off"]
    sweep = rp.run(*quiet, "data.features=x,z", "uncertainty=none,bootstrap", "uncertainty.draws=50", "~interval")
    assert [run.data.rows for run in sweep.runs] == [60, 45]
    assert rp.reproduce(sweep).verdict == "The numbers agree exactly."
    for name in "xz":
        rp.run(*quiet, f"data.features={name}", "data.missing=drop", out=name)
    assert cli("compare", "x", "z", "--out=both").status == 0
    assert rp.reproduce("both").verdict == "The numbers agree exactly."


@pytest.mark.parametrize(
    "sweep",
    [
        ["data=airline", "resampling=time_series", "model=naive,autoregression"],
        ["small.yaml", "data.features=[x],[z]", "data.missing=drop"],
    ],
)
def test_jobs_that_shared_their_rows_share_them_again(folder, sweep):
    rows = pd.read_csv("rows.csv")
    rows.assign(x=rows["x"].where(rows.index < 50), z=rows["z"].where(rows.index >= 9)).to_csv("rows.csv", index=False)
    found = rp.reproduce(rp.run(*sweep, "tracking=off"))
    assert (found.verdict, found.changes) == ("The numbers agree exactly.", [])


def test_what_is_no_run_is_refused(folder):
    results, frame = rp.run("small.yaml", "tracking=off"), pd.read_csv("rows.csv")
    for call, cause in [
        (lambda: rp.reproduce(results.run_id), "this is None"),
        (lambda: rp.compare([results, results]), "this is a list"),
        (lambda: rp.fit(results.runs[0]), "this is a Run"),
        (lambda: rp.predict(results, frame, frame), "as data="),
    ]:
        with pytest.raises(rp.ResampleError, match=cause):
            call()
