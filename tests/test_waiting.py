"""What is said before a long job, on a clock that only the fits advance."""

from threading import Event
from types import SimpleNamespace

import pytest
from sklearn.dummy import DummyRegressor
from support import column, run, table

from resample_pipeline.actions import sweep
from resample_pipeline.runner import waiting
from resample_pipeline.workers import pool

CLOCK = SimpleNamespace(seconds=0)


class Slow(DummyRegressor):
    def fit(self, x, y):
        CLOCK.seconds += self.constant
        return super().fit(x, y)


@pytest.fixture(autouse=True)
def _clock(monkeypatch):
    clock = SimpleNamespace(**dict.fromkeys(["monotonic", "perf_counter", "process_time"], lambda: CLOCK.seconds))
    for module in (pool, waiting):
        monkeypatch.setattr(module, "time", clock)
        monkeypatch.setattr(module, "cores", lambda: 1)


@pytest.mark.parametrize(
    ("seconds", "scheme", "told"),
    [
        (30, {"name": "kfold", "k": 10}, "about 5 minutes more. To shorten it, try resampling.k=5 or"),
        (600, {"name": "loocv"}, "about 8 hours more. To shorten it, try resampling=kfold or"),
        (45, {"name": "holdout"}, "about 40 seconds more."),
    ],
)
def test_a_long_job_says_once_how_long_and_no_result_changes(capsys, seconds, scheme, told):
    quick = run(table(), Slow(constant=1), scheme)
    assert capsys.readouterr().err == ""
    slow = run(table(), Slow(constant=seconds), scheme)
    (line,) = capsys.readouterr().err.splitlines()
    assert told in line
    assert (column(slow.curve, "value"), slow.warnings) == (column(quick.curve, "value"), quick.warnings)


def test_fits_too_slow_to_foretell_are_spoken_of_meanwhile(monkeypatch):
    said, has_spoken = [], Event()
    monkeypatch.setattr(waiting, "SILENT_SECONDS", 0)
    monkeypatch.setattr(sweep, "_say_aside", lambda sentence: said.append(sentence) or has_spoken.set())
    monkeypatch.setattr(Slow, "fit", lambda self, x, y: has_spoken.wait(30) and DummyRegressor.fit(self, x, y))
    frame = table(603).assign(town=lambda f: "town " + (f.index % 201).astype(str))
    run(frame, Slow(), features=["x", "town"])
    (sentence,) = said
    assert 'it may take minutes. To shorten it, try leaving out "town" (201 levels) or' in sentence


def test_the_pace_leaves_out_shared_work_and_counts_tasks_that_finish_early():
    told, last_is_running = [], Event()

    def tasks():
        CLOCK.seconds += 1000
        yield from (pool.Task((place,), 0.1) for place in range(10))

    def work(place):
        if place == 5:
            last_is_running.set()
        if place == 0:
            last_is_running.wait(30)
            CLOCK.seconds += 60

    list(pool.Pool(2, outlook=lambda _, seconds: told.append(seconds)).map(work, tasks()))
    assert round(told[0]) <= 60  # half of the tasks or more took a minute
