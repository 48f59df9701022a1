"""How often the default 95% intervals of class metrics and of diagnostics hold the truth.

uv run python -m benchmarks.interval_coverage.decisions [--datasets N] [WORD ...]
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import f1_score, matthews_corrcoef

import resample_pipeline as rp
from benchmarks.interval_coverage.errors import classes, error, reported
from benchmarks.interval_coverage.harness import NO_INTERVAL, QUIET, main

COSTS = {"costs": {"false_negative": 5, "false_positive": 1}}
METRICS = ["precision", "recall", "specificity", "f1", "mcc", "average_precision", "calibration_slope", "cost"]


def least_squares(n, seed, diagnostics, groups=None):
    """y = 1 · x0 + 0 · x1 + noise, which is twice as large where x0 > 0. Gives the run, and its fit's coefficients."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.standard_normal((n, 2)), columns=["x0", "x1"])
    noise, data = rng.standard_normal(n), {"target": "y", "features": ["x0", "x1"]}
    if groups:
        frame["group"], data["group"] = np.arange(n) % groups, "group"
        noise = (noise + rng.standard_normal(groups)[frame.group]) / np.sqrt(2)
        frame["x0"] = (frame.x0 + rng.standard_normal(groups)[frame.group]) / np.sqrt(2)
    frame = frame.assign(y=frame.x0 + noise * (1 + (frame.x0 > 0)), is_high=frame.x0 > 0)
    config = QUIET | {"data": data, "seeds": [seed], "uncertainty": "none", "diagnostics": diagnostics}
    return rp.run(config, data=frame).runs[0], np.linalg.lstsq(frame[["x0", "x1"]].assign(one=1), frame.y)[0]


def of_row(truth, row):
    return truth, (row.ci_low, row.ci_high), "adaptive", NO_INTERVAL


def importance(feature, n, groups, seed):
    """Shuffling a standard normal raises the MSE by twice its fitted slope times its true one."""
    run, fit = least_squares(n, seed, {"importance": True}, groups)
    return of_row(2 * fit[0] * (feature == "x0"), next(row for row in run.importance if row.feature == feature))


def segment(n, seed):
    run, (slope, idle, level) = least_squares(n, seed, {"segments": ["is_high"]})
    truth = 4 + (slope - 1) ** 2 + idle**2 + level**2 + 2 * level * (slope - 1) * np.sqrt(2 / np.pi)
    return of_row(truth, run.segments[-1])


def learning(n, seed):
    """The truth is the mean error of fits to so many rows."""
    point = least_squares(n, seed, {"learning_curve": True})[0].learning_curve[1]
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, point.rows, 3)) * [1, 1, 0] + [0, 0, 1]
    noise = rng.standard_normal((400, point.rows)) * (1 + (x[..., 0] > 0))
    misses = np.linalg.solve(x.mT @ x, x.mT @ noise[..., None])
    return of_row(2.5 + np.square(misses).sum(axis=1).mean(), point)


def calibration(n, seed):
    """The last bin's truth is the mean true chance of its rows."""
    rng = np.random.default_rng(seed)
    chances = expit((x := rng.standard_normal(n)) - 2)
    frame = pd.DataFrame({"x": x, "y": 1 * (rng.random(n) < chances)})
    (run,) = rp.run(QUIET | {"data": {"target": "y"}, "seeds": [seed], "uncertainty": "none"}, data=frame).runs
    last = run.tables["calibration"]().iloc[-1]
    highest = run.tables["predictions"]().filter(like="p_1").squeeze().nlargest(int(last.rows)).index
    return of_row(chances[highest].mean(), last)


def six_classes(metric, seed):
    """The truth is the fitted model's score on fresh rows."""
    rng = np.random.default_rng(seed)

    def rows(count):
        codes = rng.choice(6, count, p=[0.4, 0.25, 0.15, 0.1, 0.07, 0.03])
        return pd.DataFrame({"x": codes + rng.normal(0, 0.45, count), "y": np.array(list("abcdef"))[codes]})

    frame, fresh = rows(300), rows(10_000)
    results = rp.run(QUIET | {"data": {"target": "y"}, "model": "lda", "metrics": [metric]}, data=frame)
    predicted = rp.fit(results, data=frame).predict(fresh).prediction.astype(str)
    score = matthews_corrcoef if metric == "mcc" else partial(f1_score, average="macro")
    return reported(results.runs[0], score(fresh.y, predicted))


def scenarios():
    rare = classes(400, "x0 + x1 - 2.8")
    for metric in METRICS:
        yield f"`{metric}`, 40 events in 400", partial(error, rare, {"metrics": [metric], "decision": COSTS})
    for metric in ("accuracy", "f1"):
        yield f"`{metric}`, even classes, n = 150", partial(error, classes(150), {"metrics": [metric]})
    for metric in ("f1", "mcc"):
        yield f"`{metric}`, six classes, the rarest 9 of 300", partial(six_classes, metric)
    grouped = rare | {"groups": {"count": 25, "sd": 1, "share": 0.5}}
    yield "`recall`, 25 groups of 16", partial(error, grouped, {"metrics": ["recall"], "decision": COSTS})
    for method in ("nested", "bbc"):
        tuned = {"metrics": ["cost"], "decision": COSTS | {"threshold": "tune"}, "assessment": method}
        yield f"`cost` at a tuned threshold, by `{method}`, 40 events", partial(error, rare, tuned)
    yield "Importance of a real feature, n = 200", partial(importance, "x0", 200, None)
    yield "The same, in 20 groups", partial(importance, "x0", 200, 20)
    yield "Importance of an idle feature, n = 200", partial(importance, "x1", 200, None)
    yield "MSE of a segment of 100 rows", partial(segment, 200)
    yield "Learning curve at 54 of 300 rows", partial(learning, 300)
    yield "Calibration bin of 40 rows", partial(calibration, 400)


if __name__ == "__main__":
    main(scenarios, __doc__)
