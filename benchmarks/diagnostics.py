"""Diagnostics of held-out rows, each beside scikit-learn's.

uv run python benchmarks/diagnostics.py [WORD ...]
"""

import sys

import numpy as np
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, permutation_test_score
from timing import Workload
from workloads import GIVEN_FOLDS, main, table

SCORING = "neg_mean_squared_error"


def job(**diagnostics):
    return {"data": {"target": "y"}, "resampling": GIVEN_FOLDS, "diagnostics": diagnostics}


def importance(shuffles):
    """On so many rows we shuffle twice, and scikit-learn's default is five times."""
    frame, x, y = table(20_000, 40, 10)

    def peer():
        rises = []
        for train, test in PredefinedSplit(frame["fold"]).split():
            fit = LinearRegression().fit(x[train], y[train])
            found = permutation_importance(fit, x[test], y[test], scoring=SCORING, n_repeats=shuffles, random_state=0)
            rises.append(found.importances_mean)
        return np.sort(np.mean(rises, axis=0))[::-1][:5]

    def answer(results):
        return [row.value for row in results.runs[0].importance[:5]]

    name, peer_name = "Held-out importance, n = 20,000, p = 40", f"permutation_importance, {shuffles} shuffles"
    return Workload(name, peer_name, 15, frame, job(importance=True), peer, answer, 0.05)


def permutations():
    frame, x, y = table(1000, 10, 10)

    def peer():
        folds = PredefinedSplit(frame["fold"])
        score, _, p = permutation_test_score(
            LinearRegression(), x, y, cv=folds, n_permutations=200, scoring=SCORING, n_jobs=-1
        )
        return -score, p

    def answer(results):
        return results.runs[0].assessment.value, results.runs[0].assessment.p_value

    name = "10-fold against 200 shuffled targets, n = 1,000, p = 10"
    return Workload(name, "permutation_test_score", 50, frame, job(permutations=200), peer, answer)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], lambda: [importance(5), importance(2), permutations()]))
