"""Which effects, ratios and statistics of a fit are hypotheses about the shuffled column's coefficients."""

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.runner.draws.estimands import STEP, Estimands
from resample_pipeline.schemes.base import Purpose, stream

NEGLIGIBLE = 1e-6  # of a quantity's change over a standard error


def contrasts_of(estimands: Estimands, candidate: int, tested: list[str]) -> dict[int, Floats]:
    """By place, the weights on the `tested` terms of each quantity that is at its null whenever they are all 0.

    They are its slopes there, so they are exact for one that is linear in those terms, or that only one of them moves.
    """
    fit, quantities = estimands.fits[candidate], estimands.quantities[candidate]
    places = [fit.terms.index(term) for term in tested]
    contrasts: dict[int, Floats] = dict(zip(places, np.eye(len(places)), strict=True))
    root = fit.whitener[0].T * (fit.sigma or 1)
    errors = np.linalg.norm(fit.to_terms[places] @ root, axis=1)
    standardised = fit.to_terms[places] / errors[:, None]
    directions = root @ np.linalg.pinv(standardised @ root)  # each moves one term by its SE, and no other tested one

    elsewhere = fit.theta + root @ stream(0, Purpose.INTERVAL).normal(size=len(root))
    restricted = np.array([fit.theta, elsewhere]) @ (np.eye(len(root)) - directions @ standardised).T
    distances = np.abs(estimands.at_coefficients(candidate, restricted) - quantities.nulls).max(axis=0)
    up, down = (estimands.at_coefficients(candidate, restricted[0] + step * directions.T) for step in (STEP, -STEP))
    for k, slopes in enumerate((up - down).T / (2 * STEP)):
        least = NEGLIGIBLE * np.abs(slopes).max()
        if k >= len(fit.terms) and distances[k] < least:
            contrasts[k] = np.where(np.abs(slopes) > least, slopes / errors, 0)
    return contrasts
