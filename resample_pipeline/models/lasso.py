"""The lasso: ‖y − Xβ‖² / 2n + α‖β‖₁ on standardised features."""

from typing import Any

import numpy as np
from sklearn import linear_model

from resample_pipeline.arrays import Floats
from resample_pipeline.models.base import Training
from resample_pipeline.models.grids import round_steps
from resample_pipeline.models.penalised import Penalised

PRECISION = {"tol": 1e-7, "max_iter": 100_000}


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
        paths = []
        for gram, total in zip(grams, totals, strict=True):
            # Given the Gram matrix, the solver reads nothing from the rows but their number and ‖y‖.
            rows, length = np.empty((1, len(gram) - 1), order="F"), np.sqrt(np.maximum(gram[-1, -1:], 0))
            paths.append(_path(rows, length, alphas * total, precompute=gram[:-1, :-1].copy(), Xy=gram[-1, :-1].copy()))
        return np.array(paths)

    def from_rows(self, x: Floats, y: Floats, total: float, alphas: Floats) -> Floats:
        return _path(np.asfortranarray(x), y.copy(), alphas * total / len(x), precompute=False)

    def cost(self, rows: int, columns: int) -> float:
        return 500 + len(self.grid.get("alpha", [1])) * (30 + columns**2 / 20) + rows * columns / 500


def _path(x: Floats, y: Floats, alphas: Floats, **given: Any) -> Floats:
    """(alphas, p), in the order of `alphas`. scikit-learn works down from the largest."""
    coefficients = linear_model.lasso_path(x, y, alphas=alphas, check_input=False, **given, **PRECISION)[1]
    return np.asarray(coefficients.T[np.argsort(np.argsort(-alphas))])
