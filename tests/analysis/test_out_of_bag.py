"""Efron's estimators, against plain refits on the same draws."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_squared_error, r2_score
from support import run, splits, table

NEAREST = {"name": "knn", "params": {"k": 1}}


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("estimator", ["oob", "632", "632plus", "optimism"])
def test_least_squares(estimator, weights):
    frame, resampling = table(30), {"name": "out_of_bag", "draws": 25, "estimator": estimator}
    w = frame.w if weights else frame.w * 0 + 1

    def fitted(rows):
        return np.polyval(np.polyfit(rows.x, rows.y, 2, w=np.sqrt(w[rows.index])), frame.x)

    def mean(losses):
        return np.average(losses, weights=w[losses.index])

    made = [(rows, held, (frame.y - fitted(rows)) ** 2) for rows, held in splits(frame, resampling)]
    apparent = mean((frame.y - fitted(frame)) ** 2)
    left_out = mean(pd.concat([losses[held.index] for _, held, losses in made]).groupby(level=0).mean())
    unpaired = np.average(np.subtract.outer(frame.y.to_numpy(), fitted(frame)) ** 2, weights=np.outer(w, w))
    share = 0.632 / (1 - 0.368 * (left_out - apparent) / (unpaired - apparent))
    expected = {
        "oob": left_out,
        "632": np.average([apparent, left_out], weights=[0.368, 0.632]),
        "632plus": np.average([apparent, left_out], weights=[1 - share, share]),
        "optimism": apparent + np.mean([mean(losses) - mean(losses[rows.index]) for rows, _, losses in made]),
    }
    assert apparent < left_out < unpaired
    result = run(frame, {"name": "polynomial", "params": {"degree": 2}}, resampling, features=["x"], weights=weights)
    assert result.curve[0].value == pytest.approx(expected[estimator])


@pytest.mark.parametrize(("estimator", "expected"), [("oob", 0.5), ("632", 0.316), ("632plus", 0.5)])
def test_one_neighbour_on_random_classes_gives_efron_and_tibshiranis_values(estimator, expected):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=2000), "y": rng.integers(2, size=2000)})
    (point,) = run(frame, NEAREST, {"name": "out_of_bag", "draws": 15, "estimator": estimator}, features=["x"]).curve
    assert point.train == 0
    assert point.value == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(("metric", "oracle"), [("r2", r2_score), (mean_squared_error, mean_squared_error)])
def test_optimism_of_a_metric_that_is_not_a_mean(metric, oracle):
    frame, resampling = table(70), {"name": "out_of_bag", "draws": 4, "estimator": "optimism"}

    def score(training, scored):
        return oracle(scored.y, np.polyval(np.polyfit(training.x, training.y, 3), scored.x))

    optimism = np.mean([score(rows, frame) - score(rows, rows) for rows, _ in splits(frame, resampling)])
    result = run(frame, {"name": "polynomial", "params": {"degree": 3}}, resampling, features=["x"], metrics=[metric])
    assert result.curve[0].value == pytest.approx(score(frame, frame) + optimism)
