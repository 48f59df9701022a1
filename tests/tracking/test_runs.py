"""What MLflow is told, and when a job is reused."""

import getpass
import json
import os
import shutil
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest
from mlflow import MlflowClient

import resample_pipeline as rp
from resample_pipeline.output.folders import provenance
from resample_pipeline.tracking.keys import safe_keys
from resample_pipeline.tracking.location import Location


def client():
    return MlflowClient(Location.of(None).uri)


def statuses(*words, **options):
    return [run.status for run in rp.run("small.yaml", *words, **options).runs]


def test_a_job_is_logged_with_its_curve_selection_data_and_files(project, logged):
    (run,) = rp.run("small.yaml", "uncertainty=bootstrap", "uncertainty.draws=50", "tracking.tags.by=me").runs
    (stored,) = logged()
    curve = client().get_metric_history(run.run_id, "curve/mse")
    assert sorted((metric.step, metric.value) for metric in curve) == [(p.params["degree"], p.value) for p in run.curve]
    assert stored.data.params["selected"] == "degree=2"
    assert stored.data.metrics["selected/mse"] == run.curve[1].value
    assert stored.data.metrics["selected_se/mse"] == run.curve[1].se
    assert stored.data.metrics["se/x_2"] == run.estimates[2].se
    assert stored.data.tags["by"] == "me"
    assert stored.inputs.dataset_inputs[0].dataset.digest == run.data.sha256[:32]
    assert {"config.yaml", "result.json", "report.html"} <= {file.path for file in client().list_artifacts(run.run_id)}
    assert not list(Path(".resample/mlflow.db/outbox").iterdir())


def test_a_sweeps_jobs_are_named_by_what_differs(project, logged):
    results = rp.run("small.yaml", "model=linear,knn", "resampling.k=3,4")
    parent, *jobs = logged()
    assert (parent.info.run_id, parent.info.run_name) == (results.run_id, "model=linear,knn k=3,4")
    assert [job.info.run_name for job in jobs] == ["linear k=3", "linear k=4", "knn k=3", "knn k=4"]
    assert {job.data.tags["mlflow.parentRunId"] for job in jobs} == {results.run_id}


def test_a_finished_job_is_reused_and_says_so(project, cli, logged, numbers):
    first, again = (cli("run", "small.yaml", "--json") for _ in range(2))
    assert "Reused 1 of 1 job from earlier runs. --force" in again.err
    assert (again.json["run_id"], numbers(again.json)) == (first.json["run_id"], numbers(first.json))
    assert len(logged()) == 1
    assert statuses(force=True) == ["done"]


def test_reuse_goes_by_config_data_content_and_code(project, monkeypatch):
    assert statuses() == ["done"]
    assert statuses("resampling.k=4,5") == ["done", "reused"]
    shutil.copy("rows.csv", "copy.csv")
    assert statuses("name=rows", "data.path=copy.csv", "execution.workers=2") == ["reused"]
    Path("copy.csv").write_text(Path("rows.csv").read_text() + "1,1,1\n")
    assert statuses("name=rows", "data.path=copy.csv") == ["done"]
    assert statuses("tracking=off") == ["done"]
    monkeypatch.setattr(provenance, "_source", lambda: "edited")
    assert statuses() == ["done"]


def test_reused_jobs_compare_and_write_as_fresh_ones_do(project, logged):
    fresh = rp.run("small.yaml", "model=linear,knn", out="fresh")
    reused = rp.run("small.yaml", "model=linear,knn", out="reused")
    assert (reused.run_id, reused.comparison, reused.best) == (fresh.run_id, fresh.comparison, fresh.best)
    files = [{path.relative_to(out) for path in Path(out).rglob("*")} for out in ("fresh", "reused")]
    assert files[0] == files[1]
    assert len(logged()) == 3


def test_last_is_the_last_commands_run_even_if_it_was_reused(project):
    for model in ("linear", "knn", "linear"):
        rp.run("small.yaml", f"model={model}")
    assert rp.reproduce("last").results.runs[0].config["model"]["name"] == "linear"


@pytest.mark.parametrize("out", [None, "out"])
@pytest.mark.parametrize("is_copy", [False, True])
def test_last_is_never_an_older_run_after_an_untracked_one(project, cli, out, is_copy):
    older = rp.run("small.yaml").run_id
    if is_copy:
        shutil.rmtree(".resample")
    rp.run("small.yaml", "model=knn", "tracking=off", out=out)
    for words in (["predict", "last", "rows.csv"], ["reproduce", "last"], ["compare", "last", older]):
        message = cli(*words).refusal
        assert "was not tracked" in message
        assert (str(project / "out") in message) == bool(out)
    rp.run("small.yaml")
    assert cli("predict", "last", "rows.csv").status == 0


def test_last_is_not_an_older_run_after_one_that_is_deleted_or_in_another_store(project, cli):
    shutil.copy("mlflow.db", "other.db")
    rp.run("small.yaml")
    client().delete_run(rp.run("small.yaml", "model=knn").run_id)
    assert "has been deleted" in cli("reproduce", "last").refusal
    rp.run("small.yaml")
    rp.run("small.yaml", "tracking.uri=sqlite:///other.db")
    assert "--uri" in cli("reproduce", "last").refusal


def test_the_experiment_is_the_configs_or_else_the_environments_and_the_run_has_a_user(project, logged, monkeypatch):
    rp.run("small.yaml")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/Team/churn")
    rp.run("small.yaml")
    rp.reproduce("last")
    rp.run("small.yaml", "name=mine")
    experiments = [client().get_experiment(run.info.experiment_id).name for run in logged()]
    assert experiments == ["rows", "/Team/churn", "/Team/churn", "mine"]
    assert {run.info.user_id for run in logged()} == {getpass.getuser()}


