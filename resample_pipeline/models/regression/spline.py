"""Least squares on natural cubic splines."""

from typing import Annotated

import numpy as np
from pydantic import Field

from resample_pipeline.arrays import Floats, Ints, slices
from resample_pipeline.data.dataset import take
from resample_pipeline.data.features import Features
from resample_pipeline.models.base import Refits, Shortcut, Training
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.algebra import is_ill_conditioned, solve_whitened, whiten
from resample_pipeline.models.numerics.basis import ROWS_A_BLOCK, gram_of
from resample_pipeline.models.numerics.expansions import Expansion, Splines
from resample_pipeline.models.regression.linear import Linear
from resample_pipeline.settings import Settings
from resample_pipeline.splits import Splits

DEFAULT_DFS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20)


class Df(Settings):
    df: Annotated[int, Field(ge=1, le=500)] = 4


class Spline(Linear):
    refits = Refits.ONE_BY_ONE
    least_flexibility = 1
    hyperparameters = Df
    flexibility = "df"
    shares_grid = False  # each df has knots of its own

    name: str = "spline"

    def default_values(self, whole: Training) -> list[int]:
        curved = whole.features.numeric.any()
        return [1, *(df for df in DEFAULT_DFS if curved and 4 * self.size(whole.features, {"df": df}) <= len(whole))]

    def expansion(self, reference: Features, candidate: Candidate) -> Expansion:
        return Splines(reference, candidate["df"])

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        """Only leave-one-row-out shares its knots. Any other split is solved on its own splines, with no rotation."""
        if leave_one_out:
            return super().shortcut(whole, candidates, leave_one_out=True)
        if whole.features.offset is not None or whole.features.absorbed:
            return None
        (candidate,) = candidates

        def predict(splits: Splits) -> Floats:
            parts = [self._split(whole, candidate, splits.training(k), splits.held_out[k]) for k in range(len(splits))]
            return np.concatenate(parts).reshape(1, -1)

        return predict

    def _split(self, whole: Training, candidate: Candidate, rows: Ints, held_out: Ints) -> Floats:
        """By the normal equations, which are well conditioned on splines that each peak at their own knot."""
        training, target, weights = whole.features.take(rows), whole.target[rows], take(whole.weights, rows)
        splines, centre = Splines(training, candidate["df"]), target.mean()
        size = len(splines.names)
        gram = np.zeros((size + 1, size + 1))
        for block in slices(len(rows), cells=ROWS_A_BLOCK):
            table = np.empty((size + 1, block.stop - block.start))
            splines.write(training.x[block], table[:-1])
            table[-1] = target[block] - centre
            gram += gram_of(table if weights is None else table * np.sqrt(weights[block]))
        lengths = np.sqrt(gram.diagonal()[:-1])
        whitener = whiten(gram[:-1, :-1] / np.outer(lengths, lengths))
        if is_ill_conditioned(whitener).any() or len(rows) < self.size(training, candidate):
            return np.full(len(held_out), np.nan)
        new = np.empty((size, len(held_out)))
        splines.write(whole.features.x[held_out], new)
        return np.asarray(centre + solve_whitened(whitener, gram[-1, :-1] / lengths) / lengths @ new)
