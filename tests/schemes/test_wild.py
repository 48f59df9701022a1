"""The wild cluster bootstrap, against plain refits of every draw."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from support import by_term, run

from resample_pipeline.schemes import drawing
from resample_pipeline.schemes.base import Purpose, stream

DRAWS = 199


def states(count, seed=0):
    rng = np.random.default_rng(seed)
    state = np.repeat(np.arange(count), rng.integers(10, 30, count))
    year, (x, noise) = rng.integers(5, size=len(state)), rng.normal(size=(2, len(state)))
    treated = 1.0 * ((state % 2 == 0) & (year > 2))
    y = 0.5 * treated + x + rng.normal(size=(count, 5))[state, year] + noise
    return pd.DataFrame(
        {"state": state, "year": year, "treated": treated, "x": x, "y": y, "w": rng.uniform(1, 3, len(y))}
    )


def wild(frame, data, draws=DRAWS, **sections):
    scheme = {"name": "bootstrap", "kind": "wild", "draws": draws}
    return run(frame, "linear", scheme, data=data | {"group": "state"}, interval={"method": "auto"}, **sections)


def refitted_p_value(frame, others, null, weights):
    """MacKinnon, Nielsen and Webb's restricted bootstrap of the cluster-robust t."""
    count, model = frame.state.max() + 1, smf.wls(f"y ~ treated + {others}", frame, weights=weights)
    restricted = smf.wls(f"I(y - {null} * treated) ~ {others}", frame, weights=weights).fit().resid.to_numpy()
    signs = drawing.wild(count, DRAWS, stream(0, Purpose.RESAMPLES), six_points=count < 12)
    targets = frame.y.to_numpy() + (np.vstack([np.ones(count), signs])[:, frame.state] - 1) * restricted
    solver, place = np.linalg.pinv(model.wexog) * np.sqrt(weights), model.exog_names.index("treated")
    coefficients = targets @ solver.T
    scores = (targets - coefficients @ model.exog.T) * solver[place] @ np.eye(count)[frame.state]
    t = np.abs(coefficients[:, place] - null) / np.linalg.norm(scores, axis=1)
    return np.mean(t >= t[0] * (1 - 1e-9))


@pytest.mark.parametrize("count", [7, 14])
@pytest.mark.parametrize(
    ("data", "others"),
    [
        ({}, "x"),
        ({"absorb": "state"}, "x + C(state)"),
        ({"absorb": ["state", "year"], "weights": "w"}, "x + C(state) + C(year)"),
    ],
)
def test_the_null_is_imposed_and_the_interval_holds_the_nulls_that_are_kept(count, data, others):
    frame = states(count)
    weights = frame.w.to_numpy() if "weights" in data else np.ones(len(frame))
    row = by_term(wild(frame, data | {"formula": "y ~ treated + x"}))["treated"]
    assert row.interval == "wild"
    assert row.p_value == pytest.approx(refitted_p_value(frame, others, 0, weights))
    for end, inward in ((row.ci_low, 1e-4), (row.ci_high, -1e-4)):
        inside, outside = (refitted_p_value(frame, others, end + step, weights) for step in (inward, -inward))
        assert outside <= 0.05 < inside


@pytest.mark.parametrize("fast", [True, False])
def test_the_standard_error_is_of_unrestricted_draws(fast):
    frame = states(20).assign(y=lambda rows: rows.y + 50 * rows.treated)
    expected = smf.ols("y ~ treated", frame).fit(
        cov_type="cluster", cov_kwds={"groups": frame.state, "use_correction": False}
    )
    row = by_term(wild(frame, {"formula": "y ~ treated"}, 400, fast=fast))["treated"]
    assert row.se == pytest.approx(expected.bse["treated"], rel=0.1)


def test_from_the_command_line(folder, cli):
    states(8).to_csv("states.csv", index=False)
    data = ["path=states.csv", "formula=y ~ treated", "absorb=state,year", "group=state", "where=year in [1, 2, 3]"]
    scheme = ["resampling=bootstrap", "resampling.kind=wild", "tracking=off"]
    outcome = cli("run", *(f"data.{key}" for key in data), *scheme, "--json")
    (result,) = outcome.json["runs"]
    assert result["data"]["absorbed"] == {"state": 8, "year": 3}
    assert cli("run", *(f"data.{key}" for key in data), *scheme).status == 0


def test_a_contrast_is_tested_as_the_coefficient_that_equals_it():
    frame, statistics = states(9), {"gap": 'coef("treated") - coef("x")'}
    contrast = by_term(wild(frame, {"formula": "y ~ treated + x"}, statistics=statistics))["gap"]
    term = by_term(wild(frame, {"formula": "y ~ treated + I(x + treated)"}))["treated"]
    assert [contrast.p_value, contrast.ci_low] == pytest.approx([term.p_value, term.ci_low], rel=1e-5)


@pytest.mark.parametrize(("count", "patterns"), [(11, 6), (12, 2)])
def test_few_groups_take_webbs_six_weights(count, patterns):
    frame = pd.DataFrame({"state": np.arange(count).repeat(2), "y": [1.0, 2] * count})
    frame.loc[:3, "y"] += [1, 1, -1, -1]  # only two groups have a residual
    draws = wild(frame, {"formula": "y ~ 1"}, 2000).tables["draws"]()["Intercept"]
    assert draws.round(9).nunique() == {6: 19, 2: 3}[patterns]
