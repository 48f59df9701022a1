"""Other people's estimators and metrics meet the user's own classes, and behave as they do on their own."""

from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from pytest import approx  # noqa: PT013
from sklearn import config_context, metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier, VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from support import FOLDS, config, predictions, refits, run, table, warned
from xgboost import XGBClassifier, XGBRegressor

import resample_pipeline as rp

XZ = ["x", "z"]
LABELS = [(0, 1), (2, 1), (-1, 1), ("good", "bad"), (False, True)]  # common, rare
UNPENALISED = LogisticRegression(C=np.inf, tol=1e-10, max_iter=1000)


def events(common, rare):
    frame = table(240)
    return frame.assign(y=np.where(frame.y > 2.5, rare, common))


def held_out(frame, estimator, method="predict", columns=XZ, **options):
    def fitted(training, held):
        weights = {key: training[name] for key, name in options.items()}
        return getattr(deepcopy(estimator).fit(training[columns], training.y, **weights), method)(held[columns])

    return refits(frame, fitted)


@pytest.mark.parametrize("labels", LABELS, ids=str)
@pytest.mark.parametrize("metric", [metrics.f1_score, metrics.recall_score, metrics.precision_score])
def test_a_label_metric_refers_to_the_positive_class(metric, labels):
    frame = events(*labels)
    predicted = held_out(frame, UNPENALISED)
    for positive in labels:
        result = run(frame, "logistic", positive=str(positive), metrics=[metric])
        assert result.curve[0].value == approx(metric(frame.y, predicted, pos_label=positive))


def test_a_metrics_own_choice_of_class_stands():
    frame = events("good", "bad")
    chosen = [partial(metrics.f1_score, pos_label="bad"), partial(metrics.f1_score, average="macro")]
    result = run(frame, "logistic", positive="good", metrics=chosen)
    assert [row.value for row in result.curve] == approx([f(frame.y, held_out(frame, UNPENALISED)) for f in chosen])


def hits(observed, predicted):
    return observed == predicted


def brier_score(observed, y_prob):
    return (observed - y_prob) ** 2


@pytest.mark.parametrize(
    ("metric", "greater_is_better"),
    [(metrics.matthews_corrcoef, True), (hits, True), (brier_score, False), (metrics.zero_one_loss, False)],
)
def test_a_metric_is_optimised_in_its_own_direction_whatever_its_name(metric, greater_is_better):
    models = [{"name": "knn", "grid": {"k": [15, 170]}}, "baseline"]
    results = rp.run(config(None, target="label", metrics=[metric], sweep={"model": models}), data=table(240))
    assert results.runs[0].greater_is_better is greater_is_better
    assert results.runs[0].selected.params == {"k": 15}
    assert results.best.member == rp.compare(results).best.member == "knn"


def test_probabilities_of_ordered_classes_reach_a_metric_in_scikit_learns_order():
    frame = table(90).assign(trio=lambda frame: pd.Categorical(frame.trio, list("rpq"), ordered=True))
    ours, theirs = run(frame, "logistic", target="trio", metrics=["log_loss", metrics.log_loss]).curve
    assert theirs.value == approx(ours.value)


@pytest.mark.parametrize(
    ("levels", "positive"),
    [(["survived", "died"], "died"), (["Yes", "No"], "Yes"), (["1", "0"], "1"), (["1", "2"], "2")],
)
def test_the_positive_class_is_the_last_but_for_yes_true_and_one(levels, positive):
    frame = table().assign(y=pd.Categorical.from_codes(np.arange(48) % 2, levels))
    assert run(frame, "logistic").data.positive == positive


@pytest.mark.parametrize("labels", LABELS, ids=str)
def test_an_estimators_own_decision_counts_everywhere(labels):
    frame = events(*labels)
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.05, pos_label=labels[1])
    results = rp.run(config(model, metrics=["error_rate", metrics.accuracy_score, "brier"]), data=frame)
    wrong = np.mean(held_out(frame, model) != frame.y)
    brier = metrics.brier_score_loss(frame.y == max(labels), held_out(frame, model, "predict_proba")[:, 1])
    assert list(results.curve.value) == approx([wrong, 1 - wrong, brier])
    assert results.runs[0].tables["confusion"]().query("observed != predicted").rows.sum() == approx(wrong * 240)
    expected = model.fit(frame[XZ], frame.y).predict(frame[XZ])
    assert list(rp.predict(results, frame, data=frame).prediction) == list(map(str, expected))


@pytest.mark.parametrize("labels", LABELS, ids=str)
def test_a_class_weight_lands_on_the_class_that_it_names(labels):
    frame, weights = events(*labels), {labels[0]: 1, labels[1]: 8}
    logistic = LogisticRegression(class_weight=weights)
    forest = RandomForestClassifier(5, class_weight=weights, min_samples_leaf=9, random_state=0)
    named = {"name": "sklearn", "estimator": "sklearn.linear_model.LogisticRegression"}
    grown = {"name": "forest", "params": {"class_weight": weights, "trees": 5, "min_samples_leaf": 9}}
    for model, oracle in [
        (logistic, logistic),
        (named | {"params": {"class_weight": weights}}, logistic),
        (grown, forest),
    ]:
        result = run(frame, model, positive=str(max(labels)), task="classification")
        assert_allclose(predictions(result).squeeze(), held_out(frame, oracle, "predict_proba")[:, 1], atol=1e-9)


