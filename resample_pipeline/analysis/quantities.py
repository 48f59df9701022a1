"""Everything that gets a standard error at one candidate: coefficients, `at` points, then statistics."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
import pandas as pd

from resample_pipeline.analysis.scales import Scale
from resample_pipeline.analysis.statistics import FITTED, SUMMARIES, Sample, Summariser, has_jackknife, outer_functions
from resample_pipeline.arrays import Floats, Mask, snapped
from resample_pipeline.data.expressions import COMPARISONS, Call, Expression, Node, Variable
from resample_pipeline.schemes.drawing import Draws

Statistic = Expression | Callable[[pd.DataFrame], float]
Kind = Literal["coefficient", "prediction", "statistic"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Range = tuple[float, float]
ANY, POSITIVE, SHARE = (-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0)
JUMPS = {"Mod", *COMPARISONS}
RANGES = {
    "cor": (-1.0, 1.0),
    **dict.fromkeys(["expit", *COMPARISONS], SHARE),
    **dict.fromkeys(["var", "sd", "exp", "sqrt", "abs"], POSITIVE),
}


def find_term(name: str, terms: list[str]) -> int | None:
    """A term's place: by its exact name, or else whatever its case and spaces."""
    if name in terms:
        return terms.index(name)
    loose = ["".join(term.casefold().split()) for term in [name, *terms]]
    return loose.index(loose[0], 1) - 1 if loose.count(loose[0]) == 2 else None


@dataclass(frozen=True, eq=False)
class Quantities:
    rows: Sample
    terms: list[str]
    at: list[str]
    statistics: dict[str, Statistic]
    prediction_range: Range

    @property
    def names(self) -> list[str]:
        return [*self.terms, *self.at, *self.statistics]

    @property
    def kinds(self) -> list[Kind]:
        return [kind for kind, names in zip(KINDS, (self.terms, self.at, self.statistics), strict=True) for _ in names]

    @cached_property
    def scales(self) -> list[Scale]:
        """`evaluate` gives each quantity's inner value. A coefficient's or a function's is opaque, like text."""
        points = [Scale(Call("at", (name,))) for name in self.at]
        statistics = [Scale.of(s.root) if isinstance(s, Expression) else Scale("") for s in self.statistics.values()]
        return [Scale("")] * len(self.terms) + points + statistics

    def reported(self, values: Floats) -> Floats:
        """Values (..., quantities) from `evaluate`, on the scale that the user wrote."""
        values = values.copy() if self.statistics else values
        for k in range(-len(self.statistics), 0):
            values[..., k] = self.scales[k](values[..., k])
        return values

    @cached_property
    def nulls(self) -> Floats:
        """What each p-value tests against, on the scale of `evaluate`: 0, but for a ratio of like things, 1."""
        return np.array([scale.null(is_ratio=self._is_ratio(scale.inner)) for scale in self.scales])

    def reported_nulls(self) -> Floats:
        return snapped(self.reported(self.nulls), np.abs([scale.shift for scale in self.scales]))

    def _is_ratio(self, node: Node) -> bool:
        """Of two predictions, or of two quantities that cannot be negative."""
        match node:
            case Call("Div", (Call() as top, Call() as bottom)):
                return top.function == bottom.function == "at" or min(self._range(top)[0], self._range(bottom)[0]) >= 0
        return False

    def place(self, call: Call) -> int | None:
        name = str(call.arguments[0])
        return len(self.terms) + self.at.index(name) if call.function == "at" else find_term(name, self.terms)

    def evaluate(self, fitted: Floats, draws: Draws, removed: Floats | None = None) -> Floats:
        """Appends the expressions to `fitted` (draws, 1, terms and points). A user's function is left as NaN.

        With `removed`, the middle axis is of units: each value with that much of one unit taken out.
        """
        if not self.statistics:
            return fitted

        def read(call: Call) -> Floats:
            place = self.place(call)
            return np.full((1, 1), np.nan) if place is None else fitted[..., place]

        summarise = Summariser(self.rows, draws, read, removed)
        values = np.full((len(fitted), fitted.shape[2] + len(self.statistics), fitted.shape[1]), np.nan).mT
        values[..., : fitted.shape[2]] = fitted
        for k, statistic in enumerate(self.statistics.values(), fitted.shape[2]):
            if isinstance(statistic, Expression) and (removed is None or has_jackknife(statistic)):
                value = summarise(statistic, self.scales[k].inner)
                values[..., k] = np.where(np.isfinite(value), value, np.nan)
        return values

    @cached_property
    def reads_rows(self) -> Mask:
        """Which quantities sum up columns, and so have no classical standard error."""
        statistics = [not isinstance(s, Expression) or bool(s.calls(*SUMMARIES)) for s in self.statistics.values()]
        return np.array([False] * (len(self.terms) + len(self.at)) + statistics, dtype=bool)

    def reading(self, fitted: Mask) -> Mask:
        """Extends a mask of terms and points to the statistics that read any of them."""
        calls = [s.calls(*FITTED) if isinstance(s, Expression) else [] for s in self.statistics.values()]
        statistics = [any(fitted[k] for k in map(self.place, named) if k is not None) for named in calls]
        return np.array([*fitted, *statistics], dtype=bool)

    @cached_property
    def made_of_coefficients(self) -> Mask:
        """The terms, and the statistics of the fit: the difference of two points may be a coefficient too."""
        made = self.reading(np.ones(len(self.terms) + len(self.at), dtype=bool))
        return made & np.not_equal(self.kinds, "prediction")

    @cached_property
    def made_of_predictions(self) -> Mask:
        return self.reading(np.equal(self.kinds, "prediction")[: len(self.terms) + len(self.at)]) & ~self.reads_rows

    @cached_property
    def width(self) -> int:
        """The numbers that a draw holds while its statistics are evaluated."""
        expressions = [statistic for statistic in self.statistics.values() if isinstance(statistic, Expression)]
        return 1 if all(map(has_jackknife, expressions)) else self.rows.dependence.rows

    @cached_property
    def ranges(self) -> list[Range]:
        """On the scale of `evaluate`."""
        return [ANY if scale.is_log else self._range(scale.inner) for scale in self.scales]

    @cached_property
    def smooth(self) -> dict[int, Range]:
        """By place, for the quantities with no jump: the limits at which their variance vanishes, as abs's does not."""
        functions = (outer_functions(scale.inner) for scale in self.scales)
        return {k: ANY if "abs" in used else self.ranges[k] for k, used in enumerate(functions) if not used & JUMPS}

    def _range(self, node: Node) -> Range:
        match node:
            case float():
                return node, node
            case Variable(name) if isinstance(column := self.rows.data.columns[name], np.ndarray):
                return SHARE if np.isin(column, SHARE).all() else POSITIVE if column.min() >= 0 else ANY
            case Call("at"):
                return self.prediction_range
            case Call("mean" | "median" | "quantile" | "min" | "max", (argument, *_)):
                return self._range(argument)
            case Call("sum", (argument,)) if self._range(argument)[0] >= 0:
                return POSITIVE
            case Call("Add" | "Sub" | "Mult" | "Div" as function, (left, right)):
                (low, high), other = self._range(left), self._range(right)
                if function in ("Mult", "Div"):
                    return POSITIVE if min(low, other[0]) >= 0 else ANY
                return (low + other[0], high + other[1]) if function == "Add" else (low - other[1], high - other[0])
            case Call(function):
                return RANGES.get(function, ANY)
        return ANY
