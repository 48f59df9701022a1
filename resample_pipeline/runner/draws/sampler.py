"""Drawing every quantity at every candidate, a block of draws to a task."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from resample_pipeline.arrays import Array, Floats, slices
from resample_pipeline.data.dataset import Target, take
from resample_pipeline.models.redraws import Refit
from resample_pipeline.models.regression_draws import RegressionRedraws
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.schemes.base import DRAW_CELLS, Purpose, chunks, stream
from resample_pipeline.schemes.draw_base import CoefficientDraws, DataDraws, DrawScheme
from resample_pipeline.schemes.drawing import Draws
from resample_pipeline.workers.pool import Pool, Task

Chunks = list[tuple[int, int]]  # each chunk's index and size
DRAWS_A_TASK, CELLS_A_TASK, SLOW_TASKS, MOST_JACKKNIFE_UNITS = 64, 2**20, 100, 1000


@dataclass(frozen=True, eq=False)
class Block:
    """Arrays are (draws, quantities)."""

    values: Floats
    errors: Floats | None = None  # each draw's own jackknife SE

    @classmethod
    def join(cls, parts: list["Block"]) -> "Block":
        errors = [part.errors for part in parts if part.errors is not None]
        return cls(np.concatenate([part.values for part in parts]), np.concatenate(errors) if errors else None)


Blocks = dict[int, Block]  # by candidate


class Sampler:
    def __init__(self, estimands: Estimands) -> None:
        self.estimands = estimands

    def sizes(self, draws: int) -> tuple[list[int], int]:
        """The sizes of the chunks, and the draws that a task should have."""
        raise NotImplementedError

    def __call__(self, seed: int, chunks: Chunks, part: slice) -> Blocks:
        """Works on one `part` of the draws of `chunks`."""
        raise NotImplementedError

    def draw(self, draws: int, seeds: list[int], pool: Pool) -> Blocks:
        sizes, wanted = self.sizes(draws)
        numbered, joined = list(enumerate(sizes)), max(1, wanted // sizes[0])
        tasks = [
            Task((seed, run, part), (part.stop - part.start) / draws / len(seeds))
            for seed in seeds
            for run in (numbered[start : start + joined] for start in range(0, len(numbered), joined))
            for part in slices(sum(size for _, size in run), cells=wanted)
        ]
        return self._gathered(self, tasks, pool, "drawing")

    def _gathered(self, work: Callable[..., Blocks], tasks: Iterable[Task], pool: Pool, stage: str) -> Blocks:
        parts = [blocks for _, blocks in pool.map(work, tasks, stage, holds_gil=self.estimands.holds_gil)]
        return {candidate: Block.join([part[candidate] for part in parts]) for candidate in parts[0]}

    def df_and_units(self, candidate: int) -> tuple[float, float]:
        """The degrees of freedom of the draws' tails, and how many independent units their spread rests on."""
        raise NotImplementedError

    def normal_variances(self, candidate: int) -> dict[int, float]:
        """By place, for the quantities whose draws are known to be normal. Their intervals have a closed form."""
        return {}


def _streams(seed: int, chunks: Chunks) -> list[tuple[int, np.random.Generator]]:
    return [(size, stream(seed, Purpose.RESAMPLES, index)) for index, size in chunks]


def _normals(seed: int, chunks: Chunks, width: int) -> Iterator[Floats]:
    return (rng.standard_normal((size, width)) for size, rng in _streams(seed, chunks))


def _moments(seed: int, chunks: Chunks, width: int) -> tuple[Floats, Floats]:
    """The mean of those normal draws, and the inverse root of their covariance. Too few are left as they are."""
    draws, total, squares = sum(size for _, size in chunks), np.zeros(width), np.zeros((width, width))
    if draws <= 2 * width:
        return total, np.eye(width)
    for normal in _normals(seed, chunks, width):
        total += normal.sum(axis=0)
        squares += normal.T @ normal
    values, vectors = np.linalg.eigh((squares - np.outer(total, total) / draws) / (draws - 1))
    return total / draws, vectors / np.sqrt(values) @ vectors.T


