"""What absorbed effects mean for resampled units: the effects must be fitted again, unless each lies in one unit."""

import math
from functools import cached_property, reduce

import numpy as np

from resample_pipeline.arrays import Array, Floats, Ints, weights_or_ones
from resample_pipeline.data.dataset import in_order_seen
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.models.numerics.algebra import solve_whitened, whiten
from resample_pipeline.models.numerics.fixed_effects import FixedEffects
from resample_pipeline.models.numerics.newton import Newton
from resample_pipeline.models.numerics.sandwich import ALONE, Influence
from resample_pipeline.models.numerics.unit_grams import UnitGrams

MOST_REFITTED_UNITS = 100  # past this, one unit hardly moves the effects that it shares
HIGH_LEVERAGE = 0.1


class SweptGrams:
    """Each draw's Gram matrix of a table (rows, m), with the effects swept out afresh and its means put back.

    The table is already swept on all rows, and its first column is 1.
    """

    def __init__(self, table: Floats, effects: FixedEffects, dependence: Dependence) -> None:
        self.table, self.effects, self.dependence = table, effects, dependence
        self.weights = weights_or_ones(effects.weights, len(table))
        self.units: Ints = dependence.row_units
        self.nested = [k for k, codes in enumerate(effects.codes) if dependence.nests(codes)]

    @property
    def is_nested(self) -> bool:
        return len(self.nested) == len(self.effects.codes)

    @cached_property
    def _unswept(self) -> UnitGrams:
        return UnitGrams(self.table, self.effects.weights, self.dependence)

    @cached_property
    def _cells(self) -> tuple[FixedEffects, Ints, Floats]:
        """Rows of one unit and the same levels are one cell. The cells' effects, units and means (m − 1, cells)."""
        cells = reduce(lambda cells, codes: in_order_seen(cells * len(codes) + codes), self.effects.codes, self.units)
        masses, rows = np.bincount(cells, self.weights).astype(float), np.empty(cells.max() + 1, dtype=np.intp)
        rows[cells] = np.arange(len(cells))
        means = np.array([np.bincount(cells, self.weights * column) for column in self.table.T[1:]]) / masses
        effects = FixedEffects([codes[rows] for codes in self.effects.codes], self.effects.sizes, masses)
        return effects, self.units[rows], means

    def __call__(self, counts: Array) -> Floats:
        """(draws, units) to (draws, m, m)."""
        grams = self._unswept(counts)
        if self.is_nested:  # every level's mean is still 0
            return grams
        cells, units, means = self._cells
        for gram, draw in zip(grams, counts, strict=True):
            effects = cells.reweighted(draw.take(units) * cells.weights)
            sums = effects.sums(means)
            gram[1:, 1:] += np.outer(gram[0, 1:], gram[0, 1:]) / gram[0, 0] - effects.solve(sums) @ sums.T
        return grams


class SweptInfluence(Influence):
    """A row's leverage has the effects' in it, and few larger units are each left out by a refit.

    Many larger units are left out with the effects held. Their changes are stretched to make up for the degrees of
    freedom of the effects that cross units. One that is nested in a unit costs its sum nothing.
    """

    def __init__(self, newton: Newton, target: Floats, effects: FixedEffects, dependence: Dependence) -> None:
        """`target` is swept, as z is."""
        super().__init__(newton, effects.weights, dependence)
        self.effects, self.grams = effects, SweptGrams(np.vstack([self.z.T, target]).T, effects, dependence)
        nested_rank = effects.of_factors(self.grams.nested).rank if self.grams.nested else 1
        residual_df = len(self.z) - self.z.shape[1] + 1 - effects.rank
        self.stretch = (residual_df + effects.rank - nested_rank) / residual_df
        self.residual_df = residual_df + (0 if dependence.is_independent else nested_rank - 1)

    def leverages(self, means: Floats, whitener: Floats) -> tuple[Floats, Floats]:
        leverages, white = super().leverages(means, whitener)
        if not self.dependence.is_independent:
            return 1 - (1 - leverages) / self.stretch, white
        return leverages + self.effects.leverages - self.weights / self.weights.sum(), white

    def dfbeta(self, targets: Floats, means: Floats, counts: Array, removed: Array) -> Floats:
        """The intercept is the mean residual of the rows as they were first swept."""
        if targets.ndim == 3:  # drawn around the fit, and so not yet swept
            means = means + self.effects.fitted((targets - means)[:, 0])[:, None]
        elif not self.dependence.is_independent and (counts == 1).all() and self._is_refitted:
            return self._refitted()[None]
        dfbeta = super().dfbeta(targets, means, counts, removed)
        if not self.dependence.is_independent:
            return dfbeta * math.sqrt(self.stretch)
        dfbeta[..., 0] = (means - targets)[:, 0] * self.weights / (self.weights.sum() - self.weights)
        return dfbeta

    @property
    def _is_refitted(self) -> bool:
        return self.dependence.count <= MOST_REFITTED_UNITS and not self.grams.is_nested

    def _without(self, units: Ints) -> Floats:
        """(units, m, m): the Gram matrix of the other units, where that of all is the identity."""
        counts = (units[:, None] != np.arange(self.dependence.count)).astype(np.uint8)
        return self.grams(counts) / float(self.weights.sum())

    def _refitted(self) -> Floats:
        grams = self._without(np.arange(self.dependence.count))
        theta = (self.grams.table[:, -1] * self.weights) @ self.z / self.weights.sum()
        return solve_whitened(whiten(grams[:, :-1, :-1]), grams[:, :-1, -1] - grams[:, :-1, :-1] @ theta)

    def lone_directions(self, means: Floats) -> Floats:
        """Of the slopes. A level's only row determines its effect alone, and nothing else."""
        if self.dependence.is_independent or self.grams.is_nested:
            directions = super().lone_directions(means)
            directions[:, 0] = 0
            return np.asarray(directions[np.linalg.norm(directions, axis=1) > ALONE / self.weights.sum()])
        leverages = np.linalg.eigvalsh(self._constant_hessians[0])[:, -1] / self.weights.sum()
        if not len(suspects := np.flatnonzero(leverages > HIGH_LEVERAGE)):
            return np.empty((0, self.z.shape[1]))
        values, vectors = np.linalg.eigh(self._without(suspects)[:, :-1, :-1])
        return np.asarray(vectors.mT[values < ALONE])

    def unit_sums(self, values: Floats) -> Floats:
        """Those of the effects' dummies follow z's."""
        if self.grams.is_nested:
            return super().unit_sums(values)
        weighted, count, units = values * self.weights, self.dependence.count, self.grams.units
        factors = zip(self.effects.codes, self.effects.sizes, strict=True)
        tables = [
            np.bincount(units * size + codes, weighted, count * size).reshape(count, -1) for codes, size in factors
        ]
        return np.hstack([super().unit_sums(values), *tables])

    def solve(self, sums: Floats) -> Floats:
        if self.grams.is_nested:
            return super().solve(sums)
        slopes, effects = np.split(sums, [self.z.shape[1]], axis=1)
        slopes = super().solve(slopes)
        slopes[:, 0] = 0  # the effects hold the intercept
        return np.hstack([slopes, self.effects.solve(effects)])
