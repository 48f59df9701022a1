import numpy as np
import pytest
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
    results = sweep({"name": "kfold", "k": 6}, metrics=[metric])
    baseline, linear, _ = (own.tables["folds"]().value for own in results.runs)
    member, values = results.comparison[0], column(results.comparison, "value")
    assert results.best.member == results.comparison[1].member
    assert_allclose(column(results.comparison, "difference"), values - values[1])
    se = stats.sem(baseline - linear) * np.sqrt(1 + 6 / 5)
    assert_allclose(ends(member), stats.t.interval(1 - 0.05 / 3, 5, member.difference, se))
    assert column(results.comparison, "chosen").sum() == pytest.approx(1)


@pytest.mark.parametrize("resampling", ["loocv", "holdout"])
def test_few_splits_and_leave_one_out_pair_the_rows(resampling):
    results = sweep(resampling, MODELS[:2])
    baseline, linear = ((predictions(own).squeeze() - FRAME.y).dropna() ** 2 for own in results.runs)
    differences = baseline - linear
    assert_allclose(ends(results.comparison[0]), stats.norm.interval(0.95, differences.mean(), stats.sem(differences)))


def test_groups_are_paired_as_groups():
    frame = table(64)
    results = sweep("loocv", MODELS[:2], frame, group="site")
    baseline, linear = ((predictions(own).squeeze() - frame.y) ** 2 for own in results.runs)
    expected = stats.ttest_1samp((baseline - linear).groupby(frame.site).mean(), 0).confidence_interval()
    assert_allclose(ends(results.comparison[0]), expected)


def test_members_are_compared_on_their_assessments():
    results = sweep("kfold", ["polynomial", "knn"], assessment={"method": "bbc"})
    assert_allclose(column(results.comparison, "value"), [own.assessment.value for own in results.runs])


def test_best_is_the_bbc_of_all_members_points():
    ks, keys = [2, 3, 5, 8], {"assessment": {"method": "bbc"}}
    apart = sweep("kfold", [{"name": "knn", "grid": {"k": own}} for own in (ks[:2], ks[2:])], **keys)
    together = rp.run(config({"name": "knn", "grid": {"k": ks}}, "kfold", **keys), data=FRAME)
    assert apart.best.value == pytest.approx(together.runs[0].assessment.value, rel=0.01)


def test_best_on_a_test_set_is_scored_on_its_rows():
    results = sweep("kfold", ["baseline", "polynomial"], table(400), assessment={"fraction": 0.5})
    assert results.best.value == pytest.approx(results.runs[1].assessment.value, rel=0.01)


def test_runs_on_different_splits_are_listed_but_not_paired():
    given = config(sweep={"resampling": ["kfold", "loocv"]})
    del given["resampling"]
    results = rp.run(given, data=FRAME)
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
