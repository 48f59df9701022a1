"""EBMA, against published weights and a direct maximisation of its likelihood."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, special
from support import built_in

import resample_pipeline as rp

BLEND = {
    "tracking": {"enabled": False},
    "interval": {"method": "wald"},
    "assessment": {"method": "none"},
    "ensemble": {"method": "ebma"},
}


def auto(degrees, **config):
    model = {"name": "polynomial", "grid": {"degree": degrees}}
    return rp.run(BLEND | {"data": {"name": "auto"}, "model": model, "resampling": {"name": "loocv"}} | config)


def weights(results):
    return [member.weight for member in results.ensemble]


def test_weights_on_auto_are_those_of_em_in_r():
    assert weights(auto([1, 2])) == pytest.approx([0.0597, 0.9403], abs=0.01)


def test_the_held_out_mean_does_not_read_the_target_back():
    results = auto([0, 1, 2])
    assert results.ensemble[0].slope == 0
    assert results.comparison[-1].member == "ebma"
    assert 18.5 < results.comparison[-1].value < 20


def test_all_wisdom_gives_equal_weights():
    assert weights(auto([1, 2, 3], ensemble={"method": "ebma", "wisdom": 1})) == pytest.approx([1 / 3] * 3)


def test_two_classes_reach_the_maximum_of_the_mixture_likelihood():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    frame["y"] = 1 * (rng.random(400) < special.expit(2 * frame["a"] + 1.5 * frame["b"]))
    results = rp.run(BLEND | {"data": {"target": "y"}, "sweep": {"data.features": ["a", "b"]}}, data=frame)
    scores = [special.logit(run.tables["predictions"]().iloc[:, -1]) for run in results.runs]
    chances = [sm.Logit(frame["y"], sm.add_constant(own)).fit(disp=0).predict() for own in scores]
    own = np.where(frame["y"], chances, 1 - np.array(chances))
    best = optimize.minimize_scalar(lambda w: -np.log([w, 1 - w] @ own).sum(), bounds=(0, 1)).x
    assert weights(results) == pytest.approx([best, 1 - best], abs=0.005)


def test_a_blend_of_noise_is_not_flattered_by_its_own_weights():
    """Fitted and scored on the same rows, the calibration alone would beat the targets' own variance."""
    excess = []
    for seed in range(12):
        frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(40, 4)), columns=[*"abcy"])
        model = {"name": "knn", "grid": {"k": [1, 2, 3, 5, 8, 12]}}
        results = rp.run(BLEND | {"data": {"target": "y"}, "model": model}, data=frame)
        excess.append(results.comparison[-1].value / frame["y"].var(ddof=0))
    assert np.mean(excess) > 1


def test_copies_within_a_group_do_not_help_to_score_it():
    """With whole groups held out from the weights, ten copies of each row change nothing."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["x", "y"]).assign(g=range(30))
    config = BLEND | {
        "data": {"target": "y", "group": "g"},
        "model": {"name": "polynomial", "grid": {"degree": [1, 3]}},
    }
    once, often = (
        rp.run(config | {"resampling": {"name": "loocv"}}, data=frame.loc[frame.index.repeat(times)])
        for times in (1, 10)
    )
    assert often.comparison[-1].value == pytest.approx(once.comparison[-1].value, rel=1e-3)


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"model": "linear"}, "one member"),
        ({"resampling": "bootstrap", "interval": {}}, "resampling=kfold"),
        ({"sweep": {"resampling": ["loocv", "kfold"]}}, "share their data, splits"),
        ({"data": {"name": "titanic", "target": "Class"}, "model": "knn"}, "two classes"),
    ],
)
def test_what_cannot_be_blended_is_refused(config, words):
    with pytest.raises(rp.ResampleError, match=words):
        auto([1, 2], **config)


def test_a_test_set_is_refused_by_name():
    with pytest.raises(rp.ResampleError, match=r"ensemble: .* not on a test set"):
        auto([1, 2], assessment="test")


@pytest.mark.parametrize("metric", ["mse", "r2"])
def test_an_ensemble_that_is_clearly_worse_gives_way_to_its_best_member(metric):
    x = np.linspace(-2, 2, 200)
    frame = pd.DataFrame({"x": x, "y": x**2 + np.random.default_rng(0).normal(0, 0.1, 200)})
    model, evenly = {"name": "polynomial", "grid": {"degree": [1, 2]}}, {"method": "ebma", "wisdom": 1}
    asked = {"data": {"target": "y"}, "model": model, "ensemble": evenly, "metrics": [metric]}
    results = rp.run(BLEND | asked, data=frame)
    expected = np.polyval(np.polyfit(x, frame.y, 2), x)
    assert rp.predict(results, frame, data=frame).prediction.to_numpy() == pytest.approx(expected)
    assert str(results).startswith(f"Selected degree=2. The held-out {metric} is")
    assert "predict and export use that member" in str(results)


@pytest.mark.parametrize("members", ["model=polynomial", "model=linear,knn"])
def test_the_ensemble_has_the_one_figure_to_report(members):
    text = str(rp.run(None, "data=auto", members, "ensemble.method=ebma", "resampling.k=3", "tracking=off"))
    assert text.startswith("The ensemble's mse to report is")
    assert text.count("to report") == 1


def test_one_member_of_an_ensemble_predicts_alone(tmp_path):
    rp.run(BLEND | {"data": {"name": "auto"}, "sweep": {"model": ["linear", "knn"]}, "plots": []}, out=tmp_path)
    alone, new = rp.run({"data": {"name": "auto"}, "tracking": "off"}), built_in("auto").head(3)
    assert rp.predict(tmp_path / "1-linear", new).prediction.tolist() == rp.predict(alone, new).prediction.tolist()


def counts():
    """Half are 0. Ridge shrinks its predictions, so that its calibrating line dips below 0."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 200)
    return pd.DataFrame({"x": x, "y": rng.poisson(10 * x.clip(0))})


def test_a_blend_of_counts_is_never_negative():
    model, frame = {"name": "ridge", "grid": {"alpha": [200, 400]}}, counts()
    results = rp.run(BLEND | {"data": {"target": "y"}, "model": model}, data=frame)
    line = np.polyval(np.polyfit(frame.x, frame.y, 1), frame.x)
    predicted = rp.predict(results, frame, data=frame).prediction
    assert predicted.min() == predicted[line < -1].max() == 0


def test_a_blend_with_no_score_gives_way_to_its_best_member():
    model, frame = {"name": "ridge", "grid": {"alpha": [200, 400]}}, counts()
    frame.loc[frame.x.idxmin(), "y"] = 1
    results = rp.run(BLEND | {"data": {"target": "y"}, "model": model, "metrics": ["poisson_deviance"]}, data=frame)
    assert "The ensemble has no poisson_deviance" in str(results)
    assert rp.predict(results, frame, data=frame).prediction.min() > 0
