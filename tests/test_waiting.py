"""What is said before a long job, on a clock that only the fits advance."""

from types import SimpleNamespace

import pytest
from sklearn.dummy import DummyRegressor
from support import column, run, table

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
