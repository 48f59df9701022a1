"""The command as a process: its standard output, Ctrl-C and its workers."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from threading import Event

import pandas as pd
import psutil
import pytest

from resample_pipeline.workers.pool import Pool, Task

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="they use POSIX's signals and C library")

ESTIMATORS = """
import ctypes, hashlib, os, sys
from sklearn.dummy import DummyRegressor
print("on import")

class Loud(DummyRegressor):
    def fit(self, x, y):
        print("from Python")
        print("from Python's first stream", file=sys.__stdout__)
        ctypes.CDLL(None).puts(b"from C")
        return super().fit(x, y)

class Endless(DummyRegressor):
    def fit(self, x, y):
        os.write(2, b"fitting\\n")
        hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)  # compiled code that hears no signal
"""
IN_PROCESSES = "from resample_pipeline.workers import pool; pool.Pool._has_processes, pool.PROBE_SECONDS = True, 60"
ENGINES = {
    "alone": (["execution.workers=1"], ""),
    "threads": (["execution.workers=2"], ""),
    "processes": (["execution.workers=2"], IN_PROCESSES),
    "dask": (["execution.workers=1", "execution.engine=dask"], "import sys; sys.path.append('.')"),
}


@pytest.fixture
def start(project, launch):
    Path("mine.py").write_text(ESTIMATORS)

    def run(estimators, engine, *more):
        words, before = ENGINES[engine]
        job = ["small.yaml", "model=sklearn", f"model.estimator={estimators}", "--trust"]
        return launch("run", *job, *words, *more, before=before)

    return run


def workers_once_fitting(command):
    assert "fitting\n" in iter(command.stderr.readline, "")
    return psutil.Process(command.pid).children(recursive=True)


def assert_they_end(processes):
    def lives(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(600):
        if not (living := list(filter(lives, processes))):
            return
        time.sleep(0.1)
    for process in living:
        process.kill()
    pytest.fail(f"{living} outlived the command")


@pytest.mark.parametrize("engine", ["threads", "processes", "dask"])
def test_what_an_estimator_prints_goes_to_standard_error(start, engine):
    out, err = start("mine:Loud", engine, "tracking=off", "--json").communicate()
    assert json.loads(out)["runs"][0]["status"] == "done"
    assert "on import" in err


def test_so_it_does_in_reproduce_and_predict(start, launch):
    start("mine:Loud", "alone", "tracking=off", "--out", "out", "plots.show=fit").communicate()
    out, _ = launch("reproduce", "out", "--trust", "--json", "--out", "again").communicate()
    assert json.loads(out)["reproduction"]["agrees"]
    out, err = launch("predict", "out", "rows.csv", "--trust").communicate()
    assert pd.read_csv(io.StringIO(out)).shape == (60, 6)
    assert "from C" in err


@pytest.mark.parametrize("engine", ENGINES)
def test_ctrl_c_ends_a_fit_that_would_not_and_loses_no_finished_job(start, cli, engine):
    command = start("sklearn.linear_model.Ridge,mine:Endless", engine)
    workers = workers_once_fitting(command)
    command.send_signal(signal.SIGINT)
    assert command.wait(60) == 130
    assert_they_end(workers)
    errors = command.stderr.read()
    assert (errors.count("Interrupted."), "Traceback" in errors) == (1, False), errors
    again = cli("run", "small.yaml", "model=sklearn", "model.estimator=sklearn.linear_model.Ridge", "--json")
    assert again.json["runs"][0]["status"] == "reused"


@pytest.mark.parametrize("engine", ["processes", "dask"])
def test_workers_end_with_a_killed_command(start, engine):
    command = start("mine:Endless", engine, "tracking=off")
    workers = workers_once_fitting(command)
    assert workers
    command.kill()
    assert_they_end(workers)


def test_ctrl_c_in_python_reaches_the_threads():
    started, stopped = Event(), Event()

    def work(is_first):
        if is_first:
            started.wait(60)
            raise KeyboardInterrupt  # where the caller waits for its result
        try:
            started.set()
            for _ in range(6000):
                time.sleep(0.01)
        except KeyboardInterrupt:
            stopped.set()

    with pytest.raises(KeyboardInterrupt):
        list(Pool(2).map(work, [Task((True,), 0.5), Task((False,), 0.5)]))
    assert stopped.wait(60)


def test_a_reader_that_leaves_early_costs_no_result(folder):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "resample_pipeline", "run", "small.yaml", "tracking=off", "--out", "out"]
    with os.fdopen(writing, "w") as pipe:
        assert subprocess.run(command, stdout=pipe, stderr=pipe).returncode == 0
    assert (folder / "out" / "result.json").exists()
