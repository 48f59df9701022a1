"""A column as a few levels, within which to measure an error."""

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Ints
from resample_pipeline.data.reading.table import Table

MOST_LEVELS, MOST_DISTINCT_NUMBERS, BINS = 100, 12, 4
MISSING, OTHERS = "(missing)", "(others)"


def segments_of(table: Table, name: str, rows: Ints, *, is_categorical: bool) -> pd.Categorical:
    """Numbers and dates of many values are cut at their quartiles. Past the commonest levels, the rest are one."""
    levels = table.levels(name)[rows].remove_unused_categories()
    codes, labels = levels.codes.astype(np.intp), list(levels.categories)
    is_ordered = not is_categorical and (table.holds_dates(name) or not table.is_text(name))
    if is_ordered and len(labels) > MOST_DISTINCT_NUMBERS:
        values = pd.Series(table.times(name)[rows])
        edges = np.unique(values.quantile(np.arange(1, BINS) / BINS, interpolation="lower"))
        bins = pd.Series(edges.searchsorted(values)).where(values.notna())
        ends = values.groupby(bins).agg(["idxmin", "idxmax"]).to_numpy()
        codes = pd.factorize(bins, sort=True)[0]
        labels = [" to ".join(dict.fromkeys(_short(levels[row]) for row in pair)) for pair in ends]
    elif len(labels) > MOST_LEVELS:
        kept = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[: MOST_LEVELS - 1])
        codes = np.where(codes < 0, -1, np.where(np.isin(codes, kept), kept.searchsorted(codes), len(kept)))
        labels = [*(labels[code] for code in kept), OTHERS]
    named = np.array([*labels, MISSING], dtype=object)
    return pd.Categorical(named[codes], pd.unique(named))


def _short(label: str) -> str:
    """A number with more digits than anyone typed is rounded."""
    is_long = len(label) > 12 and label.replace(".", "", 1).lstrip("-").isdigit() and "." in label
    return f"{float(label):.4g}" if is_long else label
