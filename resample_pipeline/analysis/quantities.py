"""Everything that gets a standard error at one candidate: coefficients, `at` points, then statistics."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from resample_pipeline.analysis.log_scale import Exponential
from resample_pipeline.analysis.statistics import SUMMARIES, Sample, Summariser, has_jackknife
from resample_pipeline.arrays import Floats, Mask
from resample_pipeline.data.expressions import COMPARISONS, Call, Expression, Node, Variable
from resample_pipeline.schemes.drawing import Draws

Statistic = Expression | Callable[[pd.DataFrame], float]
Range = tuple[float, float]
ANY, POSITIVE, SHARE = (-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0)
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
    def kinds(self) -> list[Any]:
        return ["coefficient"] * len(self.terms) + ["prediction"] * len(self.at) + ["statistic"] * len(self.statistics)

    @cached_property
    def exponentials(self) -> dict[int, Exponential]:
        """By place. `evaluate` gives these statistics' exponents."""
        expressions = {
            k: s for k, s in enumerate(self.statistics.values(), self._first_statistic) if isinstance(s, Expression)
        }
        return {k: form for k, expression in expressions.items() if (form := Exponential.of(expression.root))}

    @property
    def _first_statistic(self) -> int:
        return len(self.terms) + len(self.at)

    def reported(self, values: Floats) -> Floats:
        """Values (..., quantities) from `evaluate`, on the scale that the user wrote."""
        values = values.copy() if self.exponentials else values
        for k, exponential in self.exponentials.items():
            values[..., k] = exponential(values[..., k])
        return values

    def nulls(self) -> Floats:
        """What each p-value tests against, on the scale of `evaluate`: 0, but for a ratio of like things, 1."""
        nulls = np.zeros(len(self.names))
        for k, statistic in enumerate(self.statistics.values(), self._first_statistic):
            if k in self.exponentials:
                nulls[k] = self.exponentials[k].null_exponent
            elif isinstance(statistic, Expression) and self._is_ratio(statistic.root):
                nulls[k] = 1
        return nulls

    def _is_ratio(self, node: Node) -> bool:
        """Of two predictions, or of two quantities that cannot be negative."""
        match node:
            case Call("Div", (Call() as top, Call() as bottom)):
                return top.function == bottom.function == "at" or min(self._range(top)[0], self._range(bottom)[0]) >= 0
        return False

    def place(self, call: Call) -> int | None:
        name = str(call.arguments[0])
        return len(self.terms) + self.at.index(name) if call.function == "at" else find_term(name, self.terms)

    def evaluate(self, fitted: Floats, draws: Draws, removed: Any = None) -> Floats:
        """Appends the expressions to `fitted` (draws, 1, terms and points). A user's function is left as NaN.

        With `removed`, the middle axis is of units: each value with that much of one unit taken out.
        """
        if not self.statistics:
            return fitted

        def read(call: Call) -> Any:
            place = self.place(call)
            return np.full((1, 1), np.nan) if place is None else fitted[..., place]

        summarise = Summariser(self.rows, draws, read, removed)
        values = np.full((len(fitted), fitted.shape[2] + len(self.statistics), fitted.shape[1]), np.nan).mT
        values[..., : fitted.shape[2]] = fitted
        for k, statistic in enumerate(self.statistics.values(), fitted.shape[2]):
            if isinstance(statistic, Expression) and (removed is None or has_jackknife(statistic)):
                value = summarise(statistic, self.exponentials[k].exponent if k in self.exponentials else None)
                values[..., k] = np.where(np.isfinite(value), value, np.nan)
        return values

    @cached_property
    def reads_rows(self) -> Mask:
        """Which quantities sum up columns, and so have no classical standard error."""
        own = [not isinstance(s, Expression) or bool(s.calls(*SUMMARIES)) for s in self.statistics.values()]
        return np.array([False] * (len(self.terms) + len(self.at)) + own, dtype=bool)

    @cached_property
    def width(self) -> int:
        """The numbers that a draw holds while its statistics are evaluated."""
        expressions = [own for own in self.statistics.values() if isinstance(own, Expression) and own.calls(*SUMMARIES)]
        return 1 if all(map(has_jackknife, expressions)) else self.rows.dependence.rows

    def ranges(self) -> list[Range]:
        own = [self._range(s.root) if isinstance(s, Expression) else ANY for s in self.statistics.values()]
        ranges = [ANY] * len(self.terms) + [self.prediction_range] * len(self.at) + own
        return [ANY if k in self.exponentials else limits for k, limits in enumerate(ranges)]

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
            case Call("Add" | "Sub" | "Mult" | "Div" as function, (left, right)):
                (low, high), other = self._range(left), self._range(right)
                if function in ("Mult", "Div"):
                    return POSITIVE if min(low, other[0]) >= 0 else ANY
                return (low + other[0], high + other[1]) if function == "Add" else (low - other[1], high - other[0])
            case Call(function):
                return RANGES.get(function, ANY)
        return ANY
