"""Cut the units into k folds, and hold out each in turn."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from resample_pipeline.arrays import Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.errors import ResampleError
from resample_pipeline.schemes.base import Margins, SplitScheme, refuse_repeats_in_time, strata
from resample_pipeline.schemes.dealing import dealing_order
from resample_pipeline.settings import Repeats
from resample_pipeline.splits import Sets, Splits

MOST_BALANCED_GROUPS = 500  # more are first joined at random into this many bundles


class KFold(SplitScheme):
    name: str = "kfold"
    k: Annotated[int, Field(ge=2)] = 10  # unless it is set, no more than there are units
    repeats: Repeats = 1
    stratify: bool | None = None
    gap: Annotated[int, Field(ge=0)] = 0

    def resolved(self, data: Dataset) -> Self:
        super().resolved(data)
        dependence = self.dependence(data)
        if self.k > dependence.count and "k" not in self.model_fields_set:
            return self.model_copy(update={"k": dependence.count}).resolved(data)
        if self.k > dependence.count:
            raise ResampleError(
                f"resampling.k: {self.k} folds need {self.k} {dependence.unit}s, and the data have {dependence}. "
                f"Set resampling.k={dependence.count} or less, or use resampling=loocv."
            )
        if self.gap and not dependence.is_ordered:
            raise ResampleError("resampling.gap: a gap is counted in times, and these folds are not cut by data.time.")
        if self.gap > self._widest_gap(dependence):
            raise ResampleError(
                f"resampling.gap: {self.gap} on each side of a fold leaves none of {dependence} to train on. "
                f"Set it to {self._widest_gap(dependence)} or less."
            )
        refuse_repeats_in_time(dependence, self.repeats)
        return self

    def repeat_count(self) -> int:
        return self.repeats

    def split_count(self) -> int:
        return self.k * self.repeats

    def margins(self) -> Margins:
        return Margins(self.gap)

    def nested_folds(self, most: int, repeats: int) -> Self:
        return self.model_copy(update={"k": min(self.k, most), "repeats": repeats})

    def draw(self, data: Dataset, dependence: Dependence, repeats: int, rng: np.random.Generator) -> Splits:
        if dependence.is_ordered:
            return self._blocks(dependence)
        if dependence.is_grouped and not dependence.strata:
            return self._balanced(dependence, strata(data, self.stratify), repeats, rng)
        # Dealing units in turn from a list ordered by stratum gives each fold its share of each.
        dealt = np.concatenate([np.arange(fold, dependence.count, self.k) for fold in range(self.k)])
        order = dealing_order(data, dependence, self.stratify, repeats, rng)[:, dealt]
        return dependence.hold_out(Sets.consecutive(order, np.tile(self._sizes(dependence.count), repeats)), repeats)

    def _sizes(self, count: int) -> Ints:
        return np.asarray(count // self.k + (np.arange(self.k) < count % self.k))

    def _widest_gap(self, dependence: Dependence) -> int:
        stops = np.cumsum(sizes := self._sizes(dependence.count))
        return int(np.maximum(stops - sizes, dependence.count - stops).min()) - 1

    def _blocks(self, dependence: Dependence) -> Splits:
        folds = Sets.consecutive(np.arange(dependence.count), self._sizes(dependence.count))
        starts, stops = np.clip([folds.starts - self.gap, folds.stops + self.gap], 0, dependence.count)
        wider = Sets(folds.members, starts, stops)
        return Splits(dependence.rows, dependence.rows_of(folds), dependence.rows_of(wider))

    def _balanced(self, dependence: Dependence, strata: Ints | None, repeats: int, rng: np.random.Generator) -> Splits:
        """Puts each group, roughly largest first, in the fold that most lacks its rows and classes."""
        dependence = dependence.bundles(max(MOST_BALANCED_GROUPS, 4 * self.k), rng)
        sizes = dependence.members.sizes
        shares = np.column_stack([sizes, *([] if strata is None else [dependence.class_counts(strata)])])
        shares = shares / shares.sum(axis=0)
        bulk = shares.max(axis=1) * rng.uniform(0.5, 1.5, (repeats, dependence.count))
        # A little noise breaks ties, or equal groups would be dealt in one fixed pattern.
        order, noises = np.argsort(-bulk).T, rng.uniform(1, 1.001, (dependence.count, repeats, self.k))
        loads, each, chosen = np.zeros((repeats, self.k, shares.shape[1])), np.arange(repeats), []
        for share, noise in zip(shares[order], noises, strict=True):
            chosen.append((np.vecdot(loads, share[:, None]) * noise).argmin(axis=1))
            loads[each, chosen[-1]] += share
        folds = np.empty((repeats, dependence.count), dtype=np.intp)
        folds[each, order] = chosen
        sets = Sets.by_label((folds + self.k * each[:, None]).ravel())
        return dependence.hold_out(Sets(sets.members % dependence.count, sets.starts, sets.stops), repeats)

    def inner(self, training: Dataset) -> Self:
        dependence = self.dependence(training)
        inner = self.model_copy(update={"k": min(self.k, dependence.count), "repeats": 1})
        return inner.model_copy(update={"gap": min(self.gap, inner._widest_gap(dependence))})

    def describe(self, data: Dataset) -> str:
        return f"{self.k}-fold" + (f" × {self.repeats}" if self.repeats > 1 else "")


class GroupKFold(KFold):
    name: str = "group_kfold"

    def resolved(self, data: Dataset) -> Self:
        if data.groups is None or self.unit == "row":
            raise ResampleError(
                f"resampling: {self.name} splits whole groups. Set data.group to the column that names them, "
                "and leave resampling.unit alone; or use resampling=kfold."
            )
        return super().resolved(data)
