"""How often the intervals of effects and conditional summaries hold the truth, and the size of permutation tests.

uv run python -m benchmarks.interval_coverage.effects [--datasets N] [WORD ...]
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import resample_pipeline as rp
from benchmarks.interval_coverage.harness import NO_INTERVAL, QUIET, main

NODES, MASSES = np.polynomial.hermite_e.hermegauss(60)
FEW_DRAWS = {"name": "bootstrap", "draws": 10}  # the t interval does not read them
LIFT = {"statistics": {"lift": "mean(y, t == 1) - mean(y, t == 0)"}}
MEDIANS = {"statistics": {"lift": "median(y, t == 1) - median(y, t == 0)"}}


def expected(function):
    """Of a standard normal."""
    return MASSES @ function(NODES) / MASSES.sum()


def row_of(source, config, term, seed):
    frame = pd.DataFrame(source(np.random.default_rng(seed)))
    rows = rp.run(QUIET | {"seeds": [seed]} | config, data=frame).runs[0].estimates
    return next(row for row in rows if row.term == term)


def covers(source, config, term, truth, seed):
    row = row_of(source, config, term, seed)
    return truth, (row.ci_low, row.ci_high), row.interval or "none", NO_INTERVAL


def spares_null(source, config, term, seed):
    """This covers 1 less the test's size."""
    scheme = {"name": "permutation", "column": "t", "draws": 399} | config.get("resampling", {})
    p_value = row_of(source, config | {"resampling": scheme}, term, seed).p_value
    return 0.05 + 1e-9, (0, p_value), "permutation", NO_INTERVAL


def model(formula, **roles):
    return {"data": {"formula": formula, **roles}}


def choices(rng, rows=150):
    x, t = rng.normal(size=rows), rng.integers(2, size=rows)
    return {"x": x, "t": t, "y": rng.binomial(1, expit(x + t + x * t - 1))}


def curved_groups(rng):
    group = np.repeat(np.arange(15), 10)
    x, noise = (rng.normal(size=(2, 15))[:, group] + rng.normal(size=(2, 150))) / np.sqrt(2)
    return {"x": x, "y": x + x**2 / 2 + noise, "group": group}


def skewed_arms(rng):
    return {"t": np.arange(60) < 20, "y": rng.lognormal(size=60)}


def confounded(rng, rows=30):
    z = rng.normal(size=rows)
    t = z + rng.normal(size=rows)
    return {"z": z, "t": t, "y": 2 * z + rng.normal(size=rows), "uneven": 2 * z + np.abs(t) * rng.normal(size=rows)}


def confounded_events(rng):
    rows = confounded(rng, 100)
    rates = np.exp(rows["z"] / 2) * rng.gamma(2, 0.5, 100)
    return rows | {"y": rng.binomial(1, expit(rows["z"] - 1)), "count": rng.poisson(rates)}


def unlike_exposures(rng):
    """The rates are equal."""
    t = np.arange(120) % 2
    years = rng.lognormal(0, 0.5, 120) * (1 + 9 * t)
    return {"t": t, "years": years, "count": rng.poisson(years)}


def treated_groups(rng):
    """Of lognormal sizes. Those with more of z are likelier to be treated."""
    group = np.repeat(np.arange(12), np.ceil(8 * rng.lognormal(0, 0.7, 12)).astype(int))
    z, effects, luck = rng.normal(size=(3, 12))
    y = effects[group] + rng.normal(size=len(group))
    t = ((z + luck).argsort().argsort() < 5)[group] * 1
    return {"group": group, "z": z[group], "t": t, "y": y, "with_z": y + z[group]}


def blocks(rng):
    """The blocks move the treatment, the covariate and the target."""
    block = np.repeat(np.arange(8), 6)
    level, rows = rng.normal(size=8)[block], confounded(rng, 48)
    return {"block": block, "t": rows["t"] + level, "z": rows["z"] + level, "y": rows["y"] + 4 * level}


def three_arms(rng):
    arm = np.repeat([0, 1, 2], [10, 20, 15])
    return {"t": np.array(list("abc"))[arm], "y": 5 * (arm == 2) + rng.normal(size=45)}


def intervals():
    logit = model("y ~ x * t") | {"effects": True}
    slope = expected(lambda x: expit(x - 1) * expit(1 - x) + 2 * expit(2 * x) * expit(-2 * x)) / 2
    step = expected(lambda x: expit(2 * x) - expit(x - 1))
    for name, scheme in (("bootstrap", FEW_DRAWS), ("pseudo-Bayes", {"name": "pseudo_bayes", "draws": 10})):
        config = logit | {"resampling": scheme}
        yield f"Logistic effect of a number, by {name}, n = 150", partial(covers, choices, config, "effect(x)", slope)
    config = logit | {"resampling": FEW_DRAWS}
    yield "Logistic effect of a 0/1 feature, n = 150", partial(covers, choices, config, "effect(t)", step)
    config = model("y ~ x + I(x^2)", group="group") | {"resampling": FEW_DRAWS}
    trial = partial(covers, curved_groups, config | {"effects": True}, "effect(x)", 1)
    yield "Effect through a square, 15 groups of 10", trial
    trial = partial(covers, curved_groups, config | {"at": {"centre": {"x": "mean(x)"}}}, "centre", 0)
    yield "Prediction at mean(x), 15 groups of 10", trial
    yield "Difference of lognormal medians, 20 and 40 rows", partial(covers, skewed_arms, MEDIANS, "lift", 0)


def sizes():
    within = {"resampling": {"within": "block"}}
    cases = {
        "lognormal means, 20 and 40 rows": (skewed_arms, LIFT, "lift"),
        "a confounded slope, n = 30": (confounded, model("y ~ t + z"), "t"),
        "the same, with unequal variance": (confounded, model("uneven ~ t + z"), "t"),
        "a confounded slope, within 8 blocks of 6": (blocks, model("y ~ t + z") | within, "t"),
        "a confounded logistic slope, n = 100": (confounded_events, model("y ~ t + z"), "t"),
        "a confounded, overdispersed rate, n = 100": (
            confounded_events,
            model("count ~ t + z") | {"model": "poisson"},
            "t",
        ),
        "a rate, where one arm has ten times the exposure": (
            unlike_exposures,
            model("count ~ t", exposure="years"),
            "t",
        ),
        "one of three arms, where another differs": (three_arms, model("y ~ t"), "t[T.b]"),
        "5 of 12 uneven groups treated": (treated_groups, model("y ~ t", group="group"), "t"),
        "the same, confounded": (treated_groups, model("with_z ~ t + z", group="group"), "t"),
    }
    for name, case in cases.items():
        yield f"A true null has p > 0.05: {name}", partial(spares_null, *case)


def scenarios():
    yield from intervals()
    yield from sizes()


if __name__ == "__main__":
    main(scenarios, __doc__)
