"""Train on the past and predict what follows, from an origin that moves forward."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.errors import ResampleError, counted
from resample_pipeline.schemes.base import Margins, SplitScheme
from resample_pipeline.settings import Count
from resample_pipeline.splits import Sets, Splits

MOST_INNER_ORIGINS = 10


class TimeSeries(SplitScheme):
    """Every size is counted in distinct times."""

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

    def _sizes(self, times: int) -> tuple[int, int, int]:
        horizon = self.horizon or max(times // 10, 1)
        return self.initial or times // 2, horizon, self.step or horizon

    def resolved(self, data: Dataset) -> Self:
        if data.times is None:
            raise ResampleError(f"resampling: {self.name} needs data.time, the column that orders the rows.")
        super().resolved(data)
        dependence = self.dependence(data)
        initial, horizon, step = self._sizes(dependence.count)
        if initial + self.gap >= dependence.count:
            raise ResampleError(
                f"resampling.initial: training on {initial} times and skipping {self.gap} leaves none of "
                f"{dependence} to predict. Lower resampling.initial or resampling.gap."
            )
        return self.model_copy(update={"initial": initial, "horizon": horizon, "step": step})

    def draw(self, data: Dataset, dependence: Dependence, repeats: int, rng: np.random.Generator) -> Splits:
        times = np.arange(dependence.count)
        initial, horizon, step = self._sizes(len(times))
        origins = np.arange(initial, len(times) - self.gap, step)
        past = Sets(times, (origins - (self.window or len(times))).clip(0), origins)
        future = Sets(times, origins + self.gap, (origins + self.gap + horizon).clip(0, len(times)))
        return Splits(len(data), dependence.rows_of(future), dependence.rows_of(past), complement=False)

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
        ahead = counted(self.gap + self._sizes(self.dependence(data).count)[1], "step")
        if lag := data.latest_lag:
            return (
                f"the future, from the past alone: each row is given its {lag.column} of {counted(lag.steps, 'step')} "
                f"before, and a fit that ends up to {ahead} before"
            )
        return (
            f"the future: up to {ahead} of {data.roles['time']} ahead, from the past alone. Features are taken as "
            "known at each row's own time, so a hand-made lag of 1 measures one step ahead"
        )
