"""data.strata, against the textbook variance of a stratified sample of groups."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from support import by_term, config, run, warned

import resample_pipeline as rp
from resample_pipeline.config.compose import compose
from resample_pipeline.runner.planning.prepare import prepare


def survey(sizes=(2, 2, 3, 4, 2, 5) * 4, rows=6, seed=0):
    """Each stratum has this many groups, numbered from 1."""
    rng = np.random.default_rng(seed)
    stratum = np.repeat(np.arange(len(sizes)), sizes).repeat(rows)
    psu = np.concatenate([np.arange(1, size + 1) for size in sizes]).repeat(rows)
    x, noise = rng.normal(size=(2, len(psu)))
    y = x + 3 * rng.normal(size=len(sizes))[stratum] + rng.normal(size=sum(sizes)).repeat(rows) + noise
    frame = pd.DataFrame({"stratum": stratum, "psu": psu, "x": x, "y": y, "w": 1.0 + stratum % 3})
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


SURVEY, DESIGN = survey(), {"strata": "stratum", "group": "psu"}


def se_of_total(values, frame=SURVEY, strata="stratum"):
    totals = values.groupby([frame[strata], frame.stratum.rename("h"), frame.psu]).sum().groupby(level=0)
    return np.sqrt((totals.var() * totals.size()).sum())


def summaries(statistics, data=DESIGN, frame=SURVEY, **scheme):
    scheme = {"name": "bootstrap", "draws": 4000} | scheme
    return run(frame, None, scheme, data=data, statistics=statistics, interval={"method": "auto"})


def half_width(row):
    return (row.ci_high - row.ci_low) / 2


@pytest.mark.parametrize("kind", ["auto", "pairs"])
def test_the_draws_have_the_variance_of_the_design(kind):
    terms = by_term(summaries({"total": "sum(y)", "people": "sum(w / w)"}, DESIGN | {"weights": "w"}, kind=kind))
    assert terms["total"].se == pytest.approx(se_of_total(SURVEY.y * SURVEY.w), rel=0.04)
    assert terms["people"].se == pytest.approx(0, abs=1e-9)


def test_the_t_interval_has_that_variance_and_one_degree_of_freedom_a_pair():
    frame = survey((2,) * 5).assign(y=lambda rows: 10.0 * rows.stratum + rows.psu - 20)
    result = summaries({"m": "mean(y)"}, frame=frame)
    expected = stats.t.ppf(0.975, 5) * se_of_total(frame.y, frame) / len(frame)
    assert half_width(by_term(result)["m"]) == pytest.approx(expected)
    assert (result.data.groups, result.data.strata) == (10, 5)


@pytest.mark.parametrize("kind", ["auto", "pairs"])
def test_a_group_that_a_subset_empties_still_counts(kind):
    frame, data = SURVEY.assign(y=SURVEY.y + 10), DESIGN | {"where": "psu > 1 or stratum % 2 == 0"}
    kept = frame.eval(data["where"])
    result = summaries({"total": "sum(y)", "mean": "mean(y)"}, data, frame, kind=kind)
    total, mean = result.estimates
    assert total.se == pytest.approx(se_of_total(frame.y * kept), rel=0.04)
    assert mean.se == pytest.approx(se_of_total((frame.y - mean.estimate) * kept) / kept.sum(), rel=0.05)
    same = by_term(summaries({"total": f"sum(y, {data['where']})"}, DESIGN, frame))["total"]
    assert half_width(total) == pytest.approx(half_width(same))
    assert not result.warnings


def test_rows_are_the_units_where_there_are_no_groups():
    variances = SURVEY.groupby("stratum").y.agg(lambda y: y.var() * len(y))
    result = summaries({"m": "mean(y)"}, {"strata": "stratum"})
    assert by_term(result)["m"].se == pytest.approx(np.sqrt(variances.sum()) / len(SURVEY), rel=0.04)


@pytest.mark.parametrize("kind", ["rescaled", "pairs"])
def test_a_row_that_a_subset_leaves_out_still_counts(kind):
    frame, data = SURVEY.assign(y=SURVEY.y + 10), {"strata": "stratum", "weights": "w"}
    totals = (frame.w * frame.y * (frame.x > 0.5)).groupby(frame.stratum)
    (total,) = summaries({"total": "sum(y)"}, data | {"where": "x > 0.5"}, frame, kind=kind).estimates
    assert total.se == pytest.approx(np.sqrt((totals.var() * totals.size()).sum()), rel=0.04)
    (same,) = summaries({"total": "sum(y, x > 0.5)"}, data, frame).estimates
    assert half_width(total) == pytest.approx(half_width(same), rel=0.01)


@pytest.mark.parametrize("strata", [None, "stratum"])
def test_a_subsets_weighted_total_is_doubted_without_strata(strata):
    result = summaries({"total": "sum(y)"}, {"strata": strata, "weights": "w", "where": "x > 0.5"}, draws=20)
    assert warned(result, "statistics.total", "sum(x, x > 0.5)") == (strata is None)


def test_a_function_and_a_mixed_model_get_whole_rows():
    result = summaries({"m": lambda rows: rows.y.mean()}, draws=400)
    assert by_term(result)["m"].se == pytest.approx(se_of_total(SURVEY.y) / len(SURVEY), rel=0.12)
    mixed = run(SURVEY, "mixed", {"name": "bootstrap", "draws": 5}, data=DESIGN | {"formula": "y ~ x"})
    assert mixed.config["resampling"]["kind"] == "pairs"


def test_a_regressions_sandwich_is_the_surveys_linearisation():
    fit = smf.wls("y ~ x", SURVEY, weights=SURVEY.w).fit()
    influence = fit.model.exog @ fit.normalized_cov_params.to_numpy()[:, 0] * SURVEY.w * fit.resid
    data, scheme = DESIGN | {"formula": "y ~ x", "weights": "w"}, {"name": "pseudo_bayes", "covariance": "cr1"}
    intercept = by_term(run(SURVEY, "linear", scheme, data=data, interval={"method": "t"}))["Intercept"]
    assert half_width(intercept) == pytest.approx(stats.t.ppf(0.975, 72 - 24) * se_of_total(influence))


@pytest.mark.parametrize("fast", [True, False])
def test_a_regressions_draws_are_refits_under_the_rescaled_weights(fast):
    data, scheme = DESIGN | {"formula": "y ~ x"}, {"name": "bootstrap", "draws": 5}
    result = run(SURVEY, "linear", scheme, data=data, statistics={"slope": "cov(x, y) / var(x)"}, fast=fast)
    draws = result.tables["draws"]()
    assert draws["x"].to_numpy() == pytest.approx(draws["slope"].to_numpy())


@pytest.mark.parametrize(("sizes", "joined"), [((1, 3, 1, 4), [0, 1, 0, 3]), ((1, 4, 2, 3), [2, 1, 2, 3])])
def test_strata_of_one_group_are_collapsed(sizes, joined):
    frame = survey(sizes).assign(joined=lambda rows: np.take(joined, rows.stratum))
    result = summaries({"total": "sum(y)"}, frame=frame)
    assert by_term(result)["total"].se == pytest.approx(se_of_total(frame.y, frame, "joined"), rel=0.04)
    assert warned(result, "stratum", "single group")


@pytest.mark.parametrize("scheme", [{"name": "kfold", "k": 2, "repeats": 3}, {"name": "holdout", "fraction": 0.5}])
@pytest.mark.parametrize("data", [DESIGN, {"strata": "stratum"}])
def test_each_split_holds_out_its_share_of_each_stratum(scheme, data):
    frame = survey((2, 4, 2, 6, 2))
    (job,) = prepare(compose(config("baseline", scheme, data=data | {"target": "y"}), (), None), frame)
    (splits,) = job.config.resampling.splits(job.problem.data, 0)
    for k in range(len(splits)):
        held_out = frame.iloc[splits.held_out[k]]
        assert held_out.groupby("stratum").size().tolist() == [6, 12, 6, 18, 6]
        assert "group" not in data or set(held_out.groupby(["stratum", "psu"]).size()) == {6}


def test_a_mixed_model_predicts_each_stratums_own_groups():
    def predicted(frame, data):
        results = rp.run(config("mixed", "kfold") | {"data": data | {"formula": "y ~ x"}}, data=frame)
        return rp.fit(results, data=frame).predict(frame)["prediction"].to_numpy()

    renumbered = SURVEY.assign(psu=10 * SURVEY.stratum + SURVEY.psu)
    assert predicted(SURVEY, DESIGN) == pytest.approx(predicted(renumbered, {"group": "psu"}))


@pytest.mark.parametrize(
    ("data", "scheme", "message"),
    [
        ({"group": "psu"}, "bootstrap", "two groups in all.*data.strata"),
        ({"group": "psu"}, "pseudo_bayes", "two groups in all.*data.strata"),
        (DESIGN, {"name": "bootstrap", "kind": "bayesian"}, "would ignore data.strata"),
        ({}, {"name": "bootstrap", "kind": "rescaled"}, "Set data.strata"),
        ({"strata": "stratum", "time": "x"}, "bootstrap", "data.strata: bootstrap takes times"),
    ],
)
def test_refusals(data, scheme, message):
    with pytest.raises(rp.ResampleError, match=message):
        run(survey((2,) * 5), "linear", scheme, data=data | {"formula": "y ~ w"})


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("part", ["sample", "test"])
def test_a_random_part_of_the_rows_still_estimates_their_total(part, weights):
    frame = SURVEY.assign(w=2.5, three=3)
    data = {"formula": "y ~ x", "weights": weights, "sample": 100 if part == "sample" else None}
    asked = {"statistics": {"total": "sum(three)"}, "assessment": "test" if part == "test" else "none"}
    result = run(frame, "linear", "kfold", data=data, uncertainty={"name": "bootstrap", "draws": 20}, **asked)
    assert by_term(result)["total"].estimate == pytest.approx(3 * len(frame) * (2.5 if weights else 1))


def test_a_sum_without_the_latest_times_is_refused():
    with pytest.raises(rp.ResampleError, match=r"(?s)statistics\.total.*the test set takes the latest times"):
        run(
            SURVEY, "linear", "kfold", features=["x"], time="stratum", statistics={"total": "sum(y)"}, assessment="test"
        )
