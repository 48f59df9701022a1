"""How often the default 95% interval of an estimate holds the truth, and how often its p-value rejects a true null.

uv run python -m benchmarks.interval_coverage.estimates [--datasets N] [WORD ...]
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import resample_pipeline as rp
from benchmarks.interval_coverage.harness import NO_INTERVAL, QUIET, main
from resample_pipeline.data.simulation import Simulation, simulate

NORMAL = "normal(0, 1)"
LINE = {"features": {"x": NORMAL}, "mean": "x"}
SKEWED_LINE = {"features": {"x": "exponential(1)"}, "mean": "x", "noise": "0.25 + x"}
BOOTSTRAP, PSEUDO_BAYES = {"resampling": "bootstrap"}, {"resampling": "pseudo_bayes"}
REFITS = {"resampling": {"name": "bootstrap", "draws": 200}}  # for models that are refitted draw by draw


# A source takes a seed, and gives a table and its roles.


def simulated(simulation, seed):
    settings = Simulation(**simulation)
    features = {"features": list(settings.features)} if settings.has_target else {}
    return simulate(settings, np.random.default_rng(seed)), settings.roles() | features


def column(rows, distribution=NORMAL, **more):
    return partial(simulated, {"n": rows, "features": {"x": distribution}} | more)


def line(rows, **more):
    return partial(simulated, LINE | {"n": rows} | more)


def groups(count, size=20, **more):
    return line(size * count, groups={"count": count, "sd": 1, "share": 0.5}, **more)


def uneven_groups(seed):
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(25), np.ceil(10 * rng.lognormal(size=25)).astype(int))
    x, noise = rng.normal(size=(2, 25))[:, group] + rng.normal(size=(2, len(group)))
    return pd.DataFrame({"x": x, "y": x + noise, "group": group}), {"target": "y", "features": ["x"], "group": "group"}


def with_missing(seed):
    frame, roles = line(100)(seed)
    return frame.assign(x=frame.x.mask(frame.index % 5 == 0)), roles | {"missing": "impute"}


@cache
def houses():
    """Prices and areas as skewed as a town's: a skewness near 2, with a few mansions."""
    size, rest = np.random.default_rng(0).standard_t(20, (2, 50_000))
    return pd.DataFrame({"area": 1400 * np.exp(0.31 * size), "price": 165 * np.exp(0.29 * size + 0.28 * rest)})


def sampled_houses(rows, seed):
    return houses().sample(rows, random_state=seed), {}


def weighted_houses(seed):
    """Large houses are sampled more often, and weigh less."""
    frame = houses().sample(100, replace=True, weights="area", random_state=seed)
    return frame.assign(weight=1 / frame.area), {"weights": "weight"}


def last_estimate(source, config, seed):
    frame, roles = source(seed)
    return frame, rp.run(QUIET | {"data": roles, "seeds": [seed]} | config, data=frame).runs[0].estimates[-1]


def covers(source, config, truth, seed, usual=None):
    """The usual practice is SciPy's default, BCa on rows, here with as many draws as ours."""
    frame, row = last_estimate(source, config, seed)
    theirs = NO_INTERVAL
    if usual:
        columns = [frame[name].to_numpy() for name in ("x", "y") if name in frame]
        theirs = stats.bootstrap(columns, usual, paired=True, n_resamples=2000, batch=100, rng=seed).confidence_interval
    return truth, (row.ci_low, row.ci_high), row.interval or "none", theirs


def spares_null(source, config, alpha, seed):
    """A p-value of at least α holds the null as an interval would: this covers 1 less the test's size."""
    _, row = last_estimate(source, config, seed)
    return alpha, (0, row.p_value), row.interval, NO_INTERVAL


def slope(x, y, axis=-1):
    x = x - x.mean(axis, keepdims=True)
    return np.vecdot(x, y) / np.vecdot(x, x)


def ratio(x, y, axis=-1):
    return y.mean(axis) / x.mean(axis)


def of(statistic):
    return {"statistics": {"value": statistic}}


