"""Train on a bootstrap draw, and predict the units that it lacks."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field

from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.errors import ResampleError
from resample_pipeline.metrics.base import Metric
from resample_pipeline.schemes import drawing
from resample_pipeline.schemes.base import ErrorEstimator, SplitScheme
from resample_pipeline.schemes.block_length import automatic_length
from resample_pipeline.schemes.efron import LeftOut, Optimism, absent
from resample_pipeline.settings import Repeats, as_text
from resample_pipeline.splits import Sets, Splits

MOST_INNER_DRAWS = 25


class OutOfBag(SplitScheme):
    with_replacement = True

    name: str = "out_of_bag"
    draws: Repeats = 200
    estimator: Annotated[Literal["632plus", "632", "oob", "optimism"], BeforeValidator(as_text)] = "632plus"
    length: Annotated[float, Field(ge=1, le=1e9)] | None = None

    def resolved(self, data: Dataset) -> Self:
        super().resolved(data)
        dependence = self.dependence(data)
        if self.length and not dependence.is_ordered:
            raise ResampleError("resampling.length: blocks are counted in times, and these draws are not by data.time.")
        if not dependence.is_ordered or self.length:
            return self
        return self.model_copy(update={"length": automatic_length(data, dependence, stationary=True)})

    def repeat_count(self) -> int:
        return self.draws

    def split_count(self) -> int:
        return self.draws

    def estimator_of_error(self, metrics: list[Metric], seed: int) -> ErrorEstimator:
        return Optimism(metrics) if self.estimator == "optimism" else LeftOut(self.estimator, seed)

    def is_random(self, data: Dataset) -> bool:
        return True

    def draw(self, data: Dataset, dependence: Dependence, repeats: int, rng: np.random.Generator) -> Splits:
        units, counts = dependence.count, np.ones((repeats, dependence.count), dtype=np.uint8)
        strata = replace(dependence, empty_units=None).strata  # so that every draw has as many units
        # A draw that holds every unit has nothing to predict, and is made again.
        while len(full := np.flatnonzero(counts.all(axis=1))):
            if dependence.is_ordered:
                length = min(self.length or 1, units / 2)
                counts[full] = drawing.blocks(units, len(full), length, rng, stationary=True).counts
            elif strata:
                counts[full] = drawing.within_strata(strata, len(full), rng, rescaled=False).counts
            else:
                counts[full] = drawing.independent(units, len(full), None, rng).counts
        drawn = Sets.consecutive(np.repeat(np.tile(np.arange(units), repeats), counts.ravel()), [units] * repeats)
        held_out = absent(counts)
        return Splits(len(data), dependence.rows_of(held_out), dependence.rows_of(drawn), False, repeats)

    def inner(self, training: Dataset) -> Self:
        return self.model_copy(update={"draws": min(self.draws, MOST_INNER_DRAWS)})

    def describe(self, data: Dataset) -> str:
        return f"out-of-bag ({self.estimator}) × {self.draws}"
