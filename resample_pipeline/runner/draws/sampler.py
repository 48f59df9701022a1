"""Drawing every quantity at every candidate, a block of draws to a task."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from resample_pipeline.analysis.error_intervals import critical
from resample_pipeline.arrays import Floats, slices
from resample_pipeline.models.redraws import Refit
from resample_pipeline.models.regression_draws import RegressionRedraws
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.schemes.base import DRAW_CELLS, Purpose, chunks, stream
from resample_pipeline.schemes.draw_base import CoefficientDraws, DataDraws, DrawScheme
from resample_pipeline.schemes.drawing import Draws, Runs
from resample_pipeline.workers.pool import Pool, Task

Chunks = list[tuple[int, int]]  # each chunk's index and size
DRAWS_A_TASK, CELLS_A_TASK, SLOW_TASKS, MOST_JACKKNIFE_UNITS = 64, 2**20, 100, 1000


@dataclass(frozen=True, eq=False)
class Block:
    """Arrays are (draws, quantities)."""

    values: Floats
    errors: Floats | None = None  # each draw's own jackknife SE
    tailed: Floats | None = None  # pseudo-Bayes: the draws with t's tails, for the interval


class Sampler:
    def __init__(self, estimands: Estimands) -> None:
        self.estimands = estimands

    def sizes(self, draws: int) -> tuple[list[int], int]:
        """The sizes of the chunks, and the draws that a task should have."""
        raise NotImplementedError

    def __call__(self, seed: int, chunks: Chunks, part: slice) -> dict[int, Block]:
        """Works on one `part` of the draws of `chunks`."""
        raise NotImplementedError

    def draw(self, draws: int, seeds: list[int], pool: Pool) -> dict[int, Block]:
        sizes, wanted = self.sizes(draws)
        numbered, joined = list(enumerate(sizes)), max(1, wanted // sizes[0])
        tasks = [
            Task((seed, own, part), (part.stop - part.start) / draws / len(seeds))
            for seed in seeds
            for own in (numbered[start : start + joined] for start in range(0, len(numbered), joined))
            for part in slices(sum(size for _, size in own), cells=wanted)
        ]
        return self._gathered(self, tasks, pool, "drawing")

    def _gathered(self, work: Callable[..., Any], tasks: Iterable[Task], pool: Pool, stage: str) -> dict[int, Block]:
        parts = [blocks for _, blocks in pool.map(work, tasks, stage, holds_gil=self.estimands.holds_gil)]
        joined = {}
        for candidate in parts[0]:
            fields = zip(*(vars(part[candidate]).values() for part in parts), strict=True)
            joined[candidate] = Block(*(None if own[0] is None else np.concatenate(own) for own in fields))  # type: ignore[arg-type]
        return joined

    def tails(self, candidate: int, level: float) -> tuple[float, Floats]:
        """The degrees of freedom of the standard errors, and how much wider again each interval must be."""
        return np.inf, np.ones(len(self.estimands.quantities[candidate].names))


def _streams(seed: int, chunks: Chunks) -> list[tuple[int, np.random.Generator]]:
    return [(size, stream(seed, Purpose.RESAMPLES, index)) for index, size in chunks]


class Simulator(Sampler):
    def __init__(self, estimands: Estimands, scheme: CoefficientDraws) -> None:
        super().__init__(estimands)
        self.scheme = scheme
        self.roots = {
            candidate: fit.covariance_root(scheme.covariance, scheme.lags) for candidate, fit in estimands.fits.items()
        }

    def sizes(self, draws: int) -> tuple[list[int], int]:
        return (sizes := chunks(draws, 16)), sizes[0]

    def __call__(self, seed: int, chunks: Chunks, part: slice) -> dict[int, Block]:
        blocks = {}
        for candidate, fit in self.estimands.fits.items():
            root, df = self.roots[candidate]
            both = np.hstack([self.scheme.deviations(root, df, size, rng) for size, rng in _streams(seed, chunks)])
            normal, tailed = (self.estimands.at_coefficients(candidate, fit.theta + own[part]) for own in both)
            blocks[candidate] = Block(normal, tailed=tailed)
        return blocks

    def tails(self, candidate: int, level: float) -> tuple[float, Floats]:
        """HC3 may rest on a few rows of high leverage, and then has fewer degrees of freedom than the fit."""
        fit, usual = self.estimands.fits[candidate], self.roots[candidate][1]
        if self.scheme.covariance != "hc3" or fit.likelihood.outputs > 1:
            return usual, super().tails(candidate, level)[1]
        rows = fit.effective_rows(self.estimands.slopes(candidate).T)
        return usual, np.array(
            [critical(level, max(own, 1)) / critical(level, usual) if own < usual else 1 for own in rows]
        )


class Bootstrapper(Sampler):
    def __init__(self, estimands: Estimands, scheme: DataDraws, *, with_errors: bool) -> None:
        super().__init__(estimands)
        self.scheme, self.with_errors, self.dependence = scheme, with_errors, estimands.dependence
        self.keeps_rows = scheme.keeps_rows()

    def sizes(self, draws: int) -> tuple[list[int], int]:
        """Enough draws to fill a matrix product, unless each is a refit or holds a float for every row."""
        rows, units = self.dependence.rows, self.dependence.count
        room = (2**22 if self.keeps_rows or self.scheme.weights_rows() else 2**26) // rows
        wanted = min(max(DRAWS_A_TASK, CELLS_A_TASK // (rows if self.estimands.redraws else units)), room)
        wanted = min(wanted, draws // SLOW_TASKS) if self.estimands.holds_gil else wanted
        return chunks(draws, units, DRAW_CELLS), max(wanted, 1)

    def __call__(self, seed: int, chunks: Chunks, part: slice) -> dict[int, Block]:
        estimands, blocks = self.estimands, {}
        if not self.keeps_rows:
            pieces = [self.scheme.draw(estimands.data, self.dependence, *own) for own in _streams(seed, chunks)]
            return self._on(type(pieces[0]).join(pieces).take(part), seed, self.with_errors)
        for redraws in cast(list[RegressionRedraws], estimands.redraws):
            for candidate, fit in redraws.fits.items():
                targets = np.vstack(
                    [self.scheme.targets(fit, self.dependence, *own) for own in _streams(seed, chunks)]
                )[part]
                rows = Draws(np.broadcast_to(estimands.whole.counts, (len(targets), self.dependence.count)))
                values = estimands.values(candidate, refit := redraws.retarget(candidate, targets), rows, {})
                blocks[candidate] = Block(
                    values, self._errors(candidate, refit, values, rows, targets) if self.with_errors else None
                )
        return blocks

    def _on(self, draws: Draws, seed: int, with_errors: bool) -> dict[int, Block]:
        estimands, blocks = self.estimands, {}
        refits = {
            candidate: refit for redraws in estimands.redraws for candidate, refit in redraws.refit(draws, seed).items()
        }
        of_functions = estimands.call_functions(draws)
        for candidate, refit in (refits or {0: Refit(np.empty((len(draws), 0)))}).items():
            values = estimands.values(candidate, refit, draws, of_functions)
            blocks[candidate] = Block(values, self._errors(candidate, refit, values, draws) if with_errors else None)
        return blocks

    def jackknife_errors(self, candidate: int, estimates: Floats) -> Floats:
        """The jackknife SEs on the data themselves."""
        targets = self.estimands.data.target[None] if self.keeps_rows else None
        return np.asarray(
            self._errors(candidate, self.estimands.fitted[candidate], estimates[None], self.estimands.whole, targets)[0]
        )

    def jackknife(self, seed: int, pool: Pool) -> dict[int, Block]:
        """The values without each unit or, where there are many, without each bundle of them."""
        bundles = self.dependence.bundles(MOST_JACKKNIFE_UNITS, stream(seed, Purpose.INTERVAL))
        labels = bundles.spread(np.arange(bundles.count))[self.dependence.members.firsts]
        blocks = (np.arange(bundles.count)[block, None] for block in slices(bundles.count, self.dependence.rows))
        tasks = (
            Task((Draws((labels != own).astype(np.uint8)), seed, False), len(own) / bundles.count) for own in blocks
        )
        return self._gathered(self._on, tasks, pool, "jackknife")

    def _errors(self, candidate: int, refit: Refit, values: Floats, draws: Draws, targets: Any = None) -> Floats:
        """The jackknife SE within each draw. NaN for a quantity with no closed form."""
        width = (
            self.dependence.count
            * values.shape[1]
            * (1 if self.dependence.is_independent else refit.values.shape[1] or 1)
        )
        quantities, errors = self.estimands.quantities[candidate], np.full(values.shape, np.nan)
        if not (self.estimands.has_dfbeta or quantities.statistics):
            return errors
        for block in slices(len(draws), max(self.dependence.rows, width)):
            own, fitted = draws.take(block), refit.values[block]
            removed = np.minimum(counts := own.counts.astype(float), 1)
            if self.estimands.has_dfbeta:
                theta, target = refit.theta[block], None if targets is None else targets[block]
                dfbeta = self.estimands.fits[candidate].dfbeta(np.nan_to_num(theta), counts, removed, target)
                dfbeta[np.isnan(theta[:, 0])] = np.nan
            else:
                dfbeta = np.full((*counts.shape, fitted.shape[1]), np.nan)
            if quantities.statistics:
                left_out = quantities.evaluate(
                    fitted[:, None] + dfbeta * removed[..., None], own, removed * (targets is None)
                )
                dfbeta = (left_out - values[block, None]) / np.where(removed > 0, removed, np.inf)[..., None]
            if isinstance(own, Runs):
                dfbeta = np.array([series[own.picks(k)] for k, series in enumerate(dfbeta)])
            errors[block] = self.dependence.jackknife_se(dfbeta, counts)
        return errors


def sampler_of(estimands: Estimands, scheme: DrawScheme, *, with_errors: bool = False) -> Sampler:
    if isinstance(scheme, CoefficientDraws):
        return Simulator(estimands, scheme)
    return Bootstrapper(estimands, cast(DataDraws, scheme), with_errors=with_errors)
