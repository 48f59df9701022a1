"""What every model family shares. A family sees training rows, and never a scheme."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import ValidationError, model_validator

from resample_pipeline.arrays import Floats
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.design import Features
from resample_pipeline.data.settings import TaskType
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.grids import Candidate, Values, crossed
from resample_pipeline.notes import Notes
from resample_pipeline.settings import Settings, explain
from resample_pipeline.splits import Splits
from resample_pipeline.usercode import Code

# Predictions have a row axis, then a class axis if there are classes. A grid's have a first axis of points.
# The class axis holds probabilities and then, where the family `decides`, the code of the class that it predicts.
Predictor = Callable[[Features], Floats]
Shortcut = Callable[[Splits], Floats]
Redrawn = Callable[[Any], Floats]


class UnfitError(Exception):
    """A grid point cannot be fitted to these training rows. The message says why."""


@dataclass(frozen=True, eq=False)
class Training:
    features: Features
    target: Any
    weights: Floats | None
    reference: Features  # the rows that scales and knots come from: these, except under leave-one-row-out
    reference_weights: Floats | None
    labels: tuple[str, ...] = ()  # of the classes
    positive: int = -1
    seed: int = 0
    notes: Notes = field(default_factory=Notes)
    _memory: dict[str, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.target)

    @property
    def classes(self) -> int:
        return len(self.labels)

    def remember(self, key: str, make: Callable[[], Any]) -> Any:
        """Costly work on these rows, done once however many answers need it."""
        if key not in self._memory:
            self._memory[key] = make()
        return self._memory[key]

    def outcomes(self) -> Floats:
        """(rows, 1) numbers, or (rows, classes) indicators."""
        return np.asarray(np.eye(self.classes)[self.target] if self.classes else self.target[:, None])


class Family(Settings):
    """A family answers in up to three ways, each of which must give the same numbers.

    `fit` is the plain refit, and the only one required. `path` shares one training set's work across the
    grid, and `shortcut` shares it across splits too. Either may leave NaN, which passes that part down.
    """

    hyperparameters: ClassVar[type[Settings]] = Settings  # the settings that a grid or params may hold
    flexibility: ClassVar[str | None] = None  # the knob that sets it
    larger_is_flexible: ClassVar[bool] = True
    task: ClassVar[TaskType | None] = None
    every_level: ClassVar[bool] = True  # whether levels keep the column of their reference
    shares_grid: ClassVar[bool] = False  # whether one path serves all values of the flexibility knob
    holds_gil: ClassVar[bool] = True
    uses_features: ClassVar[bool] = True
    is_linear: ClassVar[bool] = False  # whether coefficients can be read off its predictions
    decides: ClassVar[bool] = False  # whether it may predict another class than the likeliest
    levels_off: ClassVar[bool] = False  # whether more flexibility can only help, so that the grid's end is no news

    name: str
    grid: dict[str, Values] = {}
    params: dict[str, Code] = {}

    @model_validator(mode="after")
    def _check_hyperparameters(self) -> Self:
        crossed(self.grid)
        if both := self.grid.keys() & self.params.keys():
            raise ValueError(f'"{min(both)}" is in both grid and params. Keep one.')
        grid = {
            key: [self._hyperparameter("grid", key, value) for value in values] for key, values in self.grid.items()
        }
        self.grid.update({key: list({repr(v): v for v in values}.values()) for key, values in grid.items()})
        self.params.update({key: self._hyperparameter("params", key, value) for key, value in self.params.items()})
        return self

    def _hyperparameter(self, section: str, key: str, value: Any) -> Any:
        try:
            return dict(self.hyperparameters.model_validate({key: value}))[key]
        except ValidationError as error:
            raise ResampleError(explain(error, ("model", section))) from None

    @classmethod
    def has_hyperparameter(cls, key: str) -> bool:
        return key in cls.hyperparameters.model_fields or cls.hyperparameters.model_config.get("extra") == "allow"

    def needed_task(self) -> TaskType | None:
        return self.task

    def reads_raw_columns(self) -> bool:
        return False

    def takes_missing_values(self) -> bool:
        """Whether raw columns may reach it unfilled."""
        return False

    def gives_probabilities(self) -> bool:
        return True

    def default_values(self, whole: Training) -> list[Any]:
        """The flexibility knob's default grid."""
        return []

    def check(self, data: Dataset) -> None:
        """Refuses data that the family cannot fit."""

    def resolved(self, whole: Training) -> Self:
        """The family with its grid and every fixed setting filled in."""
        grid = self.grid
        if not grid and self.flexibility and self.flexibility not in self.params:
            grid = {self.flexibility: self.default_values(whole)}
        params = {key: value for key, value in self.hyperparameters() if key not in grid} | self.params
        return self.model_copy(update={"grid": grid, "params": params})

    def terms(self, whole: Training, candidate: Candidate) -> list[str]:
        """The names of its coefficients, if it has any."""
        return ["Intercept", *whole.features.names] if self.is_linear else []

    def fit(self, training: Training, candidate: Candidate) -> Predictor:
        raise NotImplementedError

    def path(self, training: Training, candidates: list[Candidate], new: Features) -> Floats | None:
        """(points, new rows): points that differ in nothing but the flexibility knob."""
        return None

    def shortcut(self, whole: Training, candidates: list[Candidate], *, leave_one_out: bool) -> Shortcut | None:
        """A function from splits of `whole` to (points, held-out rows)."""
        return None

    def redrawn(self, whole: Training, candidates: list[Candidate], new: Features) -> Redrawn | None:
        """A function from bootstrap counts (draws, rows of `whole`) to (points, draws, new rows)."""
        return None

    def training_mse(self, whole: Training, candidates: list[Candidate]) -> Floats | None:
        """Each point's mean squared error on `whole`, where the algebra gives it without predicting every row."""
        return None

    def cost(self, rows: int, columns: int) -> float:
        """Roughly the microseconds that the fast path spends on one split, from sizes alone."""
        return np.inf

    def width(self, columns: int) -> int:
        """Roughly the columns of the widest fit to this many features."""
        return columns + 2

    def cells(self, splits: Splits, columns: int) -> Any:
        """Roughly the numbers that the shortcut holds for each split."""
        width, candidates = self.width(columns), len(self.grid.get(self.flexibility or "", [0]))
        if splits.leave_one_out:
            return np.broadcast_to(width + 2 * candidates, len(splits))
        return np.maximum(splits.held_out.sizes, splits.listed.new_sizes) * (width + candidates) // 2 + width**2
