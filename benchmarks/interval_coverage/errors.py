"""How often the default 95% interval of an error holds the truth, beside the mean of the folds ± 1.96 of their SEs.

uv run python -m benchmarks.interval_coverage.errors [--datasets N] [WORD ...]

Set TABLES to a folder with ames.csv and credit_data.csv, from R's modeldata, to add the scenarios on real tables.
"""

import os
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import metrics

import resample_pipeline as rp
from benchmarks.interval_coverage.harness import NO_INTERVAL, QUIET, main

FRESH_ROWS = 20_000
NOISES = {  # each with mean 0 and variance 1
    "normal": lambda rng, n: rng.standard_normal(n),
    "exponential": lambda rng, n: rng.exponential(1, n) - 1,
    "lognormal": lambda rng, n: (rng.lognormal(0, 1, n) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1)),
}


def by_folds(values):
    values = values[np.isfinite(values)]
    return values.mean() + np.array([-1.96, 1.96]) * stats.sem(values) if 1 < len(values) <= 100 else NO_INTERVAL


def selected_folds(run, metric):
    folds = run.tables["folds"]()
    folds = folds[folds["metric"] == metric]
    for key, value in run.selected.params.items():
        folds = folds[folds[key] == value]
    return folds["value"].to_numpy()


def reported(run, truth):
    """By the last metric, so that a scenario with two measures the one that does not select."""
    assessment = run.assessments[-1]
    method = run.curve[0].interval + ("" if assessment.method == "none" else f", {assessment.method}")
    return truth, (assessment.ci_low, assessment.ci_high), method, by_folds(selected_folds(run, assessment.metric))


def simulate(simulation, config, seed):
    return rp.run(QUIET | {"data": {"simulate": simulation}, "seeds": [seed], "uncertainty": "none"} | config)


def error(simulation, config, seed):
    (run,) = simulate(simulation, config, seed).runs
    return reported(run, run.selected_points[-1].truth)


def difference(simulation, model, features, seed):
    """Where the two are equal by symmetry, the share of intervals that miss is nearly the size of the test."""
    results = simulate(simulation, {"model": model, "sweep": {"data.features": features}}, seed)
    loser = max(range(2), key=lambda k: results.comparison[k].difference)
    row, worse, better = results.comparison[loser], results.runs[loser], results.runs[1 - loser]
    usual = by_folds(selected_folds(worse, "mse") - selected_folds(better, "mse"))
    return worse.curve[0].truth - better.curve[0].truth, (row.ci_low, row.ci_high), "adaptive, paired", usual


def best(simulation, sweep, seed):
    results = simulate(simulation, {"sweep": sweep}, seed)
    winner, ends = next(run for run in results.runs if run.label == results.best.member), results.best
    return (
        winner.selected_points[0].truth,
        (ends.ci_low, ends.ci_high),
        "adaptive, bbc",
        by_folds(selected_folds(winner, "mse")),
    )


def skewed(noise, n, config, seed):
    """The truth needs no sample: the features are standard normals and the noise has variance 1."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.standard_normal((n, 3)), columns=["x0", "x1", "x2"])
    frame["y"] = frame.x0 + frame.x1 + NOISES[noise](rng, n)
    (run,) = rp.run(QUIET | {"data": {"target": "y"}, "seeds": [seed], "uncertainty": "none"} | config, data=frame).runs
    fit = np.linalg.lstsq(frame.assign(y=1), frame.y)[0]
    return reported(run, 1 + np.sum((fit - [1, 1, 0, 0]) ** 2))


def uneven_groups(count, spread, n, seed):
    """Sizes are lognormal. A group shares half of the feature's variance, and has an effect as large as the noise."""
    rng = np.random.default_rng(seed)
    sizes = rng.lognormal(0, spread, count)
    group = np.repeat(np.arange(count), np.maximum(1, np.round(sizes / sizes.sum() * n)).astype(int))
    x = (rng.standard_normal(count)[group] + rng.standard_normal(len(group))) / np.sqrt(2)
    y = x + rng.standard_normal(count)[group] + rng.standard_normal(len(group))
    config = QUIET | {"data": {"target": "y", "group": "group"}, "seeds": [seed], "uncertainty": "none"}
    (run,) = rp.run(config, data=pd.DataFrame({"x": x, "y": y, "group": group})).runs
    return reported(run, 2 + np.sum((np.polyfit(x, y, 1) - [1, 0]) ** 2))


