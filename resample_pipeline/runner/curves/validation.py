"""The plan for a job under a split scheme."""

from dataclasses import dataclass

import pandas as pd

from resample_pipeline.config.schema import DiagnosticsSettings
from resample_pipeline.metrics.base import Metric
from resample_pipeline.models.model import Model
from resample_pipeline.runner.problem import Problem
from resample_pipeline.runner.procedure import Procedure
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.schemes.shuffling import Shuffles
from resample_pipeline.splits import Splits

OuterLoop = list[tuple[int, Splits]]  # the repeats of a nested assessment, each with its seed


@dataclass(frozen=True)
class ErrorInterval:
    method: str
    level: float
    folds: SplitScheme | None = None  # of the nested interval


@dataclass(frozen=True, eq=False)
class Diagnostics:
    settings: DiagnosticsSettings
    splits: Splits  # that are refitted: the job's first repeat, or other folds where its splits are many
    segments: dict[str, pd.Categorical]  # each row's level of each column
    shuffles: Shuffles | None  # of the target


@dataclass(frozen=True, eq=False)
class Validation:
    problem: Problem
    procedure: Procedure
    model: Model  # the procedure's, on the problem's rows
    scheme: SplitScheme
    seeds: list[int]
    metrics: list[Metric]
    interval: ErrorInterval
    assessment: str  # none, test, nested or bbc
    outer_loop: OuterLoop
    diagnostics: Diagnostics | None

    def strict_model(self) -> Model:
        """Without the exception that leave-one-row-out makes for scales and knots."""
        return self.procedure.model(self.problem.data) if self.model.leave_one_out else self.model

    @property
    def repeating_seeds(self) -> int:
        """How many seeds give each split. A seed that changes none adds nothing."""
        return 1 if self.scheme.is_random(self.problem.data) else len(self.seeds)
