"""How often a forecast's 95% intervals hold: of its error, of its lead over the naive one, and of its next values.

uv run python -m benchmarks.interval_coverage.forecasts [DATASETS [WORD]]

The truth of an error, or of a difference, is its mean over the data sets.
Every origin is used, so forecasts overlap.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.signal import lfilter

import resample_pipeline as rp
from benchmarks.interval_coverage.harness import QUIET

STEPS, SHOWN, BURN_IN = 12, (1, 6, 12), 50
ONE_LAG, SEASONAL = "y ~ lag(y, 1)", "y ~ lag(y, 1) + lag(y, 12) + lag(y, 13)"

# A world gives (series, times).


def persistent(rho, series, times, rng, noise=np.random.Generator.standard_normal):
    return lfilter([1], [1, -rho], noise(rng, (series, times + BURN_IN)))[:, BURN_IN:]


def heavy_tailed(series, times, rng):
    return persistent(0.7, series, times, rng, lambda rng, shape: rng.standard_t(5, shape))


def growing(series, times, rng):
    t = np.arange(times)
    return 100 * np.exp(0.008 * t + 0.2 * np.sin(t * np.pi / 6) + 0.04 * persistent(0.6, series, times, rng))


def unlike(series, times, rng):
    """Sizes that differ a hundredfold, and a shock that all series share."""
    shocks = persistent(0.7, series, times, rng) + 0.5 * persistent(0.7, 1, times, rng)
    return np.geomspace(1, 100, series)[:, None] * (20 + shocks)


SCENARIOS = {
    "AR(1) 0.8, 60 months": (partial(persistent, 0.8), 1, 60, ONE_LAG),
    "AR(1) 0.8, 144 months": (partial(persistent, 0.8), 1, 144, ONE_LAG),
    "AR(1) 0.8, 600 months": (partial(persistent, 0.8), 1, 600, ONE_LAG),
    "Random walk, 144 months": (partial(persistent, 1), 1, 144, ONE_LAG),
    "t(5) noise, 240 months": (heavy_tailed, 1, 240, ONE_LAG),
    "Seasonal growth, 144 months": (growing, 1, 144, SEASONAL),
    "200 like series of 28": (partial(persistent, 0.8), 200, 28, ONE_LAG),
    "30 like series of 60": (partial(persistent, 0.8), 30, 60, ONE_LAG),
    "30 unlike series of 96, with a common shock": (unlike, 30, 96, ONE_LAG),
}


def table(y):
    series, times = y.shape
    months = pd.date_range("1970-01-01", periods=times, freq="MS")
    return pd.DataFrame({"shop": np.repeat(range(series), times), "month": np.tile(months, series), "y": y.ravel()})


def backtest(formula, horizon):
    data = {"formula": formula, "time": "month", "group": "shop"}
    return QUIET | {"data": data, "resampling": {"name": "time_series", "horizon": horizon, "step": 1}}


def lead(frame, formula, horizon):
    """The model's MAE less the naive forecast's, over all steps to the horizon, and that difference's ends."""
    sweep = {"metrics": ["mae"], "sweep": {"model": ["linear", "naive"]}}
    model, naive = rp.run(backtest(formula, horizon) | sweep, data=frame).comparison
    if model.value > naive.value:
        return model.difference, model.ci_low, model.ci_high
    return -naive.difference, -naive.ci_high, -naive.ci_low


def trial(world, series, times, formula, seed):
    """The errors at each shown step and overall, and the differences, with their ends; and how often bands hold."""
    warnings.simplefilter("ignore")
    y = world(series, times + STEPS, np.random.default_rng(seed))
    frame = table(y[:, :times])
    results = rp.run(backtest(formula, STEPS) | {"metrics": ["mae", "mse"]}, data=frame)
    run, ahead = results.runs[0], rp.predict(results, steps=STEPS, data=frame)
    points = [point for point in run.horizons if point.step in SHOWN] + run.curve
    low, high = ahead[["prediction_low", "prediction_high"]].to_numpy().T.reshape(2, series, STEPS)
    holds = ((low <= y[:, times:]) & (y[:, times:] <= high)).mean(axis=0)
    errors = [(point.value, point.ci_low, point.ci_high) for point in points]
    differences = [lead(frame, formula, horizon) for horizon in SHOWN]
    return errors + differences, [*holds[np.subtract(SHOWN, 1)], holds.mean()]


def main(datasets="1000", word=""):
    print("| Scenario | MAE at steps 1, 6, 12; overall | MSE, the same | Band, the same | Difference, to 1, 6, 12 |")
    print("|---|--:|--:|--:|--:|")
    for name, scenario in SCENARIOS.items():
        if word in name:
            trials = Parallel(-1)(delayed(trial)(*scenario, seed) for seed in range(int(datasets)))
            (values, low, high), bands = np.array([one[0] for one in trials], float).T, [one[1] for one in trials]
            truths = values.mean(axis=1, keepdims=True)
            errors = ((low <= truths) & (truths <= high)).mean(axis=1)
            shares = (errors[[0, 1, 2, 6]], errors[[3, 4, 5, 7]], np.mean(bands, axis=0))
            cells = ("{:.0f}, {:.0f}, {:.0f}; {:.0f}".format(*100 * some) for some in shares)
            differences = ", ".join(f"{100 * share:.0f}" for share in errors[8:])
            print(f"| {name} | {' | '.join(cells)} | {differences} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
