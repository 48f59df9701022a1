"""The lasso: ‖y − Xβ‖² / 2n + α‖β‖₁ on standardised features."""

from contextlib import suppress
from functools import partial

import numpy as np
from sklearn import linear_model

from resample_pipeline.arrays import Floats, Ints, slices
from resample_pipeline.models.base import Estimator, Refits, Training
from resample_pipeline.models.grids import round_steps
from resample_pipeline.models.numerics.algebra import is_ill_conditioned, whiten
from resample_pipeline.models.penalised import Penalised

PRECISION = {"tol": 1e-7, "max_iter": 100_000}
ROUGH_TOLERANCES = (1e-4, 1e-5, 1e-6)
NEARLY = 0.98  # a column pulled with this share of the penalty may yet join
TWIN = 1e-9  # the most that twin columns' squared distance is, as a share of their squared length
MOST_GUESSED_COLUMNS, MOST_GUESSES = 20, 12  # with more columns, coordinate descent is quicker


class Lasso(Penalised):
    refits = Refits.ONE_BY_ONE

    name: str = "lasso"

    def default_values(self, whole: Training) -> list[float]:
        """Down from the α at which every coefficient is 0."""
        x = self.standardiser(whole)(whole.features.x)
        largest = np.abs((whole.target - whole.target.mean()) @ x).max(initial=0) / len(x) or 1
        return round_steps(largest * (1e-3 if len(x) > x.shape[1] else 1e-2), largest, 8)

    def estimator(self, alpha: float) -> Estimator:
        return _EvenLasso(alpha, **PRECISION)

    def from_grams(self, grams: Floats, totals: Floats, alphas: Floats) -> Floats:
        penalties = totals[:, None] * alphas
        paths = np.full((*penalties.shape, grams.shape[1] - 1), np.nan)
        if grams.shape[1] <= MOST_GUESSED_COLUMNS:
            sound = np.flatnonzero(~is_ill_conditioned(whiten(grams[:, :-1, :-1] / totals[:, None, None])).any(axis=1))
            for block in (sound[part] for part in slices(len(sound), len(alphas) * grams[0].size)):
                paths[block] = _by_signs(grams[block], penalties[block])
        for k in np.flatnonzero(np.isnan(paths).any(axis=(1, 2))):
            # Given the Gram matrix, the solver reads nothing from the rows but their number and ‖y‖.
            gram = grams[k]
            rows, length = np.empty((1, len(gram) - 1), order="F"), np.sqrt(np.maximum(gram[-1, -1:], 0))
            path = _path(rows, length, penalties[k], precompute=gram[:-1, :-1].copy(), Xy=gram[-1, :-1].copy())
            used = np.flatnonzero(path.any(axis=0))
            paths[k] = path[:, used] @ _shares(used, gram[used, :-1], gram.diagonal()[:-1])
        return paths

    def from_rows(self, x: Floats, y: Floats, total: float, alphas: Floats) -> Floats:
        """Descent crawls where columns outnumber rows. So a rough one gives the signs, and a fine one only checks."""
        x, y = np.asfortranarray(x), y.copy()
        path = np.empty((len(alphas), x.shape[1]))
        slopes: Floats = np.zeros(x.shape[1])
        for k in np.argsort(-alphas):
            descend = partial(_path, x, y, alphas[[k]] * total / len(x), precompute=False)
            for tolerance in ROUGH_TOLERANCES:
                (slopes,) = descend(coef_init=slopes, tol=tolerance)
                if (exact := _sharpened(x, y, slopes, alphas[k] * total)) is not None:
                    slopes = exact
                    break
            path[k] = slopes = descend(coef_init=slopes)[0]
        return _evened(path, x)


class _EvenLasso(linear_model.Lasso):  # type: ignore[misc]
    def fit(self, x: Floats, y: Floats, sample_weight: Floats | None = None) -> None:
        found, means = super().fit(x, y, sample_weight).coef_, np.average(x, axis=0, weights=sample_weight)
        self.coef_ = _evened(found[None], x - means)[0]
        self.intercept_ += means @ (found - self.coef_)


def _evened(path: Floats, centred: Floats) -> Floats:
    used = np.flatnonzero(path.any(axis=0))
    return path[:, used] @ _shares(used, centred[:, used].T @ centred, np.square(centred).sum(axis=0))


def _shares(used: Ints, products: Floats, squares: Floats) -> Floats:
    """(used, p): spreads each coefficient evenly over its column's twins, given those rows of the Gram matrix.

    Twins are equal or opposite in the training rows, so any split between them is a minimum. Descent favours
    the first, which would let the names of levels change a prediction.
    """
    twins = squares[used, None] + squares - 2 * np.abs(products) <= TWIN * squares[used, None]
    return np.asarray(np.sign(products) * twins / twins.sum(axis=1, keepdims=True))


def _by_signs(grams: Floats, penalties: Floats, first_guess: Floats | None = None) -> Floats:
    """(resamples, penalties, p), by a primal-dual active set. NaN where it does not settle.

    Given their signs s, the coefficients in use solve Gβ = Xᵀy − λs. Those that cross 0 leave, and those pulled
    harder than λ join. Where none does, the conditions for the minimum hold exactly.
    """
    size = grams.shape[1] - 1
    paths, owners = np.full((penalties.size, size), np.nan), np.arange(len(grams)).repeat(penalties.shape[1])
    going, limits = np.arange(penalties.size), penalties.reshape(-1, 1)
    products = grams[owners, -1, :-1]
    signs = np.sign(products) * (np.abs(products) > limits) if first_guess is None else first_guess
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


def _sharpened(x: Floats, y: Floats, rough: Floats, penalty: float) -> Floats | None:
    """The minimum over the columns that a rough fit uses or nearly does, if their signs settle."""
    near = (rough != 0) | (np.abs((y - x @ rough) @ x) > NEARLY * penalty)
    table, exact = np.column_stack([x[:, near], y]), np.zeros(len(rough))
    with suppress(np.linalg.LinAlgError):
        exact[near] = _by_signs((table.T @ table)[None], np.array([[penalty]]), np.sign(rough[None, near]))[0, 0]
        losses = [np.square(y - x @ slopes).sum() / 2 + penalty * np.abs(slopes).sum() for slopes in (exact, rough)]
        return exact if losses[0] <= losses[1] else None  # collinear columns can spoil the solution
    return None


def _path(x: Floats, y: Floats, alphas: Floats, **given: object) -> Floats:
    """(alphas, p), in the order of `alphas`. scikit-learn works down from the largest."""
    coefficients = linear_model.lasso_path(x, y, alphas=alphas, check_input=False, **PRECISION | given)[1]
    return np.asarray(coefficients.T[np.argsort(np.argsort(-alphas))])
