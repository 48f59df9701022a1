import pytest
from support import splits, table


@pytest.mark.parametrize(
    ("roles", "unit"),
    [({}, "x"), ({"group": "site"}, "site"), ({"time": "day"}, "day"), ({"group": "site", "time": "day"}, "site")],
)
def test_each_unit_is_left_out_once(roles, unit):
    frame = table()
    made = splits(frame, {"name": "loocv"}, **roles)
    assert sorted(held[unit].drop_duplicates().item() for _, held in made) == sorted(set(frame[unit]))
    for training, held in made:
        assert list(training.index) == list(frame.index[frame[unit] != held[unit].iloc[0]])
