"""A job: a config with every default filled in, and the data that it works on."""

import hashlib
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from resample_pipeline.analysis.at_points import at_columns
from resample_pipeline.arrays import Ints
from resample_pipeline.config.compose import Plan
from resample_pipeline.config.schema import Config
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.design import Columns
from resample_pipeline.data.expressions import Expression
from resample_pipeline.data.roles import Roles
from resample_pipeline.data.table import Table
from resample_pipeline.metrics.base import Metric
from resample_pipeline.models.base import Family
from resample_pipeline.models.grids import Candidate
from resample_pipeline.models.model import Model
from resample_pipeline.models.regression import Regression
from resample_pipeline.results import DataSummary
from resample_pipeline.runner.planning.memory import Footprint
from resample_pipeline.schemes.base import Scheme, SplitScheme
from resample_pipeline.schemes.loocv import LeaveOneOut


@dataclass(eq=False)
class Job:
    config: Config
    plan: Plan  # as it was asked for
    table: Table
    roles: Roles
    data: Dataset  # less any test set
    with_test: tuple[Dataset, Ints] | None  # all the rows, and which of them are the test set
    dropped: int
    notes: list[str]
    family: Family | None = None  # with the user's own code loaded, which `config` only names
    metrics: list[Metric] = field(default_factory=list)
    statistics: dict[str, Expression | Callable[..., Any]] = field(default_factory=dict)
    at_points: dict[str, dict[str, Any]] = field(default_factory=dict)
    runs_own_code: bool = False

    @property
    def varied(self) -> dict[str, str]:
        return self.plan.varied

    @cached_property
    def at(self) -> dict[str, Columns]:
        return {name: at_columns(candidate, f"at.{name}", self.data) for name, candidate in self.at_points.items()}

    @property
    def scheme(self) -> Scheme:
        return self.config.resampling

    @property
    def seed(self) -> int:
        return self.config.seeds[0]

    @cached_property
    def dependence(self) -> Dependence:
        return self.scheme.dependence(self.data)

    @property
    def leaves_one_row_out(self) -> bool:
        return isinstance(self.scheme, LeaveOneOut) and self.dependence.count == len(self.data)

    @property
    def drawing(self) -> Scheme | None:
        """The scheme that gives standard errors, if any does."""
        scheme = self.config.uncertainty if isinstance(self.scheme, SplitScheme) else self.scheme
        return scheme if isinstance(scheme, Scheme) else None

    def model_of(self, data: Dataset, *, leave_one_out: bool = False, family: Family | None = None) -> Model:
        family = family or self.family
        assert family, "only a job with a target has a model"
        return Model(family, data, self.seed, fast=self.config.execution.fast, leave_one_out=leave_one_out)

    @cached_property
    def model(self) -> Model:
        return self.model_of(self.data, leave_one_out=self.leaves_one_row_out)

    @cached_property
    def strict_model(self) -> Model:
        """The model without the exception that leave-one-row-out makes for scales and knots."""
        return self.model_of(self.data) if self.leaves_one_row_out else self.model

    @property
    def candidates(self) -> list[Candidate]:
        """The grid. With no model, it has one empty point."""
        return self.model.candidates if self.family else [{}]

    @cached_property
    def footprint(self) -> Footprint:
        rows, family = len(self.data), self.family
        columns = len(self.model.features.names) if family else 0
        if not isinstance(family, Regression):
            return Footprint.of(rows, columns, min(rows, columns))
        widest = min(
            max(family.size(self.model.features, family.params | candidate) for candidate in self.candidates), rows
        )
        outputs, dependence = max(len(self.data.classes) - 1, 1), (self.drawing or self.scheme).dependence(self.data)
        has_hessians = self.drawing and (dependence.unit != "row" or outputs > 1)
        return Footprint.of(rows, max(widest, columns), widest * outputs, dependence.count if has_hessians else 0)

    def release(self) -> None:
        """Frees the design matrices, which a sweep could not hold for every job."""
        for name in ("model", "strict_model"):
            vars(self).pop(name, None)

    @property
    def label(self) -> str:
        """What sets the job apart in its sweep, or else its model and scheme."""
        if not self.varied:
            return ", ".join(filter(None, [self.family.name if self.family else "", self.scheme.describe(self.data)]))
        is_bare = {"data", "model", "resampling", "experiment", "job"}
        return " ".join(
            words if key in is_bare else f"{key.rpartition('.')[2]}={words}" for key, words in self.varied.items()
        )

    def objects(self) -> dict[str, Any]:
        """The sections that may hold the user's own objects, as they are now."""
        if not self.runs_own_code:
            return {}
        return {name: deepcopy(getattr(self.config, name)) for name in ("model", "resampling", "metrics", "statistics")}

    def summary(self) -> DataSummary:
        data = self.data
        positive = data.classes[data.positive] if data.classes else None
        name = self.config.data.name or self.table.name
        rows = len(whole := self.with_test[0] if self.with_test else data)
        return DataSummary(
            rows=rows,
            dropped=self.dropped,
            sha256=self.table.sha256,
            name=name,
            target=data.target_name or None,
            classes=data.classes,
            positive=positive,
            groups=None if whole.groups is None else int(whole.groups.max()) + 1,
            copies=len(data) - self.dependence.count if self.dependence.of_copies else 0,
            filled=sum(whole.missing_counts().values()),
        )

    def saved_config(self) -> dict[str, Any]:
        """The config as plain data, with the data's hash. Addresses stay out, as they may hold credentials."""
        tree = self.config.model_dump(mode="json")
        tree["data"]["sha256"], tree["tracking"]["uri"], tree["execution"]["address"] = (self.table.sha256, None, None)
        if self.config.study.datasets and "length" in tree["resampling"]:  # each data set chooses its own
            tree["resampling"]["length"] = dict(self.plan.config.resampling)["length"]
        return tree

    def identity(self) -> dict[str, Any]:
        """All that decides the job's result and its record: the content of its data, and not where they are."""
        tree = self.saved_config()
        tree["data"]["path"] = tree["assessment"]["path"] = None
        blends_its_grid = self.config.ensemble.method != "none" and not self.varied
        return tree | {"execution": self.config.execution.fast, "ensemble": [tree["ensemble"], blends_its_grid]}

    def pairing(self) -> str:
        """Equal for jobs that score the same rows in the same splits, by the same metric."""
        config, data = self.config, self.data
        test = config.assessment if config.assessment.method == "test" else None
        seeds = config.seeds if test or config.resampling.is_random(data) else len(config.seeds)
        facts = (self.table.sha256, data.target_name, data.classes, data.roles, config.data.weights, config.resampling)
        facts += ("copies",) * self.dependence.of_copies  # type: ignore[assignment]
        rows = data.positions if len(data) < len(self.table) else np.empty(0)
        return hashlib.sha256(repr((facts, seeds, test, self.metrics[0].name)).encode() + rows.tobytes()).hexdigest()[
            :16
        ]
