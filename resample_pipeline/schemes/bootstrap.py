"""The bootstrap: redraw the units, or keep them and redraw the target around a fit."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from resample_pipeline.arrays import Array, Ints
from resample_pipeline.data.dataset import Dataset, Target, ranks
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.errors import ResampleError
from resample_pipeline.schemes import drawing
from resample_pipeline.schemes.base import strata
from resample_pipeline.schemes.block_length import automatic_length
from resample_pipeline.schemes.draw_base import DataDraws, FittedMean

Kind = Literal["auto", "pairs", "rescaled", "residual", "parametric", "wild", "bayesian", "block", "stationary"]
IN_TIME, IN_STRATA = ("block", "stationary"), ("rescaled", "pairs")
FEW_GROUPS, MOST_GROUPS_FOR_A_NULL = 12, 200  # with more, the t interval is as good and far quicker


class Bootstrap(DataDraws):
    name: str = "bootstrap"
    kind: Kind = "auto"
    length: Annotated[float, Field(ge=1)] | None = None
    stratify: bool = False

    def puts_time_first(self) -> bool:
        return self.kind in IN_TIME

    def keeps_rows(self) -> bool:
        return self.kind in ("residual", "parametric", "wild")

    def trusts_model(self) -> bool:
        return self.kind in ("residual", "parametric")

    def weights_rows(self) -> bool:
        return self.kind in ("bayesian", "rescaled")

    def with_whole_rows(self) -> Self:
        return self.model_copy(update={"kind": "pairs"}) if self.kind == "rescaled" else self

    def scales_residuals(self) -> bool:
        return self.kind == "wild"

    def default_interval(self, dependence: Dependence) -> str:
        imposes_null = self.kind == "wild" and dependence.is_grouped and dependence.count <= MOST_GROUPS_FOR_A_NULL
        return "wild" if imposes_null else "t"

    def needs_residuals(self) -> bool:
        return self.kind in ("residual", "wild")

    def block_length(self) -> float:
        return self.length or 1

    def unit_strata(self, data: Dataset, dependence: Dependence) -> Ints | None:
        return ranks(found) if (found := dependence.unit_strata(strata(data, self.stratify))) is not None else None

    def method(self) -> str:
        return f"kind {self.kind}"

    def resolved(self, data: Dataset) -> Self:
        super().resolved(data)
        dependence = self.dependence(data)
        self.check_design(data, dependence)
        in_time = dependence.is_ordered
        usual = "stationary" if in_time else "rescaled" if dependence.strata else "pairs"
        kind = usual if self.kind == "auto" else self.kind
        if (kind in IN_TIME or self.length) and not in_time:
            raise ResampleError(
                f"{self.name}: blocks and their length are counted in times. Set data.time, and kind to block or "
                "stationary."
            )
        if (in_time and kind not in IN_TIME) or (kind == "residual" and dependence.is_grouped):
            raise ResampleError(
                f"{self.name}: kind {kind} would ignore {dependence.key}. Use kind "
                f"{'stationary' if in_time else 'wild or pairs'}, or set {dependence.undoing} if rows are independent."
            )
        if dependence.strata and (kind not in IN_STRATA or self.stratify):
            setting = "stratify" if self.stratify else f"kind {kind}"
            raise ResampleError(f"{self.name}: {setting} would ignore data.strata. Remove one of them.")
        if kind == "rescaled" and not dependence.strata:
            raise ResampleError(f"{self.name}: kind rescaled draws within strata. Set data.strata, or use kind pairs.")
        if self.stratify and (kind != "pairs" or not data.has_target):
            raise ResampleError(
                f"{self.name}: stratify draws within the target's classes. It needs kind pairs and a target."
            )
        if self.length and self.length >= dependence.count:
            raise ResampleError(f"{self.name}: a length of {self.length:g} must be under the {dependence} of the data.")
        length = self.length or (automatic_length(data, dependence, stationary=kind != "block") if in_time else None)
        return self.model_copy(update={"kind": kind, "length": length})

    def draw(self, data: Dataset, dependence: Dependence, draws: int, rng: np.random.Generator) -> drawing.Draws:
        if self.kind in IN_TIME:
            return drawing.blocks(dependence.count, draws, self.block_length(), rng, stationary=self.kind != "block")
        if dependence.strata:
            return drawing.within_strata(dependence.strata, draws, rng, rescaled=self.kind == "rescaled")
        if self.kind == "bayesian":
            return drawing.dirichlet(dependence.count, draws, rng)
        return drawing.independent(dependence.count, draws, self.unit_strata(data, dependence), rng)

    def targets(self, fit: FittedMean, dependence: Dependence, draws: int, rng: np.random.Generator) -> Target:
        if self.kind == "parametric":
            return fit.simulate(draws, rng)
        fitted, residuals = fit.fitted_and_residuals()
        if self.kind == "residual":
            return np.asarray(fitted + rng.choice(residuals - residuals.mean(), (draws, len(fitted))))
        return np.asarray(fitted + dependence.spread(self.multipliers(dependence, draws, rng)) * residuals)

    def multipliers(self, dependence: Dependence, draws: int, rng: np.random.Generator) -> Array:
        are_few = dependence.is_grouped and dependence.count < FEW_GROUPS
        return drawing.wild(dependence.count, draws, rng, six_points=are_few)

    def describe(self, data: Dataset) -> str:
        dependence = self.dependence(data)
        by = f" by {dependence.name}" if dependence.is_grouped else ""
        by += f" within {data.roles['strata']}" if dependence.strata else ""
        length = f" (length {self.length:g})" if self.length else ""
        return f"{self.kind} bootstrap{by}{length} × {self.draws:,}"
