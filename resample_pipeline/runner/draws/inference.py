"""The plan for a job's estimates and their standard errors."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from resample_pipeline.analysis.at_points import Point, average_at
from resample_pipeline.analysis.quantities import Statistic
from resample_pipeline.analysis.statistics import FITTED, Sample
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.expressions import Expression
from resample_pipeline.models.draws.averages import Average
from resample_pipeline.models.model import Model
from resample_pipeline.runner.problem import Problem
from resample_pipeline.schemes.draw_base import DrawScheme
from resample_pipeline.schemes.shuffling import Shuffling


@dataclass(frozen=True, eq=False)
class Inference:
    problem: Problem
    model: Model | None  # none without a target
    scheme: DrawScheme | None  # with none, there are only estimates and classical standard errors
    dependence: Dependence  # under that scheme
    points: dict[str, Point]  # to predict at
    statistics: dict[str, Statistic]
    seeds: list[int]
    interval: str
    level: float
    effects: bool = False
    shuffling: Shuffling | None = None  # under a permutation test

    @property
    def has_classical_errors(self) -> bool:
        """Their formula takes weights for precisions, filled values for data, and rows for independent.

        The last of these is shown only beside the draws' standard errors, unless the model allows for groups.
        """
        if not self.model or (data := self.model.data).weights is not None or data.has_missing:
            return False
        is_independent = self.dependence.is_independent and data.groups is None and data.times is None
        return bool(is_independent or (self.scheme and not self.shuffling) or self.model.family.models_groups)

    @property
    def tests_terms(self) -> bool:
        """Whether a permutation test reaches coefficients of the column that it shuffles."""
        if not (self.model and self.shuffling and self.model.family.has_likelihood):
            return False
        return self.shuffling.column in self.model.data.design.features and len(self.model.data.classes) < 3

    @property
    def shuffled_statistics(self) -> dict[str, Statistic]:
        """Those that a permutation test computes from the rearranged rows alone."""
        return {
            name: statistic
            for name, statistic in self.statistics.items()
            if not isinstance(statistic, Expression)
            or (self.shuffling and self.shuffling.column in statistic.columns() and not statistic.calls(*FITTED))
        }

    def frame(self) -> pd.DataFrame:
        """The rows as users' functions get them. Empty where no statistic is one."""
        if all(isinstance(statistic, Expression) for statistic in self.statistics.values()):
            return pd.DataFrame()
        return self.problem.table.typed_frame().iloc[self.problem.data.positions]

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.problem.data, self.dependence)

    @cached_property
    def at(self) -> dict[str, Average]:
        return {term: average_at(term, point, self.sample) for term, point in self.points.items()}
