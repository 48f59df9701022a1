"""A model refitted to bootstrap draws: its coefficients and its predictions at `at` points."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Rows, slices
from resample_pipeline.data.dataset import take
from resample_pipeline.data.design import Features
from resample_pipeline.models.algebra import WeightedGrams, blind_spots, solve_whitened, whiten
from resample_pipeline.models.base import Training, UnfitError
from resample_pipeline.models.basis import Rotation
from resample_pipeline.models.coefficients import Coefficients
from resample_pipeline.models.model import Model
from resample_pipeline.models.newton import Newton, Solution
from resample_pipeline.models.regression import TOO_WIDE, Regression
from resample_pipeline.notes import Notes
from resample_pipeline.schemes.drawing import Draws
from resample_pipeline.schemes.structure import Structure


@dataclass(frozen=True, eq=False)
class Refit:
    """One grid point on a block of draws."""

    values: Floats  # (draws, terms and then `at` points), NaN where a draw gives none
    theta: Floats | None = None


def drawn_training(model: Model, structure: Structure, draws: Draws, k: int, seed: int) -> tuple[Ints, Training]:
    """Draw k as training rows. Levels and a formula's scales stay those of all rows; gaps are filled afresh."""
    data, units = model.data, structure.members.take(draws.picks(k))
    rows, weights = units.flat, take(data.weights, units.flat)
    if not draws.is_whole:
        weights = structure.spread(draws.counts[k])[rows] * (1.0 if weights is None else weights)
    # A group that is drawn twice counts as two groups.
    groups = units.segments.owners if structure.unit == "group" else take(data.groups, rows)
    if data.has_gaps:
        columns = data.feature_columns(rows)
        features = model.encoder.refilled(columns)(columns, len(rows), groups)
    else:
        features = replace(model.features.take(rows), groups=groups)
    return rows, model.training(features, data.target[rows], weights, seed, Notes())


class AnyRedraws:
    """Any family, refitted draw by draw. A linear one's coefficients are read off its predictions."""

    def __init__(self, model: Model, points: list[int], structure: Structure, at: list[Features]) -> None:
        self.model, self.structure, self.points = model, structure, points
        features, self.is_linear = model.features, model.family.is_linear
        self.terms = ["Intercept", *features.names] if self.is_linear else []
        probes = np.eye(len(features.names) + 1)[: len(self.terms), 1:]
        self.new = replace(features, x=np.vstack([probes, *(point.x for point in at)]), groups=None)
        # The levels that each point sets. A draw that lacks one cannot predict there.
        self.levels_set = [~features.numeric & (point.x == 1).all(axis=0) for point in at]
        self.bounds = np.cumsum([len(probes), *map(len, at)])
        self.unfit: dict[int, str] = {}
        self.fits: dict[int, Coefficients] = {}

    def estimates(self) -> dict[int, tuple[list[str], Floats]]:
        """For each point that can be fitted to all rows, its terms, and their values and the `at` points'."""
        values = (
            self._values(slice(None), self.model.whole, self.unfit)
            if len(self.new)
            else np.empty((len(self.points), 0))
        )
        return {
            point: (self.terms, own) for point, own in zip(self.points, values, strict=True) if point not in self.unfit
        }

    def refit(self, draws: Draws, seed: int) -> dict[int, Refit]:
        values = np.empty((len(self.points), len(draws), len(self.terms) + len(self.bounds) - 1))
        for k in range(len(draws) if values.size else 0):
            values[:, k] = self._values(*drawn_training(self.model, self.structure, draws, k, seed), {})
        return {point: Refit(own) for point, own in zip(self.points, values, strict=True) if point not in self.unfit}

    def _values(self, rows: Rows, training: Training, unfit: dict[int, str]) -> Floats:
        predictions = self.model.refit(training, self.points, self.new, unfit)
        predictions = predictions[..., training.positive] if training.classes else predictions
        terms = predictions[:, : self.bounds[0]].copy()
        if self.is_linear:
            terms[:, 1:] -= terms[:, :1]
            zeros = np.flatnonzero(~terms[:, 1:].any(axis=0))  # a constant column has no coefficient
            terms[:, 1 + zeros[np.ptp(training.features.x[:, zeros], axis=0) == 0]] = np.nan
        at = [
            part[:, 0] if part.shape[1] == 1 else np.average(part[:, rows], axis=1, weights=training.weights)
            for part in np.split(predictions, self.bounds, axis=1)[1:-1]
        ]
        for means, levels in zip(at, self.levels_set, strict=True):
            if not training.features.x[:, levels].any(axis=0).all():
                means[:] = np.nan
        return np.column_stack([terms, *at])


