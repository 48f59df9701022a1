"""Partialling out: what is left of some columns once others are held fixed."""

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dependence import Grouped
from resample_pipeline.models.numerics.basis import Rotation
from resample_pipeline.models.numerics.fixed_effects import FixedEffects

NOTHING_LEFT = 1e-14  # of a sum of squares, once other columns are swept out
ROUNDING = 1e-26  # of a sum of squares


class Partialling:
    """Weighs rows, and leaves their residuals on the blocks, on any absorbed effects and on some columns.

    Rows are the last axis.
    """

    def __init__(self, columns: Floats, weights: Floats, blocks: Ints, absorbed: list[Ints]) -> None:
        codes = [blocks, *absorbed]
        self.effects = FixedEffects(codes, [int(factor.max()) + 1 for factor in codes], weights) if absorbed else None
        self.roots, self.blocks = np.sqrt(weights), Grouped(len(blocks), blocks)
        self.in_block = self.roots / self.blocks.spread(np.sqrt(self.blocks.sum(weights)))
        centred = self._centred(columns * self.roots)
        centred = centred[np.vecdot(centred, centred) > NOTHING_LEFT * (np.square(columns) @ weights)]
        self.basis = (
            Rotation.learn(centred, None).matrix.T @ centred / np.sqrt(len(weights)) if len(centred) else centred
        )

    def _centred(self, weighted: Floats) -> Floats:
        if self.effects:
            fitted = self.effects.fitted((weighted / self.roots).reshape(-1, len(self.roots)))
            return np.asarray(weighted - fitted.reshape(weighted.shape) * self.roots)
        if self.blocks.count == 1:
            return np.asarray(weighted - (weighted @ self.in_block)[..., None] * self.in_block)
        return np.asarray(weighted - self.blocks.spread(self.blocks.sum(weighted * self.in_block)) * self.in_block)

    def of_weighted(self, weighted: Floats) -> Floats:
        centred = self._centred(weighted)
        flat = centred.reshape(-1, len(self.roots))
        return (flat - flat @ self.basis.T @ self.basis).reshape(centred.shape) if len(self.basis) else centred

    def __call__(self, values: Floats) -> Floats:
        return self.of_weighted(values * self.roots)

    def residuals(self, values: Floats, least: float = ROUNDING) -> Floats:
        """Of one column. NaN where under `least` of its sum of squares is left, as that is no ground for a test."""
        swept, weighted = self(values), values * self.roots
        return swept if swept @ swept > least * (weighted @ weighted) else swept * np.nan

    @property
    def leverages(self) -> Floats:
        of_levels = self.effects.leverages if self.effects else np.square(self.in_block)
        return np.asarray(of_levels + np.square(self.basis).sum(axis=0))

    @property
    def has_terms(self) -> bool:
        """Beside the blocks."""
        return bool(len(self.basis) or self.effects)
