"""Quantities that a few of many units determine, as where two states of twenty are treated.

Those few may agree by chance, and then the jackknife's changes do not show how little they say. The design does.
"""

import numpy as np

from resample_pipeline.arrays import Floats, slices
from resample_pipeline.runner.draws.estimands import Estimands

FEW = 5
CELLS_A_PRODUCT = 2**23  # each product reads all of z


def uneven_shares(estimands: Estimands, candidate: int) -> dict[int, Floats]:
    """By place, each unit's partial leverage h, where the effective count 1 / Σh² is under FEW and half of all."""
    fit, dependence = estimands.fits.get(candidate), estimands.dependence
    if not fit or fit.likelihood.outputs > 1 or dependence.is_ordered:
        return {}
    z, root = fit.newton.z, fit.model_root
    weights = fit.weights * fit.likelihood.curvature(fit.means[0], 0, 0)
    # No unit's partial leverage is above its whole leverage, nor that above this bound.
    bounds = dependence.sum(weights * np.einsum("rc,rc->r", z, z)) * np.linalg.norm(fit.whitener[0], 2) ** 2
    if bounds.max() < 1 / FEW:
        return {}
    places = np.flatnonzero(~estimands.quantities[candidate].reads_rows)
    directions = (root @ estimands.slopes(candidate, root)).T[places]
    found: dict[int, Floats] = {}
    for block in slices(len(places), dependence.rows, CELLS_A_PRODUCT):
        shares = dependence.sum(weights * np.square(directions[block] @ z.T))
        shares /= shares.sum(axis=1, keepdims=True)
        are_few = 1 / np.vecdot(shares, shares) < min(FEW, dependence.count / 2)
        found |= dict(zip(places[block][are_few].tolist(), shares[are_few], strict=True))
    return found
