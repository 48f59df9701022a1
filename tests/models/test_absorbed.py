"""Absorbed effects, against the same model with dummies."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FOLDS, by_term, column, config, predictions, run, warned

import resample_pipeline as rp
from resample_pipeline.models.numerics import fixed_effects
from resample_pipeline.models.numerics.fixed_effects import FixedEffects
from resample_pipeline.models.regression import absorbed

DUMMIES = "y ~ x + z + C(firm) + C(year)"


def panel(firms=24, years=6, seed=0):
    """Unbalanced, with two firms of one row."""
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(firms * years), years)
    x, z, noise = rng.normal(size=(3, len(firm)))
    effect = 3 * rng.normal(size=firms)[firm] + rng.normal(size=years)[year]
    frame = pd.DataFrame({"firm": firm, "year": 2000 + year, "state": firm % 8, "x": x + effect / 2, "z": z})
    frame = frame.assign(y=frame.x - z + effect + noise, w=rng.uniform(0.5, 2, len(x)))
    frame = frame[np.where(firm < 2, year == 0, rng.random(len(x)) < 0.8)].sample(frac=1, random_state=seed)
    return frame.assign(fold=np.arange(len(frame)) % 4).reset_index(drop=True)


PANEL = panel()


def both(resampling=FOLDS, model="linear", frame=PANEL, roles=(), **sections):
    """The runs with absorbed effects, and with dummies."""
    models = [{"formula": "y ~ x + z", "absorb": ["firm", "year"]}, {"formula": DUMMIES}]
    return [run(frame, model, resampling, data=data | dict(roles), **sections) for data in models]


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.lists(st.integers(1, 12), min_size=1, max_size=3), st.booleans())
def test_the_effects_project_as_their_dummies_do(seed, sizes, is_weighted):
    rng = np.random.default_rng(seed)
    codes, values = [rng.integers(size, size=25) for size in sizes], rng.normal(size=(2, 25))
    weights = rng.uniform(0.2, 3, 25) if is_weighted else np.ones(25)
    dummies = np.hstack([np.eye(size)[factor] for factor, size in zip(codes, sizes, strict=True)])
    hat = dummies @ np.linalg.pinv(dummies * np.sqrt(weights)[:, None], 1e-10) * np.sqrt(weights)
    effects = FixedEffects(codes, sizes, weights if is_weighted else None)
    assert effects.fitted(values) == pytest.approx(values @ hat.T, abs=1e-8)
    assert effects.leverages == pytest.approx(np.diag(hat), abs=1e-8)
    assert effects.rank == np.linalg.matrix_rank(dummies)


@pytest.mark.parametrize("most_factored", [1500, 10])
def test_large_sparse_factors_that_fall_into_two_parts(most_factored, monkeypatch):
    monkeypatch.setattr(fixed_effects, "MOST_FACTORED", most_factored)
    rng = np.random.default_rng(0)
    worker = rng.integers(400, size=1200)
    firm, values = rng.integers(100, size=1200) + 100 * (worker % 2), rng.normal(size=(1, 1200))
    dummies = np.hstack([np.eye(400)[worker], np.eye(200)[firm]])
    solution, _, rank, _ = np.linalg.lstsq(dummies, values[0], 1e-10)
    effects = FixedEffects([worker, firm], [400, 200], None)
    assert effects.fitted(values)[0] == pytest.approx(dummies @ solution, abs=1e-7)
    assert effects.rank == rank


def test_estimates_and_degrees_of_freedom_are_statsmodels():
    result, expected = both()[0], smf.ols(DUMMIES, PANEL).fit()
    assert list(by_term(result)) == ["x", "z"]
    for field, values in {"estimate": expected.params, "se_model": expected.bse, "p_model": expected.pvalues}.items():
        assert column(result.estimates, field) == pytest.approx(values[["x", "z"]].to_numpy(), rel=1e-8, abs=0)
    within = 1 - expected.ssr / smf.ols("y ~ C(firm) + C(year)", PANEL).fit().ssr
    fit = result.fits[0]
    assert [fit.r2, fit.r2_within, fit.sigma] == pytest.approx([expected.rsquared, within, expected.scale**0.5])
    assert result.data.absorbed == {"firm": 24, "year": 6}
    assert warned(result, "2 rows", "alone")


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(
    ("resampling", "model", "roles"),
    [
        (FOLDS, "linear", {"weights": "w"}),
        (FOLDS, {"name": "polynomial", "grid": {"degree": [1, 2]}}, {}),
        (FOLDS, {"name": "spline", "grid": {"df": [3]}}, {}),
        (FOLDS, {"name": "linear", "transform": "log1p"}, {"where": "y > 0"}),
        ("loocv", "linear", {"weights": "w"}),
        ("loocv", "linear", {"group": "state"}),
    ],
)
def test_held_out_predictions(resampling, model, roles, fast):
    swept, dummies = both(resampling, model, roles=roles, fast=fast)
    assert predictions(swept).to_numpy() == pytest.approx(predictions(dummies).to_numpy(), abs=1e-7)
    assert column(swept.curve, "train") == pytest.approx(column(dummies.curve, "train"))


@pytest.mark.parametrize(
    ("scheme", "roles"),
    [
        ({"kind": "pairs"}, {}),
        ({"kind": "pairs"}, {"group": "state", "weights": "w"}),
        ({"kind": "bayesian"}, {"group": "firm"}),
        ({"kind": "stationary", "length": 2}, {"time": "year"}),
        ({"kind": "wild"}, {}),
        ({"kind": "residual"}, {}),
        ({"kind": "parametric"}, {}),
    ],
)
@pytest.mark.parametrize("fast", [True, False])
def test_every_draw(scheme, roles, fast):
    at = {"high": {"x": 2}} if scheme["kind"] == "bayesian" else {}
    swept, dummies = both({"name": "bootstrap", "draws": 6} | scheme, roles=roles, fast=fast, at=at)
    draws = swept.tables["draws"]()
    assert draws.to_numpy() == pytest.approx(dummies.tables["draws"]()[list(draws)].to_numpy(), abs=1e-7)


@pytest.mark.parametrize(
    ("covariance", "roles"),
    [("hc1", {}), ("hc2", {"weights": "w"}), ("hc3", {}), ("cr3", {"group": "state", "weights": "w"})],
)
def test_sandwich_intervals(covariance, roles):
    scheme = {"name": "pseudo_bayes", "covariance": covariance, "draws": 50}
    swept, dummies = (by_term(result)["x"] for result in both(scheme, roles=roles, interval={"method": "t"}))
    assert [swept.ci_low, swept.ci_high] == pytest.approx([dummies.ci_low, dummies.ci_high], rel=1e-6)


def test_effects_nested_in_the_groups_cost_cr1_no_degrees_of_freedom():
    scheme = {"name": "pseudo_bayes", "covariance": "cr1", "draws": 50}
    x = by_term(both(scheme, roles={"group": "firm"}, interval={"method": "t"})[0])["x"]
    plain = smf.ols(DUMMIES, PANEL).fit(cov_type="cluster", cov_kwds={"groups": PANEL.firm, "use_correction": False})
    se = plain.bse["x"] * np.sqrt(24 / 23 * (len(PANEL) - 1) / (len(PANEL) - 2 - 6))
    assert x.ci_high - x.estimate == pytest.approx(2.0686576 * se)


@pytest.mark.parametrize("resampling", ["bootstrap", "pseudo_bayes", {"name": "bootstrap", "kind": "wild"}])
def test_one_treated_group_gets_no_standard_error(resampling):
    data = {"formula": "y ~ x + I((state == 3) * (year >= 2003))", "absorb": ["state", "year"], "group": "state"}
    x, treated = run(PANEL, "linear", resampling, data=data, interval={"method": "auto"}).estimates
    expected = smf.ols("y ~ x + I(1 * (state == 3) * (year >= 2003)) + C(state) + C(year)", PANEL).fit().params
    assert treated.estimate == pytest.approx(expected.iloc[-1])
    assert (treated.se, treated.p_value) == (None, None)
    assert x.p_value < 0.05


@pytest.mark.parametrize(("shuffled", "roles"), [("z", {}), ("treated", {"group": "firm"})])
def test_a_permutation_test_is_that_of_the_dummies(shuffled, roles):
    frame = PANEL.assign(treated=PANEL.firm % 2, z=PANEL.z.to_numpy()[::-1])
    formula, scheme = "y ~ x:treated + z", {"name": "permutation", "column": shuffled, "draws": 99}
    models = [{"formula": formula, "absorb": ["firm", "year"]}, {"formula": formula + " + C(firm) + C(year)"}]
    results = [run(frame, "linear", scheme, data=data | roles, interval={"method": "auto"}) for data in models]
    swept, dummies = (result.tables["draws"]()["z" if shuffled == "z" else "x:treated"] for result in results)
    assert swept.to_numpy() == pytest.approx(dummies.to_numpy())


def test_a_prediction_needs_draws_that_move_nested_effects():
    data = {"formula": "y ~ x", "absorb": "firm", "group": "firm"}
    with pytest.raises(rp.ResampleError, match="cannot measure a prediction"):
        run(PANEL, "linear", "pseudo_bayes", data=data, at={"a": {"x": 1}})


def test_a_binary_target_is_a_linear_probability_and_a_statistic_reads_an_absorbed_number():
    frame, statistics = PANEL.assign(y=1 * (PANEL.y > 0)), {"late": "mean(year > 2002)"}
    data, scheme = {"formula": "y ~ x", "absorb": "year"}, {"name": "bootstrap", "draws": 5}
    expected = [smf.ols("y ~ x + C(year)", frame).fit().params["x"], (frame.year > 2002).mean()]
    result = run(frame, None, scheme, data=data, statistics=statistics)
    assert column(result.estimates, "estimate") == pytest.approx(expected)


def test_forecasts_are_fed_back_as_with_dummies():
    frame, roles = panel(6, 20).query("firm > 1"), {"group": "firm", "time": "year"}
    models = [
        {"formula": "y ~ lag(y, 1)", "absorb": ["firm", "year"]},
        {"formula": "y ~ lag(y, 1) + C(firm) + C(year)"},
    ]
    scheme = {"name": "time_series", "horizon": 3}
    swept, dummies = (run(frame, "linear", scheme, data=data | roles) for data in models)
    assert column(swept.curve, "value") == pytest.approx(column(dummies.curve, "value"))


def test_a_column_that_the_effects_determine_is_dropped():
    result = run(PANEL, data={"formula": "y ~ state + x", "absorb": ["firm"]})
    expected = smf.ols("y ~ x + C(firm)", PANEL).fit()
    assert by_term(result)["state"].estimate is None
    assert by_term(result)["x"].se_model == pytest.approx(expected.bse["x"])
    assert warned(result, "absorbed effects", "state")


def test_an_exported_model_knows_the_effects(tmp_path):
    new = pd.concat([PANEL[:4], PANEL[:1].assign(firm=99)], ignore_index=True)
    results = rp.run(config() | {"data": {"formula": "y ~ x + z", "absorb": ["firm", "year"]}}, data=PANEL)
    rp.export(results, tmp_path / "model", data=PANEL)
    with pytest.warns(UserWarning, match="average effect"):
        predicted = rp.predict(tmp_path / "model", new)["prediction"].to_numpy()
    fit = smf.ols(DUMMIES, PANEL).fit()
    average = fit.predict(PANEL.assign(**new.iloc[0][["x", "z"]], year=new.year[0])).mean()
    assert predicted == pytest.approx([*fit.predict(new[:4]), average])


@pytest.mark.parametrize("resampling", [FOLDS, "loocv"])
def test_a_feature_of_many_levels_is_swept_out_with_the_same_numbers(resampling, monkeypatch):
    dummies = run(PANEL, "linear", resampling, formula=DUMMIES)
    monkeypatch.setattr(absorbed, "MANY_LEVELS", 10)
    monkeypatch.setattr(absorbed, "MANY_DUMMY_CELLS", 0)
    swept = run(PANEL, "linear", resampling, formula=DUMMIES)
    assert predictions(swept).to_numpy() == pytest.approx(predictions(dummies).to_numpy())
    assert list(by_term(swept)) == [term for term in by_term(dummies) if "firm" not in term and term != "Intercept"]
    assert column(swept.estimates, "se_model") == pytest.approx([by_term(dummies)[t].se_model for t in by_term(swept)])
    assert warned(swept, "firm", "24 levels")
    assert "C(firm)[T.5]" in by_term(run(PANEL, "linear", resampling, formula=DUMMIES, uncertainty="pseudo_bayes"))


@pytest.mark.parametrize(
    ("model", "sections", "message"),
    [
        ("ridge", {}, "data.absorb: ridge cannot"),
        ("poisson", {"data": {"formula": "w ~ x", "absorb": "firm"}}, "data.absorb: poisson cannot"),
        (None, {"data": {"absorb": "firm"}, "statistics": {"m": "mean(y)"}}, "data.absorb: this is part of a model"),
        ("linear", {"at": {"a": {"firm": 3}}}, "absorbed"),
        ("linear", {"data": {"formula": "y ~ x", "absorb": "y"}}, "is the target"),
        ("linear", {"data": {"formula": "y ~ x", "absorb": "z"}}, "no more rows than"),
    ],
)
def test_refusals(model, sections, message):
    with pytest.raises(rp.ResampleError, match=message):
        run(PANEL, model, "bootstrap", **{"data": {"formula": "y ~ x", "absorb": "firm"}} | sections)
