"""The result of one job or a sweep, with the comparison of its members."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Self

import pandas as pd

from resample_pipeline.results.held_out import Assessment
from resample_pipeline.results.run import Run
from resample_pipeline.results.values import Json, Number, Params, flat_row, plain
from resample_pipeline.saving import saved_tree

FORMAT = 1


@dataclass(frozen=True)
class Weight:
    """A member of an ensemble, with the line that calibrates its predictions or their log odds."""

    member: str
    weight: float
    params: Params
    intercept: float
    slope: float


@dataclass(frozen=True)
class Member:
    """A job in a comparison: its label (`member`), and its assessed `value`.

    difference, ci_low, ci_high: its difference from the best member, with the paired interval of that difference.
    chosen: its share of the evidence, from its odds of beating the best member on other rows.
    """

    member: str
    value: Number
    difference: Number = None
    ci_low: Number = None
    ci_high: Number = None
    chosen: Number = None


@dataclass(frozen=True)
class Best:
    """The label (`member`) and `run_id` of the best job. Its `value` and interval allow for that choice."""

    member: str
    run_id: str | None
    value: Number
    ci_low: Number
    ci_high: Number
    assessments: list[Assessment] = field(default_factory=list)  # by every metric; the first repeats the above


@dataclass(frozen=True)
class Result:
    """One job or a sweep of them."""

    runs: list[Run]
    run_id: str | None = None
    comparison: list[Member] = field(default_factory=list)
    best: Best | None = None
    ensemble: list[Weight] = field(default_factory=list)
    folder: Path | None = field(default=None, compare=False)

    @property
    def config(self) -> dict[str, Json]:
        """The one config that runs all the jobs again."""
        return saved_tree([run.config for run in self.runs], [run.varied for run in self.runs])

    @property
    def uses_ensemble(self) -> bool:
        """Whether an ensemble is handed on. Not if it has no value, or is surely over 1% worse than its best member."""
        if not self.ensemble or self.comparison[-1].value is None:
            return False
        blend, is_score = self.comparison[-1], any(run.greater_is_better for run in self.runs)
        least_worsening = -(blend.ci_high or 0) if is_score else blend.ci_low or 0
        return least_worsening <= 0.01 * abs(blend.value or 0)

    def with_runs(self, runs: list[Run]) -> Self:
        """The same jobs, now with run ids and folders."""
        ids = {run.label: run.run_id for run in runs}
        best = self.best and replace(self.best, run_id=ids.get(self.best.member))
        whole = runs[0] if len(runs) == 1 else self
        return replace(self, runs=runs, best=best, run_id=whole.run_id, folder=whole.folder)

    def stored(self, *, run_id: str, folder: Path) -> Self:
        """With a run id and a folder, which a single job shares."""
        runs = self.runs if len(self.runs) > 1 else [replace(self.runs[0], run_id=run_id, folder=folder)]
        return replace(self, runs=runs, run_id=run_id, folder=folder)

    @property
    def curve(self) -> pd.DataFrame:
        return self.frame("curve")

    @property
    def estimates(self) -> pd.DataFrame:
        return self.frame("estimates")

    def frame(self, table: str) -> pd.DataFrame:
        """One of a `Run`'s lists, such as fits, with the job's label and a column for each hyperparameter."""
        rows = [
            {"job": run.label} | flat_row(values.pop("params", {}), values, ["job"])
            for run in self.runs
            for values in plain(getattr(run, table))
        ]
        keys = dict.fromkeys(key for values in rows for key in values)
        named = next((fields(row) for run in self.runs for row in getattr(run, table)), ())
        last = [part.name for part in named if part.name != "params"]
        return pd.DataFrame(rows, columns=[*(key for key in keys if key not in last), *last])

    def to_dict(self) -> dict[str, Json]:
        """Strict JSON: what `--json` prints."""
        return {"format": FORMAT, **plain(self)}