def three_classes():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((FRESH_ROWS, 2))
    y = (x @ [[1, 0, -1], [0, 1, 0]] + rng.gumbel(size=(FRESH_ROWS, 3))).argmax(axis=1)
    return pd.DataFrame({"x0": x[:, 0], "x1": x[:, 1], "y": np.array(list("abc"))[y]})


def counts():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(FRESH_ROWS)
    return pd.DataFrame({"x": x, "y": rng.poisson(np.exp(0.5 * x) * rng.gamma(2, 0.5, FRESH_ROWS))})


def ames():
    columns = ["Gr_Liv_Area", "Year_Built", "Lot_Area", "Garage_Cars", "Total_Bsmt_SF", "Neighborhood"]
    frame = pd.read_csv(Path(os.environ["TABLES"]) / "ames.csv")
    return frame[columns].assign(y=frame["Sale_Price"] / 1000)


def credit():
    frame = pd.read_csv(Path(os.environ["TABLES"]) / "credit_data.csv")
    return frame.drop(columns="Status").assign(y=1 * (frame["Status"] == "bad"))


def long_employed():
    """A segment in which few loans go bad."""
    return credit().query("Seniority >= 15 and Records == 'no'")[["Age", "Income", "Amount", "Time", "y"]]


TRUTHS = {
    "mse": lambda y, new: metrics.mean_squared_error(y, new["prediction"]),
    "mae": lambda y, new: metrics.mean_absolute_error(y, new["prediction"]),
    "poisson_deviance": lambda y, new: metrics.mean_poisson_deviance(y, new["prediction"]),
    "error_rate": lambda y, new: np.mean(y.astype(str).to_numpy() != new["prediction"].astype(str).to_numpy()),
    "brier": lambda y, new: metrics.brier_score_loss(y, new["p_1"]),
    "auc": lambda y, new: metrics.roc_auc_score(y, new["p_1"]),
}


@cache
def population(table):
    return table()


def sampled(table, n, config, seed):
    """Rows are drawn with replacement, so that the truth is the fitted model's error on the whole table."""
    whole = population(table)
    frame = whole.sample(n, replace=True, random_state=seed)
    data = {"target": "y", "copies": "keep", "features": list(whole.columns[:-1])}
    results = rp.run(QUIET | {"data": data, "seeds": [seed], "uncertainty": "none"} | config, data=frame)
    with warnings.catch_warnings(action="ignore"):  # of levels that the sample lacks
        (run,), new = results.runs, rp.predict(results, whole.drop(columns="y"), data=frame)
    new = new.dropna(subset="prediction")  # a run that dropped incomplete rows says nothing of them
    return reported(run, TRUTHS[run.assessments[-1].metric](whole["y"][new.index], new))


def normals(count):
    return {f"x{k}": "normal(0, 1)" for k in range(count)}


def model(name, **params):
    return {"model": {"name": name, "params": params}}


def plane(n, p=3):
    return {"n": n, "features": normals(p), "mean": "x0 + x1"}


def classes(n, odds="1.5 * x0 + x1"):
    return {"n": n, "features": normals(4), "probability": f"expit({odds})"}


