"""How often default 95% intervals hold the truth, beside the usual practice, over simulated data sets.

uv run python benchmarks/interval_coverage.py [--datasets N] [WORD ...]     only scenarios whose name holds a WORD
"""

import argparse
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from scipy import stats

import resample_pipeline as rp
from resample_pipeline.data.simulation import Simulation, simulate

QUIET = {"tracking": {"enabled": False}, "execution": {"workers": 1}}
NORMAL = "normal(0, 1)"


def normals(count):
    return {f"x{k}": NORMAL for k in range(count)}


def run(simulation, seed, **config):
    return rp.run(QUIET | {"data": {"simulate": simulation}, "seeds": [seed]} | config)


def by_fold_se(values):
    """The usual practice for an error: the mean of the folds ± 1.96 of their standard errors."""
    return values.mean() + np.array([-1.96, 1.96]) * stats.sem(values)


def selected_folds(one):
    folds = one.tables["folds"]()
    own = folds[folds["metric"] == one.curve[0].metric]
    for key, value in one.selected.params.items():
        own = own[own[key] == value]
    return own["value"].to_numpy()


# A trial gives the truth, our interval, its method, and the usual interval.


def error(simulation, config, seed):
    (one,) = run(simulation, seed, uncertainty="none", **config).runs
    point, reported = one.selected_points[0], one.assessment
    method = point.interval if reported.method == "none" else f"{point.interval}, {reported.method}"
    return point.truth, (reported.ci_low, reported.ci_high), method, by_fold_se(selected_folds(one))


def difference(simulation, models, seed):
    """Two models that are equal by symmetry, each on one of two equally useful features."""
    config = {"model": models, "sweep": {"data.features": ["x0", "x1"]}, "uncertainty": "none"}
    results = run(simulation, seed, **config)
    loser = max(range(2), key=lambda k: results.comparison[k].difference)
    row, (worse, better) = results.comparison[loser], (results.runs[loser], results.runs[1 - loser])
    truth = worse.curve[0].truth - better.curve[0].truth
    return (
        truth,
        (row.ci_low, row.ci_high),
        f"paired, from {worse.curve[0].interval}",
        by_fold_se(selected_folds(worse) - selected_folds(better)),
    )


def slope(x, y, axis=-1):
    x = x - x.mean(axis, keepdims=True)
    return np.vecdot(x, y) / np.vecdot(x, x)


def quantity(simulation, config, truth, statistic, seed):
    """The usual practice is SciPy's default, BCa on rows, here with as many draws as ours."""
    settings = Simulation(**simulation)
    frame = simulate(settings, np.random.default_rng(seed))
    data = {"data": settings.roles() | ({"features": ["x"]} if settings.has_target else {})}
    row = rp.run(QUIET | data | {"seeds": [seed]} | config, data=frame).runs[0].estimates[-1]
    usual = (np.nan, np.nan)
    if statistic:
        columns = [frame[name].to_numpy() for name in ("x", "y") if name in frame]
        usual = stats.bootstrap(
            columns, statistic, paired=True, n_resamples=2000, batch=100, rng=seed
        ).confidence_interval
    return truth, (row.ci_low, row.ci_high), row.interval, usual


