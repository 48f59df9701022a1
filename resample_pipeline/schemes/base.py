"""What every scheme shares. A scheme sees the data and a seed, and never a model."""

from collections.abc import Iterator
from enum import IntEnum
from typing import ClassVar, Literal, Self

import numpy as np

from resample_pipeline.arrays import Ints, slices
from resample_pipeline.data.dataset import Dataset, in_order_seen
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.errors import ResampleError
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


def stream(seed: int, purpose: Purpose, index: int = 0) -> np.random.Generator:
    """It is never default_rng(seed), with which a user may have simulated the data."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, index)))


def chunks(total: int, units: int, cells: int = CHUNK_CELLS) -> list[int]:
    """The sizes of the chunks that `total` resamples come in. They depend on nothing but the units."""
    return [part.stop - part.start for part in slices(total, units, cells)]


class Scheme(Settings):
    name: str
    unit: Literal["auto", "row"] = "auto"

    def dependence(self, data: Dataset) -> Dependence:
        if self.unit == "row" or (data.groups is None and data.times is None):
            is_copied = data.copies is not None
            return Dependence(len(data), "group" if is_copied else "row", data.copies, of_copies=is_copied)
        return Dependence(len(data), "time" if data.groups is None else "group", data.groups, data.times)

    def resolved(self, data: Dataset) -> Self:
        """The scheme with the defaults that depend on the data filled in. Refuses what cannot be done."""
        if (dependence := self.dependence(data)).count < 2:
            raise ResampleError(
                f"data.{dependence.unit}: {self.name} needs 2 {dependence.unit}s or more, and there is only one."
            )
        return self

    def is_random(self, data: Dataset) -> bool:
        """Whether another seed gives other resamples."""
        return True

    def fold_column(self) -> str | None:
        return None

    def describe(self, data: Dataset) -> str:
        """The scheme in a few words."""
        raise NotImplementedError


class SplitScheme(Scheme):
    """A scheme that holds rows out, and so gives an error curve."""

    shuffles: ClassVar[bool] = True

    def repeat_count(self) -> int:
        return 1

    def draw(self, data: Dataset, dependence: Dependence, repeats: int, rng: np.random.Generator) -> Splits:
        raise NotImplementedError

    def splits(self, data: Dataset, seed: int, purpose: Purpose = Purpose.RESAMPLES) -> Iterator[Splits]:
        dependence = self.dependence(data)
        for index, repeats in enumerate(chunks(self.repeat_count(), len(data))):
            yield self.draw(data, dependence, repeats, stream(seed, purpose, index))

    def is_random(self, data: Dataset) -> bool:
        return self.shuffles and self.dependence(data).unit != "time"

    def inner(self, training: Dataset) -> "SplitScheme":
        """The scheme that selects a model inside one training set of a nested assessment."""
        return self

    def question(self, data: Dataset) -> str:
        """What the error is the error of."""
        group, time = data.roles.get("group"), data.roles.get("time")
        if (dependence := self.dependence(data)).unit == "group" and not dependence.of_copies:
            return f"new groups: no {group} is on both sides of a split"
        if dependence.unit == "time":
            return f"the past: held-out times ({time}) are predicted from earlier and later ones, not forecast"
        if group:
            return f"new rows of known groups: the same {group} is on both sides of a split"
        return f"the past: rows are treated as independent, whatever their {time}" if time else "new rows"


def strata(data: Dataset, stratify: bool | None) -> Ints | None:
    """Classes unless `stratify` is false; a numeric target's quantiles only if it is true."""
    if stratify is False or data.target is None:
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
    if dependence.unit == "time" and repeats > 1:
        raise ResampleError(
            "resampling.repeats: splits in time are not random, so every repeat would be the same. "
            "Set resampling.repeats=1, or use resampling=time_series for several origins."
        )
