"""How far a series may land from its forecast, at each step. analysis/forecast_bands.py learns it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.continuation import Future
from resample_pipeline.models.noise import around
from resample_pipeline.notes import Notes

TOO_FAR = "Past step {steps:,}, the backtest's errors are too few for {level:.0%} intervals, which are left empty."


@dataclass(frozen=True, eq=False)
class Bands:
    ends: Floats  # (2, steps): the quantiles of errors over their series' scale
    scales: dict[str, float]  # of each series, by its label
    scale_a_change: float  # for a new series, as a multiple of its mean absolute change
    least: float  # that the target can be
    level: float
    shift: float | None = None  # if errors are of log(target + shift)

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
            target = pd.Series(future.target if self.shift is None else np.log(future.target + self.shift))
            changes = target.groupby(timeline.series).diff().abs().groupby(timeline.series).mean()
            scales = scales.fillna(self.scale_a_change * changes.where(changes > 0))
        return scales.fillna(np.median([*self.scales.values()])).to_numpy()