def test_a_class_weight_for_no_class_is_refused():
    with pytest.raises(rp.ResampleError, match=r'names "0".*bad, good'):
        run(events("good", "bad"), LogisticRegression(class_weight={0: 5, 1: 1}))


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(Ridge(), {"alpha": [1]}, cv=2),
        VotingRegressor([("r", Ridge())]),
        TransformedTargetRegressor(Ridge()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_meta_estimator_passes_weights_on_whatever_the_hosts_routing(model):
    frame = table().assign(w=lambda frame: frame.w / frame.w.mean())
    with config_context(enable_metadata_routing=True):
        result = run(frame, model, weights="w")
    assert_allclose(predictions(result).squeeze(), held_out(frame, Ridge(), sample_weight="w"))


def test_a_result_of_objects_predicts_and_reproduces_though_they_have_since_changed():
    frame, model = table(), Ridge(alpha=30)
    results = rp.run(config(model, metrics=[lambda y, fit: abs(y - fit)]), data=frame)
    expected = model.fit(frame[XZ], frame.y).predict(frame[XZ])
    model.set_params(alpha=1)
    assert_allclose(rp.predict(results, frame, data=frame).prediction, expected)
    assert rp.reproduce(results, data=frame).agrees


def test_a_grid_of_objects_is_stored_and_predicts(tmp_path):
    frame, grid = table(), {"regressor": [Ridge(1e4), Ridge(1)]}
    model = {"name": "sklearn", "estimator": TransformedTargetRegressor(), "grid": grid}
    results = rp.run(config(model), data=frame, out=tmp_path)
    assert_allclose(
        rp.predict(results, frame, data=frame).prediction, Ridge(1).fit(frame[XZ], frame.y).predict(frame[XZ])
    )
    with pytest.raises(rp.ResampleError, match="pass the result itself"):
        rp.predict(tmp_path, frame, data=frame)


SILENT = {"verbose": False, "allow_writing_files": False}
BOOSTERS = {
    "lightgbm.LGBMRegressor": (
        {"n_estimators": 5, "min_data_in_leaf": 3, "feature_fraction": 0.5, "path_smooth": 1},
        partial(LGBMRegressor, random_state=7, verbose=-1, n_jobs=1),
    ),
    "xgboost.XGBRegressor": (
        {"n_estimators": 5, "eta": 0.5, "subsample": 0.5},
        partial(XGBRegressor, random_state=7, n_jobs=1),
    ),
    "catboost.CatBoostRegressor": ({"iterations": 5, "depth": 2}, partial(CatBoostRegressor, random_seed=7, **SILENT)),
}


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_booster_takes_its_own_parameters_and_the_seed_in_silence(name, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    params, make = BOOSTERS[name]
    result = run(table(), {"name": "sklearn", "estimator": name, "params": params}, seeds=7)
    assert (capfd.readouterr().out, list(Path().iterdir())) == ("", [])
    assert not warned(result, "from a fit")
    assert_allclose(predictions(result).squeeze(), held_out(table(), make(**params)), rtol=1e-6)
    with pytest.raises(rp.ResampleError, match='Did you mean "learning_rate"'):
        run(table(), {"name": "sklearn", "estimator": name, "params": {"learning_rat": 1}})


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lightgbm.LGBMRegressor", {"fs": "a.json"}),
        ("lightgbm.LGBMRegressor", {"model_out": "a.txt"}),
        ("lightgbm.LGBMRegressor", {"metric": "l2 forcedsplits_filename=a.json"}),
        ("catboost.CatBoostRegressor", {"output_borders": "a.txt"}),
        ("catboost.CatBoostRegressor", {"allow_writing_files": True}),
    ],
)
def test_no_name_of_a_parameter_reaches_a_file(name, params):
    with pytest.raises(rp.ResampleError, match="reaches outside"):
        run(table(), {"name": "sklearn", "estimator": name, "params": params})


@pytest.mark.parametrize("labels", LABELS, ids=str)
def test_boosters_classify_any_labels(labels):
    frame = events(*labels)
    coded = frame.assign(y=1 * (frame.y == labels[1]))
    models = [
        (XGBClassifier(n_estimators=3, scale_pos_weight=4, n_jobs=1), coded, 1),
        (LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1), frame, int(labels[1] > labels[0])),
        (CatBoostClassifier(3, random_seed=0, thread_count=1, **SILENT), frame, int(labels[1] > labels[0])),
    ]
    for model, rows, place in models:
        result = run(frame, model, positive=str(labels[1]), metrics="error_rate")
        assert_allclose(predictions(result).squeeze(), held_out(rows, model, "predict_proba")[:, place], rtol=1e-5)
        assert result.curve[0].value == approx(np.mean(held_out(rows, model) != rows.y))


def test_catboost_gets_the_levels_that_it_is_told_of():
    model = CatBoostRegressor(5, cat_features=["kind"], random_seed=0, thread_count=1, **SILENT)
    result = run(table(), model, FOLDS, features=["x", "kind"])
    assert_allclose(predictions(result).squeeze(), held_out(table(), model, columns=["x", "kind"]))
