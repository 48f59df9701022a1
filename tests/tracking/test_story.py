"""What a reader of MLflow sees: which runs belong together, where they came from, and which numbers lead."""

import base64
import json
import zlib
from pathlib import Path

from mlflow import MlflowClient

import resample_pipeline as rp
from resample_pipeline.tracking import ui, view
from resample_pipeline.tracking.entries import sweep_name
from resample_pipeline.tracking.location import Location
from resample_pipeline.tracking.lookup import existing_store

TREE = ["model=sklearn", "model.estimator=sklearn.tree.DecisionTreeRegressor"]


def client():
    return MlflowClient(Location.of(None).uri)


def children(logged, sweep):
    return [run for run in logged() if run.data.tags.get("mlflow.parentRunId") == sweep.run_id]


def saved_view(run_id):
    experiment = client().get_experiment(client().get_run(run_id).info.experiment_id)
    state = json.loads(experiment.tags[view.TAG])["state"]
    return json.loads(zlib.decompress(base64.b64decode(state.removeprefix("deflate;"))))


def test_a_reused_job_is_a_whole_child_of_its_new_sweep(project, logged):
    first = rp.run("small.yaml", "model=linear", "resampling.k=4,5")
    second = rp.run("small.yaml", "model=linear,knn")
    linear, knn = children(logged, second)
    assert [run.status for run in second.runs] == ["reused", "done"]
    assert [(run.info.run_id, run.info.run_name) for run in (linear, knn)] == [
        (run.run_id, run.label) for run in second.runs
    ]
    source = children(logged, first)[1]
    assert (linear.data.tags["resample.reuses"], linear.data.metrics) == (source.info.run_id, source.data.metrics)
    assert len(rp.compare(first.run_id, second.run_id).runs) == 3
    client().delete_run(source.info.run_id)
    assert rp.compare(second.run_id).comparison == second.comparison


def test_a_reused_job_gets_one_run_in_each_setting(project, logged):
    rp.run("small.yaml", "model=linear,ridge,knn")
    for _ in range(2):
        sweep, lone = rp.run("small.yaml", "model=linear,knn"), rp.run("small.yaml", "model=linear")
        names = [run.info.run_name for run in logged()[4:]]
        assert names == ["model=linear,knn", "linear", "knn", "linear, 5-fold"]
    assert len(children(logged, sweep)) == 2
    assert "sweep" not in client().get_run(lone.run_id).data.tags["mlflow.note.content"]


def test_a_sweep_that_lost_a_child_is_logged_whole_under_a_name_of_its_own(project, logged):
    client().delete_run(rp.run("small.yaml", "model=linear,knn").runs[1].run_id)
    again = rp.run("small.yaml", "model=linear,knn")
    assert [run.info.run_name for run in children(logged, again)] == ["linear", "knn"]
    assert client().get_run(again.run_id).info.run_name == "model=linear,knn (2)"


def test_a_long_sweep_is_named_by_its_ends():
    assert sweep_name([{"resampling.k": str(k)} for k in range(2, 27)]) == "k=2,3,4,…,26"


def test_a_reproduction_names_its_source_and_its_verdict(project, cli):
    sweep = rp.run("small.yaml", "model=linear,knn")
    tags = client().get_run(cli("reproduce", "last", "--json").json["run_id"]).data.tags
    assert (tags["resample.reproduces"], tags["resample.verdict"]) == (sweep.run_id, "The numbers agree exactly.")
    assert tags["mlflow.runName"] == "reproduction of model=linear,knn"
    assert f"(#/runs/{sweep.run_id})" in tags["mlflow.note.content"]
    Path("rows.csv").write_text(Path("rows.csv").read_text() + "1,1,1\n")
    tags = client().get_run(rp.reproduce(sweep.runs[0].run_id).results.run_id).data.tags
    assert tags["resample.reproduces"] == sweep.runs[0].run_id
    assert tags["resample.verdict"].startswith("The numbers differ. Data: ")


def test_the_figure_to_report_leads_and_warnings_are_on_the_run(project):
    (run,) = rp.run("small.yaml", "model.grid.degree=[1,2]", "assessment.method=auto").runs
    data, answer = client().get_run(run.run_id).data, run.assessment
    leading = {"assessed/mse": answer.value, "assessed_low/mse": answer.ci_low, "assessed_high/mse": answer.ci_high}
    assert list(data.metrics.items())[:3] == list(leading.items())
    assert saved_view(run.run_id)["columnOrder"][:3] == [f"metrics.`{key}`" for key in leading]
    assert data.tags["resample.warnings"] == " ".join(run.warnings)
    assert "Warning: " in data.tags["mlflow.note.content"]


def test_a_job_that_is_not_assessed_leads_with_its_selected_error(project):
    keys = ["selected/mse", "selected_low/mse", "selected_high/mse"]
    run_id = rp.run("small.yaml").run_id
    assert list(client().get_run(run_id).data.metrics)[:3] == keys
    assert saved_view(run_id)["columnOrder"][:3] == [f"metrics.`{key}`" for key in keys]


def test_a_named_point_leads_the_table(project):
    (run,) = rp.run(None, "experiment=titanic_pseudo_bayes", "resampling.draws=200", "data.sample=500").runs
    stems = ["estimate", "estimate_low", "estimate_high", "se"]
    assert saved_view(run.run_id)["columnOrder"][:4] == [f"metrics.`{stem}/woman in 3rd`" for stem in stems]


def test_every_key_that_varies_has_a_chart(project):
    numeric = {"max_depth": [2, 3], "min_samples_leaf": [1, 2], "min_samples_split": [2, 3], "ccp_alpha": [0.0, 0.1]}
    rp.run("small.yaml")
    words = [f"model.grid.{key}={values}" for key, values in numeric.items()]
    words += ["model.grid.splitter=[best,random]", "model.grid.max_leaf_nodes=[9]"]
    state = saved_view(rp.run("small.yaml", *TREE, *words).run_id)
    axes = {chart["selectedXAxisMetricKey"] for chart in state["compareRunCharts"] if chart["type"] == "LINE"}
    assert axes == {*(f"grid/{key}" for key in [*numeric, "degree"]), "grid_place/splitter"}
    assert state["runsHiddenMode"] == "SHOW_ALL"


def test_the_links_follow_the_last_command_even_if_it_was_reused(project):
    runs = [rp.run("small.yaml", f"name={name}") for name in ("one", "two", "one")]
    one, two, _ = (client().get_run(run.run_id).info.experiment_id for run in runs)
    assert ui.pages(existing_store()) == view.pages(one) | {'Runs of "two"': view.pages(two)["Runs"]}
