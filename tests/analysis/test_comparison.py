import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from support import column, config, predictions, table

import resample_pipeline as rp

FRAME = table(60)
MODELS = ["baseline", "linear", {"name": "knn", "params": {"k": 2}}]


def sweep(resampling, models=MODELS, frame=FRAME, **keys):
    return rp.run(config(None, resampling, sweep={"model": models}, **keys), data=frame)


def ends(member):
    return [member.ci_low, member.ci_high]


@pytest.mark.parametrize("metric", ["mse", "r2"])
def test_split_differences_take_corrected_t_at_bonferronis_level(metric):
    results = sweep({"name": "kfold", "k": 6}, metrics=[metric], interval={"method": "corrected_t"})
    baseline, linear, _ = (own.tables["folds"]().value for own in results.runs)
    member, values = results.comparison[0], column(results.comparison, "value")
    assert results.best.member == results.comparison[1].member
    assert_allclose(column(results.comparison, "difference"), values - values[1])
    se = stats.sem(baseline - linear) * np.sqrt(1 + 6 / 5)
    assert_allclose(ends(member), stats.t.interval(1 - 0.05 / 3, 5, member.difference, se))
    assert column(results.comparison, "chosen").sum() == pytest.approx(1)


@pytest.mark.parametrize("group", [None, "site"])
def test_a_difference_on_a_test_set_is_a_paired_t_interval(group):
    """With even groups, and enough of them that the degrees of freedom hardly count."""
    frame = table(8000).assign(site=np.arange(8000) % 4000)
    results = sweep("kfold", MODELS[:2], frame, group=group, assessment={"fraction": 0.5})
    errors = [(predictions(run, "test_predictions").squeeze() - frame.y).dropna() ** 2 for run in results.runs]
    differences = (errors[0] - errors[1]).groupby(frame.site if group else frame.index.to_series()).mean()
    expected = stats.ttest_1samp(differences, 0).confidence_interval()
    assert_allclose(ends(results.comparison[0]), expected, atol=0.05 * stats.sem(differences))


def test_rows_are_paired_where_corrected_t_has_no_splits_to_pair():
    results = sweep("loocv", MODELS[:2], metrics=["r2"], interval={"method": "corrected_t"})
    assert results.comparison[0].ci_low < results.comparison[0].difference < results.comparison[0].ci_high


def test_members_are_compared_on_their_assessments():
    results = sweep("kfold", ["polynomial", "knn"], assessment={"method": "bbc"})
    assert_allclose(column(results.comparison, "value"), [own.assessment.value for own in results.runs])


def test_the_best_of_equal_members_is_reported_as_no_better_than_the_usual_one():
    """The least of eight equal errors is luck, which the figure to report takes back."""
    rng, gains = np.random.default_rng(0), []
    for _ in range(20):
        frame = pd.DataFrame(rng.normal(size=(100, 8))).add_prefix("x")
        keys = {"features": None, "sweep": {"data.features": list(frame)}}
        results = rp.run(config("linear", "kfold", **keys), data=frame.assign(y=frame.sum(axis=1)))
        values = column(results.comparison, "value")
        gains.append([values.mean() - values.min(), values.mean() - results.best.value])
    luck, left = np.mean(gains, axis=0)
    assert abs(left) < 0.4 * luck


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6))
def test_best_has_the_least_error_and_is_chosen_most(seed):
    keys = {"metrics": ["mse", "r2"], "assessment": {"method": "auto"}, "interval": {"method": "auto"}}
    results = sweep({"name": "kfold", "k": 4}, ["linear", "ridge", "lasso", "knn"], table(60, seed), **keys)
    winner = min(results.comparison, key=lambda member: member.value)
    assert results.best.member == winner.member == max(results.comparison, key=lambda member: member.chosen).member
    mse, r2 = results.best.assessments
    assert mse.value == results.best.value >= winner.value
    assert r2.value == pytest.approx(1 - mse.value / table(60, seed).y.var(ddof=0), abs=0.03)


def test_best_on_a_test_set_is_scored_on_its_rows():
    results = sweep("kfold", ["baseline", "polynomial"], table(400), assessment={"fraction": 0.5})
    assert results.best.value == pytest.approx(results.runs[1].assessment.value, rel=0.01)


def test_runs_on_different_splits_are_listed_but_not_paired():
    both = config(sweep={"resampling": ["kfold", "loocv"]})
    del both["resampling"]
    results = rp.run(both, data=FRAME)
    assert [member.difference for member in results.comparison] == [None, None]
    assert results.best is None
    assert str(results).endswith("so none is paired.")


def test_members_with_different_columns_drop_the_same_rows():
    frame = FRAME.assign(z=FRAME.z.mask(FRAME.index < 5))
    results = rp.run(config(features=None, missing="drop", sweep={"data.features": [["x"], ["x", "z"]]}), data=frame)
    assert [own.data.rows for own in results.runs] == [55, 55]


def test_two_all_but_equal_models_are_not_told_apart_by_their_assessments():
    """Ridge at its least penalty is the line, but its grid gives it another assessment."""
    data = {"name": "auto", "features": ["weight"]}
    results = rp.run({"data": data, "sweep": {"model": ["linear", "ridge"]}, "tracking": {"enabled": False}})
    assert all(row.ci_low <= 0 <= row.ci_high for row in results.comparison)
