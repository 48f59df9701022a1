"""What every scheme shares. A scheme sees the data and a seed, and never a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Literal, Self

import numpy as np

from resample_pipeline.arrays import Floats, Ints, slices
from resample_pipeline.data.dataset import Dataset, in_order_seen
from resample_pipeline.data.dependence import Copies, Dependence, Grouped, Independent, Serial
from resample_pipeline.errors import ResampleError
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.settings import Settings
from resample_pipeline.splits import Splits

CHUNK_CELLS = 2**16
DRAW_CELLS = 2**20
NUMERIC_STRATA = 10


class Purpose(IntEnum):
    """Each use of a seed has a random stream of its own."""

    RESAMPLES = 0
    SAMPLE = 1
    TEST_SET = 2
    INTERVAL = 3
    ASSESSMENT = 4
    SIMULATION = 5
    STUDY = 6
    SEARCH = 7
    DIAGNOSTICS = 8


def stream(seed: int, purpose: Purpose, index: int = 0) -> np.random.Generator:
    """It is never default_rng(seed), with which a user may have simulated the data."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, index)))


def chunks(total: int, units: int, cells: int = CHUNK_CELLS) -> list[int]:
    """The sizes of the chunks that `total` resamples come in. They depend on nothing but the units."""
    return [part.stop - part.start for part in slices(total, units, cells)]


@dataclass(frozen=True)
class Margins:
    """How a scheme's training and held-out rows lie in time. Each is a number of times."""

    gap: int = 0
    window: int | None = None
    horizon: int | None = None


class Scheme(Settings):
    is_exhaustive: ClassVar[bool] = False  # whether it holds out each unit alone

    name: str
    unit: Literal["auto", "row"] = "auto"

    def dependence(self, data: Dataset) -> Dependence:
        if self.unit == "row" or (data.groups is None and data.times is None):
            if data.copies is not None:
                return Copies(len(data), data.copies, name="set of copies", row_strata=data.strata)
            return Independent(len(data), row_strata=data.strata, empty_units=data.empty_rows)
        if data.times is not None and (data.groups is None or self.puts_time_first()):
            return Serial(len(data), data.groups, data.times, data.roles["time"])
        return Grouped(len(data), data.groups, data.times, data.roles["group"], data.strata, data.empty_groups)

    def puts_time_first(self) -> bool:
        """Whether its units are times where rows have groups too."""
        return False

    def resolved(self, data: Dataset) -> Self:
        """The scheme with the defaults that depend on the data filled in. Refuses what cannot be done."""
        if (dependence := self.dependence(data)).count < 2:
            raise ResampleError(
                f"{dependence.key}: {self.name} needs 2 {dependence.unit}s or more, and there is only one."
            )
        return self

    def for_slow_fits(self, data: Dataset) -> Self:
        """With fewer splits by default, where some model of its sweep is fitted plainly to each."""
        return self

    def is_random(self, data: Dataset) -> bool:
        """Whether another seed gives other resamples."""
        return True

    def forecasts(self, data: Dataset) -> bool:
        """Whether it predicts each time from earlier ones alone."""
        return False

    def margins(self) -> Margins:
        return Margins()

    def fold_column(self) -> str | None:
        return None

    def describe(self, data: Dataset) -> str:
        """The scheme in a few words."""
        return self.name


class ErrorEstimator:
    """How a scheme's predictions become its error. As a rule, that is the mean loss of the held-out rows."""

    needs_training_fit = False

    def to_predict(self, splits: Splits) -> Splits:
        return splits

    def held_out(self, splits: Splits, predicted: HeldOut) -> tuple[Splits, HeldOut]:
        """From what `to_predict` asked for, the splits and their held-out rows alone."""
        return splits, predicted

    def add(self, splits: Splits, predicted: HeldOut, thresholds: Floats | None) -> None:
        """Keeps what else it needs of those predictions, whose classes are decided at `thresholds`."""

    def error(self, curve: Curve, training_fit: HeldOut | None) -> tuple[Floats, Floats]:
        """Each candidate's loss, and its standard error."""
        return curve.loss, curve.se


class SplitScheme(Scheme):
    """A scheme that holds rows out, and so gives an error curve. Only `draw` is required."""

    shuffles: ClassVar[bool] = True
    with_replacement: ClassVar[bool] = False  # whether it trains on bootstrap draws

    def draw(self, data: Dataset, dependence: Dependence, repeats: int, rng: np.random.Generator) -> Splits:
        raise NotImplementedError

    def repeat_count(self) -> int:
        return 1

    def split_count(self) -> int | None:
        """For one seed, where the data have no say in it."""
        return None

    def splits(self, data: Dataset, seed: int, purpose: Purpose = Purpose.RESAMPLES) -> Iterator[Splits]:
        dependence = self.dependence(data)
        for index, repeats in enumerate(chunks(self.repeat_count(), len(data))):
            yield self.draw(data, dependence, repeats, stream(seed, purpose, index))

    def is_random(self, data: Dataset) -> bool:
        return self.shuffles and not self.dependence(data).is_ordered

    def estimator_of_error(self, metrics: list[Metric], seed: int) -> ErrorEstimator:
        return ErrorEstimator()

    def inner(self, training: Dataset) -> "SplitScheme":
        """The scheme that selects a model inside one training set of a nested assessment."""
        return self

    def nested_folds(self, most: int, repeats: int) -> "SplitScheme | None":
        """K-fold splits for the nested interval, if that serves this scheme."""
        return None

    def question(self, data: Dataset) -> str:
        """What the error is the error of."""
        if question := self.dependence(data).question():
            return question
        if group := data.roles.get("group"):
            return f"new rows of known groups: the same {group} is on both sides of a split"
        time = data.roles.get("time")
        return f"the past: rows are treated as independent, whatever their {time}" if time else "new rows"


def strata(data: Dataset, stratify: bool | None) -> Ints | None:
    """Classes unless `stratify` is false; a numeric target's quantiles only if it is true."""
    if stratify is False or not data.has_target:
        return None
    if data.classes:
        return in_order_seen(data.target)
    if not stratify:
        return None
    bins = max(2, min(NUMERIC_STRATA, len(data) // NUMERIC_STRATA))
    return in_order_seen(np.searchsorted(np.quantile(data.target, np.arange(1, bins) / bins), data.target))


def shuffled(count: int, repeats: int, strata: Ints | None, rng: np.random.Generator) -> Ints:
    """(repeats, count): units in random order, with those of one stratum side by side."""
    order = rng.permuted(np.broadcast_to(np.arange(count), (repeats, count)), axis=1)
    if strata is None:
        return order
    return np.take_along_axis(order, np.argsort(strata.astype(np.int16)[order], kind="stable"), axis=1)


def refuse_repeats_in_time(dependence: Dependence, repeats: int) -> None:
    if dependence.is_ordered and repeats > 1:
        raise ResampleError(
            "resampling.repeats: splits in time are not random, so every repeat would be the same. "
            "Set resampling.repeats=1, or use resampling=time_series for several origins."
        )
