"""Logistic regression, without a penalty."""

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.design import Design
from resample_pipeline.models.base import Piped, Predictor, Shortcut, Training, UnfitError
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.numerics.faint import FAINT_PENALTY
from resample_pipeline.models.numerics.likelihoods import Classes, Normal
from resample_pipeline.models.regression.absorbed import WithEffects, most_levelled
from resample_pipeline.models.regression.base import SEPARATED, LinearPredictor, Regression, Rotated
from resample_pipeline.models.regression.generalised import Generalised
from resample_pipeline.models.regression.linear import Degree
from resample_pipeline.models.regression.separation import SEPARATION

FADING_PENALTIES = np.geomspace(1e-2, FAINT_PENALTY, 4)


def class_likelihood(training: Training) -> Classes:
    """With two classes the odds are the positive one's. With more, the first is the reference."""
    present = np.flatnonzero(np.bincount(training.target))
    return Classes(present[::-1] if training.classes == 2 and training.positive == 0 else present, training.classes)


class Logistic(Generalised):
    """A feature of many levels stays codes if some level has fewer rows than there are classes.

    Separation is then certain, whatever the targets, so each fit goes straight to the faint penalty.
    """

    least_flexibility = 1
    hyperparameters = Degree
    flexibility = "degree"
    task = "classification"

    name: str = "logistic"

    def default_values(self, whole: Training) -> list[int]:
        return [1]

    def check(self, data: Dataset) -> None:
        if data.design.offsets and len(data.classes) > 2:
            raise data.design.offsets[0].refuse(f"an offset needs two classes, and there are {len(data.classes)}.")

    def likelihood(self, training: Training) -> Classes:
        return class_likelihood(training)

    def design(self, data: Dataset) -> Design:
        design, name = super().design(data), most_levelled(data)
        if name is None or 0 in self.settings().get("degree", ()):
            return design
        counts = np.bincount(data.level_codes[name] + 1)[1:]
        return design.absorbing([name]) if counts[counts > 0].min() < len(data.classes) else design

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
        return _beside_levels(self.rotated(training, [candidate])[0], training)


def _beside_levels(rotated: Rotated, training: Training) -> Predictor:
    """The levels are swept out of z, so the penalty is on the linear predictor's mean square, as it is with dummies."""
    from resample_pipeline.models.numerics.level_newton import LevelNewton

    assert rotated.absorbed
    ((name, codes),), likelihood = training.features.absorbed.items(), class_likelihood(training)
    counts = np.bincount(codes * training.classes + training.target, minlength=(codes.max() + 1) * training.classes)
    by_level = counts.reshape(-1, training.classes)[:, likelihood.order]
    training.notes.add(SEPARATION, name, int((by_level.any(axis=1) & ~by_level.all(axis=1)).any()))

    z = np.ascontiguousarray(rotated.z[:, 1:])
    newton = LevelNewton(z, codes, likelihood, training)
    mean_squares = np.append(np.ones(z.shape[1]), newton.by_level @ newton.shares)
    theta = newton.path(np.outer(FADING_PENALTIES, np.where(mean_squares > 0, mean_squares, 1)))[-1]

    in_basis = np.insert(theta[:, : z.shape[1]], 0, 0, axis=1)  # the levels hold the intercept
    slopes = LinearPredictor(rotated.basis, Normal(), in_basis[:, None])
    fitted = training.features.plus_offset(newton.predictor(theta))
    predictor = WithEffects.of(slopes, training.features, fitted, rotated.absorbed.effects)
    return Piped(predictor, likelihood.mean, likelihood.predictions)
