"""The forecast to beat: the latest value of the same season."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.data.design import Design
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.preparing.target_lags import check_series, earlier_target
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.time_series.table_timeline import timeline_of
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.base import Family, Piped, Predictor, Refits, Shortcut, Training, matrix
from resample_pipeline.models.grids import Candidate
from resample_pipeline.settings import Count, Settings
from resample_pipeline.splits import Splits


class Season(Settings):
    season: Count = 1


class Naive(Family):
    """Its one feature is the target of a season before."""

    hyperparameters = Season
    task = "regression"
    refits = Refits.DOWNDATED
    holds_gil = False
    only_forecasts = True

    name: str = "naive"

    def roles(self, roles: Roles, table: Table) -> Roles:
        check_series(roles, table, f"model: {self.name}")
        if self.space or len(self.grid.get("season", ())) > 1:
            raise ResampleError(
                f"model: {self.name} fits nothing, so it has no grid or space. To compare seasons, sweep over them, as "
                "in model.params.season=1,12."
            )
        (season,) = self.settings().get("season", [1])
        if season >= (longest := timeline_of(table, roles.settings, "model").runs.sizes.max()):
            raise ResampleError(f"model.params.season: the longest series has {longest:,} steps. Set fewer than that.")
        term, lags = earlier_target(roles, season, season=season)
        return roles.with_design(Design(((term,),)), lags)

    def resolved(self, whole: Training) -> Self:
        """A repeated value is the same on any scale."""
        return super().resolved(whole).model_copy(update={"transform": "none"})

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        return Piped(matrix, np.ravel)

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut:
        return Repeating(whole.features.x.T)


@dataclass(frozen=True, eq=False)
class Repeating:
    earlier: Floats  # (1, rows)

    def __call__(self, splits: Splits) -> Floats:
        return self.earlier[:, splits.held_out.flat]

    def coefficients(self, splits: Splits) -> Floats:
        return np.tile([0.0, 1.0], (len(splits), 1, 1))
