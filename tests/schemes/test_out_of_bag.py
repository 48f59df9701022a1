import numpy as np
import pytest
from support import splits, table


@pytest.mark.parametrize(("roles", "unit"), [({}, "x"), ({"group": "site"}, "site"), ({"time": "day"}, "day")])
def test_a_draw_trains_and_the_units_that_it_lacks_are_held_out(roles, unit):
    frame = table()
    for training, held in splits(frame, {"name": "out_of_bag", "draws": 20}, **roles):
        assert len(training) == len(frame)
        assert sorted(held.index) == list(frame.index[~frame[unit].isin(training[unit])])


def test_the_share_held_out_is_that_of_theory():
    shares = [len(held) / 150 for _, held in splits(table(150), {"name": "out_of_bag", "draws": 300})]
    assert np.mean(shares) == pytest.approx((1 - 1 / 150) ** 150, abs=0.005)


def test_no_draw_of_few_rows_has_nothing_to_predict():
    assert min(len(held) for _, held in splits(table(3), {"name": "out_of_bag", "draws": 50})) == 1
