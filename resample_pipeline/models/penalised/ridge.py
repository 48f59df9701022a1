"""Ridge regression: for numbers, ‖y − Xβ‖² + α‖β‖² on standardised features."""

import numpy as np
from scipy.linalg import lapack

from resample_pipeline.arrays import Floats, weights_or_ones
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.design import Design
from resample_pipeline.models.base import Estimator, Predictor, Refits, Shortcut, Training
from resample_pipeline.models.grids import Candidate, round_steps
from resample_pipeline.models.numerics.algebra import trusted
from resample_pipeline.models.penalised.base import Penalty, alphas_of
from resample_pipeline.models.penalised.least_squares import Penalised
from resample_pipeline.models.penalised.logistic import PenalisedLogistic
from resample_pipeline.models.penalised.ridge_levels import RidgeBesideLevels, beside_levels
from resample_pipeline.models.regression.absorbed import most_levelled
from resample_pipeline.splits import Splits

FEW_COLUMNS = 20
LEAST_SHIFT = 1e-7  # of the diagonal: under a smaller α, the null space must be found and left out


class _OfManyLevels(Penalty):
    """The feature of most levels stays codes, if they are many."""

    def design(self, data: Dataset) -> Design:
        design = super().design(data)
        return design if (name := most_levelled(data)) is None else design.absorbing([name])

    def terms(self, whole: Training, candidate: Candidate) -> list[str]:
        return list(whole.features.names) if whole.features.absorbed else super().terms(whole, candidate)

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        if training.features.absorbed:
            return beside_levels(training, np.float64(candidate["alpha"]))
        return super().fit(training, candidate)

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor | None:
        if training.features.absorbed:
            return beside_levels(training, alphas_of(candidates))
        return super().path(training, candidates)


class LogisticRidge(_OfManyLevels, PenalisedLogistic):
    fixed_l1_ratio = 0


class Ridge(_OfManyLevels, Penalised):
    refits = Refits.DOWNDATED
    classifier = LogisticRidge

    name: str = "ridge"

    def default_values(self, whole: Training) -> list[float]:
        """The Gram matrix's eigenvalues average n, so this runs from almost no shrinkage to almost all."""
        return round_steps(min(len(whole) * 1e-4, 1), len(whole) * max(100, 10 * len(whole.features.names)), 4)

    def estimator(self, candidate: Candidate, total: float) -> Estimator:
        from sklearn.linear_model import Ridge

        return Ridge(candidate["alpha"], solver="svd")

    def from_covariances(self, covariances: Floats, totals: Floats, candidates: list[Candidate]) -> Floats:
        """One decomposition serves every α."""
        grams, alphas = covariances * totals[:, None, None], alphas_of(candidates)
        if grams.shape[1] > FEW_COLUMNS and alphas.min() > LEAST_SHIFT * totals.max():
            return np.array([_shifted_solutions(gram, alphas) for gram in grams])
        values, vectors = np.linalg.eigh(grams[:, :-1, :-1])
        scores = grams[:, -1:, :-1] @ vectors
        return np.asarray(scores / (_cleaned(values)[:, None] + alphas[:, None]) @ vectors.mT)

    def from_rows(self, x: Floats, y: Floats, total: float, candidates: list[Candidate]) -> Floats:
        values, vectors = np.linalg.eigh(x @ x.T)
        return np.asarray(y @ vectors / (_cleaned(values) + alphas_of(candidates)[:, None]) @ vectors.T @ x)

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        """Leaving out one row, the residual is e / (1 − h), with fits and leverages from one decomposition."""
        if not leave_one_out:
            return super().shortcut(whole, candidates, leave_one_out=False)
        if whole.features.absorbed:
            return RidgeBesideLevels(whole).one_row_out(alphas_of(candidates))
        shares = weights_or_ones(whole.weights, len(whole))
        x, roots = self.standardiser(whole)(whole.features.x), np.sqrt(shares)
        x *= roots[:, None]
        if x.shape[1] < len(x):
            values, vectors = np.linalg.eigh(x.T @ x)
            left = x @ (vectors / np.sqrt(_cleaned(values)))
        else:
            values, left = np.linalg.eigh(x @ x.T)
        shrinkage = values / (_cleaned(values) + alphas_of(candidates)[:, None])
        middle = np.average(whole.target, weights=shares)
        fits, total = shrinkage * ((roots * (whole.target - middle)) @ left), shares.sum()

        def predict(splits: Splits) -> Floats:
            rows = splits.held_out.flat
            held_out = left if splits.is_everything else left[rows]
            fitted = middle + fits @ held_out.T / roots[rows]
            if splits.is_everything:
                return np.asarray(fitted)
            one_minus_leverage = trusted(1 - shares[rows] / total - shrinkage @ np.square(held_out).T)
            return np.asarray(whole.target[rows] - (whole.target[rows] - fitted) / one_minus_leverage)

        return predict


def _shifted_solutions(gram: Floats, alphas: Floats) -> Floats:
    """(G + αI)⁻¹b for each α, from the Gram matrix of [x, y].

    G = QTQᵀ with T tridiagonal is a fraction of the work of G's eigenvectors. With y first, Qᵀb is T's own border.
    """
    work = 64 * max(len(gram), len(alphas))
    reflectors, diagonal, beside, factors, _ = lapack.dsytrd(gram[::-1, ::-1].T, lower=1, lwork=work)
    # All the systems, end to end, are one tridiagonal system.
    besides, rights = np.tile(np.append(beside[1:], 0), len(alphas)), np.zeros((len(alphas), len(beside)))
    rights[:, 0] = beside[0]
    solutions = lapack.dptsv((diagonal[1:] + alphas[:, None]).ravel(), besides[:-1], rights.reshape(-1, 1))[2]
    rotated = lapack.dormqr("L", "N", reflectors[1:, :-1], factors, solutions.reshape(rights.shape).T, work)[0]
    return np.asarray(rotated[::-1].T)


def _cleaned(eigenvalues: Floats) -> Floats:
    """Those that are zero to rounding become infinite, so that their directions get no weight."""
    return np.where(eigenvalues > 1e-14 * eigenvalues.max(axis=-1, keepdims=True, initial=0), eigenvalues, np.inf)
