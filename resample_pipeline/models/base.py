"""What every model family shares. A family sees training rows, and never a scheme."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import reduce
from typing import Any, ClassVar, Literal, Protocol, Self, TypeVar, cast, runtime_checkable

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset, Target
from resample_pipeline.data.design import Design
from resample_pipeline.data.features import Features
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.settings import TaskType
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.blocks import together
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.refills import Refills
from resample_pipeline.models.tunable import Tunable
from resample_pipeline.notes import Notes
from resample_pipeline.splits import Splits
from resample_pipeline.usercode import Code

# A predictor can be pickled. Its predictions have an axis of rows, after one of candidates if it is a path's.
# With classes, a last axis holds their probabilities and then, where the family `decides`, the predicted one's code.
Predictor = Callable[[Features], Floats]
Shortcut = Callable[[Splits], Floats]
RefilledShortcut = Callable[[Splits, Notes], Floats]
Redrawn = Callable[[Target], Floats]
Estimator = Any  # whatever has scikit-learn's interface
Made = TypeVar("Made")


@runtime_checkable
class AffineShortcut(Protocol):
    """A shortcut that also serves forecasts, whose features are not known beforehand."""

    def coefficients(self, splits: Splits) -> Floats | None:
        """(splits, candidates, 1 + features). None if its fits are not straight lines."""


class Refits(Enum):
    """How a family's fast path fits one more split."""

    DOWNDATED = auto()  # in closed form, from the Gram matrix of all rows
    BATCHED = auto()  # by a solve of its own, but many splits at once
    ONE_BY_ONE = auto()  # by a quick fit that serves the whole grid
    PLAINLY = auto()


class Piped:
    """A predictor made of steps, each of which takes what the last gave."""

    def __init__(self, *steps: Callable[..., object]) -> None:
        self.steps = steps

    def __call__(self, new: Features) -> Floats:
        return cast(Floats, reduce(lambda value, step: step(value), self.steps, cast(object, new)))


def matrix(features: Features) -> Floats:
    return features.x


class UnfitError(Exception):
    """A candidate cannot be fitted to these training rows. The message says why."""


@dataclass(frozen=True, eq=False)
class Training:
    features: Features
    target: Target
    weights: Floats | None
    reference: Features  # the rows that scales and knots come from: these, except under leave-one-row-out
    reference_weights: Floats | None
    labels: tuple[str, ...] = ()  # of the classes
    positive: int = -1
    seed: int = 0
    notes: Notes = field(default_factory=Notes)
    _memory: dict[str, object] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.target)

    @property
    def classes(self) -> int:
        return len(self.labels)

    def remember(self, key: str, make: Callable[[], Made]) -> Made:
        """Costly work on these rows, done once however many answers need it."""
        if key not in self._memory:
            self._memory[key] = make()
        return cast(Made, self._memory[key])

    def outcomes(self) -> Floats:
        """(rows, 1) numbers, or (rows, classes) indicators."""
        return np.asarray(np.eye(self.classes)[self.target] if self.classes else self.target[:, None])


