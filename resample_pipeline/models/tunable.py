"""A family's hyperparameters: fixed, on a grid or searched, and the candidates that they make."""

from itertools import combinations
from typing import ClassVar, Self

import numpy as np
from pydantic import PrivateAttr, ValidationError, model_validator

from resample_pipeline.errors import ResampleError
from resample_pipeline.models.grids import MOST_CANDIDATES, Candidate, Values, check_size, crossed, distinct
from resample_pipeline.models.search import DEFAULT_TRIALS, Dimension, TrialCount, draw_trials, landmarks
from resample_pipeline.settings import Settings, explain
from resample_pipeline.usercode import Code

HYPERPARAMETER_SECTIONS = ("grid", "space", "params")


class Tunable(Settings):
    hyperparameters: ClassVar[type[Settings]] = Settings  # those that a grid or params may hold
    flexibility: ClassVar[str | None] = None  # the one that sets it
    least_flexibility: ClassVar[float] = -np.inf  # the value below which there is nothing to try
    larger_is_flexible: ClassVar[bool] = True
    levels_off: ClassVar[bool] = False  # whether more flexibility can only help, so that neither edge is news
    default_space: ClassVar[dict[str, Dimension]] = {}  # what `trials` alone searches
    shares_grid: ClassVar[bool] = False  # whether one path serves all values of its flexibility

    name: str
    grid: dict[str, Values] = {}
    space: dict[str, Dimension] = {}
    trials: TrialCount | None = None
    params: dict[str, Code] = {}
    _drawn: list[Candidate] = PrivateAttr([])  # the trials, once it is resolved

    @model_validator(mode="after")
    def _check_hyperparameters(self) -> Self:
        check_size(self.grid)
        for one, other in combinations(HYPERPARAMETER_SECTIONS, 2):
            if both := getattr(self, one).keys() & getattr(self, other).keys():
                raise ValueError(f'"{min(both)}" is in both {one} and {other}. Keep one.')
        for key, dimension in self.space.items():
            for value in landmarks(dimension):
                self._hyperparameter("space", key, value)
        for key, values in self.grid.items():
            self.grid[key] = distinct(self._hyperparameter("grid", key, value) for value in values)
        self.params.update({key: self._hyperparameter("params", key, value) for key, value in self.params.items()})
        return self

    def _hyperparameter(self, section: str, key: str, value: object) -> object:
        try:
            return dict(self.hyperparameters.model_validate({key: value}))[key]
        except ValidationError as error:
            raise ResampleError(explain(error, ("model", section))) from None

    @classmethod
    def has_hyperparameter(cls, key: str) -> bool:
        return key in cls.hyperparameters.model_fields or cls.hyperparameters.model_config.get("extra") == "allow"

    def settings(self) -> dict[str, list[Code]]:
        """Each hyperparameter that is set, with its values: of a distribution, the ends."""
        searched = {key: landmarks(dimension) for key, dimension in self.space.items()}
        return {key: [value] for key, value in self.params.items()} | searched | self.grid

    def holds_user_code(self) -> bool:
        values = [value for values in self.settings().values() for value in values]
        return any(callable(value) or hasattr(value, "get_params") for value in values)

    def trying(self, grid: dict[str, Values], space: dict[str, Dimension], seed: int) -> Self:
        """With this grid, trials drawn from this space, and every other hyperparameter fixed."""
        params = {key: value for key, value in self.hyperparameters() if key not in grid | space} | self.params
        trials = (self.trials or DEFAULT_TRIALS) if space else None
        family = self.model_copy(update={"grid": grid, "space": space, "trials": trials, "params": params})
        if trials and not self._drawn:
            family._drawn = family._draw(trials, seed)
        return family

    def _draw(self, count: int, seed: int) -> list[Candidate]:
        if count * (each := len(crossed(self.grid))) > MOST_CANDIDATES:
            raise ResampleError(
                f"model.trials: {count:,} trials of {each:,} candidates each are past the limit of "
                f"{MOST_CANDIDATES:,}. Use fewer, or a shorter model.grid."
            )
        trials = draw_trials(self.space, count, seed)
        return [{key: self._hyperparameter("space", key, value) for key, value in trial.items()} for trial in trials]

    def candidates(self) -> list[Candidate]:
        """What is tried, by the hyperparameters that are not fixed. Elsewhere a candidate is known by its place."""
        return [trial | point for trial in self._drawn or [{}] for point in crossed(self.grid)]

    def only(self, candidate: int) -> Self:
        """With that one candidate."""
        grid = {key: [value] for key, value in self.candidates()[candidate].items()}
        family = self.model_copy(update={"grid": grid, "space": {}, "trials": None})
        family._drawn = []
        return family

    def shared_hyperparameter(self) -> str | None:
        """The one whose values a path serves at once."""
        return self.flexibility if self.shares_grid else None

    def paths(self, candidates: list[Candidate]) -> list[list[int]]:
        """The places of the candidates that share their work."""
        shared, paths = self.shared_hyperparameter(), dict[str, list[int]]()
        for place, candidate in enumerate(candidates):
            others = repr({key: value for key, value in candidate.items() if key != shared})
            paths.setdefault(others, []).append(place)
        return list(paths.values())
