"""A summary with a condition is that summary of the rows which meet it, in every draw."""

import numpy as np
import pytest
from support import by_term, drawn_rows, run, table, warned

import resample_pipeline as rp

FRAME = table().assign(flag=lambda rows: rows.day > 5)
PAIRS = {"name": "bootstrap", "draws": 8}
CASES = {
    'mean(y, kind == "b")': lambda d: d.y[d.kind == "b"].mean(),
    'median(y, where=kind != "B" and x > 0)': lambda d: d.y[(d.kind != "b") & (d.x > 0)].median(),
    'quantile(y, 0.8, kind in ["a", "c"])': lambda d: d.y[d.kind != "b"].quantile(0.8),
    "sum(y, flag) + var(y, not flag)": lambda d: d.y[d.flag].sum() + d.y[~d.flag].var(),
    "mean(y, flag == 1)": lambda d: d.y[d.flag].mean(),
    "sd(y + 1e6, flag == false)": lambda d: d.y[~d.flag].std(),
    "cor(x, y, day < 8) + cov(x, z, day < 8)": lambda d: (
        d[d.day < 8].x.corr(d.y[d.day < 8]) + d[d.day < 8].x.cov(d.z[d.day < 8])
    ),
    "min(log(x), x > 0) + mean(log(x), x > 0)": lambda d: np.log(d.x[d.x > 0]).min() + np.log(d.x[d.x > 0]).mean(),
    "max(y, x < median(x)) + sd(y, x > mean(x))": lambda d: d.y[d.x < d.x.median()].max() + d.y[d.x > d.x.mean()].std(),
}


@pytest.mark.parametrize("roles", [{}, {"group": "site"}])
def test_every_draw_matches_pandas(roles):
    result = run(FRAME, "baseline", PAIRS, statistics={str(k): text for k, text in enumerate(CASES)}, **roles)
    samples = [FRAME.iloc[rows].reset_index(drop=True) for rows in drawn_rows(FRAME, PAIRS, **roles)]
    for k, oracle in enumerate(CASES.values()):
        assert by_term(result)[str(k)].estimate == pytest.approx(oracle(FRAME))
        assert result.tables["draws"]()[str(k)].tolist() == pytest.approx(list(map(oracle, samples)))


@pytest.mark.parametrize("summary", ["mean", "median", "sum", "sd"])
def test_weights_count_as_in_the_subset_alone(summary):
    def estimate(frame, text):
        return run(frame, "baseline", PAIRS, statistics={"s": text}, weights="w").estimates[-1].estimate

    assert estimate(FRAME, f"{summary}(y, day > 3)") == pytest.approx(estimate(FRAME[FRAME.day > 3], f"{summary}(y)"))


def test_a_number_names_a_level_that_the_formula_makes():
    result = run(FRAME, "linear", PAIRS, formula="y ~ C(fold)", statistics={"s": "mean(y, fold == 2)"})
    assert result.estimates[-1].estimate == pytest.approx(FRAME.y[FRAME.fold == 2].mean())


def test_no_row_or_one_group_gives_no_standard_error():
    statistics = {"none": "median(y, x > 99)", "one": 'mean(y, site == "s1")'}
    result = run(FRAME, "baseline", PAIRS, statistics=statistics, group="site", weights="w")
    assert by_term(result)["none"].estimate is None
    assert by_term(result)["one"].se is None
    assert warned(result, "one group alone determines one")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('mean(y, kind == "d")', 'no level "d"'),
        ("mean(y, x)", '"x" must be a condition'),
        ("median(y, 0.5)", '"0.5" must be a condition'),
        ("mean(y, x > 0, z > 0)", r"mean is called as mean\(x, \[where\]\)"),
        ("mean(true)", 'no column "true"'),
        ('mean(y[kind == "a"])', r'"y\[kind == .a.\]" is not part'),
    ],
)
def test_refusals(text, message):
    with pytest.raises(rp.ResampleError, match=message):
        run(FRAME, "baseline", PAIRS, statistics={"s": text})
