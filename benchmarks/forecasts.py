"""A panel's backtest beside mlforecast, which is no dependency of the project.

uv run --with mlforecast python benchmarks/forecasts.py
"""

import sys

import numpy as np
import pandas as pd
from mlforecast import MLForecast
from scipy.signal import lfilter
from sklearn.linear_model import LinearRegression
from timing import Workload
from workloads import main

SERIES, MONTHS, LAGS, ORIGINS, STEPS = 200, 240, 12, 60, 12


def backtest():
    y = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=(SERIES, MONTHS)))
    months = pd.date_range("2000-01-01", periods=MONTHS, freq="MS")
    frame = pd.DataFrame({"unique_id": np.repeat(range(SERIES), MONTHS), "ds": np.tile(months, SERIES), "y": y.ravel()})

    def peer():
        model = MLForecast([LinearRegression()], "MS", lags=range(1, LAGS + 1))
        tested = model.cross_validation(frame, n_windows=ORIGINS, h=STEPS, step_size=1)
        return np.square(tested["y"] - tested["LinearRegression"]).groupby(tested["cutoff"]).mean()

    formula = "y ~ " + " + ".join(f"lag(y, {k})" for k in range(1, LAGS + 1))
    # The peer's last origin is a whole horizon from the end. Ours go on, with fewer steps, and those are not compared.
    scheme = {"name": "time_series", "initial": MONTHS - LAGS - STEPS - ORIGINS + 1, "horizon": STEPS, "step": 1}
    config = {"data": {"formula": formula, "time": "ds", "group": "unique_id"}, "resampling": scheme}
    name = f"Backtest: {SERIES} series of {MONTHS}, {LAGS} lags, {ORIGINS} origins, {STEPS} steps"
    return Workload(
        name,
        "mlforecast",
        50,
        frame,
        config,
        peer,
        lambda results: results.runs[0].tables["folds"]()["value"][:ORIGINS],
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], lambda: [backtest()]))
