"""Draws of data, to which the model is fitted again."""

from typing import cast

import numpy as np

from resample_pipeline.arrays import Array, Floats, slices
from resample_pipeline.data.dataset import Target, take
from resample_pipeline.models.draws.redraws import Refit
from resample_pipeline.models.draws.regression import RegressionRedraws
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.runner.draws.sampler import Block, Blocks, Chunks, Sampler, streams
from resample_pipeline.schemes.base import DRAW_CELLS, Purpose, chunks, stream
from resample_pipeline.schemes.draw_base import DataDraws
from resample_pipeline.schemes.drawing import Draws
from resample_pipeline.workers.pool import Pool, Task

DRAWS_A_TASK, CELLS_A_TASK, SLOW_TASKS, MOST_JACKKNIFE_UNITS = 64, 2**20, 100, 1000


class Bootstrapper(Sampler):
    def __init__(self, estimands: Estimands, scheme: DataDraws, *, with_errors: bool) -> None:
        super().__init__(estimands)
        self.scheme, self.with_errors, self.dependence = scheme, with_errors, estimands.dependence
        self._needs_only_scores = scheme.scales_residuals() and not (with_errors or estimands.holds_gil)

    def sizes(self, draws: int) -> tuple[list[int], int]:
        """Enough draws to fill a matrix product, unless each is a refit or holds a float for every row."""
        units = self.dependence.count
        rows = units if self._needs_only_scores else self.dependence.rows
        most = (2**22 if self.scheme.keeps_rows() or self.scheme.weights_rows() else 2**26) // rows
        wanted = min(max(DRAWS_A_TASK, CELLS_A_TASK // (rows if self.estimands.redraws else units)), most)
        wanted = min(wanted, draws // SLOW_TASKS) if self.estimands.holds_gil else wanted
        return chunks(draws, units, DRAW_CELLS), max(wanted, 1)

    def __call__(self, seed: int, chunks: Chunks, part: slice) -> Blocks:
        estimands = self.estimands
        if self._needs_only_scores:
            multipliers = self._multipliers(seed, chunks)[part]
            return {
                candidate: Block(estimands.at_coefficients(candidate, fit.theta + multipliers @ fit.residual_effects))
                for candidate, fit in estimands.fits.items()
            }
        if self.scheme.keeps_rows():
            return self._on_new_targets(seed, chunks, part)
        pieces = [self.scheme.draw(estimands.data, self.dependence, *chunk) for chunk in streams(seed, chunks)]
        return self._on(type(pieces[0]).join(pieces).take(part), seed, self.with_errors)

    def _on_new_targets(self, seed: int, chunks: Chunks, part: slice) -> Blocks:
        estimands, blocks = self.estimands, {}
        for redraws in cast(list[RegressionRedraws], estimands.redraws):
            for candidate, fit in redraws.fits.items():
                pieces = [self.scheme.targets(fit, self.dependence, *chunk) for chunk in streams(seed, chunks)]
                targets = np.vstack(pieces)[part]
                rows = Draws(np.broadcast_to(estimands.whole.counts, (len(targets), self.dependence.count)))
                refit = redraws.retarget(candidate, targets)
                values = estimands.values(candidate, refit, rows, {})
                errors = self._errors(candidate, refit, values, rows, targets) if self.with_errors else None
                blocks[candidate] = Block(values, errors)
        return blocks

    def _multipliers(self, seed: int, chunks: Chunks) -> Array:
        return np.vstack([self.scheme.multipliers(self.dependence, *chunk) for chunk in streams(seed, chunks)])

    def all_multipliers(self, seeds: list[int]) -> Array:
        """(draws, units): those that `draw` uses."""
        sizes, _ = self.sizes(self.scheme.draws)
        return np.vstack([self._multipliers(seed, list(enumerate(sizes))) for seed in seeds])

    def _on(self, draws: Draws, seed: int, with_errors: bool) -> Blocks:
        estimands, blocks = self.estimands, {}
        refits = {
            candidate: refit for redraws in estimands.redraws for candidate, refit in redraws.refit(draws, seed).items()
        }
        of_functions = estimands.call_functions(draws)
        for candidate, refit in (refits or {0: Refit(np.empty((len(draws), 0)))}).items():
            values = estimands.values(candidate, refit, draws, of_functions)
            blocks[candidate] = Block(values, self._errors(candidate, refit, values, draws) if with_errors else None)
        return blocks

    def df_and_units(self, candidate: int) -> tuple[float, float]:
        """Kish's count, where a block of mean length ℓ ties 2ℓ − 1 times together."""
        sizes = self.estimands.quantities[candidate].sample.sizes[1]
        units = sizes.sum() ** 2 / (sizes @ sizes) / (2 * self.scheme.block_length() - 1)
        strata = self.dependence.strata
        return np.inf, min(units, strata.df + 1) if strata else units

    def jackknife(self, seed: int, pool: Pool) -> Blocks:
        """The values without each unit or, where there are many, without each bundle of them."""
        bundles = self.dependence.bundles(MOST_JACKKNIFE_UNITS, stream(seed, Purpose.INTERVAL))
        labels = bundles.row_units[self.dependence.members.firsts]
        blocks = (np.arange(bundles.count)[block, None] for block in slices(bundles.count, self.dependence.rows))
        tasks = (
            Task((Draws((labels != out).astype(np.uint8)), seed, False), len(out) / bundles.count) for out in blocks
        )
        return self._gathered(self._on, tasks, pool, "jackknife")

    def _errors(
        self, candidate: int, refit: Refit, values: Floats, draws: Draws, targets: Target | None = None
    ) -> Floats:
        """The jackknife SE within each draw. NaN for a quantity with no closed form."""
        dependence, errors = self.dependence, np.empty(values.shape)
        width = dependence.count * values.shape[1] * (1 if dependence.is_independent else refit.values.shape[1] or 1)
        for block in slices(len(draws), max(dependence.rows, width)):
            part, fits = draws.take(block), Refit(refit.values[block], refit.theta[block])
            dfbeta = self.estimands.dfbeta(candidate, fits, values[block], part, take(targets, block))
            if dependence.is_ordered:
                dfbeta = np.array([series[part.picks(k)] for k, series in enumerate(dfbeta)])
            errors[block] = dependence.jackknife_se(dfbeta, part.counts.astype(float))
        return errors
