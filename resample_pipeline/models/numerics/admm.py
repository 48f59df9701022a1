"""Rough minima of ½ θᵀ(H + ρI)θ − bᵀθ + λ‖θ‖₁, at many penalties at once."""

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.models.numerics.algebra import whiten

COUPLING = 0.25  # suits correlation matrices, whose eigenvalues average 1
RELAXATION = 1.8
STEPS_A_ROUND, MOST_ROUNDS = 6, 8
UNSETTLED = 0.1  # the share of fits whose columns may still change in the last round


def rough_paths(hessians: Floats, linear: Floats, limits: Floats, ridges: Floats) -> Floats:
    """(problems, penalties, p), from each problem's H and b, and each penalty's λ and ρ.

    By the alternating direction method of multipliers (Boyd et al. 2011), in single precision. Its matrix is the
    same at every penalty, so a step is one product. `state` is θ plus the scaled multiplier.
    """
    whiteners = whiten(hessians + COUPLING * np.eye(linear.shape[1]))
    inverses = RELAXATION * whiteners.mT @ whiteners
    size = np.abs(linear).max(axis=1, initial=np.finfo(float).tiny)[:, None, None]
    push, turn = (linear[:, None] / size @ inverses).astype(np.float32), (COUPLING * inverses).astype(np.float32)
    state, theta, high, shrinkage = np.zeros((4, len(linear), len(limits), linear.shape[1]), np.float32)
    high[:] = np.minimum(limits[:, None], 2 * size) / size / COUPLING
    shrinkage[:] = 1 / (1 + ridges[:, None] / COUPLING)
    low = -high
    for _ in range(MOST_ROUNDS):
        was_used = theta != 0
        for _ in range(STEPS_A_ROUND):
            state += (2 * theta - state) @ turn + push - RELAXATION * theta
            theta = (state - np.minimum(np.maximum(state, low), high)) * shrinkage
        if (was_used != (theta != 0)).any(axis=2).mean() <= UNSETTLED:
            break
    return np.asarray(np.where(np.isfinite(theta), theta, 0) * size)
