"""A linear predictor as a sum of parts, each of a few columns."""

from dataclasses import dataclass

import numpy as np

from resample_pipeline.arrays import Floats


@dataclass(frozen=True, eq=False)
class Part:
    """A part of the linear predictor: columnsᵀ rotation θ + offset. θ is (draws, outputs, rank)."""

    columns: Floats  # (1 or draws, k, rows)
    rotation: Floats  # (k, rank)
    offset: Floats | float = 0.0

    def predictor(self, theta: Floats) -> Floats:
        """(draws, outputs, rows)"""
        return np.asarray(_times(theta @ self.rotation.T, self.columns) + self.offset)

    def gradient(self, slopes: Floats) -> Floats:
        """(draws, outputs, rank), of a sum whose slopes in the predictor are (draws, outputs, rows)."""
        return _times(slopes, self.columns.mT) @ self.rotation


def _times(stack: Floats, matrices: Floats) -> Floats:
    """As `@`, but in one product where all share a matrix."""
    if len(matrices) > 1:
        return stack @ matrices
    flat = stack.reshape(len(stack) * stack.shape[1], stack.shape[2])
    return np.reshape(np.dot(flat, matrices[0]), (*stack.shape[:2], matrices.shape[2]))
