"""The recipes of docs/effects.md agree with statsmodels and SciPy."""

import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from support import built_in

from resample_pipeline.output.folders.reading import read_results

PAGE = (Path(__file__).parents[1] / "docs" / "effects.md").read_text(encoding="utf-8")


@pytest.fixture
def recipe(tmp_path, monkeypatch, cli):
    """Runs one, and gives each of its jobs' estimates by term."""
    monkeypatch.chdir(tmp_path)
    for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(text, encoding="utf-8")
    runpy.run_path("simulate.py")

    def follow(name):
        done = cli("run", f"{name}.yaml", "tracking=off", "plots.show=[]", "--out", name)
        assert (done.status, "Warning" in done.err) == (0, False)
        return [{row.term: row for row in run.estimates} for run in read_results(Path(name)).runs]

    return follow


def test_a_logit(recipe):
    (got,), cars = recipe("logit"), built_in("auto")
    fit = smf.logit("frugal ~ horsepower + year", cars.assign(frugal=1 * (cars.mpg > 25))).fit(disp=0)
    effects = fit.get_margeff().summary_frame()
    for term in ("horsepower", "year"):
        effect, ratio = got[f"effect({term})"], got[f"exp({term})"]
        assert [got[term].estimate, got[term].se] == pytest.approx([fit.params[term], fit.bse[term]])
        assert [ratio.ci_low, ratio.ci_high] == pytest.approx(list(np.exp(fit.conf_int().loc[term])))
        assert effect.estimate == pytest.approx(effects.loc[term, "dy/dx"], rel=1e-4)
        assert effect.se == pytest.approx(effects.loc[term, "Std. Err."], rel=0.07)
    point = got["by_power[horsepower=90, year=80]"]
    want = fit.get_prediction(pd.DataFrame({"horsepower": [90], "year": [80]})).summary_frame().iloc[0]
    assert [point.estimate, point.ci_low, point.ci_high] == pytest.approx(list(want.drop("se")), rel=1e-4)


def test_a_difference_in_differences(recipe):
    jobs, states = recipe("did"), pd.read_csv("states.csv")
    for got, terms in zip(jobs, ["law", "law + growth"], strict=True):
        model = smf.ols(f"jobs ~ {terms} + C(state) + C(year)", states)
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": states.state, "use_correction": False})
        assert got["law"].estimate == pytest.approx(fit.params["law"])
        # With balanced groups, residuals that allow for leverage raise the plain sandwich by G / (G − 2).
        assert got["law"].se == pytest.approx(fit.bse["law"] * np.sqrt(12 / 10), rel=0.05)
        assert got["law"].ci_low < 1 < got["law"].ci_high


def test_a_rate(recipe):
    (got,), policies = recipe("rate"), pd.read_csv("policies.csv")
    model = smf.poisson("claims ~ I(1 * (area == 'city'))", policies, exposure=policies.years)
    fit = model.fit(disp=0, cov_type="HC0")
    assert got["exp(area[T.city])"].estimate == pytest.approx(np.exp(fit.params.iloc[1]))
    assert got["area[T.city]"].se == pytest.approx(fit.bse.iloc[1], rel=0.02)
    rural, city = np.exp(fit.params.cumsum())
    assert got["effect(area[T.city])"].estimate == pytest.approx((city - rural) * policies.years.mean())


def test_an_a_b_test(recipe):
    (got,), visits = recipe("ab"), pd.read_csv("visits.csv")
    arms = [visits.spend[visits.arm == arm] for arm in "BA"]

    def lift(b, a, axis):
        return np.median(b, axis) - np.median(a, axis)

    want = stats.permutation_test(arms, lift, random_state=0)
    assert got["lift"].estimate == pytest.approx(want.statistic)
    noise = np.sqrt(2 * want.pvalue * (2 - want.pvalue) / 9999)  # of the difference of two such p-values
    assert got["lift"].p_value == pytest.approx(want.pvalue, abs=3 * noise)


def test_a_survey_mean(recipe):
    (got,), survey = recipe("survey"), pd.read_csv("survey.csv")
    for name, values in {"mean_bmi": survey.bmi, "obese": survey.bmi >= 30}.items():
        mean = np.average(values, weights=survey.weight)
        totals = (survey.weight * (values - mean) / survey.weight.sum()).groupby([survey.stratum, survey.psu]).sum()
        by_linearisation = np.linalg.norm(np.diff(totals.unstack()))  # with two groups a stratum
        assert got[name].estimate == pytest.approx(mean)
        assert got[name].se == pytest.approx(by_linearisation, rel=0.05)
