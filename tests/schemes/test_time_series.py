import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import TimeSeriesSplit
from support import run, splits, table


def days(frame, **keys):
    made = splits(frame, {"name": "time_series"} | keys, time="day")
    return [(sorted(set(training.day)), sorted(set(held.day))) for training, held in made]


@pytest.mark.parametrize(("gap", "window"), [(0, None), (2, None), (1, 3)])
def test_an_unsorted_panel_splits_as_scikit_learn_splits_its_times(gap, window):
    oracle = TimeSeriesSplit(3, test_size=2, gap=gap, max_train_size=window).split(range(12))
    expected = [(list(past), list(future)) for past, future in oracle]
    assert days(table(), initial=6 - gap, horizon=2, gap=gap, window=window) == expected


def test_by_default_half_the_times_train_and_a_tenth_are_tested():
    made = days(table(40).assign(day=np.arange(40) ** 2))
    assert [(len(past), len(future)) for past, future in made] == [(20, 4), (24, 4), (28, 4), (32, 4), (36, 4)]


def test_the_origin_moves_by_step_and_a_short_last_set_is_kept():
    assert [future for _, future in days(table(), initial=6, horizon=3, step=2)] == [[6, 7, 8], [8, 9, 10], [10, 11]]


def test_dates_are_ordered_as_dates_and_not_as_text():
    frame = table()
    dated = frame.assign(
        day=(pd.Timestamp("2019-10-25") + pd.to_timedelta(frame.day * 20, "D")).dt.strftime("%d %b %Y")
    )
    assert (
        run(dated, "linear", "time_series", time="day").curve == run(frame, "linear", "time_series", time="day").curve
    )


def test_groups_do_not_change_the_splits():
    plain, grouped = (run(table(), "linear", "time_series", time="day", group=group) for group in (None, "site"))
    assert grouped.curve[0].value == plain.curve[0].value
    assert grouped.curve[0].se >= plain.curve[0].se


@pytest.mark.parametrize(
    ("resampling", "roles", "words"),
    [
        ({"name": "time_series"}, {"time": "day"}, "the future"),
        ({"name": "holdout"}, {"time": "day"}, "the future"),
        ({"name": "kfold"}, {"time": "day"}, "the past"),
        ({"name": "loocv"}, {"group": "site"}, "new groups"),
        ({"name": "loocv", "unit": "row"}, {"group": "site"}, "known groups"),
    ],
)
def test_the_result_says_which_question_was_answered(resampling, roles, words):
    assert words in run(table(), "linear", resampling, **roles).question
