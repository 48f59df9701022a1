"""Draws of many rows use single precision where it cannot show. Each is still a plain refit."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from support import drawn_rows, run

SCHEME = {"name": "bootstrap", "draws": 12}


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("has_rare_column", [False, True])
@pytest.mark.parametrize(("model", "family"), [("linear", sm.families.Gaussian), ("logistic", sm.families.Binomial)])
def test_each_draw_is_statsmodels(model, family, has_rare_column):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 6))
    x[:, 0] = np.arange(4000) < 2 if has_rare_column else x[:, 0]
    y = x.sum(axis=1) + 1e-6 * rng.normal(size=4000) if model == "linear" else 1 * (x[:, 1] > rng.logistic(size=4000))
    y[:2] = y[:2] if model == "linear" else [0, 1]
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    features = list(frame)[:-1]
    draws = run(frame, model, SCHEME, features=features).tables["draws"]().to_numpy()
    rows = drawn_rows(frame, SCHEME, features=features)
    expected = np.array([sm.GLM(y[k], sm.add_constant(x[k]), family()).fit(tol=1e-12).params[-1] for k in rows])
    assert draws[:, -1] == pytest.approx(expected, rel=0, abs=1e-5 * expected.std())
    assert np.isnan(draws[:, 1]).any() == has_rare_column


@pytest.mark.parametrize("column", ["collinear", "lognormal", "outliers"])
def test_fast_and_plain_draws_agree_on_awkward_columns(column):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 6))
    outliers = x[:, 0] * np.where(np.arange(5000) < 12, 1e4, 1)
    x[:, 0] = {"collinear": x[:, 1] + 1e-3 * x[:, 0], "lognormal": np.exp(2 * x[:, 0]), "outliers": outliers}[column]
    frame = pd.DataFrame(x).add_prefix("x").assign(y=x.sum(axis=1) + rng.standard_cauchy(5000))
    runs = (run(frame, "linear", SCHEME, features=list(frame)[:-1], fast=fast) for fast in (True, False))
    fast, plain = (result.tables["draws"]() for result in runs)
    assert ((fast - plain).abs() < 1e-7 * plain.std()).all(axis=None)
