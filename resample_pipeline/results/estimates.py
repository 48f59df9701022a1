"""What a job's fits and draws say."""

from dataclasses import dataclass
from typing import Literal, get_args

from resample_pipeline.results.values import Number, Params

Kind = Literal["statistic", "effect", "prediction", "coefficient", "ratio"]
KINDS: tuple[Kind, ...] = get_args(Kind)  # in the order of their interest to the user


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
class TermStudy:
    params: Params
    term: str
    truth: Number
    true_se: Number
    se_mean: Number
    coverage: Number
    width: Number
