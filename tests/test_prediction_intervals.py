"""Intervals for new rows, and models of a transformed target."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from support import FAMILIES, FOLDS, QUIET, by_term, config, predictions, refits, run, table

import resample_pipeline as rp

LOG = {"name": "linear", "transform": "log"}


def fit(frame, model="linear", **sections):
    data = {"target": "y"} | sections.pop("data", {})
    return rp.fit(rp.run(QUIET | {"data": data, "model": model} | sections, data=frame), data=frame)


def holds(model, new):
    predicted = model.predict(new)
    return new.y.between(predicted.prediction_low, predicted.prediction_high)


def rows(count, noise, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(count, 2)), columns=["a", "b"])
    return frame.assign(y=frame.a + noise(frame, rng))


def normal(frame, rng):
    return rng.normal(size=len(frame))


@pytest.mark.parametrize("keys", [{}, {"resampling": "bootstrap"}, {"interval": {"level": 0.8}}])
def test_even_normal_noise_gives_statsmodels_interval(keys):
    frame, new = rows(8000, normal), rows(5, normal, seed=1)
    alpha = 1 - keys.get("interval", {"level": 0.95})["level"]
    expected = smf.ols("y ~ a + b", frame).fit().get_prediction(new).conf_int(obs=True, alpha=alpha)
    assert_allclose(fit(frame, **keys).predict(new)[["prediction_low", "prediction_high"]], expected, atol=0.1)


def test_each_tail_holds_its_share_of_skewed_noise():
    frame, new = (rows(20_000, lambda frame, rng: rng.exponential(size=len(frame)), seed) for seed in (0, 1))
    predicted = fit(frame).predict(new)
    assert_allclose(
        [np.mean(new.y < predicted.prediction_low), np.mean(new.y > predicted.prediction_high)], 0.025, atol=0.006
    )


def test_the_width_follows_a_feature_that_leaves_the_mean_alone():
    frame, new = (rows(5000, lambda frame, rng: np.exp(frame.b / 2) * normal(frame, rng), seed) for seed in (0, 1))
    assert_allclose(holds(fit(frame), new).groupby(pd.qcut(new.b, 4), observed=True).mean(), 0.95, atol=0.025)


def test_names_of_levels_change_no_interval():
    frame = rows(600, lambda frame, rng: (1 + frame.index % 3) * normal(frame, rng))
    named = [frame.assign(kind=np.array(list(names))[frame.index % 3]) for names in ("pqr", "rpq")]
    first, second = (fit(each).predict(each[:3]) for each in named)
    assert_allclose(first, second)
    assert (first.prediction_high - first.prediction_low).is_monotonic_increasing


def test_few_groups_still_hold_new_ones():
    def draw(groups, rng):
        group = np.repeat(np.arange(groups), 10)
        return pd.DataFrame({"g": group, "a": rng.normal(size=len(group)), "y": rng.normal(size=groups)[group]})

    rng = np.random.default_rng(0)
    shares = [holds(fit(draw(10, rng), data={"group": "g"}), draw(100, rng)).mean() for _ in range(60)]
    assert 0.92 < np.mean(shares) < 0.98


@pytest.mark.parametrize("model", ["baseline", "linear"])
def test_leaving_one_row_out_does_not_give_its_error_away(model):
    """With no signal, such a prediction is low exactly where its row is high."""
    frame, new = (rows(count, lambda frame, rng: normal(frame, rng) - frame.a, count) for count in (1000, 5000))
    assert holds(fit(frame, model, resampling="loocv"), new).mean() == pytest.approx(0.95, abs=0.02)


def test_an_ensemble_has_intervals_and_can_be_pickled():
    frame, new = rows(1000, normal), rows(5000, normal, seed=1)
    model = fit(frame, sweep={"model": ["linear", "knn"]}, ensemble="ebma")
    assert holds(pickle.loads(pickle.dumps(model)), new).mean() == pytest.approx(0.95, abs=0.02)


def test_too_few_errors_give_no_interval():
    with pytest.warns(UserWarning, match="too few for 95%"):
        model = fit(rows(38, normal))
    assert model.predict(rows(3, normal)).isna().sum().tolist() == [0, 3, 3]
    assert fit(rows(39, normal)).predict(rows(3, normal)).notna().all(axis=None)


def test_the_estimator_inside_can_be_reached():
    frame = rows(100, normal).assign(y=lambda frame: np.exp(frame.y))
    assert len(fit(frame, {"name": "forest", "params": {"trees": 3}, "transform": "log"}).estimator.estimators_) == 3
    assert fit(frame, {"name": "sklearn", "estimator": "sklearn.linear_model.Ridge"}).estimator[-1].coef_.shape == (2,)


PRICES = table(90).assign(y=lambda frame: np.exp(frame.y / 3))


@pytest.mark.parametrize(("transform", "shift"), [("log", 0), ("log1p", 1)])
def test_a_transform_is_a_smeared_fit_in_each_split(transform, shift):
    def smeared(training, held_out):
        line = smf.ols(f"np.log(y + {shift}) ~ x + z", training).fit()
        return np.exp(line.predict(held_out)) * np.exp(line.resid).mean() - shift

    result, expected = run(PRICES, LOG | {"transform": transform}), refits(PRICES, smeared)
    assert_allclose(predictions(result).squeeze(), expected)
    assert result.curve[0].value == pytest.approx(np.mean((expected - PRICES.y) ** 2))


@pytest.mark.parametrize("family", [name for name, (target, _) in FAMILIES.items() if target == "y"])
def test_every_family_of_numbers_takes_a_transform(family):
    model = FAMILIES[family][1] | {"transform": "log"}
    fast, plain = (run(PRICES, model, FOLDS | {"unit": "row"}, group="site", fast=fast) for fast in (True, False))
    assert_allclose(predictions(fast), predictions(plain), rtol=1e-4)
    assert (predictions(fast) > 0).all(axis=None)


def test_a_new_group_takes_the_mean_over_groups():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(500), 6)
    frame = pd.DataFrame({"g": group, "a": rng.normal(size=3000)})
    frame["y"] = np.exp(0.7 * rng.normal(size=500)[group] + 0.3 * rng.normal(size=3000))
    with pytest.warns(UserWarning, match="in no g"):
        predicted = fit(frame, LOG | {"name": "mixed"}, data={"group": "g"}).predict(pd.DataFrame({"a": [0.0]}))
    assert predicted.prediction[0] == pytest.approx(frame.y.mean(), rel=0.02)


def test_a_log_model_has_the_interval_of_the_log_far_from_its_rows():
    frame, new = rows(4000, normal).assign(y=lambda frame: np.exp(frame.y)), pd.DataFrame({"a": [-4, 0, 4], "b": 0})
    expected = np.exp(smf.ols("np.log(y) ~ a + b", frame).fit().get_prediction(new).conf_int(obs=True))
    assert_allclose(fit(frame, LOG).predict(new)[["prediction_low", "prediction_high"]], expected, rtol=0.2)


def test_log1p_predicts_no_negative_count():
    frame = rows(500, normal).assign(y=lambda frame: np.random.default_rng(0).poisson(np.exp(frame.a)))
    predicted = fit(frame, LOG | {"transform": "log1p"}).predict(pd.DataFrame({"a": [-4], "b": 0})).iloc[0]
    assert 0 == predicted.prediction_low == predicted.prediction < predicted.prediction_high


def test_coefficients_are_on_the_log_scale():
    terms, line = by_term(run(PRICES, LOG, "bootstrap")), smf.ols("np.log(y) ~ x + z", PRICES).fit(cov_type="HC3")
    assert terms["x"].estimate == pytest.approx(line.params["x"])
    assert terms["x"].se == pytest.approx(line.bse["x"], rel=0.15)


@pytest.mark.parametrize(
    ("model", "keys", "words"),
    [
        (LOG, {"target": "count"}, "goes down to 0.*log1p"),
        (LOG | {"name": "poisson"}, {"target": "count"}, "model.transform: poisson"),
        (LOG | {"name": "logistic"}, {"target": "label"}, "model.transform: logistic"),
        (LOG, {"at": {"middle": {"x": 0, "z": 10}}}, "at: under model.transform"),
    ],
)
def test_what_a_transform_cannot_do_is_refused(model, keys, words):
    with pytest.raises(rp.ResampleError, match=words):
        rp.run(config(model, **keys), data=PRICES)


def test_the_width_follows_a_level_that_trees_take_as_a_code():
    def by_kind(seed):
        frame = rows(3000, normal, seed).assign(kind=np.resize(list("pqrs"), 3000))
        return frame.assign(y=frame.a + (frame.y - frame.a) * np.where(frame.kind == "q", 5, 1))

    model, new = fit(by_kind(0), {"name": "tree", "grid": {"leaves": [4]}}, resampling={"k": 3}), by_kind(1)
    assert_allclose(holds(model, new).groupby(new.kind).mean(), 0.95, atol=0.03)
