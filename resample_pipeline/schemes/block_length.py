"""How long the blocks of a bootstrap in time should be."""

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence


def automatic_length(data: Dataset, dependence: Dependence, *, stationary: bool) -> float:
    """From what a straight fit leaves of the target or, with no target, from the columns in use."""
    numeric = [np.nan_to_num(column) for column in data.columns.values() if isinstance(column, np.ndarray)]
    if data.has_target:
        target = (data.target == data.target[0]) * 1.0 if data.classes else data.target
        x = np.column_stack([np.ones(len(data)), *((v - v.mean()) / (v.std() or 1) for v in numeric)])
        numeric = [target - x @ np.linalg.lstsq(x, target)[0]]
    series = dependence.sum(np.reshape(numeric, (-1, len(data)))) / dependence.members.sizes
    return round(politis_white(series, stationary=stationary), 2)


def politis_white(series: Floats, *, stationary: bool) -> float:
    """The block length that suits the most persistent of `series` (count, times).

    Politis and White (2004), as corrected by Patton, Politis and White (2009): (2 G² n / D)^(1/3), where
    G = Σ λ(k/M) |k| R(k), D = c (Σ λ(k/M) R(k))² with c = 2 for stationary blocks and 4/3 for circular ones,
    R is the autocovariance and λ the flat-top window. M is twice the lag after which R stays negligible.
    """
    n = series.shape[1]
    quiet, longest = max(5, int(np.log10(n))), np.ceil(min(3 * np.sqrt(n), n / 3))
    most = int(np.ceil(np.sqrt(n))) + quiet
    lengths = [1.0]
    for values in series[np.ptp(series, axis=1) > 0]:
        spectrum = np.fft.rfft(values - values.mean(), 2 * (n + most + quiet))
        covariance = np.fft.irfft(np.abs(spectrum) ** 2)[: most + quiet]
        small = np.abs(covariance / covariance[0]) < 2 * np.sqrt(np.log10(n) / n)
        settled = np.lib.stride_tricks.sliding_window_view(small, quiet).all(axis=1)
        width = min(2 * int(settled.argmax()), most) if settled.any() else most
        lags = np.arange(1, width + 1)
        weighted = 2 * np.minimum(1, 2 * (1 - lags / width)) * covariance[lags]
        ratio = (lags @ weighted) ** 2 / max((covariance[0] + weighted.sum()) ** 2, (1e-12 * covariance[0]) ** 2)
        lengths.append(min((2 * ratio * n / (2 if stationary else 4 / 3)) ** (1 / 3), longest))
    return float(max(lengths))
