"""Draws of coefficients from a normal around one fit."""

from collections.abc import Iterator

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.runner.draws.estimands import Estimands
from resample_pipeline.runner.draws.sampler import Block, Blocks, Chunks, Sampler, streams
from resample_pipeline.schemes.base import Purpose, chunks, stream
from resample_pipeline.schemes.draw_base import CoefficientDraws
from resample_pipeline.workers.pool import Pool


def _normals(seed: int, chunks: Chunks, width: int) -> Iterator[Floats]:
    return (rng.standard_normal((size, width)) for size, rng in streams(seed, chunks))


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
