"""A search: hyperparameters drawn from the seed alone, before any row is seen, so that selection can be assessed."""

import math
import re
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field

from resample_pipeline.models.grids import MOST_CANDIDATES, Candidate, as_values, spelled_out
from resample_pipeline.schemes.base import Purpose, stream
from resample_pipeline.usercode import Code

DEFAULT_TRIALS, DIGITS = 20, 3
POINTS_A_TRIAL = 16  # enough to find distinct trials in a space of few values
CALL = re.compile(r"\s*(\w+)\(([^()]*)\)\s*")
FORMS = "uniform(0, 1), loguniform(0.01, 10), randint(4, 64) or a list"


class Distribution(NamedTuple):
    kind: str
    low: float
    high: float  # which randint never reaches, as in SciPy

    @classmethod
    def parse(cls, text: str) -> "Distribution":
        call = CALL.fullmatch(text)
        try:
            if not call or call[1] not in ("uniform", "loguniform", "randint"):
                raise ValueError
            low, high = map(float, call[2].split(","))
        except ValueError:
            raise ValueError(f'"{text}" should look like {FORMS}.') from None
        if not (low < high and math.isfinite(high - low)):
            raise ValueError(f'"{text}" needs two finite ends, the lower one first.')
        if call[1] == "loguniform" and low <= 0:
            raise ValueError(f'"{text}" needs ends above 0. Raise the lower one, or use uniform.')
        if call[1] == "randint" and not (low.is_integer() and high.is_integer()):
            raise ValueError(f'"{text}" needs whole numbers. For others, use uniform.')
        return cls(call[1], low, high)

    def quantile(self, share: float) -> float:
        """Rounded, so that a value can be typed as it is shown."""
        low, high = self.low, self.high
        if self.kind == "randint":
            return math.floor(low + share * (high - low))
        if self.kind == "uniform":
            value, scale = low + share * (high - low), (high - low) / 2
        else:
            value = low ** (1 - share) * high**share
            scale = min(value, high - low)
        return min(max(round(value, DIGITS - 1 - math.floor(math.log10(scale))), low), high)


def as_dimension(given: object) -> str | list[object]:
    """A distribution in words, or the values to choose among."""
    if hasattr(given, "dist") and hasattr(given, "support"):  # one of SciPy's
        low, high = given.support()
        given = f"{given.dist.name}({low}, {high + (given.dist.name == 'randint')})"
    given = spelled_out(given)
    if isinstance(given, str) and "(" in given:
        Distribution.parse(given)
        return given
    return as_values(given)


Dimension = Annotated[str | list[Code], BeforeValidator(as_dimension)]
TrialCount = Annotated[int, Field(ge=1, le=MOST_CANDIDATES)]


def landmarks(dimension: Dimension) -> list[object]:
    """The values by which a dimension is checked: all of a list's, or a distribution's two ends."""
    if isinstance(dimension, list):
        return dimension
    kind, low, high = Distribution.parse(dimension)
    return [int(low), int(high) - 1] if kind == "randint" else [low, high]


def draw_trials(space: dict[str, Dimension], count: int, seed: int) -> list[Candidate]:
    """The first `count` distinct points of a scrambled Sobol sequence, which covers a space more evenly than chance.

    So more trials only add to the earlier ones. The order of the keys changes nothing.
    """
    from scipy.stats import qmc

    sequence = qmc.Sobol(len(space), seed=stream(seed, Purpose.SEARCH))
    trials: dict[str, Candidate] = {}
    for point in sequence.random_base2(math.ceil(math.log2(count * POINTS_A_TRIAL))).tolist():
        shares = dict(zip(sorted(space), point, strict=True))
        trial = {key: _value(dimension, shares[key]) for key, dimension in space.items()}
        trials.setdefault(repr(trial), trial)
        if len(trials) == count:
            break
    return list(trials.values())


def _value(dimension: Dimension, share: float) -> object:
    if isinstance(dimension, list):
        return dimension[int(share * len(dimension))]
    return Distribution.parse(dimension).quantile(share)
