"""Least squares on natural cubic splines."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from resample_pipeline.data.design import Features
from resample_pipeline.models.base import Shortcut, Training
from resample_pipeline.models.grids import Point
from resample_pipeline.models.linear import Linear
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
        """Only leave-one-row-out shares its knots."""
        return super().shortcut(whole, points, leave_one_out=True) if leave_one_out else None

    def cost(self, rows: int, columns: int) -> float:
        return len(self.grid.get("df", [1])) * (500 + 400 * columns + 5 * super().cost(rows, columns))
