import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from support import by_term, column, predictions, refits, run, table, warned

FRAME = table(80).assign(yes=lambda f: 1 * (f.label == "yes"), code=lambda f: f.trio.map("pqr".index))
GLMS = {"logistic": ("yes", sm.families.Binomial()), "poisson": ("count", sm.families.Poisson())}
FEW_DRAWS = {"name": "pseudo_bayes", "draws": 20}


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("model", GLMS)
def test_predictions_and_coefficients_are_statsmodels(model, weights):
    target, family = GLMS[model]

    def fit(rows):
        shares = rows.w / FRAME.w.mean() if weights else None
        return smf.glm(f"{target} ~ kind + x", rows, family=family, var_weights=shares).fit(tol=1e-12)

    result = run(FRAME, model, target=target, features=["kind", "x"], weights=weights)
    assert_allclose(predictions(result).squeeze(), refits(FRAME, lambda rows, held: fit(rows).predict(held)), rtol=1e-6)
    for name, expected in {"estimate": "params", "se_model": "bse", "p_model": "pvalues"}.items():
        is_withheld = weights and name != "estimate"  # the classical formula takes weights for precisions
        assert_allclose(
            column(result.estimates, name), np.nan if is_withheld else getattr(fit(FRAME), expected), rtol=1e-5
        )


def test_three_classes_are_statsmodels_multinomial_logit():
    def fit(rows):
        return smf.mnlogit("code ~ x + z", rows).fit(disp=0)

    result = run(FRAME, "logistic", target="trio")
    assert_allclose(predictions(result), refits(FRAME, lambda rows, held: fit(rows).predict(held)), rtol=1e-6)
    assert_allclose(column(result.estimates, "estimate"), fit(FRAME).params.T.to_numpy().ravel(), rtol=1e-6)
    assert_allclose(column(result.estimates, "se_model"), fit(FRAME).bse.T.to_numpy().ravel(), rtol=1e-6)


@pytest.mark.parametrize(("positive", "sign"), [(None, 1), ("no", -1)])
def test_a_slope_is_the_log_odds_ratio_of_the_positive_class(positive, sign):
    frame = pd.DataFrame({"x": [0] * 4 + [1] * 4, "y": ["no"] * 3 + ["yes"] * 4 + ["no"]})
    slope = by_term(run(frame, "logistic", FEW_DRAWS, features=["x"], positive=positive))["x"]
    assert (slope.estimate, slope.se_model) == pytest.approx((sign * np.log(9), np.sqrt(8 / 3)))


@pytest.mark.parametrize("scale", [1e-6, 1e9])
def test_the_unit_of_counts_moves_only_the_intercept(scale):
    plain, scaled = (run(FRAME.assign(y=FRAME["count"] * own), "poisson") for own in (1, scale))
    assert_allclose(predictions(scaled) / scale, predictions(plain), rtol=1e-6)


def test_separation_is_named_and_the_curve_stands():
    frame = FRAME.assign(dose=1.0 * (FRAME.yes * (FRAME.index % 3 == 0)))
    result = run(frame, "logistic", target="yes", features=["x", "dose"])
    (sentence,) = (own for own in result.warnings if "eparation" in own)
    assert "by dose:" in sentence
    assert predictions(result)[frame.dose == 1].min().item() > 0.999

    def fitted(rows, held):
        return smf.logit("yes ~ x", rows[rows.dose == 0]).fit(disp=0).predict(held)

    rest = frame.dose == 0
    assert_allclose(predictions(result).squeeze()[rest], refits(frame, fitted)[rest], rtol=1e-5)


def test_a_strong_effect_is_not_taken_for_separation():
    x = np.linspace(-1, 1, 200)
    frame = pd.DataFrame({"x": x, "y": 1 * (x > 0)})
    frame.loc[[98, 101], "y"] = [1, 0]
    slope = by_term(run(frame, "logistic", FEW_DRAWS, features=["x"]))["x"].estimate
    assert slope == pytest.approx(smf.logit("y ~ x", frame).fit(disp=0, maxiter=100).params["x"], rel=1e-5)


@pytest.mark.parametrize("model", ["baseline", "logistic", "lda", "knn", "tree", "forest", "boosting"])
def test_a_class_that_training_lacks_has_probability_0(model):
    frame = FRAME.assign(label=FRAME.label.mask(FRAME.index == 0, "odd"))
    grid = {"trees": [2]} if model in ("forest", "boosting") else {}
    result = run(frame, {"name": model, "grid": grid}, target="label")
    held_out = predictions(result)
    assert (held_out.filter(like="p_odd")[frame.fold == 0] == 0).all(axis=None)
    assert_allclose(held_out.sum(axis=1), held_out.shape[1] / 3)
    assert warned(result, "1 held-out", "class")


