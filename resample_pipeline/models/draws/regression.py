"""A regression family refitted to bootstrap draws, on one basis from all rows."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from resample_pipeline.arrays import Array, Floats, Mask, Rows, slices
from resample_pipeline.data.dependence import Dependence, Independent
from resample_pipeline.models.base import Training, UnfitError
from resample_pipeline.models.draws.averages import Average
from resample_pipeline.models.draws.coefficients import Coefficients
from resample_pipeline.models.draws.redraws import Refit, drawn_training
from resample_pipeline.models.model import Model
from resample_pipeline.models.numerics.algebra import is_ill_conditioned, null_spaces, solve_whitened, whiten
from resample_pipeline.models.numerics.basis import Rotation
from resample_pipeline.models.numerics.newton import Solution
from resample_pipeline.models.numerics.unit_grams import RoughGrams, UnitGrams
from resample_pipeline.models.regression.base import TOO_WIDE, Regression, Rotated
from resample_pipeline.notes import Notes
from resample_pipeline.schemes.drawing import Draws


class RegressionRedraws:
    def __init__(self, model: Model, candidates: list[int], dependence: Dependence, averages: list[Average]) -> None:
        family = cast(Regression, model.family)
        self.model, self.family, self.dependence, self.averages = model, family, dependence, averages
        self.candidates = candidates
        self.is_batched = model.fast and family.is_batched and not model.data.has_missing
        self.fits: dict[int, Coefficients] = {}
        self.unfit: dict[int, str] = {}
        whole, path = model.whole, model.settings(model.paths[model.path_of(candidates[0])])
        for candidate, settings in zip(candidates, model.settings(candidates), strict=True):
            try:
                if (size := family.size(whole.reference, settings)) > len(whole):
                    raise UnfitError(TOO_WIDE.format(size))
                self.rotated, _ = family.rotated(whole, path)
                self.fits[candidate] = self._coefficients(whole, self.rotated, size, dependence, averages)
            except UnfitError as error:
                self.unfit[candidate] = str(error)

    def _coefficients(
        self, training: Training, rotated: Rotated, size: int, dependence: Dependence, averages: list[Average]
    ) -> Coefficients:
        encoder, classes = self.model.encoder, self.model.data.classes
        return Coefficients(self.family, training, rotated, size, dependence, averages, encoder, classes)

    def estimates(self) -> dict[int, tuple[list[str], Floats]]:
        return {
            candidate: (fit.terms, fit.values(Solution(fit.theta[None]))[0]) for candidate, fit in self.fits.items()
        }

    def lone(self, candidate: int) -> Mask:
        return self.fits[candidate].lone

    @cached_property
    def _table(self) -> Floats:
        """The columns that any candidate uses, and then the target."""
        table, rank = self.rotated.table, max(fit.z.shape[1] for fit in self.fits.values())
        return table if rank + 1 == table.shape[1] else table[:, [*range(rank), -1]]

    @cached_property
    def _grams(self) -> Callable[[Array], Floats]:
        return UnitGrams(self._table, self.model.whole.weights, self.dependence)

    @cached_property
    def _rough_grams(self) -> RoughGrams | None:
        is_plain = self.dependence.is_independent and not self.rotated.absorbed and self.rotated.near is None
        return RoughGrams.of(self._table, self.model.whole.weights) if is_plain else None

    def _factored(self, counts: Array) -> tuple[Floats, Floats]:
        """Counts times the rows' outer products give every Gram matrix, and one factor serves every degree."""
        if self._rough_grams and (factored := self._rough_grams.factored(counts)):
            return factored
        grams = self._grams(counts) / self.dependence.rows
        return grams, whiten(grams[:, :-1, :-1])

    def refit(self, draws: Draws, seed: int) -> dict[int, Refit]:
        refits, factored = {}, None
        for candidate, fit in self.fits.items():
            values = np.empty((len(draws), len(fit.terms) + len(fit.averages)))
            refit = Refit(values, np.empty((len(draws), len(fit.theta))))
            unsure = np.ones(len(draws), dtype=bool)
            if self.is_batched and fit.likelihood.is_quadratic:
                factored = factored or self._factored(draws.counts)
                unsure = self._least_squares(fit, draws, *factored, refit)
            elif self.is_batched:
                unsure = self._maximum_likelihood(fit, draws, refit)
            for k in np.flatnonzero(unsure).tolist():
                if not (self.is_batched and self._lacks_a_level(draws.counts[k])):
                    rows, training = drawn_training(self.model, self.dependence, draws, k, seed)
                    refit.put(slice(k, k + 1), *self._plain(candidate, training, rows, draws.counts[k : k + 1]))
            refits[candidate] = refit
        return refits

    def _lacks_a_level(self, counts: Array) -> bool:
        """That explains a lost direction, which the batch then handles exactly."""
        drawn = self.dependence.spread(counts) > 0
        levels = self.model.encoder.levels
        return any(
            np.count_nonzero(np.bincount(codes[drawn])) < len(levels[name])
            for name, codes in self.model.data.level_codes.items()
        )

    def _least_squares(self, fit: Coefficients, draws: Draws, grams: Floats, whiteners: Floats, refit: Refit) -> Mask:
        """Fills `refit`, and says which draws have lost too many digits."""
        rank = fit.z.shape[1]
        whiteners = whiteners[:, :rank, :rank]
        theta = solve_whitened(whiteners, grams[:, :rank, -1])
        theta[:, 0] += self.rotated.centre / fit.z[0, 0]
        null_space = null_spaces(whiteners, grams[:, :rank, :rank])
        for block in slices(len(draws), fit.averages.width):
            solution = Solution(theta[block], None if null_space is None else null_space[block])
            refit.put(block, fit.values(solution, draws.counts[block]), solution.theta)
        return np.asarray(is_ill_conditioned(whiteners).any(axis=1))

    def _maximum_likelihood(self, fit: Coefficients, draws: Draws, refit: Refit) -> Mask:
        troubled, rank = np.empty(len(draws), dtype=bool), fit.z.shape[1]
        for block in slices(len(draws), min(self.dependence.rows, 2**14)):
            weights = self.dependence.spread(draws.counts[block]) * fit.weights
            solution = fit.newton.solve(fit.targets, weights, fit.theta)
            refit.put(block, fit.values(solution, draws.counts[block]), solution.theta)
            troubled[block] = solution.troubled()
        if troubled.any():  # where the features themselves are sound, the trouble is separation, and is real
            _, whiteners = self._factored(draws.counts[troubled])
            troubled[troubled] = is_ill_conditioned(whiteners[:, :rank, :rank]).any(axis=1)
        return troubled

    def retarget(self, candidate: int, targets: Array) -> Refit:
        """The fits to (draws, rows) of new targets on the same rows."""
        fit = self.fits[candidate]
        if not self.is_batched:
            trainings = (replace(fit.whole, target=target, notes=Notes()) for target in targets)
            parts = [self._plain(candidate, training, slice(None), None) for training in trainings]
            return Refit(*map(np.concatenate, zip(*parts, strict=True)))
        if fit.likelihood.is_quadratic:
            centred = fit.whole.features.less_offset(targets) - self.rotated.centre
            theta = (centred * fit.weights) @ fit.z / fit.weights.sum()
            theta[:, 0] += self.rotated.centre / fit.z[0, 0]
            solution = Solution(theta)
        else:
            weights = np.broadcast_to(fit.weights, targets.shape)
            solution = fit.newton.solve(fit.likelihood.encode(targets), weights, fit.theta)
        return Refit(fit.values(solution), solution.theta)

    def _in_basis(self, fit: Coefficients, training: Training, rows: Rows) -> tuple[Floats, Training]:
        """A draw's z, and its rows with the target that z is to fit."""
        return self.rotated.basis(training.features.x)[:, : fit.z.shape[1]], training

    def _plain(self, candidate: int, training: Training, rows: Rows, counts: Array | None) -> tuple[Floats, Floats]:
        """One draw's values and θ, on the directions that its rows can see. Unless `fast`, by its own estimator."""
        fit = self.fits[candidate]
        z, fitted = self._in_basis(fit, training, rows)
        unknown = np.full((1, len(fit.theta)), np.nan)
        seen = Rotation.learn(z.T, training.weights)
        if seen.null.size or is_ill_conditioned(seen.matrix.T).any():
            with suppress(UnfitError):
                return self._on_new_basis(candidate, training, rows, counts), unknown
        solution, trusts_newton = None, self.model.fast or self.rotated.near is not None
        if not fit.likelihood.is_quadratic:
            targets, start = fit.likelihood.encode(training.target), fit.theta if trusts_newton else None
            solution = self.family.newton(z, training).fit(targets, training.weights, start)
        if not solution or not (solution.troubled()[0] or trusts_newton):  # or an estimator would find no maximum
            try:
                theta = self.family.solve(z @ seen.matrix, fitted) @ seen.matrix.T
                null_space = np.kron(np.eye(fit.likelihood.outputs), seen.null)[None] if seen.null.size else None
                solution = Solution(theta.reshape(1, -1), null_space)
            except UnfitError:
                solution = Solution(unknown)
        return fit.values(solution, counts), solution.theta

    def _on_new_basis(self, candidate: int, training: Training, rows: Rows, counts: Array | None) -> Floats:
        """A basis built round a far outlier has few digits left for a draw that lacks it."""
        fit, (settings,) = self.fits[candidate], self.model.settings([candidate])
        if not self.family.shares_grid:  # knots stay those of all rows
            training = replace(training, reference=fit.whole.reference)
        rotated, _ = self.family.rotated(training, [settings])
        size = len(rotated.basis.expansion.names)
        averages = [(average if counts is None else average.in_draw(counts)).take(rows) for average in self.averages]
        if not np.array_equal(rotated.basis.rotation.kept, self.rotated.basis.rotation.kept[:size]):
            raise UnfitError("the draw lacks a column")
        refit = self._coefficients(training, rotated, size, Independent(len(training)), averages)
        if len(refit.theta) != len(fit.theta):
            raise UnfitError("the draw lacks a class")
        return refit.values(Solution(refit.theta[None]))
