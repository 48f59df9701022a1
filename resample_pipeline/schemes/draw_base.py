"""What the schemes that give standard errors share."""

from collections.abc import Callable
from typing import Annotated, ClassVar, Literal, Protocol, Self

import numpy as np
from pydantic import Field

from resample_pipeline.arrays import Array, Floats, Ints
from resample_pipeline.data.dataset import Dataset, Target
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.errors import ResampleError
from resample_pipeline.schemes.base import Scheme
from resample_pipeline.schemes.drawing import Draws
from resample_pipeline.schemes.shuffling import Shuffling
from resample_pipeline.settings import DrawCount


class DrawScheme(Scheme):
    """A scheme that draws quantities again and again, and so gives standard errors."""

    intervals: ClassVar[tuple[str, ...]] = ("t", "expanded", "percentile", "basic", "normal")

    draws: DrawCount = 2000

    def default_interval(self, dependence: Dependence) -> str:
        return "t"

    def columns(self) -> dict[str, str]:
        """Those that it reads, by the key that names each."""
        return {}

    def shuffling(self, data: Dataset, find: Callable[[str, str], str]) -> Shuffling | None:
        """What it rearranges, if its draws are of a null hypothesis. `find(name, key)` gives a column's real name."""
        return None

    def keeps_rows(self) -> bool:
        """Whether it draws around a fit, so that only the fit varies."""
        return False

    def trusts_model(self) -> bool:
        """Whether it takes the noise to be as the model has it."""
        return False

    def named_covariance(self, data: Dataset) -> str | None:
        """The covariance that its t intervals take in place of the jackknife's."""
        return "model" if self.trusts_model() and data.weights is None else None

    def named_lags(self) -> int | None:
        return None

    def unit_strata(self, data: Dataset, dependence: Dependence) -> Ints | None:
        """Each unit's stratum, from 0, if draws stay within the target's classes."""
        return None

    def for_model(self, data: Dataset, *, knows_its_variance: bool) -> Self:
        """With the defaults that depend on the model filled in."""
        return self

    def check_design(self, data: Dataset, dependence: Dependence) -> None:
        """Refuses units whose spread cannot give a standard error."""
        if dependence.is_grouped and dependence.count == 2:
            raise ResampleError(
                f'{dependence.key}: "{dependence.name}" has two groups in all, too few for a standard error. If they '
                "are numbered within strata, as in survey files, set data.strata. To compare the two, make "
                "that column a feature."
            )
        if dependence.is_ordered and data.strata is not None:
            raise ResampleError(f"data.strata: {self.name} takes times as its units here, and those are in no stratum.")

    def method(self) -> str:
        """Its name in a refusal."""
        return self.name


class FittedMean(Protocol):
    """All that a scheme needs to know of a fit to draw around it."""

    def fitted_and_residuals(self) -> tuple[Floats, Floats]:
        """The residuals are divided by √(1 − leverage)."""

    def simulate(self, draws: int, rng: np.random.Generator) -> Target: ...


class DataDraws(DrawScheme):
    """It draws data, to which the model is fitted again: units or, if it `keeps_rows`, their targets."""

    intervals: ClassVar[tuple[str, ...]] = (*DrawScheme.intervals, "bca", "studentized", "symmetric", "wild")

    def draw(self, data: Dataset, dependence: Dependence, draws: int, rng: np.random.Generator) -> Draws:
        raise NotImplementedError

    def targets(self, fit: FittedMean, dependence: Dependence, draws: int, rng: np.random.Generator) -> Target:
        """(draws, rows)"""
        raise NotImplementedError

    def weights_rows(self) -> bool:
        """Whether a draw gives units fractional weights."""
        return False

    def with_whole_rows(self) -> Self:
        """A scheme that does not, if there is one that gives the same variance."""
        return self

    def scales_residuals(self) -> bool:
        """Whether its targets are the fit plus each unit's residuals times one of its `multipliers`."""
        return False

    def multipliers(self, dependence: Dependence, draws: int, rng: np.random.Generator) -> Array:
        """(draws, units)"""
        raise NotImplementedError

    def block_length(self) -> float:
        return 1

    def needs_residuals(self) -> bool:
        return False


class CoefficientDraws(DrawScheme):
    """It draws coefficients from a normal around one fit."""

    covariance: Literal["auto", "model", "hc0", "hc1", "hc2", "hc3", "cr1", "cr3", "hac"] = "auto"
    lags: Annotated[int, Field(ge=0)] | None = None
    adjust: bool = False  # whether t intervals are the jackknife's, with its effective degrees of freedom

    def keeps_rows(self) -> bool:
        return True

    def trusts_model(self) -> bool:
        return self.covariance == "model"

    def named_covariance(self, data: Dataset) -> str | None:
        return None if self.adjust else self.covariance

    def named_lags(self) -> int | None:
        return self.lags
