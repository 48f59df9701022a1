"""Class metrics and thresholds, against scikit-learn, a plain loop and theory."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from support import FOLDS, SPLITS, column, config, predictions, run, table, warned

import resample_pipeline as rp
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.design import Design
from resample_pipeline.metrics import METRICS
from resample_pipeline.metrics.decision import THRESHOLDS, Decision
from resample_pipeline.metrics.held_out import HeldOut

FRAME = table(120)
COSTS = {"costs": {"false_negative": 5, "false_positive": 1}}
ORACLES = {
    "accuracy": metrics.accuracy_score,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "specificity": partial(metrics.recall_score, pos_label=0),
    "f1": metrics.f1_score,
    "mcc": metrics.matthews_corrcoef,
}
NEW = [*ORACLES, "average_precision", "calibration_slope"]


def mean_cost(y, said, weights=None):
    return np.average(5 * (y & ~said) + (~y & said), weights=weights)


def scored(target, chances, weights=None):
    classes = tuple("abc"[: chances.shape[1]])
    rows = np.arange(len(target))
    data = Dataset(rows, {}, Design(()), target, classes=classes, positive=1, weights=weights)
    return HeldOut.of_one_fit(data, rows, chances[None])


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("positive", ["yes", "no"])
def test_metrics_of_two_classes(weights, positive):
    decision = COSTS | {"threshold": 0.4}
    roles = {"target": "label", "positive": positive, "weights": weights}
    result = run(FRAME, "logistic", metrics=[*NEW, "cost"], decision=decision, **roles)
    y, p, w = FRAME.label == positive, predictions(result).squeeze(), FRAME.w if weights else None
    expected = [oracle(y, p >= 0.4, sample_weight=w) for oracle in ORACLES.values()]
    expected.append(metrics.average_precision_score(y, p, sample_weight=w))
    expected.append(
        sm.GLM(1.0 * y, sm.add_constant(logit(p)), sm.families.Binomial(), var_weights=w).fit().params.iloc[1]
    )
    assert_allclose(column(result.curve, "value"), [*expected, mean_cost(y, p >= 0.4, w)])
    assert all(point.ci_low < point.value < point.ci_high for point in result.curve)


@pytest.mark.parametrize("positive", [None, "q"])
def test_of_three_classes_they_are_averaged_unless_one_is_named(positive):
    names = ["precision", "recall", "f1", "mcc", "average_precision"]
    results = rp.run(config("logistic", target="trio", metrics=names, positive=positive), data=FRAME)
    chances, labels = predictions(results.runs[0]).to_numpy(), [positive] if positive else list("pqr")
    said = np.array(list("pqr"))[chances.argmax(axis=1)]
    expected = metrics.precision_recall_fscore_support(FRAME.trio, said, labels=labels, average="macro")[:3]
    areas = [metrics.average_precision_score(FRAME.trio == one, chances[:, "pqr".index(one)]) for one in labels]
    assert_allclose(results.curve.value, [*expected, metrics.matthews_corrcoef(FRAME.trio, said), np.mean(areas)])
    assert_allclose(rp.run(results.config, data=FRAME).curve.value, results.curve.value)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", NEW)
def test_a_rows_influence_is_the_slope_in_its_weight(name, classes):
    rng = np.random.default_rng(0)
    chances, weights = rng.dirichlet(np.ones(classes), 40).round(1).clip(0.02), rng.uniform(0.5, 2, 40)
    chances /= chances.sum(axis=1, keepdims=True)
    target = (chances.cumsum(axis=1) > rng.random((40, 1))).argmax(axis=1)

    def value(shift):
        return METRICS[name].overall(scored(target, chances, weights + shift))[0]

    slopes = np.array([(value(step) - value(-step)) / 2e-4 for step in 1e-4 * np.eye(40)])
    losses = METRICS[name].losses(scored(target, chances, weights))[0]
    assert_allclose(losses, value(0) + slopes * weights.sum(), atol=1e-3)


def test_a_perfect_recall_rests_on_its_few_positives():
    frame = pd.DataFrame({"x": np.arange(400.0), "y": np.arange(400) >= 388})
    point = run(
        frame,
        {"name": "knn", "params": {"k": 1}},
        "kfold",
        features=["x"],
        metrics=["recall"],
        decision={"threshold": 0},
        interval={"method": "auto"},
    ).curve[0]
    assert (point.value, point.ci_low) == pytest.approx((1, 12 / (12 + 1.959964**2)))  # Wilson's


def test_a_few_rows_have_a_calibration_slope_only_where_their_classes_overlap():
    rng = np.random.default_rng(0)
    for p in rng.beta(2, 3, (100, 6)):
        y = rng.random(6) < p
        with np.errstate(all="ignore"):
            slope = METRICS["calibration_slope"].losses(scored(1 * y, np.column_stack([1 - p, p]))).mean()
        changes_of_class = np.count_nonzero(np.diff(y[p.argsort()]))
        expected = sm.Logit(y, sm.add_constant(logit(p))).fit(disp=0).params[1] if changes_of_class > 1 else np.nan
        assert slope == pytest.approx(expected, nan_ok=True)


def test_the_slope_nearest_to_one_is_selected_and_wins():
    model = {"name": "sklearn", "estimator": "sklearn.linear_model.LogisticRegression", "grid": {"C": [1e-3, 0.1, 99]}}
    given = config(model, target="label", metrics=["calibration_slope"], assessment={"method": "bbc"})
    results = rp.run(given, data=FRAME)
    slopes = results.curve.value.to_numpy()
    assert results.runs[0].selected.params == {"C": results.curve.C[np.abs(slopes - 1).argmin()]}
    assert slopes.argmin() != np.abs(slopes - 1).argmin()
    assert "closer to 1 is better" in str(results)


def test_costs_set_the_threshold_and_the_metrics_and_reach_predictions(tmp_path):
    results = rp.run(config("logistic", target="label", decision=COSTS), data=FRAME)
    y, p = FRAME.label == "yes", predictions(results.runs[0]).squeeze()
    assert list(results.curve.metric) == ["cost", "recall", "precision"]
    assert results.curve.value[0] == pytest.approx(mean_cost(y, p >= 1 / 6))
    rp.export(results, tmp_path / "model", data=FRAME)
    for predicted in (rp.predict(results, FRAME, data=FRAME), rp.predict(tmp_path / "model", FRAME)):
        assert list(predicted.prediction == "yes") == list(predicted.p_yes >= 1 / 6)
        assert predicted.p_yes.between(1 / 6, 0.5).any()


@pytest.mark.parametrize("metric", ["f1", "mcc", "balanced_error", "cost", metrics.jaccard_score])
def test_tuning_finds_the_best_threshold(metric):
    frame = FRAME.assign(label=1 * (FRAME.label == "yes"))
    decision = COSTS | {"threshold": "tune"}
    result = run(frame, "logistic", target="label", metrics=["auc", metric], decision=decision, weights="w")
    y, p = frame.label == 1, predictions(result).squeeze()
    oracle = {
        "balanced_error": metrics.balanced_accuracy_score,
        "cost": lambda y, said, sample_weight: -mean_cost(y, said, sample_weight),
    } | ORACLES

    def score(threshold):
        return oracle.get(metric, metric)(y, p >= threshold, sample_weight=frame.w)

    assert score(result.selected.threshold) == pytest.approx(max(map(score, [*THRESHOLDS[55:-55], 1 / 6])))


def test_a_nested_assessment_tunes_inside_each_training_set():
    decision, model = COSTS | {"threshold": "tune"}, LogisticRegression(C=1e12, tol=1e-10)
    result = run(FRAME, "logistic", target="label", decision=decision, assessment={"method": "nested"})
    x, y, said = FRAME[["x", "z"]], FRAME.label == "yes", np.zeros(len(FRAME), bool)
    tried = sorted([*THRESHOLDS, 1 / 6], key=lambda threshold: abs(threshold - 1 / 6))
    for train, test in PredefinedSplit(FRAME.fold).split():
        inner = PredefinedSplit(FRAME.fold[train])
        p = cross_val_predict(model, x.iloc[train], y[train], cv=inner, method="predict_proba")[:, 1]
        best = min(tried, key=lambda threshold: mean_cost(y[train].to_numpy(), p >= threshold))
        said[test] = model.fit(x.iloc[train], y[train]).predict_proba(x.iloc[test])[:, 1] >= best
    assert result.assessment.value == pytest.approx(mean_cost(y, said))


def test_a_test_set_is_decided_at_the_threshold_of_the_other_rows():
    decision = COSTS | {"threshold": "tune"}
    result = run(FRAME, "logistic", "kfold", target="label", decision=decision, assessment={"fraction": 0.4})
    test = result.tables["test_predictions"]()
    said = test["p_yes (degree=1)"] >= result.selected.threshold
    assert result.assessment.value == pytest.approx(mean_cost(test.observed == "yes", said))


def test_bbc_finds_no_gain_from_tuning_on_noise():
    rng, figures = np.random.default_rng(0), []
    for _ in range(60):
        frame = pd.DataFrame(rng.normal(size=(100, 2)), columns=["x", "z"]).assign(y=rng.permutation(100) % 2)
        sections = {"metrics": ["mcc"], "decision": {"threshold": "tune"}, "assessment": {"method": "bbc"}}
        result = run(frame, "logistic", "kfold", **sections)
        figures.append((result.curve[0].value, result.assessment.value))
    flattered, assessed = np.mean(figures, axis=0)
    assert flattered > 0.08
    assert assessed < 0.03


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_a_parts_threshold_owes_nothing_to_its_own_rows(seed):
    rng, parts = np.random.default_rng(seed), np.arange(60) % 5
    chances, target = rng.dirichlet([1, 1], 60), rng.integers(2, size=60)
    other = np.where(parts == 0, 1 - target, target), np.where(parts[:, None] == 0, chances[::-1], chances)
    tuned = partial(Decision(None, METRICS["f1"]).tuned, parts=parts, uses=1 - np.eye(5))
    assert tuned(scored(target, chances))[0, 0] == tuned(scored(*other))[0, 0]


@pytest.mark.parametrize("name", [*SPLITS, "optimism"])
def test_a_tuned_threshold_serves_every_scheme(name):
    scheme, roles = SPLITS.get(name, ({"name": "out_of_bag", "draws": 5, "estimator": "optimism"}, {}))
    sections = {"target": "label", "assessment": {"method": "bbc"}, **roles}
    tuned = run(FRAME, "logistic", scheme, decision=COSTS | {"threshold": "tune"}, **sections)
    fixed = run(FRAME, "logistic", scheme, decision=COSTS | {"threshold": tuned.selected.threshold}, **sections)
    assert_allclose(column(tuned.curve, "value"), column(fixed.curve, "value"))
    assert tuned.assessment.method == "bbc"
    assert tuned.assessment.ci_low < tuned.assessment.value < tuned.assessment.ci_high


def test_the_true_cost_of_a_simulation_is_at_its_threshold():
    simulate = {"n": 3000, "features": {"x": "normal(0, 1)"}, "probability": "expit(2 * x - 2)"}
    given = {"data": {"simulate": simulate}, "decision": COSTS, "tracking": {"enabled": False}}
    p = expit(2 * np.random.default_rng(0).normal(size=10**6) - 2)
    assert rp.run(given).curve.truth[0] == pytest.approx(np.minimum(5 * p, 1 - p).mean(), rel=0.02)


def test_an_ensemble_is_decided_and_priced_as_its_members_are():
    given = config({"name": "knn", "grid": {"k": [9, 25]}}, target="label", decision=COSTS, ensemble={"method": "ebma"})
    results = rp.run(given, data=FRAME)
    predicted = rp.predict(results, FRAME, data=FRAME)
    assert list(predicted.prediction == "yes") == list(predicted.p_yes >= 1 / 6)
    assert results.comparison[-1].value == pytest.approx(0.5, abs=0.1)  # that of calling every row positive


GOOD = FRAME.assign(label=np.where(np.arange(120) % 3, "good", "bad"))


@pytest.mark.parametrize(
    ("frame", "sections", "message"),
    [
        (GOOD, {"metrics": ["recall"]}, 'data.positive: recall .* "good", the default, is 67%'),
        (GOOD, {"decision": {"threshold": 0.3}}, "data.positive: decision.threshold"),
        (FRAME, {"metrics": ["cost"]}, "cost needs decision.costs"),
        (FRAME, {"decision": {"threshold": 30}}, "decision.threshold: should be a probability from 0 to 1, or tune"),
        (FRAME, {"decision": {"threshold": "tune"}, "metrics": ["auc"]}, "no threshold changes auc"),
        (FRAME, {"decision": {"costs": {"false_negative": 0, "false_positive": 0}}}, "no mistake costs anything"),
        (FRAME, {"decision": COSTS, "target": "trio"}, 'two classes, and "trio" has 3'),
        (FRAME, {"decision": {"threshold": "tune"}, "resampling": "bootstrap"}, "tune needs held-out rows"),
    ],
)
def test_refusals(frame, sections, message):
    with pytest.raises(rp.ResampleError, match=message):
        run(frame, "logistic", **{"target": "label", "resampling": FOLDS} | sections)


@pytest.mark.parametrize("labels", [("no", "yes"), (0, 1), (False, True), ("stayed", "left")])
def test_an_affirmative_or_named_class_needs_no_asking(labels):
    frame = FRAME.assign(label=np.where(np.arange(120) % 3, labels[1], labels[0]))
    result = run(frame, "baseline", target="label", metrics=["recall"], positive=labels[1] == "left" and "left")
    assert result.curve[0].value == 1


def test_a_named_candidate_predicts_at_its_own_tuned_threshold():
    frame, model = table(200), {"name": "ridge", "grid": {"alpha": [0.01, 5]}}
    results = rp.run(config(model, target="label", decision=COSTS | {"threshold": "tune"}), data=frame)
    tuned = {point.params["alpha"]: point.decision_threshold for point in results.runs[0].curve}
    assert tuned[0.01] != tuned[5]
    assert {alpha: rp.fit(results, f"model.grid.alpha={alpha}", data=frame).threshold for alpha in tuned} == tuned
    with pytest.raises(rp.ResampleError, match="did not try alpha=2"):
        rp.fit(results, "model.grid.alpha=2", data=frame)


def test_an_override_keeps_the_rest_of_the_selected_trial():
    model = {"name": "tree", "space": {"min_samples_leaf": "randint(1, 30)"}, "trials": 3, "grid": {"leaves": [2, 4]}}
    results = rp.run(config(model), data=table())
    tree = rp.fit(results, "model.grid.leaves=7", data=table()).estimator
    assert (tree.max_leaf_nodes, tree.min_samples_leaf) == (7, results.runs[0].selected.params["min_samples_leaf"])


def test_costs_that_cannot_steer_an_estimator_say_so():
    result = run(table(), {"name": "sklearn", "estimator": "sklearn.svm.LinearSVC"}, target="label", decision=COSTS)
    assert warned(result, "cannot steer")
