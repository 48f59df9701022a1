import os
import pickle
import signal
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import resample_pipeline as rp
from resample_pipeline.workers import journal
from resample_pipeline.workers.host import catching_warnings
from resample_pipeline.workers.pool import Pool, Task

FOREST = ["small.yaml", "model=forest", "model.grid.trees=[2,4]", "resampling.k=6"]
SIMULATED = "data.simulate={n: 30, features: {x: 'normal(0, 1)'}, mean: x, noise: 1}"
JOBS = {
    "study": [SIMULATED, "study.datasets=30", "interval.method=wald", "plots.show=[]"],
    "refits": FOREST,
    "search": [*FOREST, "model.trials=2"],
    "nested": ["small.yaml", "model=knn", "assessment.method=nested"],
    "draws": ["small.yaml", "model=linear", "resampling=bootstrap", "resampling.draws=60000", "interval.method=bca"],
}
KILLED_AT_THE_FOURTH_TASK = """
import os, signal
from resample_pipeline.workers import journal
journal.SAVE_EVERY_SECONDS, journal.BYTES_A_SECOND = -1, float("inf")
add = journal.Journal._add
def add_or_die(self, place, result):
    if place == (0, 3):
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    add(self, place, result)
journal.Journal._add = add_or_die
"""


@pytest.fixture
def every_result_is_slow(monkeypatch):
    monkeypatch.setattr(journal, "SAVE_EVERY_SECONDS", -1)
    monkeypatch.setattr(journal, "BYTES_A_SECOND", np.inf)


@pytest.fixture
def computed(monkeypatch, every_result_is_slow):
    """The tasks that have been computed. Ctrl-C is pressed when there are `stop_at` of them."""

    class Computed(list):
        stop_at = None

    done, results = Computed(), Pool.results

    def counted(self, *arguments, **options):
        for outcome in results(self, *arguments, **options):
            if self.progress and len(done) == done.stop_at:
                done.stop_at = None
                signal.raise_signal(signal.SIGINT)
            done.extend([outcome[0]] if self.progress else [])
            yield outcome

    monkeypatch.setattr(Pool, "results", counted)
    return done


def journals():
    return list(Path().glob(".resample/*/journals/*"))


@pytest.mark.parametrize("words", JOBS.values(), ids=JOBS)
def test_an_interrupted_job_repeats_no_task_and_gives_the_same_numbers(project, cli, computed, numbers, words):
    whole = rp.run(*words, "tracking=off", "execution.workers=1")
    tasks = len(computed)
    computed.clear()
    computed.stop_at = tasks - 1
    assert cli("run", *words).status == 130
    done = cli("run", *words, "--json")
    assert "Resumed 1 of 1 job" in done.err
    assert len(computed) == tasks > 1
    assert numbers(done.json) == numbers(whole)
    assert not journals()


def test_a_killed_job_resumes(project, cli, launch, computed, numbers):
    assert launch("run", *FOREST, before=KILLED_AT_THE_FOURTH_TASK).wait() != 0
    resumed = rp.run(*FOREST)
    assert len(computed) == 7 - 3  # six folds, and the fit to all rows
    assert numbers(resumed) == numbers(rp.run(*FOREST, "tracking=off"))


@pytest.mark.parametrize("change", ["--force", "seeds=1"])
def test_force_or_another_job_starts_afresh(project, cli, computed, change):
    computed.stop_at = 3
    cli("run", *FOREST)
    assert "Resumed" not in cli("run", *FOREST, change).err
    assert len(computed) == 3 + 7


@pytest.mark.parametrize("words", [["tracking=off"], ["metrics=sklearn.metrics:max_error", "--trust"]])
def test_nothing_is_saved_with_tracking_off_or_for_own_code(project, cli, computed, words):
    computed.stop_at = 3
    assert cli("run", *FOREST, *words).status == 130
    assert not journals()


@pytest.mark.parametrize("damage", ["file", "row", "code"])
def test_a_damaged_journal_is_computed_again_and_runs_nothing(project, cli, computed, numbers, damage):
    class Command:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    computed.stop_at = 4
    cli("run", *FOREST)
    (path,) = journals()
    if damage == "file":
        path.write_bytes(b"not a database" * 100)
    else:
        with closing(sqlite3.connect(path)) as database, database:
            blob = pickle.dumps(Command()) if damage == "code" else b"\x80"
            database.execute("UPDATE results SET result = ? WHERE task = 1", [blob])
    assert numbers(rp.run(*FOREST)) == numbers(rp.run(*FOREST, "tracking=off"))
    assert not Path("ran").exists()


def test_saved_tasks_give_their_warnings_again(tmp_path, every_result_is_slow):
    def work(k):
        warnings.warn(f"task {k}", RuntimeWarning, stacklevel=1)
        return np.float64(k)

    def attempt():
        with catching_warnings() as caught:
            pool = Pool(1, None, kept := journal.Journal(tmp_path / "journal"))
            results = [result for _, result in pool.map(work, [Task((k,), 0.5) for k in (1, 2)])]
        return kept.replayed, results, sorted(caught)

    expected = [1, 2], [("RuntimeWarning", "task 1"), ("RuntimeWarning", "task 2")]
    assert [attempt(), attempt()] == [(0, *expected), (2, *expected)]


@pytest.mark.parametrize(("seconds", "cells", "saved"), [(0.01, 10, 0), (1, 10, 17), (1, 10**6, 5)])
def test_only_results_that_were_slow_for_their_size_are_saved(tmp_path, monkeypatch, seconds, cells, saved):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

    def work():
        clock.now += seconds
        return np.zeros(cells)

    monkeypatch.setattr(journal, "time", clock := Clock())
    for _ in range(2):
        kept = journal.Journal(tmp_path / "journal")
        assert len(list(Pool(1, None, kept).map(work, [Task((), 0.05)] * 20))) == 20
        kept.save()
    assert kept.replayed == saved


@pytest.mark.parametrize("words", JOBS.values(), ids=JOBS)
def test_workers_change_no_number(folder, numbers, words, monkeypatch):
    def on(workers, *, processes=False):
        monkeypatch.setattr(Pool, "_has_processes", processes)
        monkeypatch.setattr("resample_pipeline.workers.pool.PROBE_SECONDS", 60)  # it waits that long for them
        return numbers(rp.run(*words, "tracking=off", f"execution.workers={workers}"))

    assert on(1) == on(3) == on(2, processes=True)
