"""Least squares on natural cubic splines."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from resample_pipeline.arrays import Floats, Ints, slices, weights_or_ones
from resample_pipeline.data.design import Features
from resample_pipeline.models.base import Shortcut, Training
from resample_pipeline.models.grids import Point
from resample_pipeline.models.linear import Linear
from resample_pipeline.models.numerics.algebra import is_shaky, solve_whitened, whiten
from resample_pipeline.models.numerics.basis import ROWS_A_BLOCK, gram_of
from resample_pipeline.models.numerics.expansions import Expansion, Splines
from resample_pipeline.settings import Settings

DEFAULT_DFS = (2, 3, 4, 5, 6, 8, 10, 12, 15, 20)


class Df(Settings):
    df: Annotated[int, Field(ge=1, le=500)] = 4


class Spline(Linear):
    knobs: ClassVar[type[Settings]] = Df
    flexibility: ClassVar[str | None] = "df"
    shares_grid: ClassVar[bool] = False  # each df has knots of its own

    name: str = "spline"

    def default_values(self, whole: Training) -> list[Any]:
        curved = whole.features.numeric.any()
        return [1, *(df for df in DEFAULT_DFS if curved and 4 * self.size(whole.features, {"df": df}) <= len(whole))]

    def expansion(self, reference: Features, point: Point) -> Expansion:
        return Splines(reference, point["df"])

    def shortcut(self, whole: Training, points: list[Point], *, leave_one_out: bool) -> Shortcut | None:
        """Only leave-one-row-out shares its knots. Any other split is solved on its own splines, with no rotation."""
        if leave_one_out:
            return super().shortcut(whole, points, leave_one_out=True)
        ((point,), features) = points, whole.features
        centre, roots = whole.target.mean(), np.sqrt(weights_or_ones(whole.weights, len(whole)))

        def fitted(rows: Ints, held_out: Ints) -> Floats:
            training = features.take(rows)
            splines, gram = Splines(training, point["df"]), np.zeros(1)
            for block in slices(len(rows), cells=ROWS_A_BLOCK):
                table = np.empty((len(splines.names) + 1, block.stop - block.start))
                splines.write(training.x[block], table[:-1])
                table[-1] = whole.target[rows[block]] - centre
                gram = gram + gram_of(table if whole.weights is None else table * roots[rows[block]])
            lengths = np.sqrt(gram.diagonal()[:-1])
            whitener = whiten(gram[:-1, :-1] / np.outer(lengths, lengths))
            if is_shaky(whitener).any() or len(rows) < self.size(features, point):
                return np.full(len(held_out), np.nan)
            splines.write(features.x[held_out], new := np.empty((len(lengths), len(held_out))))
            return np.asarray(centre + solve_whitened(whitener, gram[-1, :-1] / lengths) / lengths @ new)

        return lambda splits: np.hstack([fitted(splits.training(k), splits.held_out[k]) for k in range(len(splits))])[
            None
        ]

    def cost(self, rows: int, columns: int) -> float:
        return len(self.grid.get("df", [1])) * (500 + 400 * columns + 5 * super().cost(rows, columns))
