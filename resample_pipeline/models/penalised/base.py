"""What ridge, the lasso and the elastic net share, whether for numbers or for classes."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field

from resample_pipeline.arrays import Floats, weights_or_ones
from resample_pipeline.models.base import Family, RefilledShortcut, Shortcut, Training
from resample_pipeline.models.estimators import Standardiser
from resample_pipeline.models.grids import Candidate, round_steps
from resample_pipeline.models.refills import Refills
from resample_pipeline.settings import Settings


class Alpha(Settings):
    alpha: Annotated[float, Field(gt=0)] = 1.0


class Mixture(Alpha):
    l1_ratio: Annotated[float, Field(ge=0, le=1)] = 0.5


class Penalty(Family):
    """A linear model of standardised features, whose coefficients pay α (r ‖β‖₁ + (1 − r) ‖β‖² / 2)."""

    hyperparameters = Alpha
    flexibility = "alpha"
    larger_is_flexible = False
    shares_grid = True
    holds_gil = False
    is_linear = True
    fixed_l1_ratio: ClassVar[float] = 0.5  # r, unless it is a hyperparameter

    def l1_ratio(self, candidate: Candidate) -> float:
        return float(candidate.get("l1_ratio", self.fixed_l1_ratio))

    @staticmethod
    def standardiser(training: Training) -> Standardiser:
        return Standardiser(training.reference.x, training.reference_weights)

    def resolved(self, whole: Training) -> Self:
        """No one α suits all data, so a grid of other hyperparameters is crossed with the default one."""
        if self.grid and "alpha" not in self.settings():
            return self.model_copy(update={"grid": self.grid | self.default_grid(whole)}).resolved(whole)
        return super().resolved(whole)

    def shared(
        self, whole: Training, candidates: list[Candidate], refills: Refills | None, *, leave_one_out: bool
    ) -> Shortcut | None:
        """The shortcut, with or without refills."""
        raise NotImplementedError

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        return self.shared(whole, candidates, None, leave_one_out=leave_one_out)

    def refilled(
        self, whole: Training, candidates: list[Candidate], refills: Refills, *, leave_one_out: bool
    ) -> RefilledShortcut | None:
        shortcut = self.shared(whole, candidates, refills, leave_one_out=leave_one_out)
        return (lambda splits, _: shortcut(splits)) if shortcut else None

    def default_values(self, whole: Training) -> list[float]:
        """From where one part of the penalty leaves almost no coefficient, to where neither shrinks much."""
        rows, columns = whole.features.x.shape
        ratios = np.array(self.settings().get("l1_ratio", [self.fixed_l1_ratio]), dtype=float)
        pull, curvature = self._largest_pull(whole), 0.1 if whole.classes else 1
        depth = 1e-3 if rows > columns else 1e-2
        least_ridge = np.where(ratios > 0, depth, min(1e-4, 1 / rows))
        with np.errstate(divide="ignore"):
            highest = np.minimum(pull / ratios, curvature * max(100, 10 * columns) / (1 - ratios))
            lowest = np.minimum(pull * depth / ratios, curvature * least_ridge / (1 - ratios))
        is_long = highest.max() > 1e4 * lowest.min()
        return round_steps(lowest.min(), highest.max(), 4 if is_long else 8)

    def _largest_pull(self, whole: Training) -> float:
        """The steepest slope of the loss in a coefficient, where all are 0."""
        shares, outcomes = weights_or_ones(whole.weights, len(whole)), whole.outcomes()
        residuals = (outcomes - np.average(outcomes, axis=0, weights=shares)).T * shares / shares.sum()
        return float(np.abs(residuals @ whole.features.x * self.standardiser(whole).scale).max(initial=0)) or 1


def alphas_of(candidates: list[Candidate]) -> Floats:
    return np.array([candidate["alpha"] for candidate in candidates])
