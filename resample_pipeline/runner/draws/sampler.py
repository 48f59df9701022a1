"""Drawing every quantity at every candidate, a block of draws to a task."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from resample_pipeline.arrays import Floats, slices
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.schemes.base import Purpose, stream
from resample_pipeline.workers.pool import Pool, Task

Chunks = list[tuple[int, int]]  # each chunk's index and size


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


def streams(seed: int, chunks: Chunks) -> list[tuple[int, np.random.Generator]]:
    return [(size, stream(seed, Purpose.RESAMPLES, index)) for index, size in chunks]
