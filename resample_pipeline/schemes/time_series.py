"""Train on the past and predict what follows, from an origin that moves forward."""

import math
from itertools import count
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from resample_pipeline.arrays import Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.errors import ResampleError, counted
from resample_pipeline.schemes.base import Margins, SplitScheme
from resample_pipeline.settings import Count
from resample_pipeline.splits import Sets, Splits

MOST_INNER_ORIGINS, MOST_SLOW_ORIGINS = 10, 150


class TimeSeries(SplitScheme):
    """Sizes are counted in distinct times. With lags of the target, each series counts its own horizon and gap."""

    shuffles = False

    name: str = "time_series"
    unit: Literal["auto"] = "auto"
    initial: Count | None = None
    horizon: Count | None = None
    step: Count | None = None
    gap: Annotated[int, Field(ge=0)] = 0
    window: Count | None = None

    def puts_time_first(self) -> bool:
        return True

    def forecasts(self, data: Dataset) -> bool:
        return True

    def margins(self) -> Margins:
        return Margins(self.gap, self.window, self.horizon)

    def _sizes(self, data: Dataset) -> tuple[int, int, int]:
        times = self.dependence(data).count
        horizon = self.horizon or (1 if data.series and data.series.lags_target else max(times // 10, 1))
        return self.initial or times // 2, horizon, self.step or horizon

    def for_slow_fits(self, data: Dataset) -> Self:
        """Origins are then some steps apart, by a number that meets every season in turn."""
        if self.horizon or self.step or not (data.series and data.series.lags_target):
            return self
        least = math.ceil((self.dependence(data).count - self._sizes(data)[0]) / MOST_SLOW_ORIGINS)
        step = next(step for step in count(max(least, 1)) if (np.gcd(step, data.series.seasons) == 1).all())
        return self.model_copy(update={"step": step})

    def resolved(self, data: Dataset) -> Self:
        if data.times is None:
            raise ResampleError(f"resampling: {self.name} needs data.time, the column that orders the rows.")
        super().resolved(data)
        dependence = self.dependence(data)
        initial, horizon, step = self._sizes(data)
        if initial + self.gap >= dependence.count:
            raise ResampleError(
                f"resampling.initial: training on {initial} times and skipping {self.gap} leaves none of "
                f"{dependence} to predict. Lower resampling.initial or resampling.gap."
            )
        return self.model_copy(update={"initial": initial, "horizon": horizon, "step": step})

    def draw(self, data: Dataset, dependence: Dependence, repeats: int, rng: np.random.Generator) -> Splits:
        times = np.arange(dependence.count)
        initial, horizon, step = self._sizes(data)
        origins: Ints = np.arange(initial, len(times) - self.gap, step)
        if data.series and data.series.lags_target:
            held_out, origins = steps_after(data, origins, self.gap, horizon)
        else:
            held_out = dependence.rows_of(
                Sets(times, origins + self.gap, (origins + self.gap + horizon).clip(0, len(times)))
            )
        if not len(origins):
            raise ResampleError(
                "resampling.initial: no series has a value both before and after an origin, so none can be forecast. "
                "Lower resampling.initial, resampling.step or resampling.gap."
            )
        past = Sets(times, (origins - (self.window or len(times))).clip(0), origins)
        return Splits(len(data), held_out, dependence.rows_of(past), complement=False).from_origins(origins)

    def inner(self, training: Dataset) -> Self:
        times = self.dependence(training).count
        initial = times // 2
        step = max(min(self.step or 1, (times - initial) // 3), (times - initial) // MOST_INNER_ORIGINS, 1)
        horizon = min(self.horizon or step, times - initial)
        gap = min(self.gap, times - initial - 1)
        return self.model_copy(update={"initial": initial, "horizon": horizon, "step": step, "gap": gap})

    def describe(self, data: Dataset) -> str:
        window = f"a rolling window of {self.window}" if self.window else "an expanding window"
        return f"forward splits with {window}"

    def question(self, data: Dataset) -> str:
        ahead = counted(self.gap + self._sizes(data)[1], "step")
        if lag := data.latest_lag:
            return f"the future: up to {ahead} ahead, from the values of {lag.column} that each origin knows"
        return (
            f"the future: up to {ahead} of {data.roles['time']} ahead, from the past alone. Features are taken as "
            "known at each row's own time, so a hand-made lag of 1 measures one step ahead"
        )


def steps_after(data: Dataset, origins: Ints, gap: int, horizon: int) -> tuple[Sets, Ints]:
    """The rows of each series' next steps after each origin, and the origins that have any.

    A series is forecast once it has a value, and from the last origin before each of its steps.
    """
    assert data.series
    timeline = data.series.timeline
    passed = data.moments[origins].searchsorted(timeline.times, "right")
    is_cut = (np.diff(passed, prepend=0) > 0) & (timeline.steps > 0) & (np.roll(data.series.latest, 1) >= 0)
    cuts = np.flatnonzero(is_cut)
    cuts = cuts[passed[cuts].argsort(kind="stable")]
    ends = timeline.runs.bounds[timeline.series[cuts] + 1]
    row_at = np.full(len(timeline), -1)
    row_at[data.slots] = np.arange(len(data))
    # Between the rows in slot order, a path's are a run.
    counts = np.append(0, np.cumsum(row_at >= 0))
    paths = Sets(
        row_at[row_at >= 0], counts[np.minimum(cuts + gap, ends)], counts[np.minimum(cuts + gap + horizon, ends)]
    )
    sizes = np.bincount(passed[cuts] - 1, paths.sizes, len(origins)).astype(np.intp)
    return Sets.consecutive(paths.flat if len(cuts) else cuts, sizes[sizes > 0]), origins[sizes > 0]
