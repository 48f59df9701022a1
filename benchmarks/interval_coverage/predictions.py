"""How often 95% prediction intervals hold new rows: overall, and in the quietest and noisiest fifth of them.

uv run python -m benchmarks.interval_coverage.predictions [DATASETS]

Set TABLES to a folder with ames.csv, from R's modeldata, to add the scenarios on its prices.
"""

import os
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import signal

import resample_pipeline as rp
from benchmarks.interval_coverage.harness import QUIET

NEW_ROWS = 2000

# A world gives the rows at hand and new ones. `noise` is a row's true noise, and no feature.


def independent(n, target, rng):
    frame = pd.DataFrame(rng.normal(size=(n + NEW_ROWS, 3)), columns=["a", "b", "c"])
    frame["noise"], frame["y"] = target(frame, rng)
    return frame[:n], frame[n:]


def even(rows, rng):
    return rng.random(len(rows)), rows.a + rng.normal(size=len(rows))


def skewed(rows, rng):
    return rng.random(len(rows)), rows.a + rng.lognormal(size=len(rows))


def multiplied(rows, rng):
    return rows.a, np.exp(rows.a + 0.5 * rng.normal(size=len(rows)))


def by_another_feature(rows, rng):
    return rows.b.abs(), rows.a + (0.3 + rows.b.abs()) * rng.normal(size=len(rows))


def grouped(groups, rng):
    group = np.repeat(np.arange(groups + NEW_ROWS // 10), 10)
    a = rng.normal(size=group[-1] + 1)[group] + rng.normal(size=len(group))
    y = a + rng.normal(size=group[-1] + 1)[group] + 0.5 * rng.normal(size=len(group))
    frame = pd.DataFrame({"group": group, "a": a, "y": y, "noise": rng.random(len(group))})
    return frame[group < groups], frame[group >= groups]


def serial(n, rng):
    a, shocks = rng.normal(size=(2, n + 100))
    y = a + signal.lfilter([1], [1, -0.7], shocks)
    frame = pd.DataFrame({"time": np.arange(len(a)), "a": a, "y": y, "noise": rng.random(len(a))})
    return frame[:n], frame[n:]


def ames(rng):
    frame = pd.read_csv(Path(os.environ["TABLES"]) / "ames.csv").sample(frac=1, random_state=rng)
    frame = frame[["Gr_Liv_Area", "Year_Built", "Lot_Area", "Garage_Cars", "Neighborhood", "Sale_Price"]]
    frame = frame.rename(columns={"Sale_Price": "y"}).assign(noise=frame["Gr_Liv_Area"])
    return frame[:1000], frame[1000:]


def trial(world, model, seed):
    rows, new = world(np.random.default_rng(seed))
    rows = rows.drop(columns="noise")
    data = {"target": "y"} | {role: role for role in ("group", "time") if role in rows}
    with warnings.catch_warnings(action="ignore"):
        results = rp.run(QUIET | {"data": data, "model": model, "seeds": [seed]}, data=rows)
        predicted = rp.fit(results, data=rows).predict(new)
    held, ranks = new.y.between(predicted.prediction_low, predicted.prediction_high), new.noise.rank(pct=True)
    return held.mean(), held[ranks <= 0.2].mean(), held[ranks > 0.8].mean()


def scenarios():
    log = {"name": "linear", "transform": "log"}
    for n in (50, 500):
        yield f"Even noise, n = {n}", partial(independent, n, even), "linear"
    yield "Even noise, KNN, n = 500", partial(independent, 500, even), "knn"
    yield "Lognormal noise, n = 500", partial(independent, 500, skewed), "linear"
    yield "Noise in proportion, `transform: log`, n = 500", partial(independent, 500, multiplied), log
    yield "Noise set by another feature, n = 500", partial(independent, 500, by_another_feature), "linear"
    for groups in (12, 50):
        yield f"New groups, from {groups} of 10", partial(grouped, groups), "linear"
    yield "The next 100 times, AR(1) 0.7, n = 300", partial(serial, 300), "linear"
    if "TABLES" in os.environ:
        yield "Ames' prices, by area, n = 1,000", ames, "linear"
        yield "The same, `transform: log`", ames, log


if __name__ == "__main__":
    print("| Scenario | Covers | Quietest fifth | Noisiest fifth |\n|---|--:|--:|--:|")
    for name, world, model in scenarios():
        seeds = range(int(sys.argv[1]) if sys.argv[1:] else 200)
        shares = np.mean(Parallel(-1)(delayed(trial)(world, model, seed) for seed in seeds), axis=0)
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)
