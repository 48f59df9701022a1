"""Permutation tests, against SciPy's, plain refits and counting."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from support import QUIET, by_term, table, warned

import resample_pipeline as rp

RNG = np.random.default_rng(0)
SMALL = pd.DataFrame({"arm": list("ABABABABABB"), "y": RNG.normal(size=11).round(1), "x": RNG.normal(size=11)})
LIFT = {"lift": 'mean(y, arm == "B") - mean(y, arm == "A")'}


def permuted(frame, column, statistics=None, scheme=None, sections=None, **data):
    resampling = {"name": "permutation", "column": column} | (scheme or {})
    config = QUIET | {"data": data, "statistics": statistics or {}, "resampling": resampling} | (sections or {})
    return rp.run(config, data=frame).runs[0]


def p_values(*arguments, **options):
    return {row.term: row.p_value for row in permuted(*arguments, **options).estimates}


def two_sided(null, observed):
    null = np.asarray(null)
    return min(1, 2 * min(np.mean(null <= observed + 1e-9), np.mean(null >= observed - 1e-9)))


def lift(rows):
    return rows.y[rows.arm == "B"].mean() - rows.y[rows.arm == "A"].mean()


def test_two_samples_with_ties_are_exact_as_in_scipy():
    samples = SMALL.y[SMALL.arm == "B"], SMALL.y[SMALL.arm == "A"]
    statistics = LIFT | {"medians": 'median(y, arm == "B") - median(y, arm == "A")', "function": lift}
    result = permuted(SMALL, "arm", statistics, formula="y ~ arm")
    means = stats.permutation_test(samples, lambda b, a, axis: b.mean(axis) - a.mean(axis))
    medians = stats.permutation_test(samples, lambda b, a, axis: np.median(b, axis) - np.median(a, axis))
    assert [row.p_value for row in result.estimates] == pytest.approx(
        [None, *[means.pvalue] * 2, medians.pvalue, means.pvalue]
    )
    assert np.sort(result.tables["draws"]()["lift"]) == pytest.approx(np.sort(means.null_distribution))
    assert result.drawing == "exact permutation of arm (462 arrangements)"


def test_a_correlation_and_its_slope_are_exact_as_in_scipy():
    rows = SMALL[:6]
    wanted = stats.pearsonr(rows.x, rows.y, method=stats.PermutationMethod()).pvalue
    got = p_values(rows, "x", {"r": "cor(x, y)"}, formula="y ~ x")
    assert [got["r"], got["x"]] == pytest.approx([wanted, wanted])


def test_a_logistic_coefficient_alone_is_fishers_test():
    frame = pd.DataFrame({"arm": [0] * 6 + [1] * 7, "won": [0, 0, 0, 0, 0, 1, 0, 0, 1, 1, 1, 1, 1]})
    wanted = 2 * stats.fisher_exact(pd.crosstab(frame.arm, frame.won), alternative="greater").pvalue
    assert p_values(frame, "arm", formula="won ~ arm")["arm"] == pytest.approx(wanted)


@pytest.mark.parametrize("blocks", [{"scheme": {"within": "pair"}}, {"group": "pair"}, {"strata": "pair"}])
def test_pairs_are_exact_as_in_scipy(blocks):
    y = np.random.default_rng(1).normal(size=(7, 2)) + np.arange(7)[:, None] + [0, 0.7]
    frame = pd.DataFrame({"pair": np.repeat(range(7), 2), "arm": ["A", "B"] * 7, "y": y.ravel()})
    wanted = stats.permutation_test(y.T, lambda a, b, axis: (b - a).mean(axis), permutation_type="samples").pvalue
    got = p_values(frame, "arm", LIFT, formula="y ~ arm + C(pair)", **blocks)
    assert [got["lift"], got["arm[T.B]"]] == pytest.approx([wanted, wanted])


def test_other_terms_take_freedman_and_lanes_residuals():
    rows = SMALL[:5].assign(z=[0.3, -1, 2, 0.1, 0.5])
    reduced = smf.ols("y ~ z", rows).fit()
    targets = (reduced.fittedvalues + np.array(order) for order in permutations(reduced.resid))
    weights, leverages = np.linalg.pinv(smf.ols("y ~ x + z", rows).exog)[1], reduced.get_influence().hat_matrix_diag

    def studentised(y):
        residuals = smf.ols("y ~ z", rows.assign(y=y)).fit().resid
        return weights @ y / np.sqrt(np.sum((weights * residuals) ** 2 / (1 - leverages)))

    null = list(map(studentised, targets))
    result = permuted(rows, "x", formula="y ~ x + z")
    assert np.sort(result.tables["draws"]()["x"]) == pytest.approx(np.sort(null))
    assert [by_term(result)["x"].observed, by_term(result)["x"].p_value] == pytest.approx(
        [null[0], two_sided(null, null[0])]
    )
    assert by_term(result)["z"].p_value is None


def test_whole_groups_are_reassigned_through_interactions():
    frame = table().query("site < 's6'").iloc[3:].assign(post=lambda rows: (rows.day > 5) * 1)

    def t_values(treated):
        fit = smf.wls("y ~ treated * post + x", frame.assign(treated=frame.site.isin(treated) * 1), weights=frame.w)
        return fit.fit(
            cov_type="cluster", cov_kwds={"groups": frame.site.factorize()[0], "use_correction": False}
        ).tvalues

    null = pd.DataFrame(map(t_values, combinations(sorted(set(frame.site)), 3)))
    rows = frame.assign(treated=(frame.site < "s3") * 1)
    result = permuted(rows, "treated", formula="y ~ treated * post + x", group="site", weights="w")
    for term in ("treated", "treated:post"):
        assert np.sort(result.tables["draws"]()[term]) == pytest.approx(np.sort(null[term]))
        assert by_term(result)[term].p_value == pytest.approx(two_sided(null[term], null[term][0]))
    assert warned(result, "only 20 arrangements")


def test_a_statistic_moves_whole_groups_of_three_arms_in_a_panel():
    frame = table().query("site < 's6'").iloc[2:]

    def with_arms(arms):
        return frame.assign(arm=[arms[int(site[1])] for site in frame.site])

    null = [lift(with_arms(arms)) for arms in set(permutations("AABBCC"))]
    got = p_values(with_arms("AABBCC"), "arm", LIFT, group="site", time="day")
    assert got["lift"] == pytest.approx(two_sided(null, lift(with_arms("AABBCC"))))


def test_random_arrangements_count_the_observed_value_and_ignore_workers():
    frame = pd.DataFrame({"arm": ["A", "B", "B"] * 400, "y": np.random.default_rng(2).normal(size=1200)})
    one, two = (permuted(frame, "arm", LIFT, {"draws": 3000}, {"execution": {"workers": count}}) for count in (1, 2))
    null, row = one.tables["draws"]()["lift"], one.estimates[0]
    assert one.estimates == two.estimates
    assert row.p_value == pytest.approx(two_sided([*null, row.estimate], row.estimate))
    assert stats.kstest(null / (frame.y.std() * np.sqrt(1 / 400 + 1 / 800)), "norm").pvalue > 0.01


@pytest.mark.parametrize(
    ("model", "formula"), [("logistic", "label ~ x + z"), ("poisson", "count ~ x + z + offset(log(w) / 9)")]
)
def test_counts_and_classes_agree_with_the_sandwich_on_many_rows(model, formula):
    frame = table(1500, seed=3).assign(z=lambda rows: rows.z + 3 * rows.x)
    got = by_term(permuted(frame, "z", None, {"draws": 999}, {"model": model}, formula=formula))["z"]
    config = {"data": {"formula": formula}, "model": model, "resampling": {"name": "pseudo_bayes", "covariance": "hc2"}}
    wanted = by_term(rp.run(QUIET | config, data=frame).runs[0])["z"]
    assert got.observed == pytest.approx(wanted.estimate / wanted.se, abs=0.02)
    assert got.p_value == pytest.approx(wanted.p_value, abs=0.07)


def test_the_null_distribution_is_drawn(tmp_path):
    config = QUIET | {"statistics": LIFT | {"m": "mean(y)"}, "resampling": {"name": "permutation", "column": "ARM"}}
    result = rp.run(config, data=SMALL, out=tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").glob("*.png")] == ["draws.png"]
    assert warned(result.runs[0], "No p-value for m")


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ("knd", {}, 'permutation.column: no column "knd"'),
        ("w", {}, "nothing to test"),
        ("x", {"time": "day"}, "would ignore data.time"),
        ("x", {"time": "day", "group": "site"}, "would ignore data.time"),
        ("kind", {"scheme": {"within": "kind"}}, 'constant within each "kind"'),
        ("x", {"sections": {"interval": "bca"}}, "^interval.method: permutation gives"),
        ("x", {"sections": {"model": "ridge"}}, "not of ridge"),
        ("x", {"formula": "trio ~ x"}, "three classes"),
    ],
)
def test_refusals(column, options, message):
    with pytest.raises(rp.ResampleError, match=message):
        permuted(table(), column, **{"formula": "y ~ x + kind"} | options)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + z"])
def test_rounding_is_not_tested(formula):
    result = permuted(table().assign(y=0.3), "x", formula=formula)
    assert by_term(result)["x"].p_value is None
    assert warned(result, "No p-value for x")


def test_absorbed_effects_are_tested_as_dummies_are():
    scheme = {"draws": 50}
    absorbed = permuted(table(), "x", None, scheme, formula="y ~ x + z", absorb=["site"])
    dummies = permuted(table(), "x", None, scheme, formula="y ~ x + z + site")
    assert absorbed.tables["draws"]()["x"].tolist() == pytest.approx(dummies.tables["draws"]()["x"].tolist())


@pytest.mark.parametrize("target", ["y", "label"])
def test_what_one_term_alone_moves_has_that_terms_p_value(target, tmp_path):
    statistics = {"percent": '100 * (exp(coef("x")) - 1)', "gap": 'at("high") - at("low")', "other": 'coef("z")'}
    at = {"low": {"x": 0}, "high": {"x": 1}, "curve": {"x": [0, 1, 2]}}
    data, resampling = {"formula": f"{target} ~ x + z"}, {"name": "permutation", "column": "x", "draws": 199}
    config = QUIET | {"data": data, "resampling": resampling, "effects": True, "at": at, "statistics": statistics}
    frame = table().assign(x=lambda rows: rows.x + 9 * rows.w)
    result = rp.run(config, data=frame, out=tmp_path / "out" if target == "label" else None).runs[0]
    tested = {row.term: row.p_value for row in result.estimates if row.p_value}
    terms = ["x", "effect(x)", "percent", "gap", *["exp(x)"] * (target == "label")]
    assert tested == dict.fromkeys(terms, p_values(frame, "x", scheme={"draws": 199}, **data)["x"])
    assert warned(result, "No p-value for other")


def test_a_sum_of_terms_is_tested_as_the_same_term_of_a_recoded_model():
    frame, few = table().assign(arm=lambda rows: 1.0 * (rows.w > 1.5)), {"draws": 199}
    effect = p_values(frame, "arm", None, few, {"effects": True}, formula="y ~ arm * z")["effect(arm)"]
    assert effect == p_values(frame.assign(z=frame.z - frame.z.mean()), "arm", None, few, formula="y ~ arm * z")["arm"]
    gap = p_values(frame, "kind", {"gap": 'coef("kind[T.c]") - coef("kind[T.b]")'}, few, formula="y ~ kind")["gap"]
    assert gap == p_values(frame, "kind", None, few, formula="y ~ kind", reference={"kind": "b"})["kind[T.c]"]


def test_shuffled_residuals_are_not_held_to_the_columns_few_arrangements():
    result = permuted(SMALL[:6], "arm", formula="y ~ arm + x")
    assert by_term(result)["arm[T.B]"].draws == 720
    assert not warned(result, "arrangements")


@pytest.mark.parametrize("heavier_by", ["exposure", "size"])
def test_an_arm_of_heavier_units_keeps_the_size(heavier_by):
    rng, arm, rejected = np.random.default_rng(0), np.arange(60) % 2, 0
    units = pd.DataFrame({"unit": range(60), "arm": arm, "years": 1 + 19 * arm})
    for _ in range(100):
        if heavier_by == "exposure":
            frame, roles = units.assign(y=rng.poisson(3 * units.years)), {"exposure": "years"}
        else:
            rows = units.loc[units.index.repeat(units.years)]
            frame, roles = rows.assign(y=rng.normal(size=len(rows))), {"group": "unit"}
        rejected += p_values(frame, "arm", None, {"draws": 99}, formula="y ~ arm", **roles)["arm"] <= 0.1
    assert stats.binomtest(rejected, 100, 0.1).pvalue > 0.01