@pytest.mark.parametrize("uri", ["sqlite:///mlflow.db?timeout=30", "sqlite+pysqlite:///mlflow.db", "runs"])
def test_other_uris_that_mlflow_takes(project, cli, logged, monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", str(project / uri) if uri == "runs" else uri)
    run_id = rp.run("small.yaml").run_id
    assert [run.info.run_id for run in logged()] == [run_id]
    assert cli("predict", run_id[:8], "rows.csv").status == 0
    assert [path.name for path in project.glob("*.db*")] == ["mlflow.db"]


def test_a_uri_that_nothing_takes_is_refused_without_its_password(folder, cli):
    message = cli("run", "small.yaml", "tracking.uri='ann:s3cret@localhost:5000'").refusal
    assert ("unsupported URI" in message, "s3cret" in message) == (True, False)


def test_an_older_mlflows_store_is_never_migrated(project, cli):
    with closing(sqlite3.connect("mlflow.db")) as database, database:  # MLflow migrates a store that lacks a table
        database.executescript("UPDATE alembic_version SET version_num = '0584bdc529eb'; DROP TABLE logged_model_tags")
    before = Path("mlflow.db").read_bytes()
    for words in (["list", "runs"], ["ui"], ["reproduce", "last"]):
        assert "mlflow db upgrade" in cli(*words).refusal
    done = cli("run", "small.yaml")
    assert ("Selected degree=2" in done.out, "mlflow db upgrade" in done.err) == (True, True)
    assert Path("mlflow.db").read_bytes() == before


@pytest.mark.parametrize("is_mlflows_experiment", [False, True])
def test_a_copy_without_its_hidden_folder_has_its_own_artifacts(project, monkeypatch, cli, is_mlflows_experiment):
    if is_mlflows_experiment:
        client().create_experiment("rows", str(project / "mlruns" / "1"))
    run_id = rp.run("small.yaml").run_id
    monkeypatch.chdir(shutil.copytree(project, project.with_name("a copy"), ignore=shutil.ignore_patterns(".*")))
    shutil.rmtree(project / "mlruns")
    assert cli("predict", "last", "rows.csv").status == cli("reproduce", run_id).status == 0
    assert len(list(Path("mlruns").rglob("result.json"))) == 2
    assert not (project / "mlruns").exists()


@pytest.mark.parametrize("estimator", ["lightgbm.LGBMRegressor", "xgboost.XGBRegressor", "catboost.CatBoostRegressor"])
def test_a_boosters_version_is_recorded_and_decides_reuse(project, monkeypatch, estimator):
    library = pytest.importorskip(name := estimator.partition(".")[0])
    version = library.__version__
    words = ["model=sklearn", f"model.estimator={estimator}", "model.params.n_estimators=2"]
    assert [statuses(*words, out="out"), statuses(*words), statuses(out="plain")] == [["done"], ["reused"], ["done"]]
    assert provenance.read_provenance(Path("out"))["versions"][name] == version
    assert name not in provenance.read_provenance(Path("plain"))["versions"]
    monkeypatch.setattr(library, "__version__", "99")
    assert [statuses(*words), statuses()] == [["done"], ["reused"]]
    assert rp.reproduce("out").changes == [f"Version: {name} was {version}, and is 99."]


def test_own_code_is_never_reused(project):
    assert [statuses("metrics=sklearn.metrics:max_error", trust=True) for _ in range(2)] == [["done"], ["done"]]


@pytest.mark.parametrize("what", ["run", "experiment", "files"])
def test_what_was_deleted_is_computed_again(project, logged, cli, what):
    run_id = rp.run("small.yaml").run_id
    if what == "run":
        client().delete_run(run_id)
    elif what == "experiment":
        client().delete_experiment(logged()[0].info.experiment_id)
    else:
        shutil.rmtree("mlruns")
    assert ("holds no result" if what == "files" else "There is no run") in cli("reproduce", run_id).refusal
    assert [statuses(), statuses()] == [["done"], ["reused"]]


def test_a_moved_folder_keeps_working_whatever_its_name(folder, monkeypatch, logged, cli):
    takes_question_marks = os.name != "nt" and not version("sqlalchemy").startswith("2.0.")
    homes = [folder.with_name(name) for name in ("a b%20c", "é? #d" if takes_question_marks else "é #d")]
    shutil.copytree(folder, homes[0])
    monkeypatch.chdir(homes[0])
    run_id = rp.run("small.yaml").run_id
    assert not list(Path().rglob("new-*"))
    monkeypatch.chdir(shutil.copytree(*homes))
    shutil.rmtree(homes[0], ignore_errors=True)
    assert statuses("resampling.k=5,4") == ["reused", "done"]
    assert cli("reproduce", run_id).status == cli("predict", run_id, "rows.csv").status == 0
    for run in logged():
        stored = Path("mlruns", run.info.run_id, "artifacts", "result.json")
        assert json.loads(stored.read_text(encoding="utf-8"))["run_id"] == run.info.run_id
        assert "result.json" in [file.path for file in client().list_artifacts(run.info.run_id)]
    assert set(folder.parent.iterdir()) - {homes[0]} == {folder, homes[1]}


def test_keys_stay_distinct():
    names = ["x^2", "x_2", "x[2", "a/b", "..", ".", "", " ", "a" * 300, "a" * 301]
    keys = safe_keys(names)
    assert len(set(keys.values())) == len(names)
    assert keys["x_2"] == "x_2"
