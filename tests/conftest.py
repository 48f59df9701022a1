import json
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement

from resample_pipeline.cli import status_of

SMALL = """
data: {path: rows.csv, target: y, features: [x]}
model: {name: polynomial, grid: {degree: [1, 2, 3]}}
resampling: {name: kfold, k: 5}
interval: {method: wald}
assessment: {method: none}
plots: {show: []}
execution: {workers: 1}
"""


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def refusal(self):
        """The one line that a refusal prints."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self
        return self.err


def pytest_runtest_setup(item):
    for requirement in (Requirement(mark.args[0]) for mark in item.iter_markers("needs")):
        if not requirement.specifier.contains(version(requirement.name), prereleases=True):
            pytest.skip(f"needs {requirement}")


@pytest.fixture(autouse=True, scope="session")
def _no_store_of_the_users():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        yield


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_as_in_a_terminal():
    """A shell starts a background job with it ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def blank_store(tmp_path_factory):
    """Made once, as MLflow takes seconds over it."""
    from resample_pipeline.tracking.location import Location
    from resample_pipeline.tracking.store import Store

    path = tmp_path_factory.mktemp("blank") / "mlflow.db"
    Store(Location.of(f"sqlite:///{path.as_posix()}"))
    return path


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, with rows.csv and small.yaml, and no store."""
    (path := tmp_path / "project").mkdir()
    monkeypatch.chdir(path)
    rng = np.random.default_rng(1)
    x, z = rng.uniform(-2, 2, (2, 60)).round(3)
    y = (1 + x - x**2 + rng.normal(0, 0.5, 60)).round(3)
    pd.DataFrame({"x": x, "z": z, "y": y}).to_csv("rows.csv", index=False)
    Path("small.yaml").write_text(SMALL)
    return path


@pytest.fixture
def project(folder, blank_store):
    """That folder with an empty store."""
    shutil.copy(blank_store, folder)
    return folder


@pytest.fixture
def cli(capsys):
    """The command line, in this process."""

    def call(*arguments):
        capsys.readouterr()
        return Outcome(status_of([str(argument) for argument in arguments]), *capsys.readouterr())

    return call


@pytest.fixture
def launch():
    """The command line in a process of its own, after some lines of Python."""
    started = []

    def start(*arguments, before=""):
        script = f"{before}\nfrom resample_pipeline.cli import main\nmain()"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        started.append(subprocess.Popen([sys.executable, "-c", script, *arguments], **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def logged():
    """The runs in the current folder's store, or another, as MLflow's own client sees them. The earliest is first."""

    def runs(uri=None):
        from mlflow import MlflowClient

        from resample_pipeline.tracking.location import Location

        client = MlflowClient(Location.of(uri).uri)
        experiments = [own.experiment_id for own in client.search_experiments()]
        return client.search_runs(experiments, order_by=["start_time ASC"])

    return runs


@pytest.fixture
def numbers():
    """All that a result says, less what says where and how it ran."""

    def of(result):
        tree = result if isinstance(result, dict) else result.to_dict()
        incidental = ("run_id", "status", "config")
        runs = [{key: value for key, value in run.items() if key not in incidental} for run in tree["runs"]]
        return runs, tree["comparison"]

    return of
