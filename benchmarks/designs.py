"""Absorbed effects, the wild bootstrap and a feature of many levels. It needs pyfixest and wildboottest.

uv run --with pyfixest --with wildboottest python benchmarks/designs.py [WORD ...]
"""

import sys

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack
from scipy.sparse.linalg import lsqr
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import PredefinedSplit
from sklearn.preprocessing import StandardScaler
from timing import Workload
from workloads import GIVEN_FOLDS, curve, least, main


def wild_bootstrap():
    rng, rows = np.random.default_rng(0), 200_000
    state, year, (x, noise) = rng.integers(50, size=rows), rng.integers(20, size=rows), rng.normal(size=(2, rows))
    treated = 1.0 * (year > 2 * rng.integers(2, 15, size=50)[state])
    y = 0.1 * treated + x + rng.normal(size=(50, 20))[state, year] + rng.normal(size=50)[state] + noise
    frame = pd.DataFrame({"state": state, "year": year, "treated": treated, "x": x, "y": y})
    config = {
        "data": {"formula": "y ~ treated + x", "absorb": ["state", "year"], "group": "state"},
        "resampling": {"name": "bootstrap", "kind": "wild", "draws": 9999},
    }

    def peer():
        import pyfixest

        fit = pyfixest.feols("y ~ treated + x | state + year", frame, vcov={"CRV1": "state"})
        return fit.coef()["treated"], 1 + float(fit.wildboottest(param="treated", reps=9999, seed=0)["Pr(>|t|)"])

    def answer(results):
        treated = results.runs[0].estimates[0]
        return treated.estimate, 1 + treated.p_value  # so that the tolerance on p is absolute

    name = "Wild bootstrap, two absorbed effects, n = 200,000, 50 groups, B = 9,999"
    return Workload(name, "pyfixest", 3, frame, config, peer, answer, 0.02)


def many_levels():
    rng, rows = np.random.default_rng(0), 50_000
    store, x, fold = rng.integers(10_000, size=rows), rng.normal(size=(rows, 5)), np.arange(rows) % 10
    y = x.sum(axis=1) + rng.normal(size=10_000)[store] + rng.normal(size=rows)
    frame = pd.DataFrame(x).add_prefix("x").assign(store=[f"s{code}" for code in store], y=y, fold=fold)

    def peer():
        design = hstack([csr_array((np.ones(rows), (np.arange(rows), store))), csr_array(x)], format="csr")
        errors = np.empty(rows)
        for held_out in fold == np.arange(10)[:, None]:
            theta = lsqr(design[~held_out], y[~held_out], atol=1e-10, btol=1e-10)[0]
            unseen = np.setdiff1d(store, store[~held_out])
            theta[unseen] = theta[store[~held_out]].mean()
            errors[held_out] = y[held_out] - design[held_out] @ theta
        return [np.mean(errors**2)]

    config = {"data": {"target": "y"}, "model": "linear", "resampling": GIVEN_FOLDS}
    return Workload("Linear, 10-fold, n = 50,000, a feature of 10,000 levels", "sparse lsqr", 1, frame, config, peer)


def classes_beside_levels():
    rng, rows, alphas = np.random.default_rng(0), 10_000, np.logspace(1, -3, 17)
    # Every fold holds out one row of each level, so that the two sides scale its dummy alike.
    store, x, fold = np.arange(rows) // 10, rng.normal(size=(rows, 5)), np.arange(rows) % 10
    scores = x @ rng.normal(0, 0.5, (5, 3)) + rng.normal(size=(1000, 3))[store] + rng.gumbel(size=(rows, 3))
    y = np.array(list("abc"))[scores.argmax(axis=1)]
    frame = pd.DataFrame(x).add_prefix("x").assign(store=[f"s{code}" for code in store], y=y, fold=fold)

    def peer():
        design = hstack([csr_array((np.ones(rows), (np.arange(rows), store))), csr_array(x)], format="csr")
        keys = {"cv": PredefinedSplit(fold), "scoring": "neg_log_loss", "max_iter": 1000, "n_jobs": -1}
        fit = LogisticRegressionCV(Cs=1 / (0.9 * rows * alphas), **keys)
        return -fit.fit(StandardScaler(with_mean=False).fit_transform(design), y).scores_["a"].mean(axis=0).max()

    config = curve({"name": "ridge", "grid": {"alpha": alphas.tolist()}}, GIVEN_FOLDS) | {"metrics": ["log_loss"]}
    name = "Ridge, three classes, 17 alphas, n = 10,000, a feature of 1,000 levels"
    return Workload(name, "sparse LogisticRegressionCV", 1, frame, config, peer, least, 0.002)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], lambda: (wild_bootstrap(), many_levels(), classes_beside_levels())))