def scenarios():
    for n, p in ((50, 3), (100, 20), (200, 5), (500, 5), (1000, 5), (1000, 100)):
        simulation = {"n": n, "features": normals(p), "mean": "x0 + x1"}
        yield f"Error, least squares, n = {n:,}, p = {p}", partial(error, simulation, {})
    for n in (100, 1000):
        simulation = {"n": n, "features": normals(4), "probability": "expit(1.5 * x0 + x1)"}
        yield f"Error, logistic, n = {n:,}", partial(error, simulation, {})
    curved = {"n": 150, "features": normals(2), "mean": "2 * sin(2 * x0) + x1"}
    yield "Error, KNN, n = 150", partial(error, curved, {"model": {"name": "knn", "params": {"k": 7}}})
    yield "Error, a tree, n = 150", partial(error, curved, {"model": {"name": "tree", "params": {"leaves": 8}}})
    line = {"features": {"x": NORMAL}, "mean": "x"}
    for count in (12, 40):
        grouped = line | {"n": 10 * count, "groups": {"count": count, "sd": 1, "share": 0.5}}
        yield f"Error, least squares, {count} groups of 10", partial(error, grouped, {})
    yield "Error, least squares, AR(1) 0.5, n = 200", partial(error, line | {"n": 200, "ar": 0.5}, {})
    wave = {"n": 100, "features": {"x": "uniform(-2, 2)"}, "mean": "sin(2 * x)", "noise": 0.7}
    yield "Error after selecting a degree, n = 100", partial(error, wave, {"model": "polynomial"})
    yield "Error after selecting K, n = 1,000", partial(error, wave | {"n": 1000}, {"model": "knn"})
    for n in (100, 1000):
        twins = {"n": n, "features": normals(2), "mean": "x0 + x1"}
        yield f"Difference of two equal models, n = {n:,}", partial(difference, twins, "linear")

    stump = {"name": "tree", "params": {"leaves": 4}}
    yield "Difference of two equal trees, n = 100", partial(difference, twins | {"n": 100}, stump)
    yield (
        "Difference of two equal KNNs, n = 100",
        partial(difference, twins | {"n": 100}, {"name": "knn", "params": {"k": 3}}),
    )

    skewed = {"features": {"x": "exponential(1)"}, "mean": "x", "noise": "0.25 + x"}
    slopes = {f"skew and unequal variance, n = {n:,}": skewed | {"n": n} for n in (30, 200, 1000)}
    for count in (10, 20, 50):
        slopes[f"{count} groups of 20"] = line | {"n": 20 * count, "groups": {"count": count, "sd": 1, "share": 0.5}}
    slopes |= {f"AR(1) {ar}, n = 200": line | {"n": 200, "ar": ar} for ar in (0.5, 0.8)}
    for name, simulation in slopes.items():
        yield f"Slope by bootstrap, {name}", partial(quantity, simulation, {"resampling": "bootstrap"}, 1, slope)
    for name, simulation in slopes.items():
        yield f"Slope by pseudo-Bayes, {name}", partial(quantity, simulation, {"resampling": "pseudo_bayes"}, 1, None)

    def ratio(x, y, axis=-1):
        return y.mean(axis) / x.mean(axis)

    pair = {"n": 40, "features": {"x": "exponential(1)", "y": "exponential(2)"}}
    yield (
        "Ratio of two skewed means, n = 40",
        partial(quantity, pair, {"statistics": {"r": "mean(y) / mean(x)"}}, 2, ratio),
    )
    single = {"n": 40, "features": {"x": "exponential(1)"}}
    yield "Median, skewed, n = 40", partial(quantity, single, {"statistics": {"m": "median(x)"}}, np.log(2), np.median)


def summary(truths, intervals):
    low, high = np.array(intervals, dtype=float).T
    if np.isnan(low).all():
        return "| | "
    return f"| {np.mean((low <= truths) & (truths <= high)):.1%} | {np.nanmedian(high - low):.3g} "


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--datasets", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    print(
        "| Scenario | Method | Covers | Median width | Usual practice covers | Its width |\n|---|---|--:|--:|--:|--:|"
    )
    seeds = range(options.first_seed, options.first_seed + options.datasets)
    for name, trial in scenarios():
        if not options.words or any(word.lower() in name.lower() for word in options.words):
            truths, ours, methods, usual = zip(*Parallel(-1)(map(delayed(trial), seeds)), strict=True)
            method = max(set(methods), key=methods.count)
            print(
                f"| {name} | {method} {summary(np.array(truths), ours)}{summary(np.array(truths), usual)}|", flush=True
            )


if __name__ == "__main__":
    main()
