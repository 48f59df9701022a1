"""Everything that gets a standard error at one candidate: coefficients, effects, `at` points, ratios, statistics."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from resample_pipeline.analysis.scales import Scale
from resample_pipeline.analysis.statistics import FITTED, SUMMARIES, Sample, Summariser, has_jackknife, outer_functions
from resample_pipeline.arrays import Floats, Mask, snapped
from resample_pipeline.data.expressions import COMPARISONS, JUMPS, LOGIC, Call, Expression, Node, Variable
from resample_pipeline.results import Kind
from resample_pipeline.schemes.drawing import Draws

Statistic = Expression | Callable[[pd.DataFrame], float]
Range = tuple[float, float]
ANY, POSITIVE, SHARE = (-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0)
RANGES = {
    "cor": (-1.0, 1.0),
    **dict.fromkeys(["expit", *COMPARISONS, *LOGIC], SHARE),
    **dict.fromkeys(["var", "sd", "exp", "sqrt", "abs"], POSITIVE),
}


def find_term(name: str, terms: list[str]) -> int | None:
    """A term's place: by its exact name, or else whatever its case, its spaces and its way of writing a power."""
    if name in terms:
        return terms.index(name)
    loose = ["".join(term.casefold().replace("**", "^").split()) for term in [name, *terms]]
    return loose.index(loose[0], 1) - 1 if loose.count(loose[0]) == 2 else None


@dataclass(frozen=True, eq=False)
class Quantities:
    sample: Sample
    terms: list[str]
    effects: list[str]  # their terms
    at: list[str]
    named: dict[str, Statistic]  # the user's statistics
    prediction_range: Range
    has_ratios: bool = False  # whether each slope's exponential is reported too

    @cached_property
    def statistics(self) -> dict[str, Statistic]:
        """All that is computed from the fit's own values or from the rows."""
        slopes = [term for term in self.terms if self.has_ratios and not term.endswith("Intercept")]
        ratios = {f"exp({term})": Expression("effects", term, Call("exp", (Call("coef", (term,)),))) for term in slopes}
        return {name: ratio for name, ratio in ratios.items() if name not in self.named} | self.named

    @property
    def fitted_count(self) -> int:
        return len(self.terms) + len(self.effects) + len(self.at)

    @property
    def names(self) -> list[str]:
        return [*self.terms, *(f"effect({term})" for term in self.effects), *self.at, *self.statistics]

    @property
    def kinds(self) -> list[Kind]:
        fitted: dict[Kind, list[str]] = {"coefficient": self.terms, "effect": self.effects, "prediction": self.at}
        kinds = [kind for kind, names in fitted.items() for _ in names]
        return kinds + ["statistic" if name in self.named else "ratio" for name in self.statistics]

    @cached_property
    def scales(self) -> list[Scale]:
        """`evaluate` gives each quantity's inner value. A coefficient's or a function's is opaque, like text."""
        points = [Scale(Call("at", (name,))) for name in self.at]
        statistics = [Scale.of(s.root) if isinstance(s, Expression) else Scale("") for s in self.statistics.values()]
        return [Scale("")] * (len(self.terms) + len(self.effects)) + points + statistics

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
        """Among the fitted values. None where this candidate lacks the term."""
        start = 0
        for function, names in {"coef": self.terms, "effect": self.effects, "at": self.at}.items():
            if function == call.function and (place := find_term(str(call.arguments[0]), names)) is not None:
                return start + place
            start += len(names)
        return None

    def evaluate(self, fitted: Floats, draws: Draws, removed: Floats | None = None) -> Floats:
        """Appends the expressions to `fitted` (draws, 1, fitted values). A user's function is left as NaN.

        With `removed`, the middle axis is of units: each value with that much of one unit taken out.
        """
        if not self.statistics:
            return fitted

        def read(call: Call) -> Floats:
            place = self.place(call)
            return np.full((1, 1), np.nan) if place is None else fitted[..., place]

        summarise = Summariser(self.sample, draws, read, removed)
        values = np.full((len(fitted), fitted.shape[2] + len(self.statistics), fitted.shape[1]), np.nan).mT
        values[..., : fitted.shape[2]] = fitted
        for k, statistic in enumerate(self.statistics.values(), fitted.shape[2]):
            if isinstance(statistic, Expression) and (removed is None or has_jackknife(statistic)):
                value = summarise(statistic, self.scales[k].inner)
                values[..., k] = np.where(np.isfinite(value), value, np.nan)
        return values

    def of_rows(self, draws: Draws) -> Floats:
        """(draws, statistics), where there is no fit."""
        return self.evaluate(np.empty((len(draws), 1, 0)), draws)[:, 0]

    @cached_property
    def reads_rows(self) -> Mask:
        """Which quantities sum up columns, and so have no classical standard error."""
        statistics = [not isinstance(s, Expression) or bool(s.calls(*SUMMARIES)) for s in self.statistics.values()]
        return np.array([False] * self.fitted_count + statistics, dtype=bool)

    def reading(self, fitted: Mask) -> Mask:
        """Extends a mask of the fitted values to the statistics that read any of them."""
        calls = [s.calls(*FITTED) if isinstance(s, Expression) else [] for s in self.statistics.values()]
        statistics = [any(fitted[k] for k in map(self.place, named) if k is not None) for named in calls]
        return np.array([*fitted, *statistics], dtype=bool)

    @cached_property
    def made_of_coefficients(self) -> Mask:
        """The terms, and the statistics of the fit: the difference of two points may be a coefficient too."""
        made = self.reading(np.ones(self.fitted_count, dtype=bool))
        return made & np.not_equal(self.kinds, "prediction")

    @cached_property
    def made_of_predictions(self) -> Mask:
        return self.reading(np.equal(self.kinds, "prediction")[: self.fitted_count]) & ~self.reads_rows

    @cached_property
    def width(self) -> int:
        """The numbers that a draw holds while its statistics are evaluated."""
        expressions = [statistic for statistic in self.statistics.values() if isinstance(statistic, Expression)]
        return 1 if all(map(has_jackknife, expressions)) else self.sample.dependence.rows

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
            case Variable(name) if isinstance(column := self.sample.data.columns[name], np.ndarray):
                return SHARE if np.isin(column, SHARE).all() else POSITIVE if column.min() >= 0 else ANY
            case Call("at"):
                return self.prediction_range
            case Call("mean" | "median" | "quantile" | "min" | "max", (argument, *_)):
                return self._range(argument)
            case Call("sum", (argument, *_)) if self._range(argument)[0] >= 0:
                return POSITIVE
            case Call("Add" | "Sub" | "Mult" | "Div" as function, (left, right)):
                (low, high), other = self._range(left), self._range(right)
                if function in ("Mult", "Div"):
                    return POSITIVE if min(low, other[0]) >= 0 else ANY
                return (low + other[0], high + other[1]) if function == "Add" else (low - other[1], high - other[0])
            case Call(function):
                return RANGES.get(function, ANY)
        return ANY
