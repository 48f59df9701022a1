"""The means and scatter of any resample's own features, from one Gram matrix and with no pass over its rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from resample_pipeline.arrays import BLOCK_CELLS, Array, Floats, Ints, Mask, slices
from resample_pipeline.data.bases import ROUNDING
from resample_pipeline.data.design import Features
from resample_pipeline.models.base import Training
from resample_pipeline.models.numerics.algebra import SplitGrams, WeightedGrams, about_means
from resample_pipeline.models.numerics.recoding import Recoding
from resample_pipeline.models.refills import Refills
from resample_pipeline.splits import Splits

MOST_CELLS_AT_ONCE = 16 * BLOCK_CELLS
LEAST_VARIANCE = 1e-6  # as a share of all rows' variance; below it a downdate has lost too many digits


@dataclass(frozen=True, eq=False)
class Scatter:
    """Of some resamples' features and then, if it is a number, their target. The first axis is of resamples."""

    totals: Floats  # of the weights
    means: Floats  # from the origin
    covariances: Floats
    scales: Floats  # 1 / SD of the features, with 0 for one that is constant or that a resample does without
    is_sound: Mask  # false where too many digits are lost
    recoding: Recoding  # from the table, unscaled

    def standardised(self) -> Floats:
        """The covariances, with the features scaled."""
        scales = np.ones(self.means.shape)
        scales[:, : self.scales.shape[1]] = self.scales
        return np.asarray(self.covariances * scales[:, None] * scales[:, :, None])


class Moments:
    """The table is [1, x, y] less an origin, and without y where that is not fitted by least squares."""

    @classmethod
    def of(cls, training: Training, refills: Refills | None = None, *, with_target: bool = True) -> "Moments | None":
        """None where columns outnumber rows, which are then the cheaper way."""
        features = refills.features if refills else training.features
        if len(features.names) >= len(training):
            return None
        key = "moments" if features is training.features else "moments with every mark"
        return training.remember(key, lambda: cls(training, features, with_target))

    def __init__(self, training: Training, features: Features, with_target: bool) -> None:
        x, self.size = features.x, len(features.names)
        self.origin = x.mean(axis=0)
        self.table = np.empty((len(x), 1 + self.size + with_target))
        for rows in slices(len(x), self.size, 2**15):
            np.subtract(x[rows], self.origin, out=self.table[rows, 1 : 1 + self.size])
        self.table[:, 0] = 1
        if with_target:
            target = features.less_offset(training.target)
            self.middle = float(np.median(target))
            self.table[:, -1] = target - self.middle
        self.grams = SplitGrams(self.table, training.weights)
        self.variances = self._variances(self.grams.whole[None])[0]
        self.varies: Mask = self.variances > np.square(ROUNDING * self.origin)

    def _variances(self, grams: Floats) -> Floats:
        features, totals = slice(1, 1 + self.size), grams[:, :1, 0]
        return np.asarray(np.einsum("sii->si", grams)[:, features] / totals - np.square(grams[:, 0, features] / totals))

    @cached_property
    def whole(self) -> Scatter:
        return self.scatter(self.grams.whole[None])

    def scatter(self, grams: Floats, recoding: Recoding | None = None, is_constant: Mask | bool = False) -> Scatter:
        """From Gram matrices of the resamples' own features. A column may lose its spread only if it `is_constant`."""
        recoding = recoding or Recoding.none(*grams.shape[:2])
        totals, means, covariances = about_means(grams)
        covariances /= totals[:, None, None]
        variances = self._variances(grams)
        is_lost = self._is_lost(variances, recoding)
        varies = self.varies & ~is_lost & (recoding.scales[:, 1 : 1 + self.size] > 0)
        scales = 1 / np.sqrt(np.where(varies, variances, np.inf))
        return Scatter(
            totals, means, covariances, scales, ~np.any(is_lost & np.logical_not(is_constant), axis=1), recoding
        )

    def _is_lost(self, variances: Floats, recoding: Recoding) -> Mask:
        is_kept = recoding.scales[:, 1 : 1 + self.size] > 0
        return np.asarray((variances < LEAST_VARIANCE * self.variances) & self.varies & is_kept)

    @cached_property
    def _weighted_grams(self) -> WeightedGrams:
        return WeightedGrams(self.grams.weighted)

    def of_draws(self, counts: Array) -> Scatter:
        return self.scatter(self._weighted_grams(counts))

    def of_splits(
        self, splits: Splits, refills: Refills | None, *, shares_scales: bool = False
    ) -> tuple[Scatter, Floats]:
        """With the held-out rows (splits, most rows, the table's columns), as each split encodes them."""
        grams, held_out = self.grams(splits)
        recoding, is_sound = Recoding.none(*grams.shape[:2]), np.ones(len(splits), bool)
        if refills and not splits.is_everything:
            recoding, meets_new_level = self._refill(splits, refills, held_out)
            is_sound = refills.can_follow(splits) & ~(meets_new_level & shares_scales)
        elif refills:
            recoding, _ = self._refill(splits, refills, np.empty((1, 0, 0)))
        grams = recoding.grams(grams) if len(recoding.marks) else grams
        is_constant = self._is_lost(self._variances(grams), recoding)
        for k in np.flatnonzero(is_constant.any(axis=1)).tolist():
            columns = np.flatnonzero(is_constant[k])
            is_constant[k, columns] = np.ptp(self.table[np.ix_(splits.training(k), 1 + columns)], axis=0) == 0
        scatter = self.scatter(grams, recoding, is_constant)
        scales = scatter.scales
        if shares_scales:
            variances = (
                self._variances(recoding.grams(self.grams.whole[None])) if len(recoding.marks) else self.variances
            )
            scales = 1 / np.sqrt(np.where(scales > 0, variances, np.inf))
        return replace(scatter, scales=scales, is_sound=scatter.is_sound & is_sound), held_out

    def _refill(self, splits: Splits, refills: Refills, held_out: Floats) -> tuple[Recoding, Mask]:
        """Also says which splits hold out a level that they lack. `held_out` takes each split's fills."""
        marks: Ints = np.append(0, 1 + refills.marks) if len(refills.marks) else refills.marks
        scales = np.ones((len(splits), self.table.shape[1]))
        shifts, meets_new_level = np.zeros((len(splits), len(marks), scales.shape[1])), np.zeros(len(splits), bool)
        owners, places = np.nonzero(splits.held_out.filled)
        for k, (refill, mark, is_indicated) in enumerate(refills(splits)):
            columns, rows = 1 + refill.columns, np.flatnonzero(refill.rows)
            scales[:, columns] = ~refill.dropped
            if held_out.size and len(rows):
                fills = refill.values[owners[rows]] - self.origin[refill.columns]
                held_out[owners[rows, None], places[rows, None], columns] = fills
                is_missing = refills.columns[k].is_missing[splits.held_out.flat[rows]]
                meets_new_level[owners[rows[~is_missing]]] = True
            if mark is not None:  # in the table it is less its origin, which the column of ones makes up
                scales[:, 1 + mark] = is_indicated
                shifts[:, 1 + k, columns] = refill.changes
                shifts[:, 0, columns] = refill.changes * self.origin[mark]
        return Recoding(scales, marks, shifts), meets_new_level


def in_blocks(predict: Callable[[Splits], Floats], splits: Splits, cells: int) -> Floats:
    """Predicts so few splits at a time that their `cells` numbers each take little memory."""
    blocks = list(slices(len(splits), cells, MOST_CELLS_AT_ONCE))
    if len(blocks) == 1:
        return predict(splits)
    return np.concatenate([predict(splits.take(block)) for block in blocks], axis=1)
