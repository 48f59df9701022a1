"""A job, as planning leaves it: nothing remains to be decided."""

import hashlib
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from resample_pipeline.config.compose import Plan
from resample_pipeline.config.schema import Config
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.grids import Candidate
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.runner.draws.inference import Inference
from resample_pipeline.runner.memory import Footprint
from resample_pipeline.runner.problem import Problem
from resample_pipeline.runner.procedure import Procedure
from resample_pipeline.usercode import is_users


@dataclass(frozen=True, eq=False)
class Job:
    plan: Plan  # as it was asked for
    config: Config  # with every default filled in
    problem: Problem
    procedure: Procedure | None  # none without a target
    validation: Validation | None  # none unless the scheme holds rows out
    inference: Inference
    footprint: Footprint
    notes: list[str]
    lacking: dict[str, ResampleError]  # why it goes without some of its sweep's points and statistics, by their keys

    @property
    def varied(self) -> dict[str, str]:
        return self.plan.varied

    @property
    def label(self) -> str:
        """What sets the job apart in its sweep, or else its model and scheme."""
        if not self.varied:
            scheme = self.config.resampling.describe(self.problem.data)
            return f"{self.procedure.family.name}, {scheme}" if self.procedure else scheme
        bare = {"data", "model", "resampling", "experiment", "job"}
        return " ".join(
            words if key in bare else f"{key.rpartition('.')[2]}={words}" for key, words in self.varied.items()
        )

    @property
    def candidates(self) -> dict[int, Candidate]:
        """By place in the grid. With no model, there is one that sets nothing."""
        return dict(enumerate(self.procedure.candidates if self.procedure else [{}]))

    def objects(self) -> dict[str, object]:
        """The sections that may hold the user's own objects, as they are now."""
        sections = ("model", "resampling", "metrics", "statistics") if self.runs_user_code else ()
        return {name: deepcopy(getattr(self.config, name)) for name in sections}

    @property
    def runs_user_code(self) -> bool:
        """If so, its config does not settle its results."""
        config = self.plan.config
        named = [*(config.metrics or []), *config.statistics.values()]
        return any(map(is_users, named)) or any(
            part.holds_user_code() for part in (config.model, config.resampling) if part
        )

    def release(self) -> None:
        """Frees the design matrices, which a sweep could not hold for every job."""
        for plan in (self.inference, self.validation):
            if plan and plan.model:
                plan.model.release()

    def saved_config(self) -> dict[str, JsonValue]:
        """The config as plain data, with the data's hash. Addresses stay out, as they may hold credentials."""
        tree = self.config.model_dump(mode="json")
        tree["data"]["sha256"] = self.problem.table.sha256
        tree["tracking"]["uri"] = tree["execution"]["address"] = None
        if self.config.study.datasets and "length" in tree["resampling"]:  # each data set chooses its own
            tree["resampling"]["length"] = dict(self.plan.config.resampling)["length"]
        return tree

    def identity(self) -> dict[str, JsonValue]:
        """All that decides the job's result and its record: the content of its data, and not where they are."""
        tree = self.saved_config()
        for section in (tree["data"], tree["assessment"]):
            assert isinstance(section, dict)
            section["path"] = None
        blends_its_grid = self.config.ensemble.method != "none" and not self.varied
        return tree | {"execution": self.config.execution.fast, "ensemble": [tree["ensemble"], blends_its_grid]}

    def pairing(self) -> str | None:
        """Equal for jobs that score the same rows in the same splits, by the same metric.

        Stored runs are paired by it too, so a fact that only some jobs have must leave the others' text as it is.
        """
        if not self.validation:
            return None
        config, data, table = self.config, self.problem.data, self.problem.table
        test = config.assessment if config.assessment.method == "test" else None
        seeds = config.seeds if test or config.resampling.is_random(data) else len(config.seeds)
        facts = (table.sha256, data.target_name, data.classes, data.roles, config.data.weights, config.resampling)
        copies = ("copies",) if self.problem.copies else ()
        costs = [config.decision.costs] if config.decision.costs else []
        is_one_sided = any(metric.needs_positive for metric in self.validation.metrics)
        extras = (*copies, *costs, *self._forecasting(), *(data.positives if is_one_sided else []))
        text = repr(((*facts, *extras), seeds, test, self.validation.procedure.metric.name))
        rows = data.positions if len(data) < len(table) else np.empty(0)
        return hashlib.sha256(text.encode() + rows.tobytes()).hexdigest()[:16]

    def _forecasting(self) -> list[object]:
        """What else sets a forecast's splits and scores apart."""
        assert self.validation
        data, scheme, season = self.problem.data, self.validation.scheme, self.config.data.season
        counts_steps = data.series and data.series.lags_target and scheme.margins().horizon != 1
        is_scaled = season and self.validation.procedure.metric.needs_series
        return [*(["by series"] if counts_steps and scheme.forecasts(data) else []), *([season] if is_scaled else [])]
