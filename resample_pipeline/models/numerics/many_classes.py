"""Logistic regression at a cost that grows with the classes, where Newton's grows with their square or cube."""

import numpy as np

from resample_pipeline.arrays import Floats, Ints, weights_or_ones
from resample_pipeline.models.numerics.design_matrix import DesignMatrix
from resample_pipeline.models.numerics.log_loss import MANY_CLASSES, LogLoss
from resample_pipeline.models.numerics.newton import Solution
from resample_pipeline.models.numerics.proximal import ProximalNewton, solve_path
from resample_pipeline.models.numerics.recoding import Recoding

MANY_COEFFICIENTS = 300
MOST_STEPS = 80
FIRMER_PENALTIES = np.array([1e-3, 1e-4, 1e-5])
FADED = 100  # times the penalty: a curvature below this is the penalty's doing


def has_many_classes(outputs: int, columns: int) -> bool:
    return outputs >= MANY_CLASSES and outputs * columns > MANY_COEFFICIENTS


def faintly_penalised(z: Floats, codes: Ints, weights: Floats | None, penalty: float) -> Solution | None:
    """The log odds against class 0, on an orthogonal basis z whose first column is 1. None if it does not converge.

    Its null space holds the directions in which one class is separated from the rest. Where sets of classes are, the
    steps crawl. The fit then takes a firmer penalty, and its null space is the way in which it grows as that falls.
    """
    classes, size = int(codes.max()) + 1, z.shape[1]
    weights = weights_or_ones(weights, len(z))[None]
    loss = LogLoss(DesignMatrix(np.ascontiguousarray(z)), codes, classes, weights, Recoding.none(1, size))
    (theta,) = ProximalNewton(loss).solve(loss.start(), 0, penalty, MOST_STEPS)
    if np.isnan(theta).any():
        ((*_, before, theta),) = solve_path(loss, FIRMER_PENALTIES, 0)
        null_space = (theta - before)[..., None]
    else:
        curvatures, directions = np.linalg.eigh(loss.hessians(theta[None], np.arange(1), rough=False)[0])
        separated, faded = np.nonzero(curvatures < FADED * penalty)
        null_space = np.zeros((classes, size, len(faded)))
        null_space[separated, :, np.arange(len(faded))] = directions[separated, :, faded]
    if np.isnan(theta).any():
        return None
    odds = (theta[1:] - theta[0]).reshape(1, -1)
    return Solution(odds, (null_space[1:] - null_space[0]).reshape(*odds.shape, -1) if null_space.size else None)
