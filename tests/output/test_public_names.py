from typing import get_args

import pytest

import resample_pipeline as rp
from resample_pipeline.config.schema import DrawInterval, ErrorInterval
from resample_pipeline.output.tables import job_sheets, sweep_sheets
from resample_pipeline.output.text import words
from resample_pipeline.schemes.bootstrap import Bootstrap

SWEEP = ("data=auto", "model=linear,polynomial", "interval.level=0.9", "interval.method=nested", "tracking=off")


@pytest.mark.parametrize("name", rp.__all__)
def test_a_public_name_has_a_written_docstring(name):
    doc = getattr(rp, name).__doc__
    assert doc
    assert not doc.startswith(f"{name}(")  # which is what a dataclass makes up


def test_every_route_gives_results_that_show_themselves():
    results = rp.run(None, *SWEEP)
    for found in (results, rp.compare(results), rp.reproduce(results).results):
        assert isinstance(found, rp.Results)
        assert repr(found).startswith("<Results: Best: ")


def test_tables_name_their_intervals_in_words():
    results = rp.run(None, *SWEEP)
    assert {"difference", "its 90% interval"} <= sweep_sheets.comparison(results).columns.keys()
    assert job_sheets.of_run(results.runs[0])[0].caption == "Intervals by nested cross-validation."
    assert words.INTERVALS.keys() == {*get_args(ErrorInterval), *get_args(DrawInterval), *Bootstrap.intervals}
