"""Least squares on the target's first few lags, and any features. Their number is the flexibility."""

from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from resample_pipeline.arrays import Floats
from resample_pipeline.data.features import Features
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.preparing.target_lags import check_series, earlier_target
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.time_series.lags import Lag
from resample_pipeline.data.time_series.table_timeline import seasons_of, timeline_of
from resample_pipeline.data.time_series.timeline import Timeline
from resample_pipeline.models.base import Training
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.expansions import Powers
from resample_pipeline.models.regression.linear import Linear
from resample_pipeline.settings import Settings

USUAL_LAGS, PAST_A_SEASON, LONGEST_SEASON = 10, 6, 60
TIMES_A_LAG, ROWS_A_LAG, LEAST_KEPT = 3, 3, 0.5


class Order(Settings):
    lags: Annotated[int, Field(ge=0, le=1000)] = 1


class Autoregression(Linear):
    """The design has the longest lag of the grid, so every candidate is scored on the same rows.

    Under a transform, the lags are on its scale too.
    """

    hyperparameters = Order
    flexibility = "lags"
    least_flexibility = 1

    name: str = "autoregression"

    def roles(self, roles: Roles, table: Table) -> Roles:
        check_series(roles, table, user := f"model: {self.name}")
        if "lags" in self.settings():
            longest = max(self.settings()["lags"])
        else:
            longest = _default_order(roles, table, timeline_of(table, roles.settings, user))
        design, lags = roles.design, dict[str, Lag]()
        present = [[factor.root for factor in term] for term in design.terms]
        for steps in range(1, longest + 1):
            term, its_lags = earlier_target(roles, steps, function=self.transform if self.fits_logs else None)
            is_new = [term.root] not in present
            terms = (*design.terms, (term,)) if is_new else design.terms
            design = replace(design, terms=terms, lag_orders=(*design.lag_orders, term.text if is_new else ""))
            lags |= its_lags
        return roles.with_design(design, lags)

    def default_values(self, whole: Training) -> list[int]:
        return list(range(1, len(whole.features.lag_orders) + 1))

    def expansion(self, reference: Features, candidate: Candidate) -> Powers:
        return Chosen(reference, _columns(reference, candidate["lags"]))

    def size(self, reference: Features, candidate: Candidate) -> int:
        return 1 + len(_columns(reference, candidate["lags"]))

    def width(self, columns: int) -> int:
        return columns + 2


def _default_order(roles: Roles, table: Table, timeline: Timeline) -> int:
    """A little past one season, as far as the series' lengths and their missing values leave rows to fit."""
    season = int(seasons_of(table, roles.settings, timeline).max())
    wanted = max(USUAL_LAGS, season + PAST_A_SEASON if 1 < season <= LONGEST_SEASON else 0)
    is_known = np.all([pd.notna(timeline.by_slot(table.values(name))) for name in roles.observed_columns()], axis=0)
    breaks = np.maximum(timeline.latest(~is_known) + 1, timeline.runs.bounds[timeline.series])
    unbroken = (np.arange(len(timeline)) - breaks)[is_known]  # the lags that each row has
    orders = np.arange(1, wanted + 1)
    kept = len(unbroken) - np.sort(unbroken).searchsorted(orders)
    leaves_rows = kept >= np.maximum(ROWS_A_LAG * orders, LEAST_KEPT * len(unbroken))
    leaves_times = TIMES_A_LAG * orders <= np.median(timeline.runs.sizes)
    return int(orders[leaves_rows & leaves_times].max(initial=1))


def _columns(features: Features, lags: int) -> list[int]:
    """The other features, and then the first lags, so that a lower order is a prefix."""
    places = {name: place for place, name in enumerate(features.names)}
    others = [place for name, place in places.items() if name not in features.lag_orders]
    return others + [places[name] for name in features.lag_orders[:lags] if name]


class Chosen(Powers):
    """The intercept, and some of the features."""

    def __init__(self, reference: Features, columns: list[int]) -> None:
        names = tuple(reference.names[column] for column in columns)
        x, numeric = reference.x[:, columns], reference.numeric[columns]
        factors = tuple(reference.factor_of(np.array(columns, int)))
        super().__init__(replace(reference, x=x, names=names, numeric=numeric, factors=factors), 1)
        self.sources = np.array([-1, *columns])

    def write(self, x: Floats, columns: Floats) -> None:
        super().write(x[:, self.sources[1:]], columns)
