import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix
from support import config, predictions, run, table

import resample_pipeline as rp


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_confusion_matrix_is_scikit_learns(weights):
    frame = table(90)
    result = run(frame, "logistic", target="trio", weights=weights)
    predicted = np.array(list("pqr"))[predictions(result).to_numpy().argmax(axis=1)]
    expected = confusion_matrix(frame.trio, predicted, sample_weight=frame.w / frame.w.mean() if weights else None)
    assert_allclose(result.tables["confusion"]()["rows"], expected.ravel())


def test_ties_leave_the_confusion_matrix_true_to_the_error_rate():
    result = run(table(90), {"name": "knn", "params": {"k": 2}}, target="label")
    counts = result.tables["confusion"]()
    assert counts.query("observed != predicted").rows.sum() / 90 == pytest.approx(result.curve[0].value)


def test_calibration_is_scikit_learns():
    frame = table(200)
    result = run(frame, "logistic", target="label", positive="no")
    expected = calibration_curve(frame.label == "no", predictions(result).iloc[:, 0], n_bins=10, strategy="quantile")
    assert_allclose(result.tables["calibration"]()[["observed", "predicted"]].T, expected)


def test_a_panels_forecast_is_its_mean_at_each_time():
    frame = table(96)
    result = run(frame, "linear", {"name": "time_series", "horizon": 2}, time="day")
    expected = frame.assign(prediction=predictions(result).iloc[:, 0]).groupby("day")[["y", "prediction"]].mean()
    forecast = result.tables["forecast"]()
    assert forecast.time.tolist() == list(range(12))
    assert_allclose(forecast[["observed", "prediction"]], expected)


@pytest.mark.parametrize("models", [["logistic"], ["logistic", "knn"]])
def test_both_pictures_are_drawn_and_their_tables_kept(models, tmp_path):
    given = config(None, "time_series", target="label", time="day", sweep={"model": models})
    rp.run(given, data=table(96), out=tmp_path)
    assert {"classes.png", "forecast.png"} <= {path.name for path in tmp_path.iterdir()}
    assert pd.read_csv(next(tmp_path.rglob("confusion.csv"))).rows.sum() == 48
