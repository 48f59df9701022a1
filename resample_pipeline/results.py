"""What a run gives back. The terminal, files, plots and MLflow all render these values."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.saving import saved_tree

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1
Params = dict[str, Any]
Number = float | None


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


@dataclass(frozen=True)
class Splitting:
    """What a comparison must know of a job's splits."""

    unit: str  # what they keep whole: a row, a group or a time
    repeating_seeds: int  # how many seeds give each of them: 1 unless seeds change nothing
    is_exhaustive: bool  # each holds out one unit
    with_replacement: bool  # each trains on a bootstrap draw


@dataclass(frozen=True)
class CurvePoint:
    params: Params
    metric: str
    value: Number
    se: Number
    ci_low: Number
    ci_high: Number
    interval: str | None
    fold_mean: Number
    train: Number
    truth: Number = None
    chosen: Number = None


@dataclass(slots=True)
class Replicate:
    params: Params
    metric: str
    seed: int
    repeat: int
    value: Number


@dataclass(frozen=True)
class Selected:
    params: Params
    rule: str
    by_rule: dict[str, Params]  # what each rule would pick


@dataclass(frozen=True)
class Assessment:
    method: str
    metric: str
    value: Number
    ci_low: Number
    ci_high: Number


@dataclass(frozen=True)
class Fit:
    params: Params
    r2: Number
    sigma: Number


@dataclass(frozen=True)
class Estimate:
    params: Params
    term: str
    kind: Literal["coefficient", "prediction", "statistic"]
    estimate: Number
    se: Number = None
    se_model: Number = None
    bias: Number = None
    ci_low: Number = None
    ci_high: Number = None
    interval: str | None = None
    draws: int | None = None
    p_value: Number = None
    p_model: Number = None
    se_error: Number = None  # the Monte Carlo error of `se`
    truth: Number = None
    null: Number = None  # what the p-values test against, where that is not 0


@dataclass(frozen=True)
class ErrorStudy:
    params: Params
    true_error: Number
    bias2: Number
    variance: Number
    noise: Number
    train: Number
    estimate_mean: Number
    estimate_sd: Number
    coverage: Number
    width: Number


@dataclass(frozen=True)
class TermStudy:
    params: Params
    term: str
    truth: Number
    true_se: Number
    se_mean: Number
    coverage: Number
    width: Number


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
    member: str
    value: Number
    difference: Number = None
    ci_low: Number = None
    ci_high: Number = None
    chosen: Number = None


@dataclass(frozen=True)
class Best:
    member: str
    run_id: str | None
    value: Number
    ci_low: Number
    ci_high: Number


@dataclass(frozen=True, repr=False)
class Run:
    """One job."""

    config: dict[str, Any]
    label: str  # what sets it apart from the other jobs of its sweep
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
    fits: list[Fit] = field(default_factory=list)
    estimates: list[Estimate] = field(default_factory=list)
    study: list[ErrorStudy | TermStudy] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Long tables, such as `predictions` and `draws`. Each is built when asked for, and none is in the JSON.
    tables: Mapping[str, Callable[[], pd.DataFrame]] = field(default_factory=dict, repr=False, compare=False)
    folder: Path | None = field(default=None, repr=False, compare=False)  # where its files already are
    # The sections of its config that hold the user's own objects, which `config` only describes.
    objects: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def __repr__(self) -> str:
        from resample_pipeline.output.words import answer

        return f"<Run {self.label}: {answer(self)}>"

    @property
    def selected_points(self) -> list[CurvePoint]:
        """The selected point's row for each metric."""
        return [point for point in self.curve if self.selected and point.params == self.selected.params]


@dataclass(frozen=True, repr=False)
class Result:
    """One job or a sweep of them."""

    runs: list[Run]
    run_id: str | None = None
    comparison: list[Member] = field(default_factory=list)
    best: Best | None = None
    ensemble: list[Weight] = field(default_factory=list)
    folder: Path | None = field(default=None, compare=False)

    @property
    def config(self) -> dict[str, Any]:
        """The one config that runs all the jobs again."""
        return saved_tree([run.config for run in self.runs], [run.varied for run in self.runs])

    def with_runs(self, runs: list[Run]) -> "Result":
        """The same jobs, now with run ids and folders."""
        ids = {run.label: run.run_id for run in runs}
        best = self.best and replace(self.best, run_id=ids.get(self.best.member))
        own = {"run_id": runs[0].run_id, "folder": runs[0].folder} if len(runs) == 1 else {}
        return replace(self, runs=runs, best=best, **own)  # type: ignore[arg-type]

    def stored(self, **where: Any) -> "Result":
        """With a `run_id` or `folder`, which a single job shares."""
        return replace(self, runs=self.runs if len(self.runs) > 1 else [replace(self.runs[0], **where)], **where)

    @property
    def curve(self) -> pd.DataFrame:
        return self.frame("curve")

    @property
    def estimates(self) -> pd.DataFrame:
        return self.frame("estimates")

    def frame(self, table: str) -> pd.DataFrame:
        """A table of every run, with the job's label and a column for each grid key."""
        rows = [
            {"job": run.label} | flat_row(values.pop("params"), values, ["job"])
            for run in self.runs
            for values in plain(getattr(run, table))
        ]
        keys = dict.fromkeys(key for values in rows for key in values)
        last = next(([part.name for part in fields(row)][1:] for run in self.runs for row in getattr(run, table)), [])
        return pd.DataFrame(rows, columns=[*(key for key in keys if key not in last), *last])

    def plot(self, name: str | None = None) -> "Figure":
        """The picture with one of the names that `plots.show` takes, or else the first that applies."""
        from resample_pipeline.output import plots

        if name is not None and name not in plots.PLOTS:
            raise ResampleError(f'plot: there is no picture "{name}". {suggest(name, plots.PLOTS)}')
        if figure := plots.draw(self, name) if name else plots.leading(self):
            return figure
        others = [own for own in plots.PLOTS if plots.draw(self, own)]
        raise ResampleError(f"plot: these results have nothing for {name or 'a picture'}. {suggest('', others)}")

    def __repr__(self) -> str:
        from resample_pipeline.output.words import headline, warnings

        return "\nWarning: ".join([f"<Results: {headline(self)}>", *warnings(self)])

    def __str__(self) -> str:
        from resample_pipeline.output.words import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from resample_pipeline.output.notebook import as_html

        return as_html(self)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: what `--json` prints."""
        return {"format": FORMAT, **plain(self)}


def plain(value: Any) -> Any:
    """Values as JSON has them. A number that is not finite becomes None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if is_dataclass(value):
        return {part.name: plain(getattr(value, part.name)) for part in fields(value) if part.compare}
    return plain(value.item()) if isinstance(value, np.generic) else value


def flat_row(params: Params, values: dict[str, Any], taken: Iterable[str]) -> dict[str, Any]:
    """A grid point's keys as columns before `values`. One whose name is in use gets `params.` before it."""
    taken = {*taken, *values}
    return {f"params.{key}" if key in taken else key: value for key, value in params.items()} | values


def column_name(params: Params, term: str) -> str:
    """The name of one grid point's column in a wide table, such as `draws` or `predictions`."""
    return f"{term} ({', '.join(f'{key}={value}' for key, value in params.items())})" if params else term


def number(value: Any) -> Number:
    return float(value) if value is not None and math.isfinite(value) else None
