"""What `auto` chooses: the table in docs/methods.md."""

import numpy as np
import pandas as pd
import pytest
from support import QUIET

from resample_pipeline.config.compose import compose
from resample_pipeline.runner.planning.prepare import prepare

POLYNOMIAL = {"name": "polynomial", "grid": {"degree": [1, 2, 3]}}


def plan(rows=200, columns=2, positives=None, model="linear", **sections):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    frame["y"] = rng.normal(size=rows) if positives is None else 1 * (np.arange(rows) < positives * rows)
    config = QUIET | {"data": {"target": "y"}, "model": model} | sections
    return prepare(compose(config, (), None), frame)[0]


@pytest.mark.parametrize(
    ("keys", "assessment"),
    [
        ({"model": POLYNOMIAL}, "nested"),
        ({"model": POLYNOMIAL, "resampling": "loocv"}, "nested"),
        ({"model": "ridge"}, "nested"),
        ({"model": "knn"}, "nested"),
        ({"model": POLYNOMIAL, "rows": 19}, "bbc"),
        ({"model": POLYNOMIAL, "rows": 1000}, "bbc"),
        ({"model": "ridge", "columns": 150}, "bbc"),
        ({"model": POLYNOMIAL, "resampling": {"repeats": 100, "k": 50}}, "nested"),
        ({"model": "knn", "resampling": {"k": 50}}, "bbc"),
        ({"model": "forest"}, "bbc"),
        ({"model": POLYNOMIAL, "assessment": {"fraction": 0.2}}, "test"),
    ],
)
def test_the_assessment_is_nested_where_units_are_few_and_refits_cheap(keys, assessment):
    assert plan(**keys).validation.assessment == assessment


@pytest.mark.parametrize(
    ("keys", "metrics"),
    [
        ({}, ["mse"]),
        ({"positives": 0.2, "model": "logistic"}, ["error_rate"]),
        ({"positives": 0.19, "model": "logistic"}, ["brier", "auc", "error_rate"]),
        ({"positives": 0.1, "model": "logistic", "resampling": "loocv"}, ["brier", "error_rate"]),
        (
            {"positives": 0.1, "model": {"name": "sklearn", "estimator": "sklearn.svm.LinearSVC"}},
            ["balanced_error", "error_rate"],
        ),
    ],
)
def test_the_metrics_follow_the_target(keys, metrics):
    assert plan(**keys).config.metrics == metrics


@pytest.mark.parametrize("rows", [12, 200, 5000])
@pytest.mark.parametrize("resampling", ["holdout", "kfold", "loocv", "out_of_bag"])
def test_one_interval_serves_every_error_and_one_every_estimate(rows, resampling):
    job = plan(rows, resampling=resampling, uncertainty="bootstrap")
    assert (job.validation.interval.method, job.inference.interval) == ("adaptive", "t")
