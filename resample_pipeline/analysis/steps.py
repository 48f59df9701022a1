"""Forecasts' losses by how many steps ahead they look."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from resample_pipeline.analysis.adaptive import LEAST_SERIES, Adaptive, Jackknife, Sums, overlap_inflation
from resample_pipeline.arrays import Floats, Ints, evenly_spaced
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.splits import Segments

# Of a longer horizon, evenly spaced steps are kept: fewer where there are very many series.
LEAST_STEPS, MOST_STEPS, MOST_CELLS = 12, 400, 2**21


@dataclass(frozen=True, eq=False)
class ByStep:
    forecasts: HeldOut
    steps: Ints  # the distinct ones, from 1
    places: Ints  # of each row's among them

    @classmethod
    def of(cls, forecasts: HeldOut) -> Self:
        """Steps are counted as the scheme counts its horizon."""
        data, origins = forecasts.data, forecasts.origins
        assert origins is not None
        assert data.times is not None
        counts_by_series = data.series and data.series.lags_target
        ahead = forecasts.paths.steps if counts_by_series else data.times[forecasts.rows] - origins + 1
        steps = np.flatnonzero(np.bincount(ahead))
        if len(steps) > (most := np.clip(MOST_CELLS // data.group_count, LEAST_STEPS, MOST_STEPS)):
            steps = steps[evenly_spaced(len(steps), most)]
            is_kept = np.isin(ahead, steps)
            forecasts, ahead = forecasts.among(is_kept), ahead[is_kept]
        return cls(forecasts, steps, _places(steps)[ahead])

    def errors(self, metric: Metric) -> tuple[Floats, Adaptive]:
        """The losses (candidates, steps), and what an interval knows of the first candidate's.

        Its times are the origins, so that blocks of them allow for their overlap.
        """
        losses, weights, origins = self._losses(metric), self.forecasts.weights, self.forecasts.origins
        assert origins is not None
        losses = losses if weights is None else losses * weights
        totals = np.array([np.bincount(self.places, candidate) for candidate in losses])
        means = totals / np.bincount(self.places, weights)

        def sums_by(units: Ints, count: int) -> Sums:
            cells = self.places * count + units
            sums, sizes = (np.bincount(cells, part, len(self.steps) * count) for part in (losses[0], weights))
            sums, sizes = sums.reshape(-1, count), sizes.reshape(-1, count)
            return sums - means[0, :, None] * sizes, sizes.astype(float)

        data, distinct = self.forecasts.data, np.flatnonzero(np.bincount(origins))
        by_origin = sums_by(_places(distinct)[origins], len(distinct))
        by_group = None
        if data.groups is not None and data.group_count >= LEAST_SERIES:
            by_group = sums_by(data.groups[self.forecasts.rows], data.group_count)
        jackknife = Jackknife.of_sums(by_origin, by_group, len(origins))
        inflation = overlap_inflation(self.steps, np.count_nonzero(by_origin[1], axis=1), distinct, data.group_count)
        return means, Adaptive(metric, jackknife.inflated(inflation), np.full(len(self.steps), np.nan), 1)

    def _losses(self, metric: Metric) -> Floats:
        if metric.is_mean:
            return metric.losses(self.forecasts)
        order, pooled = self._pooled
        return metric.losses(pooled)[:, order.argsort()]

    @cached_property
    def _pooled(self) -> tuple[Ints, HeldOut]:
        """The rows in order of their steps, with a pool for each."""
        order = self.places.argsort(kind="stable")
        fits = (self.places * len(self.forecasts.folds) + self.forecasts.folds.owners)[order]
        folds = Segments(np.unique(fits, return_counts=True)[1])
        return order, self.forecasts.taking(order, Segments(np.bincount(self.places)), folds)


def _places(distinct: Ints) -> Ints:
    """A table from each of some rising numbers to its place among them."""
    return np.asarray(np.bincount(distinct).cumsum() - 1)
