"""Coefficients, `at` points and statistics, each draw against a plain computation on that draw's rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from support import QUIET, by_term, column, drawn_rows, run, table, warned

import resample_pipeline as rp

FRAME = table(64).assign(yes=lambda rows: 1 * (rows.label == "yes"))
FEW = {"name": "bootstrap", "draws": 6}
NO_MODEL = {"target": None, "features": None}
STATISTICS = {
    "mean(x) / mean(z)": lambda rows: rows.x.mean() / rows.z.mean(),
    "sum(x^2)": lambda rows: (rows.x**2).sum(),
    "var(z + 1e9)": lambda rows: (rows.z + 1e9 - 1e9).var(),
    "sd(log(z))": lambda rows: np.log(rows.z).std(),
    "cov(x, y)": lambda rows: rows.x.cov(rows.y),
    "cor(x, y)": lambda rows: rows.x.corr(rows.y),
    "median(y)": lambda rows: rows.y.median(),
    "quantile(y, 0.9)": lambda rows: rows.y.quantile(0.9),
    "quantile(count, 1) - quantile(count, 0)": lambda rows: np.ptp(rows["count"]),
    "max(x) - min(x)": lambda rows: np.ptp(rows.x),
    'mean(kind == "a")': lambda rows: (rows.kind == "a").mean(),
    "median(abs(x - median(x)))": lambda rows: (rows.x - rows.x.median()).abs().median(),
    "mean((x - mean(x))^3) / sd(x)^3": lambda rows: ((rows.x - rows.x.mean()) ** 3).mean() / rows.x.std() ** 3,
    "(var(y) - cov(x, y)) / var(x - y)": lambda rows: (rows.y.var() - rows.x.cov(rows.y)) / (rows.x - rows.y).var(),
}


def assert_draws(result, compute, frame=FRAME, names=slice(None), **roles):
    expected = [compute(frame.iloc[rows].reset_index()) for rows in drawn_rows(frame, FEW, **roles)]
    assert_allclose(result.tables["draws"]().to_numpy()[:, names], expected, rtol=1e-6, atol=1e-9)
    assert_allclose(column(result.estimates, "estimate")[names], compute(frame), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("roles", [{}, {"group": "site"}], ids=["rows", "groups"])
def test_expressions_are_pandas(roles):
    frame = FRAME[:61]
    result = run(frame, None, FEW, statistics={f"s{k}": text for k, text in enumerate(STATISTICS)}, **NO_MODEL | roles)
    assert_draws(result, lambda rows: [compute(rows) for compute in STATISTICS.values()], frame, **roles)


def test_a_python_function_meets_the_draws_of_an_expression():
    keys = {"statistics": {"text": "median(y)", "value": lambda rows: rows.y.median()}}
    draws = run(FRAME, None, FEW, **keys | NO_MODEL).tables["draws"]()
    assert_allclose(draws["value"], draws["text"])


def test_weights_act_in_statistics():
    def weighted(rows):
        return [np.average(rows.x, weights=rows.w), smf.wls("y ~ x", rows, weights=rows.w).fit().rsquared]

    result = run(FRAME, None, FEW, statistics={"m": "mean(x)", "r": "cor(x, y)^2"}, weights="w", **NO_MODEL)
    assert_draws(result, weighted)


def test_weighted_quantiles_lie_beside_numpys():
    frame, keys = table(2000).assign(w=lambda rows: np.exp(rows.x)), {"statistics": {"q": "quantile(x, 0.3)"}}
    estimate = run(frame, None, FEW, weights="w", **keys | NO_MODEL).estimates[0].estimate
    assert estimate == pytest.approx(np.quantile(frame.x, 0.3, weights=frame.w, method="inverted_cdf"), abs=0.005)


@pytest.mark.parametrize(
    ("model", "target", "make"),
    [("linear", "y", smf.ols), ("logistic", "yes", smf.logit), ("poisson", "count", smf.poisson)],
)
def test_coefficients_points_and_average_effects_are_statsmodels(model, target, make):
    def quantities(rows):
        fit = make(f"{target} ~ kind + x", rows).fit(**{} if model == "linear" else {"disp": 0})
        one = fit.predict(pd.DataFrame({"kind": ["b"], "x": [0.5]})).item()
        more, in_c = fit.predict(rows.assign(x=rows.x + 1)).mean(), fit.predict(rows.assign(kind="c")).mean()
        return [*fit.params, one, more, in_c, more - in_c, fit.params["x"] / (1 - fit.params["kind[T.b]"])]

    at = {"one": {"kind": "b", "x": 0.5}, "more": {"x": "x + 1"}, "in_c": {"kind": "c"}}
    statistics = {"effect": 'at("more") - at("in_c")', "ratio": 'coef("x") / (1 - coef("kind[T.b]"))'}
    assert_draws(
        run(FRAME, model, FEW, target=target, features=["kind", "x"], at=at, statistics=statistics), quantities
    )


def test_a_tree_is_refitted_to_each_draw():
    def averaged(rows):
        fit = DecisionTreeRegressor(max_leaf_nodes=3).fit(rows[["x"]], rows.y, rows.w)
        return [np.average(fit.predict(rows[["x"]] + 1), weights=rows.w)]

    model, at = {"name": "tree", "params": {"leaves": 3}}, {"more": {"x": "x + 1"}}
    assert_draws(run(FRAME, model, FEW, features=["x"], weights="w", at=at), averaged)


def test_ridge_is_standardised_within_each_draw():
    def slopes(rows):
        scaler = StandardScaler().fit(rows[["x", "z"]])
        return Ridge(9).fit(scaler.transform(rows[["x", "z"]]), rows.y).coef_ / scaler.scale_

    assert_draws(run(FRAME, {"name": "ridge", "params": {"alpha": 9}}, FEW), slopes, names=slice(1, None))


def test_a_formulas_scale_comes_once_from_all_rows():
    def fitted(rows):
        return np.polyfit((rows.z - FRAME.z.mean()) / FRAME.z.std(), rows.y, 1)[::-1]

    assert_draws(run(FRAME, "linear", FEW, formula="y ~ scale(z)"), fitted)


def test_the_classical_error_of_a_prediction_is_statsmodels():
    row = by_term(run(FRAME, "poisson", FEW, target="count", at={"usual": {"x": "mean(x)", "z": 12}}))["usual"]
    point = pd.DataFrame({"x": [FRAME.x.mean()], "z": [12]})
    oracle = smf.poisson("count ~ x + z", FRAME).fit(disp=0).get_prediction(point)
    assert_allclose([row.estimate, row.se_model], [oracle.predicted[0], oracle.se[0]], rtol=1e-6)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(
    ("level", "lost"), [("z", ["kind[T.z]"]), ("A", ["Intercept", "kind[T.a]", "kind[T.b]", "kind[T.c]"])]
)
def test_a_draw_that_lacks_a_level_loses_only_the_terms_that_need_it(level, lost, fast):
    frame, resampling = FRAME.assign(kind=FRAME.kind.mask(FRAME.index < 2, level)), FEW | {"draws": 40}
    result = run(frame, "linear", resampling, features=["x", "kind"], fast=fast)
    having = sum((rows < 2).any() for rows in drawn_rows(frame, resampling))
    assert having < 40
    assert {row.term: row.draws for row in result.estimates} == {
        t: having if t in lost else 40 for t in by_term(result)
    }
    assert warned(result, lost[0], "left out")


def test_a_separated_draw_is_counted_and_never_a_number():
    frame = pd.DataFrame({"x": [0] * 12 + [1] * 6, "y": [0, 1] * 6 + [0, 1, 1, 1, 1, 1]})
    resampling = FEW | {"draws": 100}
    result = run(frame, "logistic", resampling, features=["x"])
    is_full = [len(frame.iloc[rows].drop_duplicates()) == 4 for rows in drawn_rows(frame, resampling, features=["x"])]
    assert list(result.tables["draws"]().iloc[:, 1].notna()) == is_full


@pytest.mark.parametrize("statistic", ["1 / sum(x)", "1 / mean(x)", "1 / sd(x)", "cor(x, y)", "cov(x, y) / var(x)"])
def test_a_zero_denominator_is_counted_and_never_a_number(statistic):
    frame, resampling = FRAME[:10].assign(x=[0.3] + [0] * 9), FEW | {"draws": 100}
    (row,) = run(frame, None, resampling, statistics={"value": statistic}, **NO_MODEL).estimates
    assert row.draws == sum(0 in rows for rows in drawn_rows(frame, resampling))


def test_uncertainty_fills_the_estimates_of_the_selected_model():
    model = {"name": "polynomial", "grid": {"degree": [0, 1]}}
    both = run(FRAME, model, uncertainty=FEW)
    assert_allclose(column(both.estimates, "se"), column(run(FRAME, "linear", FEW).estimates, "se"))
    assert warned(both, "selected model as given")
    assert [row.se for row in run(FRAME, model).estimates] == [None] * 3


@pytest.mark.parametrize("statistic", ['1 / coef("x")', '1 / (at("treated") - at("control"))', "1 / cov(x, y)"])
def test_a_denominator_that_is_zero_but_for_rounding_is_never_a_number(statistic):
    frame = pd.DataFrame({"x": [0] * 6 + [1] * 6, "y": [0, 0, 0, 1, 1, 1, 0, 0, 1, 1, 1, 1]})
    keys = {"at": {"treated": {"x": 1}, "control": {"x": 0}}, "statistics": {"value": statistic}}
    resampling = FEW | {"draws": 200}
    drawn = [frame.iloc[rows].to_numpy().T for rows in drawn_rows(frame, resampling, features=["x"])]
    unequal = sum(12 * x @ y != x.sum() * y.sum() for x, y in drawn)  # in whole numbers, so exactly
    assert by_term(run(frame, "linear", resampling, features=["x"], **keys))["value"].draws == unequal < 200


@pytest.mark.parametrize(
    "model", ["linear", {"name": "ridge", "params": {"alpha": 1}}, {"name": "knn", "params": {"k": 1}}]
)
def test_a_point_on_a_level_that_a_draw_lacks_is_never_a_number(model):
    frame, resampling = FRAME.assign(kind=FRAME.kind.mask(FRAME.index < 2, "d")), FEW | {"draws": 40}
    result = run(frame, model, resampling, features=["x", "kind"], at={"rare": {"kind": "d", "x": 0}})
    having = sum((rows < 2).any() for rows in drawn_rows(frame, resampling))
    assert by_term(result)["rare"].draws == having < 40


def test_a_power_in_a_term_is_named_either_way():
    statistics = {"caret": 'coef("I(x^2)")', "stars": 'coef("I(x ** 2)")'}
    found = by_term(run(FRAME, "linear", FEW, formula="y ~ x + I(x**2)", statistics=statistics))
    expected = smf.ols("y ~ x + I(x**2)", FRAME).fit().params.iloc[-1]
    assert_allclose([found[name].estimate for name in statistics], expected)


def swept_formulas(frame, **sections):
    sweep = {"data.formula": ["y ~ x", "y ~ x + z"]}
    return rp.run(QUIET | {"resampling": FEW, "sweep": sweep} | sections, data=frame)


def test_a_swept_formula_goes_without_what_only_another_has():
    frame = FRAME.assign(z=FRAME.z.mask(FRAME.index < 3))
    at = {"low": {"x": 0}, "usual": {"z": "mean(z)"}}
    statistics = {"of_x": 'coef("x")', "of_z": 'coef("z") * sd(z)', "gap": 'at("usual") - at("low")'}
    results = swept_formulas(frame, at=at, statistics=statistics)
    short, long = ({row.term: row.estimate for row in one.estimates} for one in results.runs)
    intercept, slope = smf.ols("y ~ x", frame.dropna()).fit().params
    assert short == pytest.approx({"Intercept": intercept, "x": slope, "low": intercept, "of_x": slope})
    assert long["of_z"] == pytest.approx(smf.ols("y ~ x + z", frame).fit().params["z"] * frame.z.std())
    assert {"usual", "gap"} <= set(long)
    assert warned(results.runs[0], "at.usual, statistics.of_z, statistics.gap")
    assert rp.run(results.runs[0].config, data=frame).runs[0].estimates == results.runs[0].estimates


@pytest.mark.parametrize(
    ("sections", "refusal"),
    [({"statistics": {"s": 'coef("w")'}}, "names no term"), ({"at": {"a": {"w": 1}}}, '"w" is not a feature')],
)
def test_what_every_swept_formula_lacks_is_refused(sections, refusal):
    with pytest.raises(rp.ResampleError, match=refusal):
        swept_formulas(FRAME, **sections)