class Simulator(Sampler):
    """Each seed's draws are shifted and turned to have exactly the mean and covariance that they are drawn with."""

    def __init__(self, estimands: Estimands, scheme: CoefficientDraws) -> None:
        super().__init__(estimands)
        self.roots = {
            candidate: fit.covariance_root(scheme.covariance, scheme.lags) for candidate, fit in estimands.fits.items()
        }
        self.moments: dict[tuple[int, int], tuple[Floats, Floats]] = {}  # by seed and number of coefficients

    def sizes(self, draws: int) -> tuple[list[int], int]:
        return (sizes := chunks(draws, 16)), sizes[0]

    def draw(self, draws: int, seeds: list[int], pool: Pool) -> Blocks:
        widths, numbered = {len(root) for root, _ in self.roots.values()}, list(enumerate(self.sizes(draws)[0]))
        self.moments = {(seed, width): _moments(seed, numbered, width) for seed in seeds for width in widths}
        return super().draw(draws, seeds, pool)

    def __call__(self, seed: int, chunks: Chunks, part: slice) -> Blocks:
        blocks = {}
        for candidate, fit in self.estimands.fits.items():
            mean, whitener = self.moments[seed, len(fit.theta)]
            normal = np.vstack(list(_normals(seed, chunks, len(fit.theta))))[part]
            theta = fit.theta + (normal - mean) @ (whitener @ self.roots[candidate][0].T)
            blocks[candidate] = Block(self.estimands.at_coefficients(candidate, theta))
        return blocks

    def normal_variances(self, candidate: int) -> dict[int, float]:
        root, theta = self.roots[candidate][0], self.estimands.fits[candidate].theta
        slopes = self.estimands.slopes(candidate, root)
        variances, probes = np.square(slopes).sum(axis=0), stream(0, Purpose.INTERVAL).normal(0, 3, (8, len(theta)))
        bends = self.estimands.at_coefficients(candidate, theta + probes @ root.T) - probes @ slopes
        return {k: variances[k] for k in np.flatnonzero(np.ptp(bends, axis=0) < 1e-6 * np.sqrt(variances)).tolist()}

    def df_and_units(self, candidate: int) -> tuple[float, float]:
        return (df := self.roots[candidate][1]), df + 1


class Bootstrapper(Sampler):
    def __init__(self, estimands: Estimands, scheme: DataDraws, *, with_errors: bool) -> None:
        super().__init__(estimands)
        self.scheme, self.with_errors, self.dependence = scheme, with_errors, estimands.dependence
        self._needs_only_scores = scheme.scales_residuals() and not (with_errors or estimands.holds_gil)

    def sizes(self, draws: int) -> tuple[list[int], int]:
        """Enough draws to fill a matrix product, unless each is a refit or holds a float for every row."""
        rows, units = self.dependence.rows, self.dependence.count
        rows = units if self._needs_only_scores else rows
        most = (2**22 if self.scheme.keeps_rows() or self.scheme.weights_rows() else 2**26) // rows
        wanted = min(max(DRAWS_A_TASK, CELLS_A_TASK // (rows if self.estimands.redraws else units)), most)
        wanted = min(wanted, draws // SLOW_TASKS) if self.estimands.holds_gil else wanted
        return chunks(draws, units, DRAW_CELLS), max(wanted, 1)

    def __call__(self, seed: int, chunks: Chunks, part: slice) -> Blocks:
        estimands, blocks = self.estimands, {}
        if self._needs_only_scores:
            multipliers = self._multipliers(seed, chunks)[part]
            return {
                candidate: Block(estimands.at_coefficients(candidate, fit.theta + multipliers @ fit.residual_effects))
                for candidate, fit in estimands.fits.items()
            }
        if not self.scheme.keeps_rows():
            pieces = [self.scheme.draw(estimands.data, self.dependence, *chunk) for chunk in _streams(seed, chunks)]
            return self._on(type(pieces[0]).join(pieces).take(part), seed, self.with_errors)
        for redraws in cast(list[RegressionRedraws], estimands.redraws):
            for candidate, fit in redraws.fits.items():
                targets = np.vstack(
                    [self.scheme.targets(fit, self.dependence, *chunk) for chunk in _streams(seed, chunks)]
                )[part]
                rows = Draws(np.broadcast_to(estimands.whole.counts, (len(targets), self.dependence.count)))
                values = estimands.values(candidate, refit := redraws.retarget(candidate, targets), rows, {})
                blocks[candidate] = Block(
                    values, self._errors(candidate, refit, values, rows, targets) if self.with_errors else None
                )
        return blocks

    def _multipliers(self, seed: int, chunks: Chunks) -> Array:
        return np.vstack([self.scheme.multipliers(self.dependence, *chunk) for chunk in _streams(seed, chunks)])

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
        sizes = self.estimands.quantities[candidate].rows.sizes[1]
        units = sizes.sum() ** 2 / (sizes @ sizes) / (2 * self.scheme.block_length() - 1)
        strata = self.dependence.strata
        return np.inf, min(units, strata.df + 1) if strata else units

    def jackknife(self, seed: int, pool: Pool) -> Blocks:
        """The values without each unit or, where there are many, without each bundle of them."""
        bundles = self.dependence.bundles(MOST_JACKKNIFE_UNITS, stream(seed, Purpose.INTERVAL))
        labels = bundles.spread(np.arange(bundles.count))[self.dependence.members.firsts]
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


def sampler_of(estimands: Estimands, scheme: DrawScheme, *, with_errors: bool = False) -> Sampler:
    if isinstance(scheme, CoefficientDraws):
        return Simulator(estimands, scheme)
    return Bootstrapper(estimands, cast(DataDraws, scheme), with_errors=with_errors)
