"""Bootstrap intervals against SciPy's and arch's, on the same draws where that is possible."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from arch.bootstrap import CircularBlockBootstrap, IIDBootstrap, StationaryBootstrap
from numpy.testing import assert_allclose
from scipy import signal, stats
from support import by_term, column, drawn_rows, run, table, warned

METHODS = ["t", "expanded", "percentile", "basic", "normal", "bca", "studentized", "symmetric"]
SKEWED = pd.DataFrame(np.random.default_rng(0).exponential(size=(25, 2)) + 0.1, columns=["u", "v"])


def bootstrap(statistic, method, frame=SKEWED, level=0.95, time=None, **resampling):
    keys = {"statistics": {"value": statistic}, "interval": {"method": method, "level": level}, "time": time}
    return run(frame, None, {"name": "bootstrap"} | resampling, target=None, features=None, **keys)


def ends(row):
    return [row.ci_low, row.ci_high]


@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
def test_scipy_makes_the_same_interval_of_the_same_draws(method):
    result = bootstrap("mean(u) / mean(v)", method, level=0.9)
    drawn = SimpleNamespace(bootstrap_distribution=result.tables["draws"]()["value"].to_numpy())
    options = {"paired": True, "n_resamples": 0, "method": method, "confidence_level": 0.9, "bootstrap_result": drawn}
    oracle = stats.bootstrap((SKEWED.u, SKEWED.v), lambda u, v: u.mean() / v.mean(), **options)
    (row,) = result.estimates
    assert_allclose([*ends(row), row.se], [*oracle.confidence_interval, oracle.standard_error])
    assert row.bias == pytest.approx(drawn.bootstrap_distribution.mean() - SKEWED.u.mean() / SKEWED.v.mean())


@pytest.mark.parametrize(("ours", "theirs"), [("normal", "norm"), ("studentized", "studentized")])
def test_arch_makes_the_same_interval_within_monte_carlo_error(ours, theirs):
    oracle = IIDBootstrap(SKEWED.u.to_numpy(), seed=0).conf_int(
        np.mean, 6000, theirs, size=0.9, std_err_func=lambda _, values: values.std(ddof=1) / 5
    )
    (row,) = bootstrap("mean(u)", ours, level=0.9, draws=20_000).estimates
    assert_allclose(ends(row), oracle.ravel(), atol=0.12 * row.se)


@pytest.mark.parametrize("keys", [{}, {"weights": "w"}, {"group": "site"}], ids=["rows", "weights", "groups"])
@pytest.mark.parametrize("method", ["studentized", "symmetric"])
def test_pivots_are_those_of_a_jackknife_by_refits(method, keys):
    frame, resampling = table(24), {"name": "bootstrap", "draws": 30}
    x, y, w = frame.x.to_numpy(), frame.y.to_numpy(), np.sqrt(frame.w.to_numpy() if "weights" in keys else np.ones(24))

    def slope(units):
        rows = units.ravel()
        return np.polyfit(x[rows], y[rows], 1, w=w[rows])[0]

    def jackknife(units):
        return np.std([slope(np.delete(units, k, axis=0)) for k in range(len(units))]) * np.sqrt(len(units) - 1)

    size = 3 if "group" in keys else 1
    whole = np.argsort(frame.site.to_numpy(), kind="stable").reshape(-1, size)
    draws = [rows.reshape(-1, size) for rows in drawn_rows(frame, resampling, **keys)]
    pivots = np.array([(slope(units) - slope(whole)) / jackknife(units) for units in draws])
    reach = (
        np.quantile(abs(pivots), 0.95) * np.array([1, -1])
        if method == "symmetric"
        else np.quantile(pivots, [0.975, 0.025])
    )
    result = run(frame, "linear", resampling, features=["x"], interval={"method": method}, **keys)
    assert_allclose(ends(by_term(result)["x"]), slope(whole) - jackknife(whole) * reach, rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "covariance"),
    [("wild", "HC2"), ("residual", "nonrobust"), ("parametric", "nonrobust"), ("bayesian", "HC0")],
)
@pytest.mark.parametrize("weights", [None, "w"])
def test_each_kind_tends_to_its_covariance(kind, covariance, weights):
    frame = table(300).assign(y=lambda rows: rows.y * (1 + rows.x**2 / 4))
    result = run(frame, "linear", {"name": "bootstrap", "kind": kind, "draws": 6000}, weights=weights)
    sandwich = smf.wls("y ~ x + z", frame, weights=frame.w if weights else 1.0).fit(cov_type=covariance)
    if weights and kind in ("residual", "parametric"):  # sampling weights: every row has the same noise
        solver = np.linalg.pinv(sandwich.model.wexog) * np.sqrt(frame.w.to_numpy())
        variance = np.average(sandwich.resid**2, weights=frame.w if kind == "parametric" else None)
        expected = np.linalg.norm(solver, axis=1) * np.sqrt(variance)
    else:
        expected = sandwich.bse
    assert_allclose(column(result.estimates, "se"), expected, rtol=0.07)


@pytest.mark.parametrize("kind", ["pairs", "wild", "bayesian"])
def test_draws_of_groups_tend_to_the_clustered_error(kind):
    rng, site = np.random.default_rng(0), np.arange(1000) // 5
    frame = table(1000).assign(site=site, y=lambda rows: rows.y + 3 * rng.normal(size=200)[site])
    result = run(frame, "linear", {"name": "bootstrap", "kind": kind, "draws": 4000}, features=["x"], group="site")
    oracle = smf.ols("y ~ x", frame).fit(cov_type="cluster", cov_kwds={"groups": site})
    assert_allclose(column(result.estimates, "se"), oracle.bse, rtol=0.04)


@pytest.mark.parametrize(("model", "target"), [("logistic", "label"), ("poisson", "count"), ("mixed", "y")])
def test_parametric_draws_tend_to_the_models_own_error(model, target):
    group = "site" if model == "mixed" else None
    result = run(
        table(400), model, {"name": "bootstrap", "kind": "parametric", "draws": 400}, target=target, group=group
    )
    assert_allclose(column(result.estimates, "se"), column(result.estimates, "se_model"), rtol=0.12)


@pytest.mark.parametrize(("kind", "oracle"), [("block", CircularBlockBootstrap), ("stationary", StationaryBootstrap)])
def test_blocks_give_archs_standard_error(kind, oracle):
    series = signal.lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=98))
    frame = pd.DataFrame({"day": np.arange(98), "v": series}).sample(frac=1, random_state=0)
    (row,) = bootstrap("mean(v)", "percentile", frame, time="day", kind=kind, length=10, draws=10_000).estimates
    assert row.se == pytest.approx(oracle(10, series, seed=0).apply(np.mean, 4000).std(), rel=0.04)


@pytest.mark.parametrize("method", METHODS)
def test_a_p_value_is_the_level_at_which_the_interval_reaches_zero(method):
    p_value = bootstrap("mean(u) - 0.95", method).estimates[0].p_value
    wider, narrower = (bootstrap("mean(u) - 0.95", method, level=1 - p_value * by).estimates[0] for by in (0.9, 1.1))
    assert wider.ci_low < 0 < narrower.ci_low


def test_the_method_never_changes_the_standard_error_or_the_draws():
    results = [
        run(table(), "linear", {"name": "bootstrap", "draws": 99}, interval={"method": name}) for name in METHODS
    ]
    assert len({(result.estimates[1].se, result.estimates[1].draws) for result in results}) == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("statistic", "low", "high"), [("mean(u > 2.5)", 0, 1), ("cor(u, u^2)", -1, 1), ("var(u)", 0, np.inf)]
)
def test_an_interval_stays_within_its_range(statistic, low, high, method):
    (row,) = bootstrap(statistic, method, level=0.999, draws=500).estimates
    assert low <= row.ci_low < row.ci_high <= high


def test_bca_gives_numbers_when_most_draws_tie():
    (row,) = bootstrap("median(v)", "bca", pd.DataFrame({"v": [1, 2, 5, 5, 5, 8, 9]})).estimates
    assert 1 <= row.ci_low <= 5 <= row.ci_high <= 9


def test_percentile_stands_in_where_there_is_no_closed_jackknife():
    asked, chosen = (bootstrap("median(u)", method) for method in ("symmetric", "auto"))
    assert (asked.estimates[0].interval, chosen.estimates[0].interval) == ("percentile", "expanded")
    assert warned(asked, "percentile stands in")
    assert not chosen.warnings


def test_seeds_pool_and_the_monte_carlo_error_is_the_spread_between_them():
    keys = {"target": None, "features": None, "statistics": {"value": "mean(u)"}}
    result = run(SKEWED, None, {"name": "bootstrap", "draws": 200}, seeds=list(range(100)), **keys)
    by_seed = result.tables["draws"]()["value"].to_numpy().reshape(100, 200).std(axis=1, ddof=1)
    assert result.estimates[0].draws == 20_000
    assert result.estimates[0].se_error == pytest.approx(stats.sem(by_seed), rel=0.2)


def test_draws_owe_nothing_to_data_simulated_with_the_same_seed():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=400), "y": rng.normal(size=400)})
    result = run(frame, "linear", {"name": "bootstrap", "kind": "parametric", "draws": 50}, features=["x"], seeds=[0])
    slope = by_term(result)["x"]
    assert abs(result.tables["draws"]()["x"] - slope.estimate).max() < 5 * slope.se_model
