import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resample_pipeline.output.folders.safe_csv import write_csv

FORMULAS = ["=1+1", "\t=A1", "@SUM(1)", "+sum (1)", "-2+3+cmd|' /C calc'!A0", "-A1", "+$B$2*2", "-1*Sheet2!total"]
TEXTS = ["+44 (0)20 7946 0958", "+1-555-0100", "-5 dB", "-5 dB(A)", "-2 mg/m3", "@ann", "-1e5", "-", "- see note (a)!"]


def written(text, **options):
    """As a name, as a cell and as a level."""
    write_csv(pd.DataFrame({text: [text], "level": pd.Categorical([text])}), file := io.BytesIO(), **options)
    header, row = csv.reader(io.StringIO(file.getvalue().decode(), newline=""))
    return {header[0], *row}


@pytest.mark.parametrize("text", FORMULAS)
def test_what_a_spreadsheet_would_run_is_escaped(text):
    assert written(text) == {f"'{text}"}


@pytest.mark.parametrize("text", TEXTS)
def test_other_text_stays_as_it_is(text):
    assert written(text) == {text}


@given(st.sampled_from(FORMULAS) | st.text("=+-@'\",\n\t (A1é", min_size=1))
def test_exact_cells_are_never_altered(text):
    assert written(text, exact=True) == {text}
