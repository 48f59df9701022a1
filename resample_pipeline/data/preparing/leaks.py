"""Features that would let a model see its held-out targets: a series' date, and the target in other units."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset, Target, ranks
from resample_pipeline.data.preparing.identifiers import words_of
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.reading.words import cell_keys
from resample_pipeline.data.time_series.calendars import YEARS, code_of
from resample_pipeline.errors import ResampleError

DATE_NAME = re.compile(r"\b(date|datetime|dt|timestamp|time|period|year|yr|quarter|month|week|day)\b")
PARTS_OF_YEAR = ("quarter", "month", "week", "day")
UNIX_SECONDS = (3e8, 4e9)  # 1979 to 2096
YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
LEAST_CORRELATION, LEAST_Z = 0.25, 3.5
PAIRS, LEAST_PAIRS, LEAST_ROWS = 1000, 50, 20
ROWS_A_LEVEL = 5  # on average, at least, in a column that marks series or classes and does not just name rows
MOST_DISCORDANT, LEAST_CONCORDANT = 0.003, 0.9


def series_date(table: Table, names: list[str], data: Dataset) -> str | None:
    """The first of these columns that is a date, along which neighbouring targets are plainly alike."""
    known = data.positions < len(table)  # the rest are a test file's
    for name in names:
        dates = _dates(table, name)
        if dates is None:
            continue
        is_dated = ~np.isnan(dates[data.positions[known]])
        rows, target = data.positions[known][is_dated], data.target[known][is_dated]
        if len(rows) < 2:
            continue
        # Ranks, so that neither an outlier nor a transform has a say.
        values = pd.Series(target == np.bincount(target).argmax() if data.classes else target).rank().to_numpy()
        times = ranks(dates[rows])
        ways: Iterable[Ints] = _series(table, rows, times)
        if not (table.holds_dates(name) or table.is_text(name) or times.max() + 1 == len(rows)):
            # A year that rows share is a trait, except in a panel.
            ways = islice(ways, 1, None) if data.groups is None else []
        if any(_is_persistent(values, times, series) for series in ways):
            return name
    return None


def _dates(table: Table, name: str) -> Floats | None:
    """Of a column of days, months or quarters, or of numbers that are named and spaced as times are."""
    if table.holds_dates(name):
        return table.times(name)
    if DATE_NAME.search(words_of(name)) or (table.is_text(name) and YEAR.search(str(table.cells(name)[0]))):
        with suppress(ResampleError):
            times = table.times(name)
            if table.is_text(name) or _is_calendar(np.unique(times[~np.isnan(times)])):
                return _with_parts(table, times) if words_of(name) in ("year", "yr") else times
    return None


def _is_calendar(distinct: Floats) -> bool:
    """Years, coded dates, Unix times or a counter."""
    if len(distinct) < 2:
        return False
    spans = [(YEARS.start, YEARS.stop), UNIX_SECONDS, np.multiply(UNIX_SECONDS, 1000)]
    is_counter = len(distinct) >= max(LEAST_ROWS, 0.8 * float(np.ptp(distinct))) and not (distinct % 1).any()
    return bool(
        is_counter or code_of(distinct) or any(low <= distinct[0] and distinct[-1] < high for low, high in spans)
    )


def _with_parts(table: Table, years: Floats) -> Floats:
    """With the month and day, where they have columns of their own."""
    columns = {words_of(name): name for name in table.columns}
    for name in filter(None, map(columns.get, PARTS_OF_YEAR)):
        years = years if table.is_text(name) else 1000 * years + table.times(name)
    return years


def _series(table: Table, rows: Ints, times: Ints) -> Iterator[Ints]:
    """The ways to read the rows as series: as one, and by each column that tells the rows of a date apart."""
    yield np.zeros(len(rows), np.intp)
    busiest = rows[times == np.bincount(times).argmax()]
    if len(busiest) == 1 or ROWS_A_LEVEL * (len(busiest) - 1) >= len(rows):
        return
    for name in table.columns:
        cells, probed = table.cells(name), busiest[:LEAST_ROWS]
        if len(set(cell_keys(cells[probed]).tolist())) < len(probed):
            continue
        labels = pd.factorize(cell_keys(cells[rows]), use_na_sentinel=False)[0]
        if ROWS_A_LEVEL * labels.max() < len(rows) and pd.Index(labels * len(rows) + times).is_unique:
            yield labels


def _is_persistent(values: Floats, times: Ints, series: Ints) -> bool:
    """Whether rows of neighbouring times in one series are correlated, strongly and beyond chance."""
    values = values - (np.bincount(series, values) / np.bincount(series))[series]
    keys, cells = np.unique(series * len(values) + times, return_inverse=True)
    means = np.bincount(cells, values) / np.bincount(cells)
    products = (means[1:] * means[:-1])[np.diff(keys // len(values)) == 0]
    is_strong = products.sum() > LEAST_CORRELATION * values.var() * len(products)
    return bool(is_strong and products.sum() > LEAST_Z * np.square(means).mean() * np.sqrt(len(products)))


def target_twins(data: Dataset, names: list[str]) -> list[str]:
    """The features that order pairs of rows as the target does, or that tell its classes apart exactly."""
    if len(data) < LEAST_ROWS:
        return []
    pairs = np.random.default_rng(0).integers(len(data), size=(2, PAIRS))
    moves = np.array([_moves(data.columns[name], pairs) for name in names]).reshape(len(names), PAIRS)
    steps = np.where(np.isnan(moves), np.nan, _moves(data.target, pairs))  # where a feature has values
    differing, known = (np.abs(steps) > 0).sum(axis=1), (~np.isnan(steps)).sum(axis=1)
    against, along = np.sort([(moves * steps == sign).sum(axis=1) for sign in (-1, 1)], axis=0)
    is_twin = (against <= MOST_DISCORDANT * differing) & (along >= LEAST_CONCORDANT * differing)
    if data.classes:
        is_twin |= ((moves == 0) != (steps == 0)).sum(axis=1) <= MOST_DISCORDANT * known
    is_twin &= differing >= LEAST_PAIRS
    return [name for name, twin in zip(names, is_twin, strict=True) if twin or _fixes_class(data, name)]


def _fixes_class(data: Dataset, name: str) -> bool:
    """Whether the rows of each level, which are several, share a class, as they do under a code such as 2013PASS."""
    if not data.classes or (codes := data.level_codes.get(name)) is None:
        return False
    codes, target = codes[codes >= 0], data.target[codes >= 0]
    if ROWS_A_LEVEL * (codes.max(initial=0) + 1) > len(codes):
        return False

    def alike(labels: Ints) -> float:
        """The number of pairs of rows that share a label."""
        counts = np.bincount(labels).astype(float)
        return float(counts @ (counts - 1) / 2)

    mixed = alike(codes) - alike(codes * len(data.classes) + target)
    by_chance = alike(codes) * (1 - alike(target) / math.comb(len(target), 2))
    return by_chance >= LEAST_PAIRS and mixed <= MOST_DISCORDANT * by_chance


def _moves(column: Target | pd.Categorical, pairs: Ints) -> Floats:
    """For each pair of rows 1, 0 or −1, as the first is above, at or below the second. NaN if either is missing."""
    if isinstance(column, pd.Categorical):
        codes = column.codes[pairs]
        first, second = np.where(codes < 0, np.nan, codes)
    else:
        first, second = column[pairs]
    return np.asarray(np.sign(first - second))
