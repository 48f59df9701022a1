"""What another package might add. No member's default `name` is that of its entry point."""

from functools import partial
from typing import ClassVar

import numpy as np

from resample_pipeline.metrics.base import Metric
from resample_pipeline.models.base import Family
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.schemes.draw_base import DataDraws
from resample_pipeline.schemes.drawing import Draws
from resample_pipeline.settings import Settings, Share
from resample_pipeline.splits import Sets


class Shrinkage(Settings):
    keep: Share = 0.5


class Shrunk(Family):
    """Least squares, shrunk toward zero.

    `keep` is the share of each prediction that is kept.
    """

    hyperparameters: ClassVar = Shrinkage
    flexibility: ClassVar = "keep"
    task: ClassVar = "regression"

    name: str = "linear"

    def default_values(self, whole):
        return [0.5, 0.9]

    def fit(self, training, candidate):
        theta = np.linalg.lstsq(_with_ones(training.features), training.target)[0]
        return partial(_predict, candidate["keep"] * theta)


def _with_ones(features):
    return np.column_stack([np.ones(len(features)), features.x])


def _predict(theta, new):
    return _with_ones(new) @ theta


class Striped(SplitScheme):
    """Deals the units into folds in turn."""

    shuffles: ClassVar = False

    name: str = "loocv"
    stripes: int = 3

    def draw(self, data, dependence, repeats, rng):
        return dependence.hold_out(Sets.by_label(np.arange(dependence.count) % self.stripes))


class Halves(DataDraws):
    """Counts a random half of the units twice."""

    def draw(self, data, dependence, draws, rng):
        counts = np.arange(dependence.count) % 2 * 2
        return Draws(rng.permuted(np.tile(counts, (draws, 1)), axis=1))


def cubed_error(held_out):
    """Mean cubed absolute error."""
    return np.abs(held_out.predictions - held_out.data.target[held_out.rows]) ** 3


CUBED = Metric("mse", cubed_error, "regression")
STRIPED = Striped()
