"""Seeded monthly series, and an oracle for their forecasts."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from statsmodels.tsa.ar_model import AutoReg

YEARS = {"name": "time_series", "initial": 36, "horizon": 6}
AR2 = {"formula": "y ~ lag(y, 1) + lag(y, 2)", "time": "month"}


def months(count=62, seed=0):
    rng = np.random.default_rng(seed)
    y = 20 + lfilter([1], [1, -0.7], rng.normal(size=count)) + 2 * np.sin(np.arange(count) * np.pi / 6)
    return pd.DataFrame(
        {
            "month": pd.date_range("2015-01-01", periods=count, freq="MS"),
            "y": y,
            "x": rng.random(count),
            "z": rng.random(count),
        }
    )


def panel(seed):
    """Series that start and end apart, are dated on two days of the month, and skip a month each."""
    rng, parts = np.random.default_rng(seed), []
    for shop in range(4):
        part = months(48, seed + shop).assign(shop=shop)[rng.integers(8) : 48 - rng.integers(8)]
        part["month"] += pd.offsets.MonthEnd(0) if shop % 2 else pd.Timedelta(0)
        parts.append(part.drop(index=rng.integers(10, 38)))
    return pd.concat(parts).sample(frac=1, random_state=seed, ignore_index=True)


def autoreg(y, origin, steps, lags=2):
    return np.asarray(AutoReg(np.asarray(y)[:origin], lags).fit().forecast(steps))
