"""Average marginal effects, curves of points and moving points, against statsmodels, algebra and plain refits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsRegressor
from support import by_term, column, drawn_rows, run, table, warned

import resample_pipeline as rp

FRAME = table(150).assign(yes=lambda rows: (rows.label == "yes") * 1, flag=lambda rows: rows.day % 2)
MODEL = {"name": "pseudo_bayes", "covariance": "model", "draws": 200}
PAIRS = {"name": "bootstrap", "draws": 12}


def effects(model, resampling=MODEL, frame=FRAME, **sections):
    return by_term(run(frame, model, resampling, effects=True, interval={"method": "auto"}, **sections))


@pytest.mark.parametrize(
    ("model", "target", "oracle"), [("logistic", "yes", smf.logit), ("poisson", "count", smf.poisson)]
)
def test_effects_and_ratios_match_statsmodels(model, target, oracle):
    fit = oracle(formula := f"{target} ~ flag + x + z", FRAME).fit(disp=0)
    got, bounds = effects(model, formula=formula), np.exp(fit.conf_int())
    for term, wanted in fit.get_margeff(dummy=True).summary_frame().iterrows():
        effect, ratio = got[f"effect({term})"], got[f"exp({term})"]
        assert [effect.estimate, effect.se_model, effect.p_value] == pytest.approx(
            wanted.iloc[[0, 1, 3]].tolist(), rel=1e-5
        )
        assert [ratio.estimate, ratio.ci_low, ratio.ci_high] == pytest.approx(
            [np.exp(fit.params[term]), *bounds.loc[term]]
        )
        assert ratio.p_value == pytest.approx(fit.pvalues[term])


def test_several_classes_match_statsmodels():
    frame = FRAME.assign(code=FRAME.trio.astype("category").cat.codes)
    wanted = smf.mnlogit("code ~ x + z", frame).fit(disp=0).get_margeff()
    got = effects("logistic", formula="trio ~ x + z")
    rows = [got[f"effect({label}: {term})"] for term in "xz" for label in "pqr"]
    assert column(rows, "estimate") == pytest.approx(wanted.margeff.ravel(), rel=1e-5)
    assert column(rows, "se_model") == pytest.approx(wanted.margeff_se.ravel(), rel=1e-4)


def test_effects_pass_through_interactions_powers_and_weights():
    formula = "y ~ x * kind + I(x ** 2) + np.log(w)"
    b = smf.wls(formula, FRAME, weights=FRAME.w).fit().params
    got = effects("linear", PAIRS, formula=formula.replace("np.", ""), weights="w")
    slopes = b.x + 2 * b["I(x ** 2)"] * FRAME.x + sum(b[f"x:kind[T.{k}]"] * (FRAME.kind == k) for k in "bc")
    wanted = [slopes, b["kind[T.c]"] + b["x:kind[T.c]"] * FRAME.x, b["np.log(w)"] / FRAME.w]
    values = [got[f"effect({term})"].estimate for term in ("x", "kind[T.c]", "w")]
    assert values == pytest.approx([np.average(each, weights=FRAME.w) for each in wanted], rel=1e-7)


@pytest.mark.parametrize("method", ["auto", "studentized", "bca"])
def test_a_straight_effect_is_its_coefficient(method):
    scheme = PAIRS | {"draws": 60}
    got = by_term(run(FRAME, "linear", scheme, formula="y ~ x + kind", group="site", effects=True, interval=method))
    for term in ("x", "kind[T.b]"):
        for name in ("estimate", "se", "ci_low", "p_value"):
            assert getattr(got[f"effect({term})"], name) == pytest.approx(getattr(got[term], name), rel=1e-6)


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        ("logistic", "label ~ ns(x, 3) * z"),
        ({"name": "spline", "grid": {"df": [3]}}, "y ~ x + z"),
        ({"name": "polynomial", "grid": {"degree": [3]}}, "y ~ x + z"),
        ("poisson", "count ~ x + z + offset(x / 2 + log(w))"),
        ({"name": "ridge", "grid": {"alpha": [1]}}, "y ~ x + z"),
        ({"name": "ridge", "grid": {"alpha": [1]}}, "y ~ x * z"),
        ({"name": "ridge", "grid": {"alpha": [0.1]}}, "label ~ x + z"),
        ("qda", "label ~ x + z"),
    ],
)
def test_an_effect_is_the_slope_between_two_near_points_in_every_draw(model, formula):
    at = {"up": {"x": "x + 1e-4"}, "down": {"x": "x - 1e-4"}}
    statistics = {"slope": '(at("up") - at("down")) / 2e-4', "twice": '2 * effect("x")'}
    result = run(FRAME, model, PAIRS, formula=formula, effects=True, at=at, statistics=statistics, interval="auto")
    got, draws = by_term(result), result.tables["draws"]().rename(columns=lambda name: name.partition(" (")[0])
    assert draws["effect(x)"].to_numpy() == pytest.approx(draws["slope"].to_numpy(), rel=1e-5)
    assert got["twice"].estimate / 2 == pytest.approx(got["slope"].estimate, rel=1e-5)
    assert column([got["effect(x)"]], "ci_low") == pytest.approx(
        column([got["slope"]], "ci_low"), rel=1e-4, nan_ok=True
    )


def test_any_family_has_effects_on_each_class():
    fit, got = (
        LinearDiscriminantAnalysis().fit(x := FRAME[["x", "z"]].to_numpy(), FRAME.trio),
        effects("lda", PAIRS, target="trio"),
    )
    wanted = (fit.predict_proba(x + np.array([1e-5, 0])) - fit.predict_proba(x - np.array([1e-5, 0]))).mean(
        axis=0
    ) / 2e-5
    assert [got[f"effect({label}: x)"].estimate for label in "pqr"] == pytest.approx(
        wanted, rel=0.03
    )  # n or n − 3 divides


def test_steps_are_crossed_by_a_wide_difference():
    x, half = FRAME[["x"]].to_numpy(), FRAME.x.std(ddof=0) / 2
    low, high, fit = (x - half).clip(x.min()), (x + half).clip(max=x.max()), KNeighborsRegressor(5).fit(x, FRAME.y)
    result = run(FRAME, {"name": "knn", "grid": {"k": [5]}}, PAIRS, features=["x"], effects=True)
    assert result.estimates[0].estimate == pytest.approx(
        np.mean((fit.predict(high) - fit.predict(low)) / (high - low).ravel())
    )
    assert warned(result, "steps along x")
    jump = effects("linear", formula="y ~ I(day > 5)")
    assert 0 < jump["effect(day)"].estimate / jump["I(day > 5)"].estimate < 0.2


def test_filled_values_do_not_dilute_an_effect():
    got = effects("linear", PAIRS, FRAME.assign(x=FRAME.x.mask(FRAME.day < 3)), missing="impute")
    assert got["effect(x)"].estimate == pytest.approx(got["x"].estimate)


def test_effects_follow_the_reference_and_the_exposure():
    data = {"formula": "count ~ kind + x", "exposure": "w", "reference": {"kind": "b"}}
    got = effects("poisson", data=data)
    fit = smf.glm("count ~ kind + x", FRAME, family=sm.families.Poisson(), exposure=FRAME.w).fit()
    a, b = (fit.predict(FRAME.assign(kind=level), exposure=FRAME.w).mean() for level in "ab")
    assert got["effect(kind[T.a])"].estimate == pytest.approx(a - b)
    assert [term for term in got if term.startswith("effect")] == [
        "effect(kind[T.a])",
        "effect(kind[T.c])",
        "effect(x)",
    ]


def test_a_null_model_may_stand_in_a_sweep_of_effects():
    assert list(effects("linear", formula="y ~ 1")) == ["Intercept"]


def test_an_aliased_feature_has_no_effect():
    assert effects("linear", frame=FRAME.assign(z=2 * FRAME.x))["effect(z)"].estimate is None


def test_lists_cross_into_points(tmp_path):
    at = {"by_x": {"x": "range(-1, 2)", "kind": ["a", "c"], "z": 9}}
    config = {"data": {"formula": "y ~ x * kind + z"}, "resampling": MODEL, "at": at, "tracking": "off"}
    result = rp.run(config | {"effects": True, "plots": ["predictions", "effects"]}, data=FRAME, out=tmp_path / "out")
    points = [row for row in result.runs[0].estimates if row.kind == "prediction"]
    grid = {"x": [-1, -1, 0, 0, 1, 1], "kind": list("acacac"), "z": [9] * 6}
    wanted = smf.ols("y ~ x * kind + z", FRAME).fit().get_prediction(pd.DataFrame(grid))
    assert [row.term for row in points[:2]] == ["by_x[x=-1, kind=a]", "by_x[x=-1, kind=c]"]
    assert np.transpose([column(points, "ci_low"), column(points, "ci_high")]) == pytest.approx(wanted.conf_int())
    assert {path.name for path in (tmp_path / "out").glob("*.png")} == {"predictions.png", "effects.png"}


@pytest.mark.parametrize("roles", [{}, {"group": "site", "weights": "w"}])
@pytest.mark.parametrize("point", [{"x": "mean(x)"}, {"x": "mean(x)", "z": "mean(z)"}])
def test_a_line_at_the_mean_is_the_mean_in_every_draw(point, roles):
    result = run(FRAME, "linear", PAIRS, at={"centre": point}, statistics={"m": "mean(y)"}, interval="auto", **roles)
    draws, got = result.tables["draws"](), by_term(result)
    assert draws["centre"].to_numpy() == pytest.approx(draws["m"].to_numpy())
    assert got["centre"].interval == "t"
    assert got["centre"].ci_high - got["centre"].ci_low == pytest.approx(got["m"].ci_high - got["m"].ci_low, rel=0.1)


@pytest.mark.parametrize(
    "model", ["poisson", {"name": "knn", "grid": {"k": [150]}}, {"name": "ridge", "grid": {"alpha": [1e-9]}}]
)
def test_a_point_takes_each_draws_own_summary(model):
    at = {"p": {"x": 'median(x, kind == "a") + z / 10'}}
    drawn = run(FRAME, model, PAIRS, target="count", at=at).tables["draws"]().iloc[:3, -1]
    for value, places in zip(drawn, drawn_rows(FRAME, PAIRS), strict=False):
        rows = FRAME.iloc[places]
        fixed = {"p": {"x": f"{rows.x[rows.kind == 'a'].median()} + z / 10"}}
        data = {"target": "count", "features": ["x", "z"], "copies": "keep"}
        assert value == pytest.approx(
            run(rows, model, PAIRS | {"draws": 2}, data=data, at=fixed).estimates[-1].estimate
        )


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"at": {"c": {"x": {"a": 1}}}}, r"^at\.c\.x: should be true or false, or a number, or text, or a list, but"),
        ({"at": {"c": {"x": [1, [2]]}}}, r"^at\.c\.x: should be true or false, or a number, or text, but is \[2\]"),
        ({"at": {"c": {"x": []}}}, r"^at\.c\.x: the list is empty"),
        ({"at": {"c": {"x": "range(100)", "z": "range(100)"}}}, r"^at\.c: the lists cross into 10,000 points"),
        ({"at": {"c": {"kind": ["a", "d"]}}, "features": ["kind"]}, r'^at\.c\.kind: no level "d"'),
        ({"effects": "all"}, "^effects: should be true or false, but is 'all'"),
        ({"statistics": {"s": 'effect("x")'}}, "Set effects=true"),
        ({"statistics": {"s": 'effect("q")'}, "effects": True}, "Its terms are: x, z"),
    ],
)
def test_refusals(sections, message):
    with pytest.raises(rp.ResampleError, match=message):
        run(FRAME, "linear", PAIRS, **sections)


def test_a_level_of_one_row_costs_only_its_own_effect_and_points_their_intervals():
    frame = FRAME.assign(kind=FRAME.kind.mask(FRAME.index == FRAME["count"].idxmax(), "rare"))
    at = {"mean": {"x": 1}, "usual": {"kind": "a"}, "rare": {"kind": "rare"}}
    got = effects("poisson", PAIRS | {"draws": 30}, frame, formula="count ~ x + kind", at=at)
    lacking = {term for term, row in got.items() if row.ci_low is None}
    assert lacking == {"kind[T.rare]", "effect(kind[T.rare])", "exp(kind[T.rare])", "rare"}


def test_a_dummy_for_each_group_leaves_other_effects_their_intervals():
    got = effects("poisson", PAIRS, formula="count ~ x + site", group="site")
    assert got["effect(x)"].ci_low < got["effect(x)"].estimate < got["effect(x)"].ci_high
    assert got["effect(site[T.s1])"].se is None


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 99), st.floats(-3, 3), st.floats(-1e3, 1e3))
def test_row_order_and_a_features_units_change_no_effect(seed, power, shift):
    moved = FRAME.sample(frac=1, random_state=seed).assign(x=lambda rows: (rows.x + shift) * 10**power)
    before, after = (effects("logistic", frame=rows, formula="yes ~ x * z")["effect(x)"] for rows in (FRAME, moved))
    assert [after.estimate * 10**power, after.p_value] == pytest.approx([before.estimate, before.p_value], rel=1e-4)


def test_absorbed_effects_give_the_effects_and_points_of_dummies():
    at = {"c": {"x": ["mean(x)", 1]}}
    absorbed = effects("linear", PAIRS, data={"formula": "y ~ x * z", "absorb": ["site", "day"]}, at=at)
    dummies = effects("linear", PAIRS, formula="y ~ x * z + site + C(day)", at=at)
    for term in ("effect(x)", "effect(z)", "c[x=mean(x)]", "c[x=1]"):
        got, wanted = ([rows[term].estimate, rows[term].se] for rows in (absorbed, dummies))
        assert got == pytest.approx(wanted, rel=1e-5)
    assert absorbed["effect(x)"].ci_low == pytest.approx(dummies["effect(x)"].ci_low)
