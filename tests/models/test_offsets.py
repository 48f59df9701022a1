"""data.exposure and offset(), against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from support import FOLDS, by_term, column, config, drawn_rows, predictions, refits, run, table, warned

import resample_pipeline as rp

FRAME = table(80).assign(yes=lambda rows: (rows.label == "yes") * 1)
CASES = {
    "poisson": ("count", sm.families.Poisson()),
    "logistic": ("yes", sm.families.Binomial()),
    "linear": ("y", sm.families.Gaussian()),
}
EXPOSED = {"data": {"formula": "count ~ x", "exposure": "w"}}


def glm(model, rows=FRAME):
    target, family = CASES[model]
    return smf.glm(f"{target} ~ x", rows, family=family, offset=np.log(rows.w)).fit(tol=1e-12)


def offset_run(model, resampling=FOLDS, frame=FRAME, **sections):
    return run(frame, model, resampling, formula=f"{CASES[model][0]} ~ x + offset(log(w))", **sections)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("model", CASES)
def test_held_out_predictions_and_coefficients(model, fast):
    result = offset_run(model, fast=fast)
    expected = refits(FRAME, lambda training, new: glm(model, training).predict(new, offset=np.log(new.w)))
    assert predictions(result).sort_index().iloc[:, -1].to_numpy() == pytest.approx(expected, rel=1e-6)
    assert column(result.estimates, "estimate") == pytest.approx(glm(model).params.to_numpy(), rel=1e-6)
    assert column(result.estimates, "se_model") == pytest.approx(glm(model).bse.to_numpy(), rel=1e-5)


@pytest.mark.parametrize(("model", "rows"), [("linear", 80), ("poisson", 80), ("poisson", 2100)])
def test_leaving_one_out(model, rows):
    frame = table(rows)
    expected = glm(model, frame[1:]).predict(frame[:1], offset=np.log(frame.w[:1]))
    assert predictions(offset_run(model, "loocv", frame)).loc[0].item() == pytest.approx(expected.item(), rel=1e-6)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("model", ["poisson", "linear"])
def test_each_draw_is_a_refit(model, fast):
    scheme = {"name": "bootstrap", "draws": 4}
    expected = [glm(model, FRAME.iloc[rows].reset_index()).params["x"] for rows in drawn_rows(FRAME, scheme)]
    assert offset_run(model, scheme, fast=fast).tables["draws"]()["x"].tolist() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "kind"), [("poisson", "parametric"), ("linear", "parametric"), ("linear", "residual"), ("linear", "wild")]
)
def test_draws_around_the_fit_are_centred_on_it(model, kind):
    intercept = by_term(offset_run(model, {"name": "bootstrap", "kind": kind, "draws": 500}))["Intercept"]
    assert abs(intercept.bias) < 0.2 * intercept.se


@pytest.mark.parametrize("model", ["mixed", "spline"])
def test_an_offset_of_least_squares_comes_off_the_target(model):
    offset, moved = (run(FRAME, model, "loocv", formula=f, group="site") for f in ("y ~ x + offset(z)", "I(y - z) ~ x"))
    assert column(offset.curve, "value") == pytest.approx(column(moved.curve, "value"))
    assert column(offset.estimates, "estimate") == pytest.approx(column(moved.estimates, "estimate"))


def test_an_exposure_makes_a_rate_model_whose_points_keep_or_set_it():
    at = {"rate": {"x": 0, "w": 1}, "count": {"x": 0}}
    terms = by_term(run(FRAME, None, "pseudo_bayes", at=at, **EXPOSED))
    rate = np.exp(glm("poisson").params["Intercept"])
    assert [terms["rate"].estimate, terms["count"].estimate] == pytest.approx([rate, rate * FRAME.w.mean()])


def test_an_exported_model_reads_the_exposure_and_never_fills_it(tmp_path):
    results = rp.run(config("poisson") | {"data": EXPOSED["data"] | {"missing": "impute"}}, data=FRAME)
    rp.export(results, tmp_path / "model", data=FRAME)
    new = FRAME[:3].assign(w=[1, 10, np.nan])
    with pytest.warns(UserWarning, match="no prediction"):
        predicted = rp.predict(tmp_path / "model", new)["prediction"].to_numpy()
    assert predicted == pytest.approx(glm("poisson").predict(new, offset=np.log(new.w)).to_numpy(), nan_ok=True)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        ("linear", {"formula": "count ~ x", "exposure": "w"}, "data.exposure: linear cannot"),
        ("forest", {"formula": "count ~ x + offset(w)"}, "forest cannot"),
        ("poisson", {"formula": "count ~ x", "exposure": "day"}, "above 0"),
        ("poisson", {"formula": "count ~ x * offset(w)"}, "Add it alone"),
        ("poisson", {"formula": "count ~ x + offset(kind)"}, "an offset is a number"),
        ("poisson", {"formula": "count ~ x + offset(log(w))", "exposure": "w"}, "count twice"),
        ("poisson", {"formula": "count ~ x + offset(z)", "exposure": "w"}, "count twice"),
        ("logistic", {"formula": "trio ~ x + offset(w)"}, "two classes"),
    ],
)
def test_refusals(model, data, message):
    with pytest.raises(rp.ResampleError, match=message):
        run(FRAME, model, data=data)


@pytest.mark.parametrize(("target", "offset"), [("count", ""), ("yes", ""), ("count", "+ offset(log(w))")])
def test_the_baseline_is_the_overall_rate(target, offset):
    result = run(FRAME, "baseline", data={"formula": f"{target} ~ x {offset}", "exposure": None if offset else "w"})
    expected = refits(FRAME, lambda training, new: new.w * training[target].sum() / training.w.sum())
    assert predictions(result).sort_index().iloc[:, -1].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("keys", [EXPOSED, {"data": {"formula": "count ~ x + offset(log(w))"}}])
def test_an_exposure_alone_does_not_beat_the_baseline(keys):
    result = run(FRAME.assign(count=(20 * FRAME.w).round(), w=(20 * FRAME.w).round() + 1), "poisson", **keys)
    assert warned(result, "does not beat baseline")
