"""Arrangements obey groups and blocks, and are counted and listed as combinatorics says."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from resample_pipeline.errors import ResampleError
from resample_pipeline.schemes.shuffling import Shuffles


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1)), min_size=1, max_size=6))
def test_every_arrangement_is_listed_once(rows):
    column, blocks = np.array(rows).T
    shuffles = Shuffles.of(column, None, blocks, "within")
    orders = [list(order) for order in permutations(range(len(rows)))]
    wanted = {tuple(column[order]) for order in orders if (blocks[order] == blocks).all()}
    assert sorted(map(tuple, column[shuffles.every()])) == sorted(wanted)
    assert shuffles.count == len(wanted)


def test_random_arrangements_are_equally_likely():
    column, blocks = np.array([0, 0, 1, 1, 2, 0, 1]), np.array([0, 1, 0, 1, 0, 1, 2])
    drawn = column[Shuffles.of(column, None, blocks, "within").random(9000, np.random.default_rng(0))]
    counts = np.unique(drawn, axis=0, return_counts=True)[1]
    assert len(counts) == 6 * 3
    assert stats.chisquare(counts).pvalue > 0.01


def test_groups_move_whole_or_hold_their_rows():
    groups, rng = np.array([0, 1, 1, 2, 2, 2, 3, 0]), np.random.default_rng(0)
    whole = Shuffles.of(column := np.array([5.0, 7, 5, 7])[groups], groups, None, "within")
    drawn = column[whole.rows(whole.random(50, rng))]
    assert whole.count == 6
    assert (drawn == drawn[:, [0, 1, 3, 6]][:, groups]).all()
    within = Shuffles.of(np.arange(8.0), groups, None, "within")
    assert within.count == 2 * 2 * 6
    assert (groups[within.rows(within.random(50, rng))] == groups).all()


def test_a_whole_group_lies_in_one_block():
    groups = np.array([0, 0, 1, 1])
    with pytest.raises(ResampleError, match="within: whole groups"):
        Shuffles.of(groups, groups, np.array([0, 1, 0, 1]), "within")
