"""The default interval, against textbook intervals and a jackknife by refits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy import stats
from statsmodels.genmod.families import Binomial, Poisson
from statsmodels.stats.proportion import proportion_confint
from support import by_term, run, table

from resample_pipeline.analysis.t_interval import TInterval

AUTO = {"interval": {"method": "auto"}}
FEW = {"name": "bootstrap", "draws": 20}
SIGNS = np.resize([-1.0, 1.0], 12)  # no tails at all, so t keeps n − 1 degrees of freedom


def statistic(text, frame, resampling=FEW, **keys):
    return run(frame, None, resampling, target=None, features=None, statistics={"s": text}, **AUTO | keys).estimates[0]


def ends(row):
    return [row.ci_low, row.ci_high]


def by_refits(frame, estimate, units):
    left_out = np.array([estimate(frame[units != unit]) for unit in np.unique(units)])
    count = len(left_out)
    df = min(count - 1, 2 * count / (stats.kurtosis(left_out, fisher=False) - 1))
    return stats.t.interval(0.95, df, estimate(frame), left_out.std() * np.sqrt(count - 1))


@pytest.mark.parametrize(("text", "factor"), [("mean(v)", 1), ("sum(v)", 12)])
def test_a_mean_or_total_has_students_interval_and_test(text, factor):
    row, oracle = statistic(text, pd.DataFrame({"v": SIGNS + 0.5})), stats.ttest_1samp(factor * (SIGNS + 0.5), 0)
    assert [*ends(row), row.p_value] == approx([*oracle.confidence_interval(), oracle.pvalue])
    assert row.interval == "t"


@pytest.mark.parametrize("events", [0, 3, 40, 80])
@pytest.mark.parametrize("factor", [1, 100])
def test_a_share_has_wilsons_interval_with_t_for_z(events, factor):
    row = statistic(f"{factor} * mean(v)", pd.DataFrame({"v": 1.0 * (np.arange(80) < events)}))
    trials = 79 if 0 < events < 80 else 80
    oracle = proportion_confint(events / 80 * trials, trials, 2 * stats.norm.sf(stats.t.ppf(0.975, 79)), "wilson")
    assert ends(row) == approx(factor * np.array(oracle))


@pytest.mark.parametrize("keys", [{}, {"weights": "w"}, {"group": "site"}], ids=["rows", "weights", "groups"])
@pytest.mark.parametrize("scheme", [FEW, FEW | {"kind": "wild"}, FEW | {"kind": "bayesian"}, {"name": "pseudo_bayes"}])
def test_a_slope_has_the_interval_of_a_jackknife_by_refits(scheme, keys):
    def slope(rows):
        return np.polyfit(rows.x, rows.y, 1, w=np.sqrt(rows.w) if "weights" in keys else None)[0]

    frame = table()
    method = "t" if scheme.get("kind") == "wild" and "group" in keys else "auto"  # whose default imposes the null
    row = by_term(run(frame, "linear", scheme, features=["x"], interval={"method": method}, **keys))["x"]
    assert ends(row) == approx(by_refits(frame, slope, frame.site if "group" in keys else frame.index))


def test_several_classes_lie_beside_a_jackknife_by_refits():
    def slope(rows):
        return smf.mnlogit("code ~ x", rows).fit(disp=0).params.loc["x", 1]

    frame = table(400).assign(code=lambda rows: rows.trio.map("pqr".index))
    row = by_term(run(frame, "logistic", FEW, target="trio", features=["x"], group="site", **AUTO))["r: x"]
    assert ends(row) == approx(by_refits(frame, slope, frame.site), abs=0.01)


@pytest.mark.parametrize(
    ("scheme", "covariance"),
    [
        ({"name": "pseudo_bayes", "covariance": "model"}, "nonrobust"),
        ({"name": "pseudo_bayes", "covariance": "hc1"}, "HC1"),
        (FEW | {"kind": "residual"}, "nonrobust"),
        (FEW | {"kind": "parametric"}, "nonrobust"),
    ],
)
def test_a_named_covariance_gives_statsmodels_interval(scheme, covariance):
    oracle = smf.ols("y ~ x + z", table(20)).fit(cov_type=covariance, use_t=True)
    terms = by_term(run(table(20), "linear", scheme, at={"p": {"x": 1, "z": 9}}, **AUTO))
    assert [*ends(terms["z"]), terms["z"].p_value] == approx([*oracle.conf_int().loc["z"], oracle.pvalues["z"]])
    assert ends(terms["p"]) == approx(oracle.t_test([1, 1, 9]).conf_int()[0])


@pytest.mark.parametrize(("target", "family"), [("yes", Binomial()), ("count", Poisson())])
def test_a_far_prediction_has_its_interval_on_the_scale_of_the_link(target, family):
    frame, model = table().assign(yes=lambda rows: 1 * (rows.label == "yes")), {"yes": "logistic", "count": "poisson"}
    scheme = {"name": "pseudo_bayes", "covariance": "model"}
    row = run(frame, model[target], scheme, target=target, features=["x"], at={"far": {"x": -8}}, **AUTO).estimates[-1]
    oracle = smf.glm(f"{target} ~ x", frame, family=family).fit().get_prediction(pd.DataFrame({"x": [-8]}))
    assert ends(row) == approx(oracle.conf_int()[0], rel=1e-4)


def test_a_jump_is_read_from_the_draws():
    row = statistic("mean(v) > 0", pd.DataFrame({"v": SIGNS + 0.01}), FEW | {"draws": 200})
    assert (ends(row), row.interval) == ([0, 1], "expanded")


def test_a_size_near_zero_has_the_test_of_its_signed_value():
    row, oracle = statistic("abs(mean(v))", pd.DataFrame({"v": SIGNS + 0.1})), stats.ttest_1samp(SIGNS + 0.1, 0)
    assert [*ends(row), row.p_value] == approx([0, oracle.confidence_interval().high, oracle.pvalue])


def test_strata_leave_only_the_variance_within_them():
    frame = pd.DataFrame({"label": ["no"] * 6 + ["yes"] * 6, "v": SIGNS + 10 * (np.arange(12) // 6) - 5})
    keys = {"target": "label", "features": None, "statistics": {"s": "mean(v)"}}
    row = run(frame, "baseline", FEW | {"stratify": True}, **keys, **AUTO).estimates[-1]
    assert ends(row) == approx(stats.t.interval(0.95, 10, 0, np.sqrt(np.var(SIGNS[:6], ddof=1) / 12)))


def test_a_slow_wave_in_a_panel_rests_on_three_cosines():
    days = np.arange(100)
    frame = pd.DataFrame({"day": np.tile(days, 2), "v": np.tile(np.cos(np.pi * (days + 0.5) / 100), 2)})
    row = statistic("mean(v)", frame.sample(frac=1, random_state=0), time="day")
    assert ends(row) == approx(stats.t.interval(0.95, 3, 0, np.sqrt(100 * 50 / 3) / 99))


def test_a_function_of_few_groups_gets_nearly_students_interval_on_their_means():
    means = stats.norm.ppf(np.linspace(0.05, 0.95, 8))
    frame = pd.DataFrame({"site": np.arange(24) % 8, "v": np.tile(means, 3)})
    row = statistic(lambda rows: rows.v.mean(), frame, FEW | {"draws": 3000}, group="site")
    assert ends(row) == approx(stats.ttest_1samp(means, 0).confidence_interval(), rel=0.06)
    assert row.interval == "expanded"


@given(st.floats(0.01, 0.99), st.floats(0.01, 1), st.floats(2, 100), st.sampled_from([1, np.inf]), st.booleans())
def test_the_ends_lie_in_the_range_where_the_p_value_is_one_less_the_level(estimate, spread, df, top, on_link):
    shape = TInterval(estimate, (spread * estimate * (1 - estimate)) ** 2, df, (0, top), 50)
    low, high, _ = shape.interval(0.9, 0, on_link=on_link)
    assert 0 < low < estimate < high < top
    assert [shape.interval(0.9, end, on_link=on_link)[2] for end in (low, high)] == approx([0.1, 0.1])
