"""What many simulated data sets say of an estimate, beside its truth."""

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.results import ErrorStudy, Number, Params, TermStudy, number

COLUMNS = ["dataset", "point", "term", "estimate", "se", "ci_low", "ci_high", "truth", "train", "noise"]


def moments(misses: Floats, weights: Floats | None) -> Floats:
    """One data set's share of the sums that `decompose` needs, from its predictions less the true mean."""
    weights = np.ones(misses.shape[1]) if weights is None else weights[: misses.shape[1]]
    misses = misses * np.sqrt(weights / weights.sum())
    is_fitted = np.isfinite(misses).all(axis=1, keepdims=True)
    return np.where(is_fitted, np.column_stack([is_fitted, np.vecdot(misses, misses), misses]), 0)


def decompose(sums: Floats) -> tuple[Floats, Floats]:
    """Squared bias and variance at each candidate, which add up to the mean squared miss.

    The variance over D data sets has divisor D − 1, so that neither part depends on D.
    """
    count, mean_square, mean = sums[:, 0], sums[:, 1] / sums[:, 0], sums[:, 2:] / sums[:, :1]
    variance = np.minimum((mean_square - np.vecdot(mean, mean)) * count / (count - 1), mean_square)
    return mean_square - variance, variance


def _intervals(rows: pd.DataFrame) -> tuple[Number, Number]:
    """Coverage and mean width, over the data sets that have an interval and a truth."""
    rows = rows.dropna(subset=["ci_low", "ci_high", "truth"])
    low, high = rows["ci_low"], rows["ci_high"]
    return number(rows["truth"].between(low, high).mean()), number((high - low).mean())


def of_errors(table: pd.DataFrame, candidates: list[Params], sums: Floats) -> list[ErrorStudy]:
    parts = np.transpose(decompose(sums)) if sums.ndim == 2 else np.full((len(candidates), 2), np.nan)
    studies = []
    for candidate, params in enumerate(candidates):
        rows = table[table["point"] == candidate]
        truth, *others = rows[["truth", "noise", "train", "estimate"]].mean()
        values = [truth, *parts[candidate], *others, rows["estimate"].std()]
        studies.append(ErrorStudy(params, *map(number, values), *_intervals(rows)))  # type: ignore[call-arg]
    return studies


def of_terms(table: pd.DataFrame, candidates: list[Params]) -> list[TermStudy]:
    studies = []
    for _, rows in table.groupby(["point", "term"], sort=False):
        truth, true_se, se_mean = map(number, (rows["truth"].mean(), rows["estimate"].std(), rows["se"].mean()))
        params, term = candidates[rows["point"].iloc[0]], rows["term"].iloc[0]
        studies.append(TermStudy(params, term, truth, true_se, se_mean, *_intervals(rows)))
    return studies
