"""The default interval for an error."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import mean_absolute_error
from statsmodels.stats.proportion import proportion_confint
from support import SPLITS, column, predictions, run, table

FRAME = table(96)
AUTO = {"interval": {"method": "auto"}}


def ends(row):
    return [row.ci_low, row.ci_high]


def by_plain_jackknife(losses, units, training, training_share):
    """As docs/methods.md states it, by leaving each unit out in turn."""
    error, count = losses.mean(), units.nunique()
    moves = np.array([losses[units != unit].mean() - error for unit in units.unique()])
    variance, sizes = (count - 1) / count * np.sum(moves**2), units.value_counts()
    df = min(1 + np.sum(moves**2) ** 2 / np.sum(moves**4), sizes.sum() ** 2 / np.sum(sizes**2) - 1)
    optimism = 1 - training / error
    reach = stats.t.ppf(0.975, df) * np.sqrt(variance + optimism * max(variance, 2 * error**2 / len(losses))) / error
    return error * np.exp([-reach, reach]) * [1 - optimism * (1 - training_share) / (1 + training_share), 1]


@pytest.mark.parametrize("group", [None, "site"])
def test_it_is_a_plain_jackknife_on_the_log_scale(group):
    frame = FRAME.assign(site=FRAME.site.replace({"s0": "s1", "s2": "s1"}))
    result = run(frame, "linear", "loocv", group=group, **AUTO)
    (point,), losses = result.curve, (predictions(result).squeeze() - frame.y) ** 2
    units = frame.site if group else frame.index.to_series()
    assert point.interval == "adaptive"
    assert_allclose(ends(point), by_plain_jackknife(losses, units, point.train, 1 - 1 / units.nunique()))


def test_with_many_normal_rows_it_is_the_textbook_interval():
    frame = table(20_000)
    adaptive, wald = (run(frame, **keys).curve[0] for keys in (AUTO, {}))
    assert_allclose(ends(adaptive), ends(wald), atol=0.05 * wald.se)


def test_no_mistakes_give_wilsons_interval():
    frame = FRAME.assign(x=FRAME.x + 100 * (FRAME.label == "yes"))
    (point,) = run(frame, "lda", target="label", **AUTO).curve
    assert_allclose(ends(point), proportion_confint(0, 96, method="wilson"), atol=1e-12)


def test_a_class_that_is_always_missed_leaves_doubt():
    """0 of 20 found allows a recall of about 15%, and so a balanced error down to about 0.43."""
    frame = table(300).assign(label=np.arange(300) < 20)
    (point,) = run(frame, "logistic", target="label", metrics=["balanced_error"], **AUTO).curve
    assert point.value == 0.5
    assert point.ci_low == pytest.approx(0.5 - proportion_confint(0, 20, method="wilson")[1] / 2, abs=0.02)


def test_a_persistent_series_counts_for_fewer_units():
    rng = np.random.default_rng(0)
    scale = np.exp(np.sin(np.arange(600) / 40))
    frame = pd.DataFrame({"x": rng.normal(size=600), "y": scale * rng.normal(size=600), "day": np.arange(600)})
    ordered, shuffled = (
        np.ptp(ends(run(one, "linear", "kfold", features=["x"], time="day", **AUTO).curve[0]))
        for one in (frame, frame.assign(day=rng.permutation(600)))
    )
    assert ordered > 1.5 * shuffled


def test_rmse_takes_the_roots_of_the_ends_of_mse():
    mse, rmse = run(FRAME, metrics=["mse", "rmse"], **AUTO).curve
    assert_allclose(ends(rmse), np.sqrt(ends(mse)))


@pytest.mark.parametrize("scheme", [{"name": "kfold", "repeats": 5}, {"name": "holdout", "repeats": 20}, "out_of_bag"])
def test_a_users_metric_is_not_narrowed_by_repeats(scheme):
    built_in, users = run(table(400), "linear", scheme, metrics=["mae", mean_absolute_error], **AUTO).curve
    assert 0.8 < np.ptp(ends(users)) / np.ptp(ends(built_in)) < 2.5


RANGES = {"mse": (0, np.inf), "mae": (0, np.inf), "r2": (-np.inf, 1), "log_loss": (0, np.inf)}


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.sampled_from(list(SPLITS)), st.booleans(), st.sampled_from([24, 60]))
def test_every_interval_holds_its_value_and_is_possible(seed, scheme, of_classes, rows):
    frame, (resampling, roles) = table(rows, seed), SPLITS[scheme]
    frame["y"] = np.exp(frame.y)
    metrics = ["brier", "error_rate", "balanced_error", "log_loss"] if of_classes else ["mse", "mae", "r2"]
    keys = {"target": "label" if of_classes else "y", "metrics": metrics, "assessment": {"method": "auto"}}
    result = run(frame, {"name": "knn", "grid": {"k": [1, 3, 5]}}, resampling, **roles, **keys, **AUTO)
    for row in [*result.curve, *result.assessments]:
        least, most = RANGES.get(row.metric, (0, 1))
        assert least <= row.ci_low <= row.value <= row.ci_high <= most


@pytest.mark.parametrize("method", ["nested", "bbc", "test"])
def test_every_metric_is_assessed_at_the_first_ones_choice(method):
    keys = {"metrics": ["mse", "r2", "rmse"], "assessment": {"method": method}}
    result = run(FRAME, {"name": "polynomial", "grid": {"degree": [1, 2, 3]}}, "kfold", features=["x"], **keys, **AUTO)
    mse, r2, rmse = result.assessments
    assert (mse, [r2.greater_is_better, rmse.greater_is_better]) == (result.assessment, [True, False])
    assert_allclose([rmse.value, *ends(rmse)], np.sqrt([mse.value, *ends(mse)]))
    scored = FRAME.y[predictions(result, "test_predictions").index] if method == "test" else FRAME.y
    assert r2.value == pytest.approx(1 - mse.value / scored.var(ddof=0), abs=0.02)


def test_it_holds_the_truth_under_skewed_noise():
    """Exponential noise, where the textbook interval covers 90%. The mean's true error is 1 + its squared miss."""
    held = []
    for seed in range(300):
        y = np.random.default_rng(seed).exponential(size=100)
        point = run(pd.DataFrame({"y": y, "x": 0}), "baseline", "loocv", features=["x"], **AUTO).curve
        held.append(column(point, "ci_low") <= 1 + (y.mean() - 1) ** 2 <= column(point, "ci_high"))
    assert 0.91 <= np.mean(held) <= 0.985
