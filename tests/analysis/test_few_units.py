"""A few of many units determine a quantity: its interval, and what is said of it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import by_term, run, warned

AUTO = {"interval": {"method": "auto"}}
FEW = {"name": "bootstrap", "draws": 20}


def arms(treated, rows_a_group):
    """Twenty groups, of which the treated ones happen to agree."""
    group = np.arange(20).repeat(rows_a_group)
    y = np.where(group < treated, 0.01 * group, np.random.default_rng(0).normal(size=20)[group])
    return pd.DataFrame({"g": group, "arm": 1.0 * (group < treated), "y": y})


@pytest.mark.parametrize("scheme", [FEW, {"name": "pseudo_bayes"}], ids=str)
@pytest.mark.parametrize("group", [None, "g"])
def test_two_treated_units_leave_about_two_degrees_of_freedom(scheme, group):
    frame = arms(2, 3 if group else 1)
    result = run(frame, "linear", scheme, features=["arm"], group=group, **AUTO)
    left_out = [np.polyfit(rest.arm, rest.y, 1)[0] for rest in (frame[frame.g != g] for g in range(20))]
    leverages = np.repeat([0.45, 0.1 / 18], [2, 18])
    expected = leverages / (1 - leverages)
    df, se = expected.sum() ** 2 / np.square(expected).sum(), np.std(left_out) * np.sqrt(19 / expected.sum())
    row = by_term(result)["arm"]
    assert [row.ci_low, row.ci_high] == pytest.approx(stats.t.interval(0.95, df, row.estimate, se))
    assert warned(result, "fewer than 5 groups determine arm", "allow for that") == bool(group)


@pytest.mark.parametrize("treated", [2, 8])
def test_a_named_covariance_is_doubted_only_where_few_are_treated(treated):
    scheme = {"name": "pseudo_bayes", "covariance": "cr3"}
    result = run(arms(treated, 3), "linear", scheme, features=["arm"], group="g", **AUTO)
    assert warned(result, "determine arm", "too narrow") == (treated == 2)
