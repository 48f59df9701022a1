"""Simulated data, their truths and studies, against theory."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import resample_pipeline as rp
from resample_pipeline.data.simulation import Simulation, simulate

LINE = {"n": 50, "features": {"x": "normal(0, 1)"}, "mean": "1 + 2 * x", "noise": 1}
PLAIN = {"tracking": {"enabled": False}, "interval": {"method": "wald"}, "assessment": {"method": "none"}}


def run(simulation, **config):
    return rp.run(PLAIN | {"data": {"simulate": simulation}} | config).runs[0]


def drawn(**simulation):
    return simulate(Simulation(**simulation), np.random.default_rng(1))


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("normal(3, 2)", stats.norm(3, 2)),
        ("uniform(-1, 4)", stats.uniform(-1, 5)),
        ("exponential(3)", stats.expon(0, 3)),
    ],
)
@pytest.mark.parametrize("more", [{}, {"ar": 0.5}, {"groups": {"count": 5000, "share": 0.5}}])
def test_features_keep_their_distribution_under_dependence(text, law, more):
    assert stats.kstest(drawn(n=20_000, features={"x": text}, **more)["x"], law.cdf).statistic < 0.02


def test_groups_share_their_stated_part_of_each_variance():
    frame = drawn(
        n=40_000, features={"x": "normal(0, 2)"}, mean="0", noise=0.5, groups={"count": 4000, "sd": 1.5, "share": 0.3}
    )
    within = frame.groupby("group").var().mean()
    assert [within["x"], frame["x"].var()] == pytest.approx([0.7 * 4, 4], rel=0.04)
    assert [within["y"], frame["y"].var()] == pytest.approx([0.25, 0.25 + 1.5**2], rel=0.06)


def test_features_and_noise_are_autoregressive():
    frame = drawn(n=40_000, features={"x": "normal(0, 1)"}, mean="0", ar=0.7)
    assert [frame[name].autocorr(lag) for name in "xy" for lag in (1, 2)] == pytest.approx([0.7, 0.49] * 2, abs=0.02)
    assert list(frame["time"][:3]) == [1, 2, 3]


def test_noise_may_depend_on_a_feature():
    frame = drawn(n=20_000, features={"d": "bernoulli(0.25)"}, mean="d", noise="1 + 2 * d")
    assert frame["d"].mean() == pytest.approx(0.25, abs=0.01)
    assert list(frame.groupby("d")["y"].std()) == pytest.approx([1, 3], rel=0.04)


def test_the_true_error_of_one_fit_is_its_distance_from_the_truth():
    result = run(LINE)
    intercept, slope = (row.estimate for row in result.estimates)
    assert result.curve[0].truth == pytest.approx(1 + (intercept - 1) ** 2 + (slope - 2) ** 2, rel=1e-9)


def test_error_splits_into_bias_variance_and_noise_as_theory_says():
    model = {"name": "polynomial", "grid": {"degree": [0, 1]}}
    result = run(LINE, model=model, resampling={"name": "loocv"}, study={"datasets": 300})
    mean, line = result.study
    assert [mean.bias2, mean.noise, line.noise] == pytest.approx([4, 1, 1], rel=0.01)
    assert [mean.variance, line.variance] == pytest.approx([5 / 50, 51 * 48 / (50 * 47) - 1], rel=0.2)
    for row in result.study:
        assert row.bias2 + row.variance + row.noise == pytest.approx(row.true_error)
        assert row.estimate_mean == pytest.approx(row.true_error, rel=0.04)
    first = result.tables["datasets"]().query("dataset == 0")
    assert list(first["estimate"]) == pytest.approx([point.value for point in result.curve])


def test_the_true_se_of_a_slope_and_the_coverage_of_its_exact_interval():
    scheme = {"name": "pseudo_bayes", "draws": 500, "covariance": "model"}
    _, slope = run(LINE, resampling=scheme, interval={"method": "auto"}, study={"datasets": 400}).study
    assert slope.truth == pytest.approx(2)
    assert [slope.true_se, slope.se_mean] == pytest.approx([47**-0.5] * 2, rel=0.1)
    assert slope.coverage == pytest.approx(0.95, abs=0.03)


def test_the_bayes_error_is_the_one_from_quadrature():
    simulation = {"n": 100, "features": {"x": "normal(0, 1)"}, "probability": "expit(2 * x)"}
    (row,) = run(simulation, study={"datasets": 5}).study
    bayes = integrate.quad(lambda x: special.expit(-2 * abs(x)) * stats.norm.pdf(x), -9, 9, points=[0])[0]
    assert row.noise == pytest.approx(bayes, rel=1e-3)
    assert row.true_error > row.noise
    assert (row.bias2, row.variance) == (None, None)


@pytest.mark.parametrize(("unit", "noise"), [("auto", 0.25 + 4), ("row", 0.25)])
def test_the_truth_answers_the_schemes_question_about_groups(unit, noise):
    simulation = LINE | {"n": 600, "noise": 0.5, "groups": {"count": 40, "sd": 2}}
    (row,) = run(
        simulation, model="mixed", resampling={"name": "kfold", "k": 5, "unit": unit}, study={"datasets": 3}
    ).study
    assert row.noise == pytest.approx(noise, rel=0.01)
    assert row.true_error == pytest.approx(noise, rel=0.12)


def test_a_statistic_has_its_population_value():
    simulation = {"n": 60, "features": {"x": "exponential(2)"}}
    result = run(
        simulation,
        statistics={"m": "median(x)", "v": "var(x)"},
        resampling={"name": "bootstrap", "draws": 50},
        interval={},
    )
    assert [row.truth for row in result.estimates] == pytest.approx([2 * np.log(2), 4], rel=1e-3)


def test_workers_change_nothing_in_a_study():
    one, two = (run(LINE, study={"datasets": 25}, execution={"workers": count}).study for count in (1, 2))
    assert one == two


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"mean": None, "noise": None, "probability": "x"}, "data.simulate.probability.*within 0 and 1"),
        ({"mean": "2 * z"}, 'data.simulate.mean: "z"'),
        ({"features": {"x": "normal(w, 1)", "w": "normal(0, 1)"}}, 'data.simulate.features.x: "w"'),
        ({"features": {"x": "gamma(1, 1)"}}, "data.simulate.features.x.*gamma"),
        ({"features": {"x": "bernoulli(2)"}}, "data.simulate.features.x.*out of range"),
        ({"noise": "x"}, "data.simulate.noise.*below 0"),
        ({"mean": "log(x)"}, "data.simulate.mean.*finite"),
        ({"probability": "0.5"}, "data.simulate.*Keep one"),
        ({"ar": 1}, "data.simulate.ar"),
        ({"n": 10**10}, "data.simulate.*limit"),
    ],
)
def test_a_truth_that_cannot_be_simulated_is_refused_with_its_key(change, words):
    with pytest.raises(rp.ResampleError, match=words):
        run(LINE | change)


def test_a_study_needs_a_truth():
    with pytest.raises(rp.ResampleError, match=r"data\.simulate"):
        rp.run(PLAIN | {"data": {"name": "auto"}, "study": {"datasets": 10}})
