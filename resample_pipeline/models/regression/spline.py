"""Least squares on natural cubic splines."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from resample_pipeline.arrays import Floats, slices
from resample_pipeline.data.features import Features
from resample_pipeline.models.base import Predictor, Refits, Shortcut, Training
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.algebra import is_ill_conditioned, solve_whitened, whiten
from resample_pipeline.models.numerics.basis import NOTHING, ROWS_A_BLOCK, gram_of
from resample_pipeline.models.numerics.expansions import Expansion, Splines
from resample_pipeline.models.regression.linear import Linear
from resample_pipeline.settings import Settings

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

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor:
        quick = self._solved(training, *candidates) if training.reference is training.features else None
        return quick or super().path(training, candidates)

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        """Only leave-one-row-out shares its knots."""
        return super().shortcut(whole, candidates, leave_one_out=True) if leave_one_out else None

    def _solved(self, training: Training, candidate: Candidate) -> Predictor | None:
        """By the normal equations, which are well conditioned on splines that each peak at their own knot."""
        features, weights = training.features, training.weights
        if features.absorbed or len(training) < self.size(features, candidate):
            return None
        splines, target = Splines(features, candidate["df"]), features.less_offset(training.target)
        size, centre = len(splines.names), target.mean()
        gram = np.zeros((size + 1, size + 1))
        for block in slices(len(training), cells=ROWS_A_BLOCK):
            table = np.empty((size + 1, block.stop - block.start))
            splines.write(features.x[block], table[:-1])
            table[-1] = target[block] - centre
            gram += gram_of(table if weights is None else table * np.sqrt(weights[block]))
        lengths = np.sqrt(gram.diagonal()[:-1]).clip(NOTHING)
        whitener = whiten(gram[:-1, :-1] / np.outer(lengths, lengths))
        if is_ill_conditioned(whitener).any():
            return None
        theta = solve_whitened(whitener, gram[-1, :-1] / lengths) / lengths
        theta[0] += centre
        return SplinePredictor(splines, theta[None])


@dataclass(frozen=True, eq=False)
class SplinePredictor:
    splines: Splines
    theta: Floats  # (1, columns)

    def __call__(self, new: Features) -> Floats:
        self.splines.write(new.x, columns := np.empty((self.theta.shape[1], len(new))))
        return new.plus_offset(self.theta @ columns)
