"""Whatever is given ends in a result or a refusal, stays within the limits, and runs no code."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import resample_pipeline as rp

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(RANDOM.uniform(1, 3, (24, 3)), columns=["y", "x", "z"]).assign(g=list("abc") * 8, t=range(24))
BASE = {"data": {"target": "y", "features": ["x"]}, "tracking": {"enabled": False}, "execution": {"workers": 1}}
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def assert_ends_well(config, *overrides, data=FRAME):
    try:
        result = rp.run(config, *overrides, data=data).to_dict()
    except rp.ResampleError as error:
        result = {"runs": [], "refusal": str(error)}
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert [run["error"] for run in result["runs"] if run["status"] == "failed"] == []


def laughs(first, later):
    """Ten levels that each hold the one before ten times."""
    return "at:\n" + f"  a0: {first}\n" + "".join(f"  a{n + 1}: {later(n)}\n" for n in range(10))


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("#" * 2_000_001, ""),
        ("name: " + "[" * 30 + "]" * 30, ""),
        ("name: " + "[" * 100_000, ""),
        ("seeds: [" + "1," * 300_000 + "]", ""),
        ("name: &a [*a]", ""),
        ("", "data.formula=y~poly(x,100):poly(z,100):poly(t,100)"),
        (laughs("&a0 [x]", lambda n: f"&a{n + 1} [{f'*a{n}, ' * 10}]"), ""),
        (laughs("&a0 {x: 1}", lambda n: f"&a{n + 1} {{<<: [{f'*a{n}, ' * 10}]}}"), ""),
        (laughs("x" * 100, lambda n: f"${{at.a{n}}}" * 10), ""),
        ("", "seeds=" + "[" * 50 + "]" * 50),
        ("", "seeds=range(10000000000)"),
        ("", "seeds=shuffle(range(10000000000))"),
        ("", "resampling.k=range(2,100) seeds=[1],[2] data.sample=range(2,100)"),
        ("sweep: {resampling.k: 'range(1, 10000000000)'}", ""),
        ("", "model=sklearn model.estimator=sklearn.svm.SVR model.grid.C=range(1,999) model.grid.tol=range(1,999)"),
        ("", "statistics.s=" + "mean(x)+" * 300 + "1"),
        ("", "statistics.s=" + "x+" * 900 + "1"),
        ("", "data.formula=y~" + "x+" * 1000 + "z"),
        ("", "data.formula=y~" + ".*" * 20 + "z"),
        ("", "data.formula=y~(x+z)^999999999"),
    ],
    ids=lambda value: value[:20],
)
def test_limits(tmp_path, text, typed):
    (file := tmp_path / "a.yaml").write_text(text)
    with pytest.raises(rp.ResampleError, match="limit"):
        rp.run(file, "tracking=off", *typed.split(), data=FRAME)


@pytest.mark.parametrize("seeds", [range(10_001), range(10**30), np.broadcast_to(1, 10**10)], ids=["a", "b", "c"])
def test_too_many_seeds_are_refused_and_not_cut_short(seeds):
    with pytest.raises(rp.ResampleError, match="limit"):
        rp.run(BASE | {"seeds": seeds}, data=FRAME)


def test_a_column_of_many_levels_is_refused_without_its_matrix():
    frame = pd.DataFrame({"y": np.arange(50_000.0), "x": np.arange(50_000) // 2})
    tracemalloc.start()
    try:
        with pytest.raises(rp.ResampleError, match="25,000 levels"):
            rp.run(BASE, "data.categorical=x", "model=lasso", data=frame)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "text",
    [
        "name: ${oc.env:SECRET}",
        "name: a ${data.${oc.env:SECRET}}",
        "name: !!python/object/apply:os.mkdir [made]",
        "metrics: !!set {mse}",
        "model: {_target_: os.mkdir, path: made}",
        "data: {formula: \"y ~ I(__import__('os').mkdir('made'))\"}",
        "data: {formula: \"y ~ {open('made', 'w')}\"}",
        "data: {formula: \"y ~ I(x.tofile('made'))\"}",
        "statistics: {s: \"open('made', 'w')\"}",
        "at: {a: {x: \"(lambda: open('made', 'w'))()\"}}",
        "statistics: {s: 'mine:f'}",
        "metrics: ['mine:f']",
        "model: {name: sklearn, estimator: 'mine:f'}",
        "model: {name: sklearn, estimator: mine.f}",
        "model: {name: sklearn, estimator: sklearn.datasets.clear_data_home}",
        "model: {name: sklearn, estimator: sklearn.svm.SVR, steps: ['mine:f']}",
        "model: {name: sklearn, estimator: sklearn.svm.SVR, params: {kernel: 'mine:f'}}",
    ],
)
def test_a_config_runs_no_code_and_reads_no_environment(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("SECRET", "swordfish")
    Path("mine.py").write_text("open('made', 'w').close()")
    Path("a.yaml").write_text(text)
    with pytest.raises(rp.ResampleError) as refusal:
        rp.run("a.yaml", "tracking=off", *([] if "formula" in text else ["data.target=y"]), data=FRAME)
    assert "swordfish" not in str(refusal.value)
    assert not Path("made").exists()


NUMBERS = st.sampled_from([0, 1, 1, 2, -1.5, 7, 1e9, 1e-9, None])
WORDS = st.sampled_from(["a", "b", "no", "", "NA", "1", "1,5", "2024-01-13", "${x}", True, None])


@st.composite
def tables(draw):
    rows = draw(st.integers(1, 12))
    kinds = st.sampled_from([NUMBERS, NUMBERS, st.integers(0, 1), st.floats(-9, 9), WORDS, NUMBERS | WORDS])
    return pd.DataFrame({name: draw(st.lists(draw(kinds), min_size=rows, max_size=rows)) for name in "yxz"})


@SEEDED
@given(
    tables(),
    st.sampled_from([None, "baseline", "polynomial", "ridge", "knn", "lda"]),
    st.sampled_from(["loocv", "holdout", {"name": "kfold", "k": 2}, {"name": "bootstrap", "draws": 20}]),
    st.sampled_from([{}, {"missing": "impute"}, {"group": "z"}, {"time": "z"}, {"weights": "z"}, {"categorical": "x"}]),
)
def test_any_table(table, model, scheme, roles):
    assert_ends_well(BASE | {"data": {"target": "y", **roles}, "model": model, "resampling": scheme}, data=table)


KEYS = """name data data.target data.features data.exclude data.formula data.categorical data.task data.positive
    data.group data.time data.weights data.sample data.read data.read.gaps data.read.date_format model model.name
    model.grid model.grid.k model.params resampling resampling.k resampling.name seeds metrics select assessment
    assessment.fraction interval.level statistics statistics.s at at.a at.a.x sweep sweep.job sweep.seeds defaults
    experiment plots label""".split()  # noqa: SIM905
SCALARS = st.sampled_from(
    [None, True, 0, -1, 2, 0.5, np.nan, 10**30, "", "x", "g", "t", "knn", "loocv", "mae", "${name}", "${data}", "\0"]
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "x", "k"]), inner, max_size=2),
    max_leaves=3,
)


@settings(SEEDED, max_examples=300)
@given(st.dictionaries(st.sampled_from(KEYS), VALUES, min_size=1, max_size=2))
def test_any_config(changes):
    assert_ends_well(BASE | changes)


@SEEDED
@given(st.sampled_from(KEYS), st.lists(st.sampled_from([*"x2,[](){}:'\"\\ é=", "${", "range(", "null"]), max_size=5))
def test_any_override(key, pieces):
    assert_ends_well(BASE, f"{key}={''.join(pieces)}")


ARITHMETIC = st.recursive(
    st.sampled_from(["x", "z", "g", "0", "2", "1e999", "'a'", 'coef("x")', "."]),
    lambda inner: (
        st.builds("{}{}{}".format, inner, st.sampled_from([*"+-*/^:,>", "=="]), inner)
        | st.builds("{}({})".format, st.sampled_from(["", "I", "C", "log", "mean", "cor", "quantile", "scale"]), inner)
    ),
    max_leaves=4,
)


@settings(SEEDED, max_examples=200)
@given(st.sampled_from(["statistics.s={}", "statistics.s=mean({})", "at.a.x='{}'", "data.formula=y~I({})"]), ARITHMETIC)
def test_any_expression(place, expression):
    assert_ends_well(BASE | {"resampling": {"name": "bootstrap", "draws": 20}}, place.format(expression))


@SEEDED
@given(st.sampled_from(["y", "log(y)", "g", "I(y > 2)", "C(t)", "I(g)"]), ARITHMETIC)
def test_any_formula(target, terms):
    assert_ends_well(BASE | {"data": {"formula": f"{target} ~ {terms}"}, "resampling": "holdout"})


@pytest.mark.parametrize(
    ("levels", "sections"),
    [
        (10_000, {"model": "lasso"}),
        (10_000, {"model": "knn"}),
        (
            1200,
            {
                "model": "poisson",
                "resampling": "pseudo_bayes",
                "data": {"target": "y", "group": "zip", "features": ["zip"]},
            },
        ),
    ],
)
def test_a_small_table_whose_levels_would_fill_the_memory_is_refused(levels, sections):
    rows = np.arange(3 * levels)
    frame = pd.DataFrame({"zip": [f"z{row % levels}" for row in rows], "y": rows % 7})
    with pytest.raises(rp.ResampleError, match=f'"zip" has {levels:,} levels.* GB'):
        rp.run({"data": {"target": "y"}, "tracking": {"enabled": False}} | sections, data=frame)
