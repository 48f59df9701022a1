"""The lasso: ‖y − Xβ‖² / 2n + α‖β‖₁ on standardised features."""

from typing import Any

import numpy as np
from sklearn import linear_model

from resample_pipeline.arrays import Floats, slices
from resample_pipeline.models.base import Training
from resample_pipeline.models.grids import round_steps
from resample_pipeline.models.numerics.algebra import is_shaky, whiten
from resample_pipeline.models.penalised import Penalised

PRECISION = {"tol": 1e-7, "max_iter": 100_000}
MOST_GUESSED_COLUMNS, MOST_GUESSES = 20, 12  # with more columns, coordinate descent is quicker


class Lasso(Penalised):
    name: str = "lasso"

    def default_values(self, whole: Training) -> list[Any]:
        """Down from the α at which every coefficient is 0."""
        x = self.standardiser(whole)(whole.features.x)
        largest = np.abs((whole.target - whole.target.mean()) @ x).max(initial=0) / len(x) or 1
        return round_steps(largest * (1e-3 if len(x) > x.shape[1] else 1e-2), largest, 8)

    def estimator(self, alpha: float) -> Any:
        return linear_model.Lasso(alpha, **PRECISION)

    def from_grams(self, grams: Floats, totals: Floats, alphas: Floats) -> Floats:
        penalties = totals[:, None] * alphas
        paths = np.full((*penalties.shape, grams.shape[1] - 1), np.nan)
        if grams.shape[1] <= MOST_GUESSED_COLUMNS:
            sound = np.flatnonzero(~is_shaky(whiten(grams[:, :-1, :-1] / totals[:, None, None])).any(axis=1))
            for own in (sound[block] for block in slices(len(sound), len(alphas) * grams[0].size)):
                paths[own] = _by_signs(grams[own], penalties[own])
        for k in np.flatnonzero(np.isnan(paths).any(axis=(1, 2))):
            # Given the Gram matrix, the solver reads nothing from the rows but their number and ‖y‖.
            gram = grams[k]
            rows, length = np.empty((1, len(gram) - 1), order="F"), np.sqrt(np.maximum(gram[-1, -1:], 0))
            paths[k] = _path(rows, length, penalties[k], precompute=gram[:-1, :-1].copy(), Xy=gram[-1, :-1].copy())
        return paths

    def from_rows(self, x: Floats, y: Floats, total: float, alphas: Floats) -> Floats:
        return _path(np.asfortranarray(x), y.copy(), alphas * total / len(x), precompute=False)

    def cost(self, rows: int, columns: int) -> float:
        return 500 + len(self.grid.get("alpha", [1])) * (30 + columns**2 / 20) + rows * columns / 500


def _by_signs(grams: Floats, penalties: Floats) -> Floats:
    """(resamples, penalties, p), by a primal-dual active set. NaN where it does not settle.

    Given their signs s, the coefficients in use solve Gβ = Xᵀy − λs. Those that cross 0 leave, and those pulled
    harder than λ join. Where none does, the conditions for the minimum hold exactly.
    """
    size = grams.shape[1] - 1
    paths, owners = np.full((penalties.size, size), np.nan), np.arange(len(grams)).repeat(penalties.shape[1])
    going, limits = np.arange(penalties.size), penalties.reshape(-1, 1)
    signs = np.sign(grams[owners, -1, :-1]) * (np.abs(grams[owners, -1, :-1]) > limits)
    for _ in range(MOST_GUESSES):
        gram, products, used = grams[owners[going], :-1, :-1], grams[owners[going], -1, :-1], signs != 0
        system = np.where(used[:, None] & used[:, :, None], gram, np.eye(size))
        slopes = np.linalg.solve(system, ((products - limits[going] * signs) * used)[..., None])[..., 0]
        pulls = products - np.einsum("sij,sj->si", gram, slopes)
        better = np.where(used, signs * (signs * slopes > 0), np.sign(pulls) * (np.abs(pulls) > limits[going]))
        settled = (better == signs).all(axis=1)
        paths[going[settled]] = slopes[settled]
        if not len(going := going[~settled]):
            break
        signs = better[~settled]
    return paths.reshape(*penalties.shape, size)


def _path(x: Floats, y: Floats, alphas: Floats, **given: Any) -> Floats:
    """(alphas, p), in the order of `alphas`. scikit-learn works down from the largest."""
    coefficients = linear_model.lasso_path(x, y, alphas=alphas, check_input=False, **given, **PRECISION)[1]
    return np.asarray(coefficients.T[np.argsort(np.argsort(-alphas))])
