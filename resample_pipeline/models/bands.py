"""How far a series may land from its forecast, at each step. analysis/forecast_bands.py learns it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.predicting.continuation import Future
from resample_pipeline.data.time_series.timeline import Timeline
from resample_pipeline.models.noise import around
from resample_pipeline.models.transform import on_scale
from resample_pipeline.notes import Notes

# A series' scale is the mean of its earlier one-step errors, each of which counts this much less than the next.
DECAY = 0.97
TOO_FAR = "Past step {steps:,}, the backtest's errors are too few for {level:.0%} intervals, which are left empty."


@dataclass(frozen=True, eq=False)
class Bands:
    ends: Floats  # (2, steps): the quantiles of errors over their series' scale
    scales: dict[str, float]  # of each series, by its label
    scale_a_change: float  # for a new series, as a multiple of its mean absolute change
    least: float  # that the target can be
    level: float
    shift: float | None = None  # if errors are of log(target + shift)
    scale_a_recent_change: float = 0  # for newer history, as a multiple of `recent_changes`

    def __call__(self, predictions: Floats, future: Future, notes: Notes) -> Floats:
        """(2, rows)"""
        known = self.ends.shape[1]
        if (future.steps[np.isfinite(predictions)] > known).any():
            notes.say(TOO_FAR.format(steps=known, level=self.level))
        ends = np.column_stack([self.ends, np.full(2, np.nan)])[:, np.minimum(future.steps - 1, known)]
        return around(predictions, ends * self._scales(future)[future.series], self.shift, self.least)

    def _scales(self, future: Future) -> Floats:
        timeline = future.timeline
        scales = pd.Series(np.asarray(timeline.labels)).map(self.scales).astype(float)
        if future.target is not None:
            target = on_scale(future.target, self.shift)
            if self.scale_a_recent_change and future.is_newer is not None:
                newer, share = recent_changes(np.where(future.is_newer, target, np.nan), timeline)
                scales += share * (self.scale_a_recent_change * newer - scales).fillna(0)
            means = _changes(target, timeline).groupby(timeline.series).mean()
            scales = scales.fillna(self.scale_a_change * means.where(means > 0))
        return scales.fillna(np.median([*self.scales.values()])).to_numpy()


def _changes(target: Floats, timeline: Timeline) -> "pd.Series[float]":
    """The absolute change into each slot."""
    return pd.Series(np.abs(target - timeline.shifted(target, 1)))


def recent_changes(target: Floats, timeline: Timeline) -> tuple["pd.Series[float]", "pd.Series[float]"]:
    """Each series' mean of the known changes as they decay, and the share of a long series' weight that they have."""
    changes = _changes(target, timeline)
    later = changes.notna()[::-1].groupby(timeline.series[::-1]).cumsum()[::-1] - 1
    weights = ((1 - DECAY) * DECAY**later).where(changes.notna())
    shares = weights.groupby(timeline.series).sum()
    return (weights * changes).groupby(timeline.series).sum() / shares, shares
