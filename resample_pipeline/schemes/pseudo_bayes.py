"""Pseudo-Bayesian simulation: fit once, and draw coefficients from a normal around the fit."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from resample_pipeline.arrays import Floats
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence, long_window
from resample_pipeline.errors import ResampleError
from resample_pipeline.schemes.base import Scheme
from resample_pipeline.settings import DrawCount

Covariance = Literal["auto", "model", "hc0", "hc1", "hc2", "hc3", "cr1", "cr3", "hac"]
UNIT_OF = {"hc0": "row", "hc1": "row", "hc2": "row", "hc3": "row", "cr1": "group", "cr3": "group", "hac": "time"}


class PseudoBayes(Scheme):
    name: str = "pseudo_bayes"
    draws: DrawCount = 2000
    covariance: Covariance = "auto"
    lags: Annotated[int, Field(ge=0)] | None = None

    def dependence(self, data: Dataset) -> Dependence:
        if self.covariance == "hac" and data.times is not None and self.unit != "row":
            return Dependence(len(data), "time", data.groups, data.times)
        return super().dependence(data)

    def resolved(self, data: Dataset) -> Self:
        super().resolved(data)
        dependence = self.dependence(data)
        needed = UNIT_OF.get(self.covariance, dependence.unit)
        if needed == "row" != dependence.unit:
            raise ResampleError(
                f"{self.name}: covariance {self.covariance} would ignore {dependence.key}. Leave it at auto, "
                f"or set {dependence.undoing} if rows are independent."
            )
        if needed != dependence.unit:
            raise ResampleError(
                f"{self.name}: covariance {self.covariance} needs data.{needed}, and unit left at auto."
            )
        if self.lags is not None and (
            dependence.unit != "time" or self.covariance == "model" or self.lags >= dependence.count
        ):
            raise ResampleError(
                f"{self.name}: lags needs data.time and covariance hac, and must be under the number of times."
            )
        if dependence.unit == "time" and self.covariance != "model" and self.lags is None:
            return self.model_copy(update={"lags": long_window(dependence.count)})
        return self

    def deviations(self, root: Floats, df: float, draws: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Draws (draws, p) from N(0, root rootᵀ), and the same with the tails of a t of `df` degrees."""
        normal = rng.standard_normal((draws, len(root))) @ root.T
        return normal, normal if np.isinf(df) else normal * np.sqrt(df / rng.chisquare(df, (draws, 1)))

    def describe(self, data: Dataset) -> str:
        return f"pseudo-Bayes ({self.covariance} covariance) × {self.draws:,}"
