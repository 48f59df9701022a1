"""What a run gives back. The terminal, files, plots and MLflow all render these values."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, SupportsFloat, TypeAlias, get_args

import numpy as np
import pandas as pd

from resample_pipeline.models.grids import crossed, distinct
from resample_pipeline.saving import saved_tree

FORMAT = 1
DIAGNOSTICS = ("importance", "segments", "learning_curve", "horizons")  # among the lists of a Run
Json: TypeAlias = Any  # a saved config or result, or a part of one
Params = dict[str, Json]  # a candidate's hyperparameters
Number = float | None
Kind = Literal["statistic", "effect", "prediction", "coefficient", "ratio"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # in the order of their interest to the user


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


@dataclass(frozen=True)
class Splitting:
    """What a comparison must know of a job's splits."""

    unit: str  # what they keep whole: a row, a group or a time
    repeating_seeds: int  # how many seeds give each of them: 1 unless seeds change nothing
    is_exhaustive: bool  # each holds out one unit
    with_replacement: bool  # each trains on a bootstrap draw
    training_share: float = 1  # of all rows, in the mean split


@dataclass(frozen=True)
class CurvePoint:
    """The held-out `value` of one `metric` for the candidate with `params`: a row of `Results.curve`.

    se, ci_low, ci_high, interval: its standard error, its interval, and that interval's method.
    fold_mean, train, truth: the mean over folds, the value on the training rows, and the true one if simulated.
    chosen: the share of resampled selections that pick this candidate.
    decision_threshold: the chance from which it calls a row positive, if one is set or tuned.
    """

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
    decision_threshold: Number = None


@dataclass(slots=True)
class Replicate:
    params: Params
    metric: str
    seed: int
    repeat: int
    value: Number


@dataclass(frozen=True)
class Selected:
    """The `params` of the candidate that `rule` (min or one_se) picked. `by_rule` has each rule's pick.

    threshold: the chance from which it calls a row positive, if one is set or tuned.
    """

    params: Params
    rule: str
    by_rule: dict[str, Params]
    threshold: Number = None


@dataclass(frozen=True)
class Assessment:
    """The `value` of `metric` to report, with its interval. `method` says how it allows for the selection.

    p_value: the chance of so good a held-out value if the features said nothing of the target, by permutation.
    """

    method: str
    metric: str
    value: Number
    ci_low: Number
    ci_high: Number
    greater_is_better: bool = False
    p_value: Number = None


@dataclass(frozen=True)
class Importance:
    """By how much (`value`) the held-out `metric` worsens when the column `feature` is shuffled."""

    feature: str
    metric: str
    value: Number
    se: Number
    ci_low: Number
    ci_high: Number


@dataclass(frozen=True)
class Segment:
    """The held-out `value` of `metric` on the `rows` that have one `level` of a `column`."""

    column: str
    level: str
    rows: int
    metric: str
    value: Number
    se: Number
    ci_low: Number
    ci_high: Number


@dataclass(frozen=True)
class LearningPoint:
    """The held-out `value` of `metric` for fits to so many `rows`, and its value on such rows (`train`).

    excess, excess_low, excess_high: how much worse it is than with all the training rows, with a paired interval.
    """

    rows: int
    metric: str
    value: Number
    se: Number
    ci_low: Number
    ci_high: Number
    train: Number
    excess: Number
    excess_low: Number
    excess_high: Number


@dataclass(frozen=True)
class Horizon:
    """The selected candidate's held-out `value` of `metric`, `step` steps ahead, and the `naive` forecast's."""

    step: int
    metric: str
    value: Number
    se: Number
    ci_low: Number
    ci_high: Number
    naive: Number


@dataclass(frozen=True)
class Benchmark:
    """The seasonal naive forecast's `value`, on the rows that the model is assessed on."""

    metric: str
    value: Number
    season: int | None  # None if the series differ in it


@dataclass(frozen=True)
class Fit:
    """A regression on all rows: its R², and the standard deviation `sigma` of its noise.

    r2_within: the share explained of what absorbed effects leave. `r2` counts those effects as part of the model.
    group_sd, icc: of a mixed model, the standard deviation of the groups' intercepts, and their share of the variance.
    log_likelihood: of a model of classes or counts, on unweighted rows.
    """

    params: Params
    r2: Number
    sigma: Number
    r2_within: Number = None
    group_sd: Number = None
    icc: Number = None
    log_likelihood: Number = None


@dataclass(frozen=True)
class Estimate:
    """A coefficient, effect or other quantity of the candidate with `params`: a row of `Results.estimates`.

    term, estimate, truth: its name, its value on all rows, and its true value if the data are simulated.
    se, bias, ci_low, ci_high, p_value: from the usable `draws`, by the method named in `interval`.
    se_model, p_model: the classical ones, by the model's own formula.
    se_error, null: the Monte Carlo error of `se`, and what the p-values test against where that is not 0.
    observed: under a permutation test, the data's own value of the test statistic whose `draws` give `p_value`.
    """

    params: Params
    term: str
    kind: Kind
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
    se_error: Number = None
    truth: Number = None
    null: Number = None
    observed: Number = None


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
        """Whether the model to hand on is an ensemble. Not if it is surely over 1% worse than its best member."""
        if not self.ensemble:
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


def plain(value: object) -> Json:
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


def flat_row(params: Params, values: dict[str, Json], taken: Iterable[str]) -> dict[str, Json]:
    """A candidate's hyperparameters as columns before `values`. One whose name is in use gets `params.` before it."""
    taken = {*taken, *values}
    return {f"params.{key}" if key in taken else key: value for key, value in params.items()} | values


def column_name(params: Params, term: str) -> str:
    """The name of one candidate's column in a wide table, such as `draws` or `predictions`."""
    return f"{term} ({', '.join(f'{key}={value}' for key, value in params.items())})" if params else term


def number(value: SupportsFloat | None) -> Number:
    return float(value) if value is not None and math.isfinite(value) else None
