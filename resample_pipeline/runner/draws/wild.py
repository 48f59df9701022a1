"""The wild bootstrap of least squares, from each unit's sums alone."""

import numpy as np

from resample_pipeline.analysis.null_imposed import NullImposed, Scores
from resample_pipeline.arrays import Floats
from resample_pipeline.models.draws.coefficients import Coefficients
from resample_pipeline.runner.draws.bootstrapper import Bootstrapper


def null_imposed_tests(
    sampler: Bootstrapper, candidate: int, estimates: Floats, seeds: list[int], places: list[int]
) -> dict[int, NullImposed]:
    """For the quantities at these places, each taken as linear in the coefficients, on the sampler's own draws."""
    estimands = sampler.estimands
    fit, multipliers = estimands.fits[candidate], sampler.all_multipliers(seeds)
    gradients = estimands.slopes(candidate, fit.model_root) / fit.model_root[0, 0]  # the root is a multiple of I
    sums = GroupSums(fit)
    varying = [k for k in places if np.isfinite(gradients[:, k]).all() and gradients[:, k].any()]
    return {k: NullImposed.of(estimates[k], sums.scores(gradients[:, k]), multipliers) for k in varying}


class GroupSums:
    def __init__(self, fit: Coefficients) -> None:
        self.fit, self.residuals = fit, (fit.targets - fit.means)[0, 0]
        self.of_residuals = fit.influence.unit_sums(self.residuals)

    def scores(self, gradient: Floats) -> Scores:
        """Of the estimate gradient·θ."""
        fit = self.fit
        x = fit.z @ gradient / fit.weights.sum()
        of_x, size = fit.influence.unit_sums(x), np.square(gradient).sum() / fit.weights.sum()
        sums = np.array([self.of_residuals, of_x / size])
        scores = sums[..., : len(gradient)] @ gradient / fit.weights.sum()
        return Scores(scores, np.array([of_x @ fit.influence.solve(part).T for part in sums]))
