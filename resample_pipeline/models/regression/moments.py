"""The means and scatter of any resample's own features, from one Gram matrix and with no pass over its rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from resample_pipeline.arrays import BLOCK_CELLS, Array, Floats, Ints, Mask, slices
from resample_pipeline.data.bases import ROUNDING
from resample_pipeline.data.encoder import is_often_missing
from resample_pipeline.data.features import Features
from resample_pipeline.models.base import Training
from resample_pipeline.models.numerics.algebra import SplitGrams, WeightedGrams, about_means
from resample_pipeline.models.numerics.design_matrix import DesignMatrix, design_matrix
from resample_pipeline.models.numerics.recoding import Recoding
from resample_pipeline.models.refills import Refills
from resample_pipeline.splits import Splits
from resample_pipeline.threads import over_blocks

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
        """None where columns outnumber rows, which are then the cheaper way, or where some stay codes."""
        features = refills.features if refills else training.features
        if len(features.names) >= len(training) or features.absorbed:
            return None
        key = "moments" if features is training.features else "moments with every mark"
        return training.remember(key, lambda: cls(training, features, with_target))

    def __init__(self, training: Training, features: Features, with_target: bool) -> None:
        x, self.size = features.x, len(features.names)
        self.origin = x.mean(axis=0)
        self.table = np.empty((len(x), 1 + self.size + with_target))
        centred, blocks = self.table[:, 1 : 1 + self.size], slices(len(x), self.size, 2**15)
        over_blocks(lambda rows: np.subtract(x[rows], self.origin, out=centred[rows]), blocks, x.size)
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
    def matrix(self) -> DesignMatrix:
        return design_matrix(self.table)

    @cached_property
    def whole(self) -> Scatter:
        return self.scatter(self.grams.whole[None])

    def scatter(self, grams: Floats, recoding: Recoding | None = None, is_constant: Mask | bool = False) -> Scatter:
        """From Gram matrices of the resamples' own features. A column may lose its spread only if it `is_constant`."""
        recoding = recoding or Recoding.none(*grams.shape[:2])
        totals, means, covariances = about_means(grams)
        covariances /= totals[:, None, None]
        variances = self._variances(grams)
        is_lost = self._is_lost(grams, recoding)
        varies = self.varies & ~is_lost & (recoding.scales[:, 1 : 1 + self.size] > 0)
        scales = 1 / np.sqrt(np.where(varies, variances, np.inf))
        return Scatter(
            totals, means, covariances, scales, ~np.any(is_lost & np.logical_not(is_constant), axis=1), recoding
        )

    def _is_lost(self, grams: Floats, recoding: Recoding) -> Mask:
        is_kept = recoding.scales[:, 1 : 1 + self.size] > 0
        return np.asarray((self._variances(grams) < LEAST_VARIANCE * self.variances) & self.varies & is_kept)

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
        if refills:
            recoding, is_sound = self._refill(splits, refills, held_out), refills.can_follow(splits)
            grams = recoding.grams(grams) if len(recoding.marks) else grams
        scatter = self.scatter(grams, recoding, self._is_constant(splits, self._is_lost(grams, recoding)))
        if shares_scales:
            variances = self._variances(recoding.grams(self.grams.whole[None])) if refills else self.variances
            scatter = replace(scatter, scales=1 / np.sqrt(np.where(scatter.scales > 0, variances, np.inf)))
            # The fills of a level that a split lacks would change the scales of all rows.
            is_sound &= np.delete(recoding.scales, recoding.marks, axis=1).all(axis=1)
        return replace(scatter, is_sound=scatter.is_sound & is_sound), held_out

    def _is_constant(self, splits: Splits, suspects: Mask) -> Mask:
        """(splits, features): which of the suspects have just one value in the training rows."""
        is_constant = suspects.copy()
        for k in np.flatnonzero(suspects.any(axis=1)).tolist():
            columns = np.flatnonzero(suspects[k])
            is_constant[k, columns] = np.ptp(self.table[np.ix_(splits.training(k), 1 + columns)], axis=0) == 0
        return is_constant

    def _refill(self, splits: Splits, refills: Refills, held_out: Floats) -> Recoding:
        """Also gives `held_out` each split's own fills."""
        marks: Ints = np.append(0, 1 + refills.marks) if len(refills.marks) else refills.marks
        scales = np.ones((len(splits), self.table.shape[1]))
        shifts = np.zeros((len(splits), len(marks), self.table.shape[1]))
        owners, places = np.nonzero(splits.held_out.filled)
        for k, column in enumerate(refills.columns):
            refill, columns = column.refill(splits), 1 + column.places
            scales[:, columns] = ~refill.dropped
            if not splits.is_everything and len(rows := np.flatnonzero(refill.rows)):
                fills = refill.fills[owners[rows]] - self.origin[column.places]
                held_out[owners[rows, None], places[rows, None], columns] = fills
            if k < len(refills.marks):
                mark = refills.marks[k]
                scales[:, 1 + mark] = refills.indicates_missing & is_often_missing(
                    refill.missing, splits.training_sizes
                )
                shifts[:, 1 + k, columns] = changes = refill.fills - column.fills
                shifts[:, 0, columns] = changes * self.origin[mark]  # which the table has taken from the mark
        return Recoding(scales, marks, shifts)


def in_blocks(predict: Callable[[Splits], Floats], splits: Splits, cells: int) -> Floats:
    """Predicts so few splits at a time that their `cells` numbers each take little memory."""
    blocks = list(slices(len(splits), cells, MOST_CELLS_AT_ONCE))
    if len(blocks) == 1:
        return predict(splits)
    return np.concatenate([predict(splits.take(block)) for block in blocks], axis=1)