class RegressionRedraws:
    """A regression family on one basis from all rows, so that a term means the same in every draw."""

    def __init__(self, model: Model, points: list[int], structure: Structure, at: list[Features]) -> None:
        family: Regression = model.family  # type: ignore[assignment]
        self.model, self.family, self.structure = model, family, structure
        self.is_batched = model.fast and family.is_batched and not model.data.has_gaps
        self.fits: dict[int, Coefficients] = {}
        self.unfit: dict[int, str] = {}
        whole, strand = model.whole, model.settings(model.strands[model.strand_of(points[0])])
        for point, settings in zip(points, model.settings(points), strict=True):
            try:
                if (size := family.size(whole.reference, settings)) > len(whole):
                    raise UnfitError(TOO_WIDE.format(size))
                self.rotated, _ = family.rotated(whole, strand)
                self.fits[point] = Coefficients(family, whole, self.rotated, size, structure, at, model.data.classes)
            except UnfitError as error:
                self.unfit[point] = str(error)

    def estimates(self) -> dict[int, tuple[list[str], Floats]]:
        return {point: (fit.terms, fit.values(Solution(fit.theta[None]))[0]) for point, fit in self.fits.items()}

    @cached_property
    def _grams(self) -> WeightedGrams:
        table, weights = self.rotated.table, self.model.whole.weights
        rank = max(len(fit.theta) for fit in self.fits.values())
        table = table if rank + 1 == table.shape[1] else table[:, [*range(rank), -1]]
        return WeightedGrams(table if weights is None else table * np.sqrt(weights)[:, None])

    def refit(self, draws: Draws, seed: int) -> dict[int, Refit]:
        refits = {}
        for point, parts in self._solutions(draws, seed):
            fit = self.fits[point]
            values = [fit.values(solution, draws.counts[block]) for block, solution in parts]
            refits[point] = Refit(np.concatenate(values), np.concatenate([solution.theta for _, solution in parts]))
        return refits

    def _solutions(self, draws: Draws, seed: int) -> Iterator[tuple[int, list[tuple[slice, Solution]]]]:
        blocks = list(slices(len(draws), min(self.structure.rows, 2**14)))
        if self.fits and self.is_batched and self.family.likelihood(self.model.whole).is_quadratic:
            yield from self._least_squares(draws, blocks)
            return
        for point, fit in self.fits.items():
            if self.is_batched:
                weights = (self.structure.spread(draws.counts[block]) * fit.weights for block in blocks)
                solutions = [fit.newton.solve(fit.targets, own, fit.theta) for own in weights]
                yield point, list(zip(blocks, solutions, strict=True))
            else:
                trainings = (drawn_training(self.model, self.structure, draws, k, seed)[1] for k in range(len(draws)))
                yield point, [(slice(k, k + 1), self._plain(fit, own)) for k, own in enumerate(trainings)]

    def _least_squares(self, draws: Draws, blocks: list[slice]) -> Iterator[tuple[int, list[tuple[slice, Solution]]]]:
        """Counts times the rows' outer products give every Gram matrix, and one factor serves every degree."""
        grams = self._grams(self.structure.spread(draws.counts)) / self.structure.rows
        whiteners = whiten(grams[:, :-1, :-1])
        for point, fit in self.fits.items():
            rank = fit.z.shape[1]
            theta = solve_whitened(whiteners[:, :rank, :rank], grams[:, :rank, -1])
            theta[:, 0] += self.rotated.centre / fit.z[0, 0]
            whole = Solution(theta, blind_spots(whiteners[:, :rank, :rank], grams[:, :rank, :rank]))
            parts = blocks if any(len(z) > 1 for z in fit.at) else [slice(None)]
            yield point, [(block, Solution(theta[block], take(whole.blind, block))) for block in parts]

    def retarget(self, point: int, targets: Any) -> Refit:
        """The fits to (draws, rows) of new targets on the same rows."""
        fit = self.fits[point]
        if not self.is_batched:
            solutions = [self._plain(fit, replace(fit.whole, target=target, notes=Notes())) for target in targets]
        elif fit.likelihood.is_quadratic:
            solutions = [Solution((targets * fit.weights) @ fit.z / fit.weights.sum())]
        else:
            weights = np.broadcast_to(fit.weights, targets.shape)
            solutions = [fit.newton.solve(fit.likelihood.encode(targets), weights, fit.theta)]
        return Refit(
            np.concatenate([fit.values(own) for own in solutions]),
            np.concatenate([own.theta for own in solutions]),
        )

    def _plain(self, fit: Coefficients, training: Training) -> Solution:
        """One refit by the family's own estimator, on the directions that its rows can see."""
        z, outputs = self.rotated.basis(training.features.x)[:, : fit.z.shape[1]], fit.likelihood.outputs
        if outputs and not fit.likelihood.is_quadratic:
            probe = Newton(z, fit.likelihood).cold(fit.likelihood.encode(training.target), training.weights)
            if probe.troubled()[0]:  # there is no maximum for an estimator to find
                return probe
        seen = Rotation.learn(z.T, training.weights)
        try:
            theta = self.family.solve(self.rotated.basis, z @ seen.matrix, training) @ seen.matrix.T
        except UnfitError:
            return Solution(np.full((1, len(fit.theta)), np.nan))
        return Solution(theta.reshape(1, -1), np.kron(np.eye(outputs), seen.null)[None] if seen.null.size else None)