def slopes():
    sources = {f"skew and unequal variance, n = {n:,}": line(n, **SKEWED_LINE) for n in (30, 200, 1000)}
    sources |= {f"{count} groups of 20": groups(count) for count in (10, 20, 50)}
    sources |= {f"AR(1) {ar}, n = {n}": line(n, ar=ar) for ar, n in ((0.5, 200), (0.8, 200), (0.85, 520))}
    for name, source in sources.items():
        yield f"Slope by bootstrap, {name}", partial(covers, source, BOOTSTRAP, 1, usual=slope)
    for name, source in sources.items():
        yield f"Slope by pseudo-Bayes, {name}", partial(covers, source, PSEUDO_BAYES, 1)
    yield "Slope by pseudo-Bayes, AR(1) 0.9, n = 150", partial(covers, line(150, ar=0.9), PSEUDO_BAYES, 1)
    yield "Slope, 25 groups of lognormal sizes", partial(covers, uneven_groups, BOOTSTRAP, 1)
    yield "Slope, a fifth of the feature filled, n = 100", partial(covers, with_missing, REFITS, 1)


def statistics():
    pair = partial(simulated, {"n": 40, "features": {"x": "exponential(1)", "y": "exponential(2)"}})
    yield "Ratio of two skewed means, n = 40", partial(covers, pair, of("mean(y) / mean(x)"), 2, usual=ratio)
    skewed = column(40, "exponential(1)")
    yield "Median, skewed, n = 40", partial(covers, skewed, of("median(x)"), np.log(2), usual=np.median)
    grouped = column(120, groups={"count": 12, "sd": 1, "share": 0.5})
    yield "Median, 12 groups of 10", partial(covers, grouped, of("median(x)"), 0)
    yield "Mean, AR(1) 0.9, n = 600", partial(covers, column(600, ar=0.9), of("mean(x)"), 0)
    yield "Mean, lognormal, n = 30", partial(covers, column(30), of("mean(exp(x))"), np.exp(0.5))
    yield "A share of 4%, n = 80", partial(covers, column(80, "bernoulli(0.04)"), of("mean(x)"), 0.04)
    yield "Correlation of 0.71, n = 30", partial(covers, line(30), BOOTSTRAP | of("cor(x, y)"), np.sqrt(0.5))
    price, area = houses().price.mean(), houses().area.mean()
    sample = partial(sampled_houses, 50)
    yield "Mean house price, n = 50", partial(covers, sample, of("mean(price)"), price)
    yield "House price per area, n = 50", partial(covers, sample, of("sum(price) / sum(area)"), price / area)
    yield "Mean house price, weighted, n = 100", partial(covers, weighted_houses, of("mean(price)"), price)


def models():
    yield "Slope of mixed, 10 groups of 20", partial(covers, groups(10), REFITS | {"model": "mixed"}, 1)
    events = partial(simulated, {"n": 300, "features": {"x": NORMAL}, "probability": "expit(x - 3.45)"})
    yield "Logistic slope, 14 events in 300", partial(covers, events, REFITS, 1)
    for name, scheme in (("bootstrap", REFITS), ("pseudo-Bayes", PSEUDO_BAYES)):
        config = scheme | {"at": {"point": {"x": -1}}}
        yield f"A chance of 1% by {name}, 14 events in 300", partial(covers, events, config, expit(-4.45))
    confounded = line(100, features={"x": NORMAL, "z": "normal(x, 0.5)"})
    for name, params in (("ridge", {"alpha": 5}), ("lasso", {"alpha": 0.05})):
        config = BOOTSTRAP | {"model": {"name": name, "params": params}}
        yield f"A confounded coefficient of {name}, n = 100", partial(covers, confounded, config, 0)
        config = config | {"at": {"point": {"x": 1, "z": 1}}}
        yield f"Prediction of {name}, n = 100", partial(covers, confounded, config, 1)
    for name, params in (("knn", {"k": 10}), ("tree", {"leaves": 6})):
        config = REFITS | {"model": {"name": name, "params": params}, "at": {"point": {"x": 0}}}
        yield f"Prediction of {name}, n = 150", partial(covers, line(150), config, 0)


def nulls():
    coins = partial(simulated, {"n": 200, "features": {"x": NORMAL}, "probability": "0.05"})
    cases = {
        "slope, skew and unequal variance, n = 30": (line(30, **SKEWED_LINE | {"mean": "0"}), REFITS),
        "slope, 10 groups of 20": (groups(10, mean="0"), REFITS),
        "slope, AR(1) 0.8, n = 200": (line(200, ar=0.8, mean="0"), REFITS),
        "logistic slope, 10 events in 200": (coins, REFITS),
        "median, n = 40": (column(40), of("median(x)")),
    }
    for name, (source, config) in cases.items():
        yield f"A true null has p ≥ 0.05: {name}", partial(spares_null, source, config, 0.05)


def scenarios():
    for kind in (slopes, statistics, models, nulls):
        yield from kind()


if __name__ == "__main__":
    main(scenarios, __doc__)
