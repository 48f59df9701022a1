"""One job's result."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from resample_pipeline.models.grids import crossed, distinct
from resample_pipeline.results.estimates import Estimate, Fit, TermStudy
from resample_pipeline.results.held_out import (
    Assessment,
    Benchmark,
    CurvePoint,
    ErrorStudy,
    Horizon,
    Importance,
    LearningPoint,
    Replicate,
    Segment,
    Selected,
    Splitting,
)
from resample_pipeline.results.values import Json, Params

DIAGNOSTICS = ("importance", "segments", "learning_curve", "horizons")  # among the lists of a Run


@dataclass(frozen=True)
class DataSummary:
    rows: int
    dropped: int
    sha256: str
    name: str
    target: str | None = None
    classes: tuple[str, ...] = ()
    positive: str | None = None
    groups: int | None = None
    copies: int = 0  # rows that count as one unit with an earlier row
    filled: int = 0  # missing values of the features
    is_lagged: bool = False  # whether the target's own past is among them
    strata: int | None = None
    absorbed: dict[str, int] = field(default_factory=dict)  # the columns of data.absorb, with their numbers of levels


@dataclass(frozen=True, repr=False)
class Run:
    """One job's result, as in `results.runs[0]`.

    config, label, data: its resolved config, what sets it apart in its sweep, and a summary of its rows.
    curve, selected, assessment: each candidate's `CurvePoint`s, the `Selected` one, and the `Assessment` to report.
    importance, segments, learning_curve: the diagnostics of the selected candidate, where they are asked for.
    horizons, naive: of a forecast, its error at each step, and the seasonal naive forecast's over all steps.
    estimates, fits, study: each `Estimate`, each fit's R² and residual SE, and the summary of a simulation study.
    tables: long tables, each built when it is called, as in `run.tables["predictions"]()`. None is in the JSON.
    """

    config: Json
    label: str
    data: DataSummary
    run_id: str | None = None
    status: Literal["done", "reused", "failed"] = "done"
    error: str | None = None
    varied: dict[str, str] = field(default_factory=dict)  # the swept keys, with this job's values in words
    scheme: str = ""  # in words
    drawing: str | None = None  # the scheme behind the standard errors, in words
    question: str | None = None  # what the error is the error of
    splitting: Splitting | None = None
    greater_is_better: bool | None = None  # by the metric that selects
    pairing: str | None = None  # equal for runs that met the same rows in the same splits
    curve: list[CurvePoint] = field(default_factory=list)
    replicates: list[Replicate] = field(default_factory=list)
    selected: Selected | None = None
    assessment: Assessment | None = None
    assessments: list[Assessment] = field(default_factory=list)  # by every metric; the first is `assessment`
    importance: list[Importance] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    learning_curve: list[LearningPoint] = field(default_factory=list)
    horizons: list[Horizon] = field(default_factory=list)
    naive: list[Benchmark] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)
    estimates: list[Estimate] = field(default_factory=list)
    study: list[ErrorStudy | TermStudy] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    tables: Mapping[str, Callable[[], pd.DataFrame]] = field(default_factory=dict, repr=False, compare=False)
    folder: Path | None = field(default=None, repr=False, compare=False)  # where its files already are
    # The sections of its config that hold the user's own objects, which `config` only describes.
    objects: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def __repr__(self) -> str:
        return f"<Run {self.label}: {self.status}>"

    @cached_property
    def candidates(self) -> list[Params]:
        """All that were tried, in order."""
        grid = (self.config["model"] or {}).get("grid", {})
        return distinct(point.params for point in self.curve) or crossed(grid)

    @cached_property
    def tried(self) -> dict[str, list[Json]]:
        """Each hyperparameter's values among the candidates."""
        return {key: distinct(params[key] for params in self.candidates) for key in self.candidates[0]}

    @property
    def selected_points(self) -> list[CurvePoint]:
        """The selected candidate's row for each metric."""
        return [point for point in self.curve if self.selected and point.params == self.selected.params]
