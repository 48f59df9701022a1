import numpy as np
from scipy import stats
from support import splits, table


def test_the_fraction_is_held_out_and_the_rest_train():
    for training, held in splits(table(50), {"name": "holdout", "repeats": 5}):
        assert len(held) == 15
        assert sorted([*training.index, *held.index]) == list(range(50))


def test_classes_get_their_share_and_every_row_the_same_chance():
    frame = table(23).assign(label=["rare"] * 5 + ["usual"] * 18)
    held = [held for _, held in splits(frame, {"name": "holdout", "repeats": 600}, target="label")]
    assert {(own.label == "rare").sum() for own in held} == {1, 2}
    assert stats.chisquare(np.bincount(np.concatenate([own.index for own in held]))).pvalue > 0.01


def test_groups_stay_whole():
    for training, held in splits(table(), {"name": "holdout", "fraction": 0.25, "repeats": 5}, group="site"):
        assert held.site.nunique() == 2
        assert not set(training.site) & set(held.site)


def test_the_last_times_are_held_out():
    ((training, held),) = splits(table(), {"name": "holdout", "fraction": 0.25}, time="day")
    assert (set(training.day), set(held.day)) == (set(range(9)), {9, 10, 11})


def test_an_extreme_fraction_leaves_a_row_on_each_side():
    sizes = [len(splits(table(10), {"name": "holdout", "fraction": share})[0][1]) for share in (0.001, 0.999)]
    assert sizes == [1, 9]
