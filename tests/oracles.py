"""Other ways to the numbers that the product has only one way to."""

import warnings
from contextlib import contextmanager

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import brentq
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from resample_pipeline.models import BUILT_IN
from resample_pipeline.models.any_estimator import AnyEstimator
from resample_pipeline.models.base import UnfitError
from resample_pipeline.models.regression.baseline import Baseline
from resample_pipeline.models.regression.linear import Linear, Polynomial
from resample_pipeline.models.regression.logistic import Logistic
from resample_pipeline.models.regression.mixed import Mixed
from resample_pipeline.models.regression.poisson import Poisson
from resample_pipeline.models.regression.spline import Spline


class DenseReml:
    """A random intercept by the textbook's matrices, with V = I + ratio · GGᵀ written out."""

    def __init__(self, z, y, groups):
        self.labels, self.codes, self.sizes = np.unique(groups, return_inverse=True, return_counts=True)
        members, residual_df = np.eye(len(self.labels))[self.codes], len(z) - z.shape[1]
        if residual_df < 1:
            raise UnfitError("too few rows")

        def parts(ratio):
            inverse = np.linalg.inv(np.eye(len(z)) + ratio * members @ members.T)
            to_theta = np.linalg.solve(z.T @ inverse @ z, z.T @ inverse)
            return inverse, to_theta, inverse - inverse @ z @ to_theta

        def score(ratio):
            p = parts(ratio)[2]
            return residual_df * np.square(members.T @ p @ y).sum() / (y @ p @ y) - np.trace(members.T @ p @ members)

        self.ratio = brentq(score, 0, 1e4, xtol=1e-13) if score(0) > 1e-6 else 0.0
        self.inverse, to_theta, p = parts(self.ratio)
        self.theta, self.effects = to_theta @ y, self.ratio * members.T @ p @ y
        self.sigma = np.sqrt(y @ p @ y / residual_df)

    def decorrelated(self, table):
        values, vectors = np.linalg.eigh(self.inverse)
        return (vectors * np.sqrt(values)) @ vectors.T @ table


class DenseMixed(Mixed):
    def estimator(self, z, training):
        return DenseReml(z, training.target, training.features.groups)

    def estimate(self, rotated, rank, whole):
        return (fitted := self.estimator(rotated.z, whole)).theta, fitted


class ByStatsmodels:
    """The estimates on all rows, which the product finds in one way whether it is fast or not."""

    def estimate(self, rotated, rank, whole):
        super().estimate(rotated, rank, whole)  # for its refusals
        z, target = rotated.z[:, :rank], whole.target
        if whole.classes > 2:
            return sm.MNLogit(target, z).fit(disp=False, tol=1e-12).params.T.ravel(), None
        family = sm.families.Poisson() if isinstance(self, Poisson) else sm.families.Gaussian()
        if whole.classes:
            family, target = sm.families.Binomial(), 1.0 * (target == whole.positive)
        with warnings.catch_warnings(action="ignore"):
            return sm.GLM(target, z, family, var_weights=whole.weights).fit(tol=1e-12).params, None


class StatsBaseline(ByStatsmodels, Baseline): ...


class StatsLinear(ByStatsmodels, Linear): ...


class StatsPolynomial(ByStatsmodels, Polynomial): ...


class StatsSpline(ByStatsmodels, Spline): ...


class StatsLogistic(ByStatsmodels, Logistic): ...


class StatsPoisson(ByStatsmodels, Poisson): ...


class BareSvr(AnyEstimator):
    """What `sklearn` of support.FAMILIES stands for."""

    def fit(self, training, candidate):
        pipeline = make_pipeline(StandardScaler(), SVR())
        pipeline.fit(training.features.x, training.target, svr__sample_weight=training.weights)
        return lambda new: pipeline.predict(new.x)


ORACLES = [DenseMixed, StatsBaseline, StatsLinear, StatsPolynomial, StatsSpline, StatsLogistic, StatsPoisson, BareSvr]


@contextmanager
def oracles():
    """Each of ORACLES stands in for the family that it extends."""
    with pytest.MonkeyPatch.context() as patch:
        for oracle in ORACLES:
            place = BUILT_IN[oracle.model_fields["name"].default].replace(":", ".")
            patch.setattr(f"resample_pipeline.{place}", oracle)
        yield
