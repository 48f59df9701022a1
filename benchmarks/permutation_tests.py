"""Permutation tests, beside SciPy's.

uv run python benchmarks/permutation_tests.py [WORD ...]
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats
from timing import Workload
from workloads import main


def two_samples(summary, goal):
    y = np.random.default_rng(0).normal(size=5000) + np.repeat([0, 0.01], 2500)
    frame = pd.DataFrame({"arm": np.repeat(["A", "B"], 2500), "y": y})
    config = {
        "statistics": {"lift": f'{summary}(y, arm == "B") - {summary}(y, arm == "A")'},
        "resampling": {"name": "permutation", "column": "arm", "draws": 10_000},
    }

    def peer():
        def lift(a, b, axis):
            return getattr(np, summary)(b, axis) - getattr(np, summary)(a, axis)

        test = stats.permutation_test(y.reshape(2, -1), lift, n_resamples=10_000, vectorized=True, batch=100)
        return test.statistic, test.null_distribution.std()

    def answer(results):
        return results.estimates["estimate"][0], results.runs[0].tables["draws"]()["lift"].std()

    name = f"Permutation test of two {summary}s, n = 5,000, 10,000 draws"
    return Workload(name, "SciPy, vectorised", goal, frame, config, peer, answer, 0.05)


def workloads():
    yield two_samples("mean", 3)
    yield two_samples("median", 1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], workloads))
