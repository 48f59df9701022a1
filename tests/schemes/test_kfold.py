import numpy as np
import pandas as pd
import pytest
from support import run, splits, table

import resample_pipeline as rp


def kfold(**keys):
    return {"name": "kfold", "k": 5} | keys


def test_each_repeat_is_a_new_partition_into_even_folds():
    made = splits(table(53), kfold(repeats=3))
    assert len(made) == 15
    for start in (0, 5, 10):
        assert sorted(row for _, held in made[start : start + 5] for row in held.index) == list(range(53))
    assert all(sorted([*training.index, *held.index]) == list(range(53)) for training, held in made)
    assert {len(held) for _, held in made} == {10, 11}
    assert len({frozenset(held.index) for _, held in made}) == 15


@pytest.mark.parametrize(("rows", "roles"), [(7, {}), (48, {"group": "site"})])
def test_by_default_under_ten_units_are_each_a_fold(rows, roles):
    result, each_alone = (run(table(rows), resampling=name, **roles) for name in ("kfold", "loocv"))
    assert result.config["resampling"]["k"] == min(rows, 8)
    assert result.curve[0].value == pytest.approx(each_alone.curve[0].value)


def test_scikit_learn_gets_the_folds_that_it_was_promised_or_a_refusal():
    with pytest.raises(rp.ResampleError, match="10 folds need 10 rows"):
        next(rp.CV().split(table(7)))


def test_a_seed_settles_the_folds():
    first, again, other = (list(splits(table(), kfold(), seed)[0][1].index) for seed in (0, 0, 1))
    assert first == again != other


def test_classes_are_stratified_unless_declined():
    frame = table(100).assign(label=["rare"] * 10 + ["usual"] * 90)

    def rare_counts(**keys):
        return {(held.label == "rare").sum() for _, held in splits(frame, kfold(repeats=10, **keys), target="label")}

    assert rare_counts() == {2}
    assert len(rare_counts(stratify=False)) > 2


def test_a_numeric_target_is_stratified_by_its_quantiles():
    frame = table(100)
    frame["decile"] = pd.qcut(frame.y, 10, labels=False)
    assert all(list(np.bincount(held.decile)) == [2] * 10 for _, held in splits(frame, kfold(stratify=True)))


@pytest.mark.parametrize("name", ["kfold", "group_kfold"])
def test_groups_stay_whole_and_folds_balance_rows_and_classes(name):
    rng = np.random.default_rng(0)
    site = rng.permutation(np.repeat(np.arange(60), rng.integers(1, 12, 60)))
    frame = table(len(site)).assign(site=site, label=np.where(site % 4, "usual", "rare"))
    for training, held in splits(frame, kfold(name=name, repeats=4), group="site", target="label"):
        assert not set(training.site) & set(held.site)
        assert len(held) == pytest.approx(len(frame) / 5, rel=0.12)
        assert (held.label == "rare").mean() == pytest.approx((frame.label == "rare").mean(), abs=0.08)


def test_no_fold_is_empty_beside_one_huge_group():
    frame = table(100).assign(site=np.maximum(np.arange(100), 95))
    assert sorted(len(held) for _, held in splits(frame, kfold(), group="site")) == [1, 1, 1, 1, 96]


def test_times_make_contiguous_blocks_with_a_gap_on_each_side():
    made = splits(table(), kfold(k=3, gap=1), time="day")
    assert [sorted(set(held.day)) for _, held in made] == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]
    assert [sorted(set(training.day)) for training, _ in made] == [[*range(5, 12)], [0, 1, 2, 9, 10, 11], [*range(7)]]


def test_groups_decide_when_time_is_set_too():
    made = splits(table(), kfold(k=4), group="site", time="day")
    assert [set(training.site) & set(held.site) for training, held in made] == [set()] * 4


def test_unit_row_splits_groups():
    made = splits(table(), kfold(unit="row"), group="site")
    assert all(set(training.site) & set(held.site) for training, held in made)
