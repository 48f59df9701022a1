"""Logging, registering and serving, against MLflow's own servers on loopback."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path

import mlflow
import pandas as pd
import psutil
import pytest
import requests
from support import table

import resample_pipeline as rp
from resample_pipeline.portable.needs import UNUSED

# Loads the model with neither this package nor the libraries that its requirements leave out.
ALONE = """
import sys
from importlib.machinery import PathFinder
import mlflow.pyfunc, pandas

class Uninstalled(PathFinder):
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name == "resample_pipeline":
            path = [folder for folder in sys.path if not folder.endswith("site-packages")]
        return PathFinder.find_spec(name, path, target)

finders = [finder for finder in sys.meta_path if "resample_pipeline" not in finder.__module__]
sys.meta_path[:] = [Uninstalled if finder is PathFinder else finder for finder in finders]
sys.modules.update(dict.fromkeys(sys.argv[1:]))
rows = pandas.read_csv("rows.csv", float_precision="round_trip")
print(mlflow.pyfunc.load_model("model").predict(rows).to_csv(index=False), end="")
assert "carried" in sys.modules["resample_pipeline"].__file__
"""


@contextmanager
def serving(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{(port := listener.getsockname()[1])}"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    settings = os.environ | {"PATH": path, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", *arguments, "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    with subprocess.Popen(command, env=settings) as server:
        try:
            while not answers(url):
                assert server.poll() is None
                time.sleep(0.2)
            yield url
        finally:
            for process in [*psutil.Process(server.pid).children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def answers(url):
    with suppress(requests.ConnectionError):
        return requests.get(f"{url}/health").ok


@contextmanager
def pointed_at(uri):
    mlflow.set_tracking_uri(uri)
    try:
        yield mlflow.MlflowClient()
    finally:
        mlflow.set_tracking_uri(None)


@pytest.fixture(autouse=True)
def _path_restored(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def check_logged(uri):
    run_id = rp.run("small.yaml", f"tracking.uri='{uri}'").run_id
    names = [rp.export(run_id, "model", register="cars", uri=uri) for _ in range(2)]
    assert names == ["models:/cars/1", "models:/cars/2"]
    rows = pd.read_csv("rows.csv")
    with pointed_at(uri) as client:
        assert client.get_model_version("cars", "2").run_id == run_id
        assert len(client.get_run(run_id).outputs.model_outputs) == 2
        for name in (names[1], f"runs:/{run_id}/model"):
            pd.testing.assert_frame_equal(mlflow.pyfunc.load_model(name).predict(rows), rp.load("model").predict(rows))


def test_a_model_is_logged_and_registered(project):
    check_logged(f"sqlite:///{(project / 'mlflow.db').rename(project / 'other.db').as_posix()}")
    assert not Path("mlflow.db").exists()


def test_a_registered_model_follows_its_project(project, cli, monkeypatch, tmp_path_factory):
    cli("run", "small.yaml")
    cli("export", "last", "--out=model", "--register=cars")
    monkeypatch.chdir(shutil.copytree(project, tmp_path_factory.mktemp("moved") / "project"))
    cli("list", "runs")
    client = mlflow.MlflowClient(f"sqlite:///{Path.cwd().as_posix()}/mlflow.db")
    assert client.get_model_version_download_uri("cars", "1").startswith(Path.cwd().as_uri())


def test_a_model_reaches_a_server_with_proxied_artifacts(folder, tmp_path, blank_store, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")  # older clients look for runs:/ID/model for minutes
    store = f"--backend-store-uri=sqlite:///{Path(shutil.copy(blank_store, tmp_path)).as_posix()}"
    with serving("server", store, f"--artifacts-destination={(tmp_path / 'kept').as_uri()}") as url:
        check_logged(url)
    assert len([*(tmp_path / "kept").rglob("MLmodel")]) == 2


def test_a_result_without_its_store_is_still_exported(project, cli):
    cli("run", "small.yaml", "--out=result")
    Path("mlflow.db").unlink()
    assert "--uri" in cli("export", "result", "--out=model", "--register=cars").refusal
    assert "not logged" in cli("export", "result", "--out=model").err
    assert Path("model/MLmodel").exists()
    assert not Path("mlflow.db").exists()


@pytest.mark.filterwarnings("ignore:Rows that lack x")
@pytest.mark.needs("mlflow>=3.19")
def test_a_model_answers_requests(folder):
    rp.export(rp.run("small.yaml", "tracking=off"), "model")
    want = pytest.approx(list(rp.predict("model", pd.DataFrame({"x": [1, None]})).prediction), nan_ok=True)
    with serving("models", "serve", "--model-uri=model", "--env-manager=local") as url:
        for request in (
            {"json": {"dataframe_records": [{"x": 1}, {"x": None}]}},
            {"json": {"dataframe_split": {"columns": ["x"], "data": [["1"], [""]]}}},
            {"data": "id,x\na,1\nb,\n", "headers": {"Content-Type": "text/csv"}},
        ):
            answer = requests.post(f"{url}/invocations", **request).json()
            assert [row["prediction"] for row in answer.get("predictions", [])] == want, answer
        refusal = requests.post(f"{url}/invocations", json={"dataframe_records": [{"x": "many"}]})
    assert refusal.status_code == 400
    assert 'column "x"' in refusal.json()["message"]


def test_a_model_needs_only_its_pinned_requirements(folder):
    table(300)[["x", "z", "kind", "y"]].to_csv("rows.csv", index=False)  # enough rows for the ensemble to be kept
    sweep = {"model": ["linear", "tree", {"name": "sklearn", "estimator": "lightgbm.LGBMRegressor"}]}
    config = {"data": {"path": "rows.csv", "target": "y"}, "sweep": sweep, "ensemble": {"method": "ebma"}}
    rp.export(rp.run(config, "tracking=off", "resampling.k=3", "assessment.method=none"), "model")
    pins = dict(line.split("==") for line in Path("model/requirements.txt").read_text().splitlines())
    assert pins == {name: metadata.version(name) for name in {*pins, "mlflow", "lightgbm", "scikit-learn"}}
    unused = {re.split(r"\W", name)[0] for name in UNUSED} - {"click", "psutil", "matplotlib"}  # LightGBM tries two
    alone = subprocess.run([sys.executable, "-c", ALONE, *unused], capture_output=True, text=True)
    assert alone.stdout == rp.load("model").predict("rows.csv").to_csv(index=False), alone.stderr
    assert alone.returncode == 0, alone.stderr
