"""A run inside another program leaves that program as it was."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import sklearn
from sklearn.dummy import DummyRegressor
from support import config, run, table
from threadpoolctl import threadpool_info, threadpool_limits

import resample_pipeline as rp
from resample_pipeline.workers import pool
from resample_pipeline.workers.pool import Pool

STEPS = {}


class Waits(DummyRegressor):
    """Says that it has started, waits for its turn, and warns."""

    def __init__(self, name=""):
        super().__init__()
        self.name = name

    def fit(self, x, y):
        started, turn = STEPS[self.name]
        started.set()
        assert turn.wait(60)
        warnings.warn(f"I am {self.name}", stacklevel=1)
        return super().fit(x, y)


def state():
    threads = {library["filepath"]: library["num_threads"] for library in threadpool_info()}
    return threads, list(warnings.filters), warnings.showwarning, dict(os.environ)


def from_fits(result):
    return [sentence for sentence in result.warnings if "from a fit" in sentence]


@pytest.mark.parametrize("workers", [1, 2])
def test_runs_that_overlap_get_their_own_warnings_and_restore_the_host(project, monkeypatch, workers):
    def tracked(model):
        settings = config(model, workers=workers, tracking={"enabled": True}, plots={"show": []})
        return rp.run(settings, data=table()).runs[0]

    monkeypatch.setattr(Pool, "_has_processes", False)  # the fits must stay in threads, to see each other
    monkeypatch.setattr(pool, "PROBE_SECONDS", 600)
    tracked(DummyRegressor())  # the libraries' imports set filters of their own
    STEPS.update({name: (Event(), Event()) for name in "ab"})
    with threadpool_limits(2), warnings.catch_warnings(record=True) as hosts, ThreadPoolExecutor(2) as threads:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", "I am|unwanted")
        before, futures, results = state(), {}, {}
        for name in "ab":
            futures[name] = threads.submit(tracked, Waits(name))
            assert STEPS[name][0].wait(60)
        for message in ("wanted", "unwanted"):
            warnings.warn(message, stacklevel=1)
        for name in "ab":  # the first to start is the first to end
            STEPS[name][1].set()
            results[name] = futures[name].result()
        assert state() == before
    assert [str(warning.message) for warning in hosts if warning.category is UserWarning] == ["wanted"]
    for name, result in results.items():
        assert from_fits(result) == [f"UserWarning from a fit: I am {name}"]


@pytest.mark.parametrize("processes", [False, True])
def test_workers_have_the_callers_scikit_learn_config(monkeypatch, processes):
    class TellsItsConfig(DummyRegressor):  # here, as a worker cannot import this file
        def fit(self, x, y):
            warnings.warn(f"It has {sklearn.get_config()['working_memory']}", stacklevel=1)
            return super().fit(x, y)

    monkeypatch.setattr(Pool, "_has_processes", processes)
    monkeypatch.setattr(pool, "PROBE_SECONDS", 60)  # it waits that long for them
    with sklearn.config_context(working_memory=77):
        result = run(table(), TellsItsConfig(), workers=2)
    assert from_fits(result) == ["UserWarning from a fit: It has 77"]


AUTOLOGGING = """
import mlflow, resample_pipeline as rp
from sklearn.linear_model import Ridge
mlflow.set_tracking_uri("sqlite:///mlflow.db")
mlflow.sklearn.autolog(log_models=False, log_datasets=False)
words = ["model=sklearn", "model.estimator=sklearn.linear_model.Ridge", "execution.workers=2", "tracking=off"]
rp.predict(rp.run("small.yaml", *words), "rows.csv")
assert mlflow.last_active_run() is None
Ridge().fit([[0], [1]], [0, 1])
"""


def test_autologging_makes_no_runs_of_folds_and_carries_on_afterwards(project, launch, logged):
    host = launch("--version", before=AUTOLOGGING)
    errors = host.communicate()[1]
    assert (host.returncode, len(logged())) == (0, 1), errors
