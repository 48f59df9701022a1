import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import resample_pipeline as rp

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(RANDOM.uniform(1, 3, (40, 4)), columns=["y", "x", "z", "a.b"]).assign(
    g=list("abcd") * 10, k=np.array([100, 20, 30, 40, 50] * 8, np.int8)
)


def fitted(formula):
    config = {"data": {"formula": formula}, "resampling": {"name": "kfold", "k": 20}, "tracking": {"enabled": False}}
    return rp.run(config, data=FRAME).to_dict()["runs"][0]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("y ~ x + x^2 + I(k^2)", "y ~ x + I(x**2) + I((k * 1.0)**2)"),
        ("y ~ x * g", "y ~ x * g"),
        ("y ~ g / x", "y ~ g / x"),
        ("y ~ (x + z + a.b)^2 - z:x", "y ~ x + z + ab + x:ab + z:ab"),
        ("log(Y) ~ . - G", "np.log(y) ~ x + z + ab + k"),
        ("y ~ C(k) + . - k - g", "y ~ C(k) + x + z + ab"),
        ("y ~ as.factor(k) + I(I(g))", "y ~ C(k) + g"),
        ("y ~ x + X + log(`a.b`)^2", "y ~ x + I(np.log(ab)**2)"),
        ("y ~ I(x > 2) + I(g == 'a') + scale(z)", "y ~ I(x > 2) + I(g == 'a') + standardize(z, ddof=1)"),
        ("y ~ 1", "y ~ 1"),
    ],
)
def test_coefficients_match_statsmodels(ours, theirs):
    expected = smf.ols(theirs, FRAME.rename(columns={"a.b": "ab"})).fit().params
    found = [row["estimate"] for row in fitted(ours)["estimates"]]
    np.testing.assert_allclose(sorted(found), sorted(expected), rtol=1e-8)


def test_orthogonal_polynomials_span_the_powers():
    expected = smf.ols("y ~ x + I(x**2) + I(x**3)", FRAME).fit().rsquared
    assert fitted("y ~ poly(x, degree=3)")["fits"][0]["r2"] == pytest.approx(expected, rel=1e-9)


def test_the_names_of_terms():
    terms = [row["term"] for row in fitted("y~x:z+log(a.b+1)+x**2+I(g=='a')")["estimates"]]
    assert terms == ["Intercept", "log(a.b + 1)", "I(x^2)", "I(g == 'a')", "x:z"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x - 1", "no intercept"),
        ("y ~ (x - 1)^2", r"inside I\(\)"),
        ("y ~ (x)^2", r"inside I\(\)"),
        ("y ~ 2 * x", r"inside I\(\)"),
        ("y ~ x + (1 | g)", "model=mixed"),
        ("y ~ x | g", "model=mixed"),
        ("y ~ x %in% g", "cannot be read"),
        ("y ~ k + C(k)", "both as it is and as levels"),
        ("y + z ~ x", "one target"),
        ("x + z", "one target"),
        ("y ~ log(y)", "predict itself"),
        ("y ~ log(g)", "mixes numbers with text"),
        ("y ~ strata(x)", "not an allowed function"),
        ("y ~ poly(x, 1000)", "from 1 to 100"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(rp.ResampleError, match=message):
        fitted(formula)
