"""Columns that only name rows. As features, they let a model read off how the file was sorted."""

import re
from contextlib import suppress

import pandas as pd

from resample_pipeline.data.reading.table import Table
from resample_pipeline.errors import ResampleError

MANY_LEVELS = 50
OWNERS = (
    "account|case|claim|client|cust|customer|emp|employee|invoice|item|loan|member|order|patient|person|policy|record"
    "|ref|resp|respondent|row|sample|serial|student|subject|ticket|transaction|user"
)
WORDS_IN_ID = r"(\w*(paid|valid|acid|fluid|liquid|solid|lipid|hybrid|grid|roid|opioid|caid|ovid)|aid|bid|mid|humid)"
NUMBER = r"(no|nr|num|number|key|code|#)"
ID_NAME = re.compile(
    rf"(.* )?(?!{WORDS_IN_ID}\d*\b)(\w*id|identifier)\d*( .*)?"
    rf"|(.* )?({OWNERS}) ?{NUMBER}|{NUMBER}"
    r"|index|idx|row|rownames?|order|obs|observation|case|record|serial|seqn?|subject|respondent|participant"
)
DOUBTFUL_NAME = re.compile(rf".*{NUMBER}|level \d")  # of a count, or else of an id


def words_of(name: str) -> str:
    """PatientID, patient_id and patient.id as "patient id"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[^\w#]|_", " ", name).lower().split())


def id_columns(table: Table) -> list[str]:
    """Those named as ids, and a first column that names rows. Other unique text may be private, and is left out."""
    named = [name for name in table.columns if name in table.saved_index or ID_NAME.fullmatch(words_of(name))]
    with suppress(ResampleError):  # an unused column is never refused
        return list(dict.fromkeys([name for name in table.columns[:1] if names_rows(table, name, 0)] + named))
    return named


def names_rows(table: Table, name: str, copies: int) -> bool:
    """Whether text, or whole numbers named as an id, differ from row to row. `copies` are rows that repeat another."""
    is_named, is_doubtful = ID_NAME.fullmatch(words_of(name)), DOUBTFUL_NAME.fullmatch(words_of(name))
    if not table.is_text(name) and (table.holds_dates(name) or not (is_named or is_doubtful)):
        return False
    column = table.levels(name)
    distinct, rows = len(column.categories), int(column.notna().sum())
    if distinct != rows and distinct <= max(MANY_LEVELS, (rows - copies) / 2):
        return False
    if table.is_text(name):
        return True
    values = pd.Series(table.values(name)).dropna()
    counts_rows = values.is_monotonic_increasing or values.max() - values.min() < 1.1 * distinct
    return not (values % 1).any() and bool(is_named or counts_rows)
