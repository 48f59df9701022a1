"""The elastic net: for numbers, ‖y − Xβ‖² / 2n + α (r ‖β‖₁ + (1 − r) ‖β‖² / 2). The lasso has r = 1."""

import numpy as np
from sklearn import linear_model

from resample_pipeline.arrays import Floats, slices
from resample_pipeline.models.base import Estimator, Refits
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.active_set import Quadratics
from resample_pipeline.models.numerics.admm import rough_paths
from resample_pipeline.models.numerics.wide import wide_minimum
from resample_pipeline.models.penalised.base import Mixture, alphas_of
from resample_pipeline.models.penalised.least_squares import Penalised
from resample_pipeline.models.penalised.logistic import LogisticElasticNet, LogisticLasso
from resample_pipeline.models.penalised.ridge import Ridge

PRECISION = {"tol": 1e-7, "max_iter": 100_000}
FAINT_RIDGE = 1e-9  # gives a lasso one answer, whatever the order and names of columns
FEW_COLUMNS = 256  # with more, each α does better to start from the last one's fit
MOST_REACH = 100  # times the last step: a line carried further would magnify rounding
TWIN = 1e-9  # the most that twin columns' squared distance is, as a share of their squared length


class Lasso(Penalised):
    refits = Refits.ONE_BY_ONE
    fixed_l1_ratio = 1.0
    classifier = LogisticLasso
    splits_a_block = (10, 5)  # its steps are mostly Python, which two threads cannot share

    name: str = "lasso"

    def estimator(self, candidate: Candidate, total: float) -> Estimator:
        alpha, l1_ratio = candidate["alpha"], self.l1_ratio(candidate)
        if l1_ratio == 0:
            return linear_model.Ridge(alpha * total, solver="svd")
        if l1_ratio == 1:
            return _EvenLasso(alpha, **PRECISION)
        return linear_model.ElasticNet(alpha, l1_ratio=l1_ratio, **PRECISION)

    def from_covariances(self, covariances: Floats, totals: Floats, candidates: list[Candidate]) -> Floats:
        alphas, l1_ratio = alphas_of(candidates), self.l1_ratio(candidates[0])
        hessians, linear = covariances[:, :-1, :-1], covariances[:, -1, :-1]
        order, size = np.argsort(-alphas), linear.shape[1]
        limits, ridges = alphas[order] * l1_ratio, _ridges(alphas[order], l1_ratio)
        if size > FEW_COLUMNS:
            return _one_by_one(hessians, linear, limits, ridges)[:, np.argsort(order)]
        blocks = slices(len(linear), len(alphas) * size)
        paths = [_all_at_once(hessians[block], linear[block], limits, ridges) for block in blocks]
        return np.concatenate(paths)[:, np.argsort(order)]

    def from_rows(self, x: Floats, y: Floats, total: float, candidates: list[Candidate]) -> Floats:
        alphas, l1_ratio = alphas_of(candidates), self.l1_ratio(candidates[0])
        if l1_ratio == 0:
            return Ridge().from_rows(x, y, total, [{"alpha": alpha * total} for alpha in alphas])
        x, y = np.asfortranarray(x * np.sqrt(len(x) / total)), y * np.sqrt(len(x) / total)
        path, ridges = np.empty((len(alphas), x.shape[1])), _ridges(alphas, l1_ratio)
        slopes: Floats = np.zeros(x.shape[1])
        for k in np.argsort(-alphas):
            path[k] = slopes = wide_minimum(x, y, alphas[k] * l1_ratio, ridges[k], np.nan_to_num(slopes))
        return path


class ElasticNet(Lasso):
    hyperparameters = Mixture
    fixed_l1_ratio = LogisticElasticNet.fixed_l1_ratio
    classifier = LogisticElasticNet  # type: ignore[assignment]
    splits_a_block = (5, 5)  # each α needs new factors, which they can

    name: str = "elastic_net"


def _ridges(alphas: Floats, l1_ratio: float) -> Floats:
    return np.asarray(np.maximum(alphas * (1 - l1_ratio), FAINT_RIDGE))


def _all_at_once(hessians: Floats, linear: Floats, limits: Floats, ridges: Floats) -> Floats:
    """(splits, alphas, p). A rough fit finds nearly all the signs, and most exact ones then take one step."""
    rough = rough_paths(hessians, linear, limits, ridges).swapaxes(0, 1)
    alphas, splits = np.indices(rough.shape[:2]).reshape(2, -1)
    start = rough[alphas, splits]
    limits = np.broadcast_to(limits[alphas, None], start.shape)
    theta = Quadratics(hessians).minimise(linear[splits], limits, start, splits, ridges[alphas])
    return theta.reshape(rough.shape).swapaxes(0, 1)


def _one_by_one(hessians: Floats, linear: Floats, limits: Floats, ridges: Floats) -> Floats:
    """(splits, alphas, p) for falling alphas, each from a start at the last."""
    problems, splits = Quadratics(hessians), np.arange(len(linear))
    paths, k = np.zeros((len(linear), len(limits), linear.shape[1])), 0
    while k < len(limits):
        start = np.where(np.isnan(paths[:, k - 1]), 0, paths[:, k - 1])
        paths[:, k] = problems.minimise(linear, np.full(linear.shape, limits[k]), start, splits, ridges[k])
        k += 1
        if ridges[0] == FAINT_RIDGE and k > 2 and np.array_equal(np.sign(paths[:, k - 1]), np.sign(paths[:, k - 3])):
            ahead = _straight_on(hessians, linear, paths[:, k - 2 : k], limits[k - 2 :])
            paths[:, k : k + ahead.shape[1]] = ahead
            k += ahead.shape[1]
    return paths


def _straight_on(hessians: Floats, linear: Floats, last_two: Floats, alphas: Floats) -> Floats:
    """The lasso's fits at alphas[2:], for as long as no sign changes: until then they are on a line in α."""
    before, last = last_two[:, :1], last_two[:, 1:]
    reach = (alphas[2:, None] - alphas[1]) / (alphas[1] - alphas[0])
    ahead, pulls = last + reach * (last - before), linear[:, None] - last_two @ hessians
    pulls = pulls[:, 1:] + reach * (pulls[:, 1:] - pulls[:, :1])
    holds = np.where(last == 0, np.abs(pulls) < alphas[2:, None], ahead * last > 0) & (reach < MOST_REACH)
    return np.asarray(ahead[:, : np.cumprod(holds.all(axis=(0, 2))).sum()])


class _EvenLasso(linear_model.Lasso):  # type: ignore[misc]
    def fit(self, x: Floats, y: Floats, sample_weight: Floats | None = None) -> None:
        found, means = super().fit(x, y, sample_weight).coef_, np.average(x, axis=0, weights=sample_weight)
        self.coef_ = _evened(found[None], x - means)[0]
        self.intercept_ += means @ (found - self.coef_)


def _evened(path: Floats, centred: Floats) -> Floats:
    """Spreads each coefficient evenly over its column's twins.

    Twins are equal or opposite in the training rows, so any split between them is a minimum. Descent favours
    the first, which would let the names of levels change a prediction.
    """
    used, squares = np.flatnonzero(path.any(axis=0)), np.square(centred).sum(axis=0)
    products = centred[:, used].T @ centred
    twins = squares[used, None] + squares - 2 * np.abs(products) <= TWIN * squares[used, None]
    return np.asarray(path[:, used] @ (np.sign(products) * twins / twins.sum(axis=1, keepdims=True)))
