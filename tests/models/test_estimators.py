"""The families that wrap scikit-learn, and users' own estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import ensemble, tree
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from support import column, predictions, refits, run, table, warned

XZ = ["x", "z"]
GROWN = {
    ("tree", "y"): lambda size: tree.DecisionTreeRegressor(max_leaf_nodes=size, random_state=0),
    ("tree", "trio"): lambda size: tree.DecisionTreeClassifier(max_leaf_nodes=size, random_state=0),
    ("forest", "y"): lambda size: ensemble.RandomForestRegressor(size, random_state=0),
    ("forest", "trio"): lambda size: ensemble.RandomForestClassifier(size, random_state=0),
    ("boosting", "y"): lambda size: ensemble.HistGradientBoostingRegressor(max_iter=size),
    ("boosting", "trio"): lambda size: ensemble.HistGradientBoostingClassifier(max_iter=size),
}


def held_out(frame, estimator, target):
    def fitted(training, held):
        estimator.fit(training[XZ], training[target])
        return (estimator.predict if target == "y" else estimator.predict_proba)(held[XZ])

    return refits(frame, fitted)


@pytest.mark.parametrize(("name", "target"), GROWN)
def test_a_size_read_from_a_larger_fit_is_scikit_learns_fit_of_that_size(name, target):
    frame, key = table(80), "leaves" if name == "tree" else "trees"
    result = run(frame, {"name": name, "grid": {key: [5, 3]}}, target=target)
    assert_allclose(predictions(result).filter(like="=3").squeeze(), held_out(frame, GROWN[name, target](3), target))


@pytest.mark.parametrize(
    ("name", "make"), [("lda", LinearDiscriminantAnalysis), ("qda", QuadraticDiscriminantAnalysis)]
)
@pytest.mark.needs("scikit-learn>=1.9")
def test_discriminants_are_scikit_learns(name, make):
    assert_allclose(predictions(run(table(), name, target="trio")), held_out(table(), make(), "trio"), atol=1e-9)


def test_lda_misses_three_of_fishers_irises():
    frame = load_iris(as_frame=True).frame
    assert run(frame, "lda", "loocv", target="target", features=None).curve[0].value == pytest.approx(3 / 150)


@pytest.mark.parametrize(
    "given",
    [
        {"estimator": "sklearn.svm.SVR", "steps": ["sklearn.preprocessing.StandardScaler"]},
        {"estimator": make_pipeline(StandardScaler(), SVR())},
    ],
    ids=["names", "object"],
)
def test_any_estimator_is_its_own_pipeline_on_the_same_folds(given):
    result = run(table(), {"name": "sklearn", "grid": {"C": [1, 10]}} | given)
    expected = [held_out(table(), make_pipeline(StandardScaler(), SVR(C=c)), "y") for c in (1, 10)]
    assert_allclose(predictions(result).T, expected)


class Constant(RegressorMixin, BaseEstimator):
    def __init__(self, value=0):
        self.value = value

    def fit(self, x, y):
        if self.value < 0:
            raise ValueError("below zero")
        self.fitted_ = True
        return self

    def predict(self, x):
        return np.full(len(x), self.value)


def test_a_point_at_which_an_own_estimator_fails_does_not_sink_the_curve():
    frame = table()
    result = run(frame, {"name": "sklearn", "estimator": Constant(), "grid": {"value": [-1, 2, np.inf]}})
    assert_allclose(column(result.curve, "value"), [np.nan, np.mean((frame.y - 2) ** 2), np.nan])
    assert warned(result, "value=-1", "below zero")
    assert warned(result, "not finite")
