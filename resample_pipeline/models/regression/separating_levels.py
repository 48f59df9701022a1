"""Logistic and Poisson fits beside a feature of many levels, of which some predict their rows perfectly."""

import numpy as np

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.dataset import Dataset, Target
from resample_pipeline.data.design import Design
from resample_pipeline.models.base import Piped, Predictor, Shortcut, Training, UnfitError
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.faint import FAINT_PENALTY
from resample_pipeline.models.numerics.likelihoods import Normal
from resample_pipeline.models.regression.absorbed import WithEffects, most_levelled
from resample_pipeline.models.regression.base import SEPARATED, LinearPredictor, Regression, Rotated
from resample_pipeline.models.regression.generalised import Generalised
from resample_pipeline.models.regression.separation import SEPARATION

FADING_PENALTIES = np.geomspace(1e-2, FAINT_PENALTY, 4)


class BesideSeparatingLevels(Generalised):
    """No coefficient is then finite. So the feature stays codes, and each fit goes straight to the faint penalty."""

    def is_separating(self, codes: Ints, target: Target) -> Mask:
        """For each level that has rows."""
        raise NotImplementedError

    def design(self, data: Dataset) -> Design:
        design, name = super().design(data), most_levelled(data)
        if name is None or 0 in self.settings().get("degree", ()):
            return design
        is_known = (codes := data.level_codes[name]) >= 0
        return design.absorbing([name]) if self.is_separating(codes[is_known], data.target[is_known]).any() else design

    def _rotate(self, training: Training, candidate: Candidate) -> Rotated:
        return (Regression if training.features.absorbed else Generalised)._rotate(self, training, candidate)

    def estimate(self, rotated: Rotated, rank: int, whole: Training) -> tuple[Floats, None]:
        if whole.features.absorbed:
            raise UnfitError(SEPARATED.format(*whole.features.absorbed))
        return super().estimate(rotated, rank, whole)[0], None

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor | None:
        return None if training.features.absorbed else super().path(training, candidates)

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        return None if whole.features.absorbed else super().shortcut(whole, candidates, leave_one_out=leave_one_out)

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        if not training.features.absorbed:
            return super().fit(training, candidate)
        ((name, codes),) = training.features.absorbed.items()
        training.notes.add(SEPARATION, name, int(self.is_separating(codes, training.target).any()))
        return _fit_to_codes(self.rotated(training, [candidate])[0], codes, self.likelihood(training), training)


def _fit_to_codes(rotated: Rotated, codes: Ints, likelihood: Normal, training: Training) -> Predictor:
    """The levels are swept out of z, so the penalty is on the linear predictor's mean square, as it is with dummies."""
    from resample_pipeline.models.numerics.level_newton import LevelNewton

    assert rotated.absorbed
    z = np.ascontiguousarray(rotated.z[:, 1:])
    newton = LevelNewton(z, codes, likelihood, training)
    mean_squares = np.append(np.ones(z.shape[1]), newton.by_level @ newton.shares)
    penalties = FADING_PENALTIES * likelihood.scale(newton.targets @ newton.shares)
    theta = newton.path(np.outer(penalties, np.where(mean_squares > 0, mean_squares, 1)))[-1]

    in_basis = np.insert(theta[:, : z.shape[1]], 0, 0, axis=1)  # the levels hold the intercept
    slopes = LinearPredictor(rotated.basis, Normal(), in_basis[:, None])
    fitted = training.features.plus_offset(newton.predictor(theta))
    predictor = WithEffects.of(slopes, training.features, fitted, rotated.absorbed.effects)
    return Piped(predictor, likelihood.mean, likelihood.predictions)