def scenarios():
    for n, p in ((50, 3), (100, 20), (200, 5), (500, 5), (1000, 5), (1000, 100), (60, 30)):
        yield f"Least squares, n = {n:,}, p = {p}", partial(error, plane(n, p), {})
    for n in (100, 1000):
        yield f"Logistic, n = {n:,}", partial(error, classes(n), {})
    yield "Logistic, no signal, n = 100", partial(error, classes(100, "0 * x0"), {})
    curved = plane(150, 2) | {"mean": "2 * sin(2 * x0) + x1"}
    yield "KNN, n = 150", partial(error, curved, model("knn", k=7))
    yield "A tree, n = 150", partial(error, curved, model("tree", leaves=8))
    yield "A forest, n = 150", partial(error, curved, model("forest", trees=10))

    yield "Exponential noise, n = 100", partial(skewed, "exponential", 100, {})
    for n in (200, 2000):
        yield f"Lognormal noise, n = {n:,}", partial(skewed, "lognormal", n, {})

    line = {"features": {"x": "normal(0, 1)"}, "mean": "x"}
    for count in (6, 12, 40):
        grouped = line | {"n": 10 * count, "groups": {"count": count, "sd": 1, "share": 0.5}}
        yield f"{count} groups of 10", partial(error, grouped, {"resampling": {"k": min(count, 10)}})
    yield "25 groups of lognormal sizes", partial(uneven_groups, 25, 1, 400)
    yield "60 groups of very uneven sizes", partial(uneven_groups, 60, 1.5, 1200)
    for ar, n in ((0.5, 200), (0.9, 200), (0.9, 4000)):
        yield f"AR(1) {ar}, n = {n:,}", partial(error, line | {"n": n, "ar": ar}, {})

    for scheme, n in (("holdout", 100), ("loocv", 40), ("out_of_bag", 60)):
        yield f"`{scheme}`, n = {n}", partial(error, plane(n), {"resampling": scheme})
    for metric in ("mae", "r2"):
        yield f"`{metric}`, n = 100", partial(error, plane(100), {"metrics": [metric]})
    for metric in ("brier", "log_loss", "auc", "balanced_error"):
        yield f"`{metric}`, 20 events in 300", partial(error, classes(300, "x0 + x1 - 3.35"), {"metrics": [metric]})
    yield "`error_rate`, three classes, n = 150", partial(sampled, three_classes, 150, {})
    poisson = {"model": "poisson", "metrics": ["poisson_deviance"]}
    yield "`poisson_deviance`, overdispersed, n = 200", partial(sampled, counts, 200, poisson)

    wave = {"n": 100, "features": {"x": "uniform(-2, 2)"}, "mean": "sin(2 * x)", "noise": 0.7}
    yield "After selecting a degree, n = 100", partial(error, wave, {"model": "polynomial"})
    yield "The same, by a second metric", partial(error, wave, {"model": "polynomial", "metrics": ["mse", "mae"]})
    yield "After selecting K, n = 1,000", partial(error, wave | {"n": 1000}, {"model": "knn"})
    yield "On a test set, n = 300", partial(error, wave | {"n": 300}, {"model": "polynomial", "assessment": "test"})
    yield "The best of three families, n = 100", partial(best, wave, {"model": ["polynomial", "spline", "knn"]})
    equals = plane(100, 6) | {"mean": " + ".join(normals(6))}
    yield "The best of six equal models, n = 100", partial(best, equals, {"data.features": list(normals(6))})

    twins = ["x0", "x1"]
    for n in (100, 1000):
        yield f"Difference of two equal lines, n = {n:,}", partial(difference, plane(n, 2), "linear", twins)
    for name, one in (("trees", model("tree", leaves=4)), ("KNNs", model("knn", k=3))):
        yield f"Difference of two equal {name}, n = 100", partial(difference, plane(100, 2), one["model"], twins)
    yield "Difference by an idle feature, n = 100", partial(difference, plane(100), "linear", [twins, [*twins, "x2"]])

    if "TABLES" in os.environ:
        for metric in ("mse", "mae"):
            yield f"Ames' prices, `{metric}`, n = 300", partial(sampled, ames, 300, {"metrics": [metric]})
        yield "Credit, `brier`, n = 500", partial(sampled, credit, 500, {"model": "logistic", "metrics": ["brier"]})
        for metric in ("brier", "auc"):
            config = {"model": "logistic", "metrics": [metric]}
            yield f"Credit's long employed, `{metric}`, n = 300", partial(sampled, long_employed, 300, config)


if __name__ == "__main__":
    main(scenarios, __doc__)
