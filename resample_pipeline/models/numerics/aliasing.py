"""Which of the many equal fits predicts, where earlier columns determine some of a feature's levels."""

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask

ROUNDING = 1e-14


def evened(theta: Floats, null: Floats, is_dropped: Mask, covariances: Floats, factors: Ints) -> Floats:
    """θ (columns, any), with all that earlier columns can fit of each factor's effect handed to them.

    No training row's fit changes. But a new village then takes its region's mean, where otherwise it would follow
    whichever village was dropped for its name. `null` has, for each dropped column, the combination that is always 0.
    """
    owners = factors[is_dropped]
    for factor in np.unique(owners[owners >= 0])[::-1]:
        directions, levels = null[:, owners == factor], np.flatnonzero(factors == factor)
        spreads = directions[levels].T @ covariances[np.ix_(levels, levels)]
        variances = spreads @ directions[levels] + ROUNDING * np.eye(len(spreads))
        theta = theta - directions @ np.linalg.solve(variances, spreads @ theta[levels])
    return theta
