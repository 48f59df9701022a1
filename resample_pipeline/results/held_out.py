"""What a job's held-out rows say: its curve, its assessment and its diagnostics."""

from dataclasses import dataclass

from resample_pipeline.results.values import Number, Params


@dataclass(frozen=True)
class Splitting:
    """What a comparison must know of a job's splits."""

    unit: str  # what they keep whole: a row, a group or a time
    repeating_seeds: int  # how many seeds give each of them: 1 unless seeds change nothing
    is_exhaustive: bool  # each holds out one unit
    with_replacement: bool  # each trains on a bootstrap draw
    training_share: float = 1  # of all rows, in the mean split
    overlap: float = 1  # the factor on a variance, where forecasts from several origins share their errors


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
