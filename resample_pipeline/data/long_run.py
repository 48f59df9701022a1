"""The variance of a total over times, whose neighbours are alike."""

import math

import numpy as np

from resample_pipeline.arrays import Floats


def long_window(times: int) -> int:
    """Lags for an interval whose critical value allows for the variance's own noise (Lazarus and others, 2018)."""
    return min(round(1.3 * math.sqrt(times)), times - 1)


def newey_west(sums: Floats, lags: int | None = None, *, outer: bool = False) -> Floats:
    """The variance of each series' total, from its centred values (series, times); their covariances if `outer`.

    Lag l has Bartlett's weight 1 − l / (lags + 1). By default lags = ⌊4 (T / 100)^(2/9)⌋.
    """
    times = sums.shape[1]
    lags = min(int(4 * (times / 100) ** (2 / 9)) if lags is None else lags, times - 1)
    # Those weights make it the mean square of moving sums of lags + 1 values.
    running = np.pad(sums, [(0, 0), (lags + 1, lags)]).cumsum(axis=1)
    moving = running[:, lags + 1 :] - running[:, : -lags - 1]
    return np.asarray((moving @ moving.T if outer else np.vecdot(moving, moving)) / (lags + 1))
