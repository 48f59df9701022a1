import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import resample_pipeline as rp

X, U = np.random.default_rng(0).uniform(1, 3, (2, 20))
FRAME = pd.DataFrame({"x": X, "yield": U, "a b": U, "Sepal.Length": X})


def estimate(expression):
    config = {"statistics": {"s": expression}, "resampling": {"draws": 20}, "tracking": {"enabled": False}}
    return rp.run(config, "interval=percentile", data=FRAME).to_dict()["runs"][0]["estimates"][0]["estimate"]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("mean(x) / mean(yield)", X.mean() / U.mean()),
        ("-mean(x)^2 + 2^3^2 * 1e-3", -(X.mean() ** 2) + 0.512),
        ("sd(`a b`) * var(Sepal.Length)", U.std(ddof=1) * X.var(ddof=1)),
        ("cor(x, yield) + cov(X, yield)", np.corrcoef(X, U)[0, 1] + np.cov(X, U)[0, 1]),
        ("median(x) - quantile(x, 0.25)", np.median(X) - np.quantile(X, 0.25)),
        ("max(log(x)) - min(sqrt(x)) + sum(x > 2)", np.log(X).max() - np.sqrt(X).min() + (X > 2).sum()),
        ("mean(expit(x) * abs(sin(x) - cos(x)) / exp(x))", np.mean(expit(X) * abs(np.sin(X) - np.cos(X)) / np.exp(X))),
    ],
)
def test_values_match_numpy(expression, value):
    assert estimate(expression) == pytest.approx(value, rel=1e-10)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("maen(x)", 'Did you mean "mean"'),
        ("mean(yeild)", 'Did you mean "yield"'),
        ("mean(x", "Check brackets"),
        ("'a b' + 'x'", "backticks"),
        ("mean(x) yield", r'after "mean\(x\) yield" is not'),
        ("cor(x)", "is called as cor"),
        ("mean(x[0])", "not part of plain arithmetic"),
    ],
)
def test_refusals(expression, message):
    with pytest.raises(rp.ResampleError, match=message):
        estimate(expression)