class Family(Tunable):
    """A family answers in up to three ways, each of which must give the same numbers.

    `fit` is the plain refit, and the only one required. `path` shares one training set's work across the
    grid, and `shortcut` shares it across splits too. Either may leave NaN, which passes that part down.
    A subclass sets a declaration by plain assignment, as in `task = "regression"`.
    """

    # What it fits.
    task: ClassVar[TaskType | None] = None
    keeps_numbers: ClassVar[bool] = False  # whether 0 and 1 stay numbers beside a metric or a model for numbers
    prediction_limits: ClassVar[tuple[float, float]] = (-np.inf, np.inf)  # of a number
    # What it reads, and gives.
    uses_features: ClassVar[bool] = True
    every_level: ClassVar[bool] = True  # whether levels keep the column of their reference
    models_groups: ClassVar[bool] = False  # whether a known group gets an effect of its own
    only_forecasts: ClassVar[bool] = False  # whether it has no answer for a row with no past
    absorbs: ClassVar[bool] = False  # whether it fits the fixed effects of data.absorb
    takes_offset: ClassVar[bool] = False
    takes_exposure: ClassVar[bool] = False  # whether its mean can be a rate times data.exposure
    decides: ClassVar[bool] = False  # whether it may predict another class than the likeliest
    is_linear: ClassVar[bool] = False  # whether coefficients can be read off its predictions
    has_likelihood: ClassVar[bool] = False  # whether it is a Regression, whose coefficients have a covariance
    has_additive_noise: ClassVar[bool] = True  # whether the residuals of a numeric target can be drawn
    # How it computes.
    refits: ClassVar[Refits] = Refits.PLAINLY
    holds_gil: ClassVar[bool] = True
    splits_a_block: ClassVar[tuple[int, int]] = (5, 1)  # at least: of short splits, and of middling ones

    transform: Literal["none", "log", "log1p"] = "none"  # the scale of the target on which it is fitted

    @property
    def log_shift(self) -> float | None:
        """It is fitted to log(target + this) or, if this is None, to the target itself."""
        return {"none": None, "log": 0, "log1p": 1}[self.transform]

    @property
    def fits_logs(self) -> bool:
        return self.log_shift is not None

    def needed_task(self) -> TaskType | None:
        return self.task

    def reads_raw_columns(self) -> bool:
        return False

    def takes_missing_values(self) -> bool:
        """Whether raw columns may reach it unfilled."""
        return False

    def splits_on_missing_values(self) -> bool:
        """Whether it folds their indicators back into the features, so that fills have no say."""
        return False

    def knows_its_variance(self, data: Dataset) -> bool:
        """Whether, on independent rows, its classical covariance needs no sandwich."""
        return bool(data.classes)

    def gives_probabilities(self) -> bool:
        return True

    def default_values(self, whole: Training) -> Sequence[float]:
        """The default grid of its flexibility."""
        return []

    def default_grid(self, whole: Training) -> dict[str, list[Code]]:
        """Beside a search, only its flexibility is kept."""
        return {self.flexibility: list(self.default_values(whole))} if self.flexibility else {}

    def with_exposure(self) -> "Family":
        """The family that stands for this one where there is an exposure."""
        return self

    def check(self, data: Dataset) -> None:
        """Refuses data that the family cannot fit."""

    def roles(self, roles: Roles, table: Table) -> Roles:
        """With any terms of its own in the design."""
        return roles

    def design(self, data: Dataset) -> Design:
        """The data's design, as the family fits it. Refuses the parts that it cannot."""
        if not self.uses_features:
            return Design(())
        for offset in data.design.offsets:
            if not (self.takes_exposure if offset.key == "data.exposure" else self.takes_offset):
                raise ResampleError(
                    f'{offset.key}: {self.name} cannot take "{offset.text}" as an offset. Use model=poisson, or make '
                    "it a feature."
                )
        return data.design

    def resolved(self, whole: Training) -> Self:
        """The family with its grid, its trials and every fixed setting filled in."""
        given, space, grid = self.settings(), self.space, self.grid
        if self.trials and not space:
            space = {key: dimension for key, dimension in self.default_space.items() if key not in given}
            whole.notes.add(f"model.trials does nothing, as {self.name} has no model.space to search.", count=not space)
        if not grid and self.flexibility not in given | space:
            defaults = {key: values for key, values in self.default_grid(whole).items() if key not in given}
            grid = {key: values for key, values in defaults.items() if key == self.flexibility or not space}
        return self.trying(grid, space, whole.seed)

    def terms(self, whole: Training, candidate: Candidate) -> list[str]:
        """The names of its coefficients, if it has any."""
        return ["Intercept", *whole.features.names] if self.is_linear else []

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        raise NotImplementedError

    def path(self, training: Training, candidates: list[Candidate]) -> Predictor | None:
        """One fit for candidates that differ in nothing but the shared hyperparameter."""
        return None

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        """A function from splits of `whole` to (candidates, held-out rows)."""
        return None

    def refilled(
        self, whole: Training, candidates: list[Candidate], refills: Refills, *, leave_one_out: bool
    ) -> RefilledShortcut | None:
        """As `shortcut`, for splits that each learn their own fills and levels."""
        return None

    def redrawn(self, whole: Training, candidates: list[Candidate], new: Features) -> Redrawn | None:
        """A function from bootstrap counts (draws, rows of `whole`) to (candidates, draws, new rows)."""
        return None

    def retargeted(
        self, whole: Training, candidates: list[Candidate], splits: Splits, targets: Floats
    ) -> Floats | None:
        """(candidates, targets, held-out rows), for many `targets` (targets, rows) of rows with no weight or offset."""
        return None

    def training_mse(self, whole: Training, candidates: list[Candidate]) -> Floats | None:
        """Each candidate's mean squared error on `whole`, where the algebra gives it without predicting every row."""
        return None

    def marginal(self) -> "Family":
        """The family whose fit to a vast population gives this one's true coefficients."""
        return self

    def width(self, columns: int) -> int:
        """Roughly the columns of the widest fit to this many features."""
        return columns + 2

    def cells(self, splits: Splits, columns: int) -> Ints:
        """Roughly the numbers that the shortcut holds for each split."""
        width, key = self.width(columns), self.flexibility or ""
        candidates = len(self._drawn if key in self.space else self.grid.get(key, [0]))
        if splits.leave_one_out:
            return np.broadcast_to(width + 2 * candidates, len(splits))
        rows = np.maximum(splits.held_out.sizes, splits.listed.new_sizes)
        return together(rows * (width + candidates) // 2 + width**2, self.splits_a_block)
