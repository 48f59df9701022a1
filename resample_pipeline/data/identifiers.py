"""Columns that only name rows. As features, they let a model read off how the file was sorted."""

import re

import numpy as np

from resample_pipeline.data.table import Table

MANY_LEVELS = 50
OWNERS = "[cpsu]|case|client|cust|customer|item|member|order|patient|person|record|resp|respondent|row|subject|user"
ID_NAME = re.compile(
    rf"(.* )?(({OWNERS})?id|identifier)( .*)?"
    r"|(.* )?(no|nr|num|number|key|code|#)"
    r"|index|idx|row|rownames?|rownum|order|obs|observation|case|record|serial|seqn?|subject|respondent|participant"
)


def words_of(name: str) -> str:
    """PatientID, patient_id and patient.id as "patient id"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[^\w#]|_", " ", name).lower().split())


def is_named_as_id(name: str) -> bool:
    return bool(ID_NAME.fullmatch(words_of(name)))


def names_rows(table: Table, name: str, copies: int) -> bool:
    """Whether text, or whole numbers named as an id, differ from row to row. `copies` are rows that repeat another."""
    if not table.is_text(name) and (table.holds_dates(name) or not is_named_as_id(name)):
        return False
    column = table.levels(name)
    distinct, rows = len(column.categories), int(column.notna().sum())
    if distinct != rows and distinct <= max(MANY_LEVELS, (rows - copies) / 2):
        return False
    return table.is_text(name) or not np.nansum(np.asarray(table.values(name)) % 1)