def test_a_training_set_of_one_class_does_not_sink_a_nested_assessment():
    frame = FRAME.assign(yes=1 * FRAME.index.isin([0, 4, 8]))  # all in one fold
    model, keys = {"name": "logistic", "grid": {"degree": [0, 1]}}, {"assessment": {"method": "nested"}}
    fast, plain = (run(frame, model, target="yes", fast=fast, **keys) for fast in (True, False))
    assert fast.assessment.value == pytest.approx(plain.assessment.value)


def test_a_far_outlier_is_not_taken_for_separation():
    frame = FRAME.copy()
    frame.loc[3, ["x", "yes"]] = [9_999_999, 1]
    result = run(frame, "logistic", FEW_DRAWS | {"covariance": "model"}, target="yes", features=["x"])
    assert_allclose(
        column(result.estimates, "estimate"), smf.logit("yes ~ x", frame.drop(3)).fit(disp=0).params, rtol=1e-5
    )


@pytest.mark.parametrize(("rows", "classes"), [(3000, 2), (120, 3)])
def test_no_distance_of_an_outlier_passes_for_separation(rows, classes):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, 2))
    y = (np.outer(x[:, 0], range(classes)) + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    frame = pd.DataFrame({"x": x[:, 0], "z": x[:, 1], "y": np.array(list("abc"))[y], "fold": np.arange(rows) % 4})
    far = int(np.argmax(y == classes - 1))
    others = frame.assign(code=y).drop(far)
    is_held = others.fold == (frame.fold[far] + 1) % 4
    held, fit = others[is_held], smf.mnlogit("code ~ x + z", others[~is_held]).fit(disp=0, tol=1e-12)
    for distance in 10 ** np.arange(4, 8, 0.25):
        result = run(frame.assign(x=frame.x.mask(frame.index == far, distance)), "logistic")
        found = predictions(result).select_dtypes(float).loc[held.index]
        assert_allclose(found.iloc[:, -1], fit.predict(held).iloc[:, -1], atol=1e-6)
        assert not warned(result, "separation")


@pytest.mark.parametrize("outlier", [0.0, 40.0])
@pytest.mark.parametrize("family", ["logistic", "poisson"])
def test_leaving_one_of_many_rows_out_is_the_refit_by_statsmodels(family, outlier):
    frame = table(6000).assign(x=lambda f: f.x.mask(f.index == 3, outlier))
    target, y = ("label", 1.0 * (frame.label == "yes")) if family == "logistic" else ("count", frame["count"])
    ours = predictions(run(frame, family, "loocv", target=target, weights="w")).iloc[:, 0]
    x, kind = sm.add_constant(frame[["x", "z"]]), sm.families.Binomial if family == "logistic" else sm.families.Poisson
    for row in {0, 1, 2, 3, frame.z.idxmax(), frame.x.idxmin(), frame.w.idxmax()}:
        fit = sm.GLM(y.drop(row), x.drop(row), kind(), var_weights=frame.w.drop(row)).fit(tol=1e-12)
        assert ours[row] == pytest.approx(fit.predict(x.loc[[row]])[row], rel=1e-6)


def many_classes(spread):
    rng = np.random.default_rng(0)
    y = np.arange(1200) % 40
    x = rng.normal(size=(1200, 8)) + spread * rng.normal(size=(40, 8))[y]
    return pd.DataFrame(x).add_prefix("x").assign(y=[f"c{k:02}" for k in y], fold=np.arange(1200) // 600), x


def test_many_classes_have_scikit_learns_fit():
    frame, x = many_classes(0.2)

    def fitted(training, held):
        fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(x[training.index], training.y)
        return fit.predict_proba(x[held.index])

    result = run(frame, "logistic", features=list(frame)[:8])
    assert_allclose(predictions(result).select_dtypes(float), refits(frame, fitted), atol=2e-5)
    assert not warned(result, "separation")


def test_separation_among_many_classes_is_warned_of():
    frame, _ = many_classes(3)
    result = run(frame, "logistic", features=list(frame)[:8])
    assert warned(result, "separation")
    assert result.curve[0].value < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_a_steep_separation_has_one_answer_whatever_the_names(seed):
    """Four series of each country, on scales that differ by many orders."""
    rng, place = np.random.default_rng(seed), np.arange(160)
    sizes = rng.lognormal(0, 3, 40).repeat(4) * (1 + 0.3 * (place % 4 == 1))
    levels = np.where(place % 2, sizes, 1e-3 * rng.normal(size=160))
    frame = pd.DataFrame(levels[:, None] * (1 + 0.02 * rng.normal(size=(160, 8)).cumsum(axis=1))).add_prefix("x")
    features = [*frame, "country"]
    frame = frame.assign(country=np.char.add("c", (place // 4).astype(str)), fold=rng.permutation(160) % 4)
    first = run(frame.assign(y=np.array(list("abcd"))[place % 4]), "logistic", features=features)
    second = run(frame.assign(y=np.array(list("zyxw"))[place % 4]), "logistic", features=features[::-1])
    assert warned(first, "separation")
    chances = [predictions(result).select_dtypes(float).to_numpy() for result in (first, second)]
    assert_allclose(chances[0], chances[1][:, ::-1], atol=1e-6)
