"""Each metric against scikit-learn's, on the held-out predictions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from support import column, predictions, run, table, warned

import resample_pipeline as rp

FRAME = table(81)
WEIGHTS = pytest.mark.parametrize("weights", [None, "w"])
OF_NUMBERS = {
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "poisson_deviance": metrics.mean_poisson_deviance,
}


@WEIGHTS
def test_metrics_of_numbers(weights):
    result = run(FRAME, "poisson", target="count", metrics=list(OF_NUMBERS), weights=weights)
    frame = FRAME.assign(held_out=predictions(result).squeeze())

    def scores(rows):
        shares = rows.w if weights else None
        return [own(rows["count"], rows.held_out, sample_weight=shares) for own in OF_NUMBERS.values()]

    assert_allclose(column(result.curve, "value"), scores(frame))
    by_fold = [scores(rows) for _, rows in frame.groupby("fold")]
    assert_allclose(column(result.curve, "fold_mean"), np.mean(by_fold, axis=0))
    assert_allclose(result.tables["folds"]().value, np.transpose(by_fold).ravel())


@WEIGHTS
@pytest.mark.parametrize("target", ["label", "trio"])
@pytest.mark.needs("scikit-learn>=1.7")
def test_metrics_of_classes(target, weights):
    names = ["error_rate", "balanced_error", "log_loss", "brier"]
    result = run(FRAME, "logistic", target=target, metrics=names, weights=weights)
    chances, options = predictions(result).to_numpy(), {"sample_weight": FRAME.w if weights else None}
    chances = np.hstack([1 - chances, chances]) if target == "label" else chances
    labels = np.unique(FRAME[target])[chances.argmax(axis=1)]
    expected = [
        metrics.zero_one_loss(FRAME[target], labels, **options),
        1 - metrics.balanced_accuracy_score(FRAME[target], labels, **options),
        metrics.log_loss(FRAME[target], chances, **options),
        metrics.brier_score_loss(FRAME[target], chances, labels=np.unique(FRAME[target]), **options),
    ]
    assert_allclose(column(result.curve, "value"), expected)


@WEIGHTS
def test_auc_pools_the_pairs_within_folds(weights):
    result = run(FRAME, {"name": "knn", "params": {"k": 5}}, target="label", metrics=["auc"], weights=weights)
    frame = FRAME.assign(p=predictions(result).squeeze().round(12), w=FRAME.w if weights else 1)
    folds = [rows for _, rows in frame.groupby("fold")]
    areas = [metrics.roc_auc_score(rows.label, rows.p, sample_weight=rows.w) for rows in folds]
    pairs = [rows.groupby("label").w.sum().prod() for rows in folds]
    assert result.curve[0].value == pytest.approx(np.average(areas, weights=pairs))


def test_auc_of_three_classes_is_each_against_the_rest():
    result = run(FRAME, "lda", "holdout", target="trio", metrics=["auc"])
    chances = predictions(result)
    assert result.curve[0].value == pytest.approx(
        metrics.roc_auc_score(FRAME.trio[chances.index], chances, multi_class="ovr")
    )


def test_a_constant_prediction_ranks_nothing():
    frame = pd.DataFrame({"y": list("aaababbb"), "x": range(8), "fold": [0] * 4 + [1] * 4})
    assert run(frame, "baseline", features=["x"], metrics=["auc"]).curve[0].value == 0.5


def test_r2_and_rmse_come_from_all_rows_and_not_from_one_row_folds():
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "y": [1, 3, 2, 4]})
    result = run(frame, "linear", "loocv", features=["x"], metrics=["mse", "r2", "rmse"])
    assert_allclose(column(result.curve, "value"), [65 / 49, -3 / 49, np.sqrt(65 / 49)])


def test_log_loss_counts_the_rows_that_it_clips():
    result = run(FRAME, {"name": "knn", "params": {"k": 1}}, target="label", metrics=["log_loss", "error_rate"])
    loss, wrong = column(result.curve, "value")
    assert loss == pytest.approx(-np.log(1e-15) * wrong)
    assert warned(result, f"clipped {round(81 * wrong)} ")


@pytest.mark.parametrize(
    ("rare", "resampling", "expected"),
    [
        (10, "kfold", ["brier", "auc", "error_rate"]),
        (10, "loocv", ["brier", "error_rate"]),
        (30, "kfold", ["error_rate"]),
    ],
)
def test_a_rare_class_changes_the_default_metrics(rare, resampling, expected):
    result = run(FRAME.assign(y=FRAME.index < rare), "logistic", resampling)
    assert [point.metric for point in result.curve] == expected


def test_a_model_that_does_not_beat_the_baseline_is_said_not_to():
    assert warned(run(FRAME, {"name": "knn", "params": {"k": 1}}, features=["w"]), "does not beat baseline")
    assert not warned(run(FRAME), "does not beat baseline")


@WEIGHTS
@pytest.mark.parametrize(
    ("function", "name", "target"),
    [
        (lambda observed, predicted: abs(observed - predicted), "mae", "y"),
        (metrics.mean_absolute_error, "mae", "y"),
        (metrics.r2_score, "r2", "y"),
        (metrics.zero_one_loss, "error_rate", "label"),
        (metrics.log_loss, "log_loss", "label"),
    ],
)
def test_an_own_metric_agrees_with_its_built_in_twin(function, name, target, weights):
    model = "linear" if target == "y" else "logistic"
    (own,), (built_in,) = (
        run(FRAME[:32], model, target=target, metrics=[metric], weights=weights).curve for metric in (function, name)
    )
    assert (own.value, own.train) == pytest.approx((built_in.value, built_in.train))
    assert own.se == pytest.approx(built_in.se, rel=0.15)


def test_an_own_metric_of_labels_owes_nothing_to_class_names_where_classes_tie():
    model, keys = {"name": "knn", "params": {"k": 2}}, {"target": "label", "metrics": [lambda a, b: 1.0 * (a != b)]}
    frame = FRAME.assign(label=np.where(FRAME.x + FRAME.w > 2.4, "yes", "no"))
    renamed = frame.assign(label=frame.label.map({"no": "up", "yes": "down"}))
    assert run(renamed, model, **keys).curve[0].value == pytest.approx(run(frame, model, **keys).curve[0].value)


def test_two_metrics_of_one_name_are_kept_apart_or_refused():
    try:
        outcome = list(column(run(FRAME, metrics=[lambda a, b: abs(a - b), lambda a, b: (a - b) ** 2]).curve, "value"))
    except rp.ResampleError:
        outcome = "refused"
    assert outcome in ("refused", pytest.approx(list(column(run(FRAME, metrics=["mae", "mse"]).curve, "value"))))


def test_a_class_of_two_rows_does_not_blur_a_score_of_many_classes():
    rng = np.random.default_rng(0)
    codes = np.append(np.arange(400) % 5, [5, 5])
    frame = pd.DataFrame({"x": codes + rng.normal(0, 0.3, 402), "z": rng.normal(size=402)})
    frame["y"] = [f"c{code}" for code in codes]
    result = run(frame, "lda", {"name": "kfold", "k": 3}, metrics=["mcc", "recall"], interval={"method": "auto"})
    mcc, recall = result.curve
    assert mcc.ci_high - mcc.ci_low == pytest.approx(2 * 1.96 * mcc.se, rel=0.3)
    assert recall.ci_high - recall.ci_low < 0.6
