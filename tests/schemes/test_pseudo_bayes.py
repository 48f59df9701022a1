"""Every covariance against statsmodels', read from the draws."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from support import column, run, table

DRAWS = 200_000
FRAME = table(60).assign(yes=lambda rows: 1 * (rows.label == "yes"), code=lambda rows: rows.site.str[1].astype(int))
ORACLES = {"linear": ("y", smf.ols), "logistic": ("yes", smf.logit), "poisson": ("count", smf.poisson)}


def oracle(model, frame=FRAME, **options):
    target, make = ORACLES[model]
    return make(f"{target} ~ x + z", frame).fit(**options | ({} if model == "linear" else {"disp": 0}))


def simulated(model, covariance, *, lags=None, frame=FRAME, **keys):
    resampling = {"name": "pseudo_bayes", "draws": DRAWS, "covariance": covariance, "lags": lags}
    return run(frame, model, resampling, **{"target": ORACLES.get(model, "y")[0]} | keys)


def assert_covariance(result, expected, tolerance=0.012):
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    assert_allclose(result.tables["draws"]().cov() / scale, np.asarray(expected) / scale, atol=tolerance)


@pytest.mark.parametrize("model", ORACLES)
@pytest.mark.parametrize(("ours", "theirs"), [("model", "nonrobust"), ("hc0", "HC0")])
def test_model_and_hc0(model, ours, theirs):
    assert_covariance(simulated(model, ours), oracle(model, cov_type=theirs).cov_params())


@pytest.mark.parametrize("kind", ["hc1", "hc2", "hc3"])
def test_corrected_sandwiches(kind):
    assert_covariance(simulated("linear", kind), oracle("linear", cov_type=kind.upper()).cov_params())


@pytest.mark.parametrize("kind", ["model", "hc0", "hc3"])
def test_weighted_least_squares(kind):
    fit = smf.wls("y ~ x + z", FRAME, weights=FRAME.w).fit(cov_type="nonrobust" if kind == "model" else kind.upper())
    assert_covariance(simulated("linear", kind, weights="w"), fit.cov_params())


def test_cr1_is_statas():
    fit = oracle("linear", cov_type="cluster", cov_kwds={"groups": FRAME.code})
    assert_covariance(simulated("linear", "cr1", group="site"), fit.cov_params())


def test_cr3_is_the_jackknife_over_groups():
    moves = np.array([oracle("linear", FRAME[FRAME.code != k]).params - oracle("linear").params for k in range(8)])
    assert_covariance(simulated("linear", "cr3", group="site"), moves.T @ moves * 7 / 8)


@pytest.mark.parametrize("model", ORACLES)
def test_newey_west_on_unsorted_rows(model):
    frame = FRAME.assign(day=np.random.default_rng(0).permutation(60))
    fit = oracle(model, frame.sort_values("day"), cov_type="HAC", cov_kwds={"maxlags": 3, "use_correction": False})
    assert_covariance(simulated(model, "hac", lags=3, frame=frame, time="day"), fit.cov_params())


def test_newey_west_sums_a_panels_rows_within_times():
    options = {"time": FRAME.day.to_numpy(), "maxlags": 2, "use_correction": False}
    fit = oracle("linear", cov_type="hac-groupsum", cov_kwds=options)
    assert_covariance(simulated("linear", "hac", lags=2, time="day"), fit.cov_params())


@pytest.mark.parametrize("method", ["percentile", "normal"])
def test_few_rows_give_the_tails_of_t_and_the_se_of_the_normal(method):
    result = simulated("linear", "model", frame=FRAME[:9], interval={"method": method})
    fit = oracle("linear", FRAME[:9])
    widths = column(result.estimates, "ci_high") - column(result.estimates, "ci_low")
    assert_allclose(widths, np.ptp(fit.conf_int(), axis=1), rtol=0.015)
    assert_allclose(column(result.estimates, "se"), fit.bse, rtol=0.006)
    assert_allclose(column(result.estimates, "p_value"), fit.pvalues, atol=0.01)


def test_few_groups_give_the_tails_of_t():
    rows = simulated("linear", "cr1", group="site").estimates
    assert_allclose((column(rows, "ci_high") - column(rows, "ci_low")) / column(rows, "se"), 2 * 2.3646, rtol=0.015)


@pytest.mark.parametrize(
    ("model", "keys", "expected"),
    [
        ("linear", {}, "hc3"),
        ("poisson", {"target": "count"}, "hc3"),
        ("logistic", {"target": "label"}, "model"),
        ("logistic", {"target": "label", "weights": "w"}, "hc3"),
        ("mixed", {"group": "site"}, "cr3"),
        ("linear", {"group": "site"}, "cr3"),
        ("linear", {"time": "day"}, "hac"),
    ],
)
def test_auto(model, keys, expected):
    assert (
        run(FRAME, model, {"name": "pseudo_bayes", "draws": 20}, **keys).config["resampling"]["covariance"] == expected
    )


def test_hc3_of_two_unequal_groups_is_the_sum_of_their_jackknife_variances():
    frame = pd.DataFrame({"x": [0] * 6 + [1] * 2, "y": [1, -1, 1, -1, 1, -1, -10, 10]})
    slope = simulated("linear", "hc3", frame=frame, features=["x"]).estimates[1]
    assert slope.se == pytest.approx(np.sqrt(6 / 5**2 + 200), rel=0.006)


@pytest.mark.parametrize("method", ["auto", "percentile", "normal"])
@pytest.mark.parametrize("kind", ["model", "hc1", "hc3"])
def test_a_closed_form_has_no_simulation_noise(kind, method):
    fit = oracle("linear", cov_type="nonrobust" if kind == "model" else kind.upper(), use_t=True)
    scheme, statistics = {"name": "pseudo_bayes", "covariance": kind, "draws": 50}, {"d": 'coef("x") - coef("z")'}
    rows = run(FRAME, "linear", scheme, interval=method, statistics=statistics, seeds=7).estimates
    wanted = fit.t_test([*np.eye(3), [0, 1, -1]])
    got = [column(rows, name) for name in ("se", "p_value", "ci_low", "ci_high")]
    assert_allclose(got, [wanted.sd, wanted.pvalue, *wanted.conf_int().T], rtol=1e-6)


def test_an_odds_ratios_se_and_bias_are_its_draws_without_their_noise():
    result = simulated("logistic", "model", statistics={"ratio": 'exp(coef("x"))'})
    row, draws = result.estimates[-1], result.tables["draws"]().iloc[:, -1]
    assert_allclose([row.se, row.estimate + row.bias], [row.estimate * np.log(draws).std(), draws.mean()], rtol=0.01)
    assert row.se_error == 0
