"""How often the default 95% interval holds the truth under a design: few groups, absorbed effects or strata.

uv run python -m benchmarks.interval_coverage.designs [--datasets N] [WORD ...]

The wild interval inverts its test, so its coverage is also 1 less that test's size. The usual practice is the cluster
sandwich with t on the groups less one or, under strata, the linearised variance with t on the groups less the strata.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import resample_pipeline as rp
from benchmarks.interval_coverage.harness import QUIET, main

WILD, PAIRS = {"name": "bootstrap", "kind": "wild", "draws": 999}, {"name": "bootstrap", "draws": 20}
YEARS = 8


def estimate(frame, seed, **config):
    return rp.run(QUIET | {"seeds": [seed]} | config, data=frame).runs[0].estimates[0]


def difference_in_differences(states, treated, scheme, seed, unevenness=0):
    """Each state has a persistent shock, and the effect is 1. Uneven states have lognormal sizes."""
    rng = np.random.default_rng(seed)
    sizes = np.ceil(3 * rng.lognormal(0, unevenness, states)).astype(int)
    state, year = np.divmod(np.arange(states * YEARS).repeat(sizes.repeat(YEARS)), YEARS)
    policy = 1.0 * ((state < treated) & (year >= YEARS / 2))
    y = policy + rng.normal(0, 0.5, (states, YEARS)).cumsum(axis=1)[state, year] + rng.normal(size=len(state))
    frame = pd.DataFrame({"state": state, "year": year, "policy": policy, "y": y})
    data = {"formula": "y ~ policy", "absorb": ["state", "year"], "group": "state"}
    row = estimate(frame, seed, data=data, resampling=scheme)

    dummies, both = np.hstack([np.eye(states)[state], np.eye(YEARS)[year]]), np.column_stack([policy, y])
    x, y = (both - dummies @ np.linalg.lstsq(dummies, both)[0]).T
    scores = np.bincount(state, x * (y - row.estimate * x)) / (x @ x)
    se = np.sqrt(scores @ scores * states / (states - 1) * (len(y) - 1) / (len(y) - YEARS - 1))
    return 1, (row.ci_low, row.ci_high), row.interval, stats.t.interval(0.95, states - 1, row.estimate, se)


def survey_mean(strata, groups, seed, unevenness=0):
    """Uneven strata have lognormal weights. The mean is that of the strata's means under those weights."""
    rng = np.random.default_rng(seed)
    stratum, group = np.divmod(np.arange(strata * groups).repeat(10), groups)
    means, weights = 3 * rng.normal(size=strata), rng.lognormal(0, unevenness, strata)
    y = means[stratum] + rng.normal(size=(strata, groups))[stratum, group] + rng.normal(size=len(group))
    frame = pd.DataFrame({"stratum": stratum, "group": group, "y": y, "w": weights[stratum]})
    data = {"strata": "stratum", "group": "group", "weights": "w"}
    row = estimate(frame, seed, data=data, resampling=PAIRS, statistics={"mean": "mean(y)"})

    shares = weights / weights.sum()
    se = np.sqrt(shares**2 @ y.reshape(strata, groups, -1).mean(axis=2).var(axis=1, ddof=1) / groups)
    usual = stats.t.interval(0.95, strata * (groups - 1), row.estimate, se)
    return shares @ means, (row.ci_low, row.ci_high), row.interval, usual


def scenarios():
    for states, treated, unevenness in ((6, 3, 0), (10, 5, 1), (20, 4, 0), (20, 3, 0), (20, 2, 0)):
        name = f"{treated} of {states} {'uneven ' * unevenness}states treated"
        for kind, scheme in (("wild", WILD), ("pairs", PAIRS)):
            trial = partial(difference_in_differences, states, treated, scheme, unevenness=unevenness)
            yield f"Difference in differences by the {kind} bootstrap, {name}", trial
    for strata, groups, unevenness in ((5, 2, 0), (30, 2, 1)):
        name = f"Survey mean, {strata} {'uneven ' * unevenness}strata of {groups} groups"
        yield name, partial(survey_mean, strata, groups, unevenness=unevenness)


if __name__ == "__main__":
    main(scenarios, __doc__)
