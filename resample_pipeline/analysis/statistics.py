"""The `statistics` expressions, evaluated for a whole block of draws at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from resample_pipeline.arrays import Array, Floats, Mask, snapped, weights_or_ones
from resample_pipeline.data.conditions import Conditions
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.dependence import Dependence
from resample_pipeline.data.expressions import (
    Call,
    Expression,
    Node,
    Signatures,
    Value,
    Variable,
    parse,
    walk,
)
from resample_pipeline.schemes.drawing import Draws

MOMENTS = {"mean": ("x",), "sum": ("x",), "var": ("x",), "sd": ("x",), "cov": ("x", "y"), "cor": ("x", "y")}
ORDERS = {"median": ("x",), "quantile": ("x", "q"), "min": ("x",), "max": ("x",)}
SUMMARIES = MOMENTS | ORDERS
CONDITION = "[where]"  # a summary's optional last argument
FITTED = {"coef": ("term",), "at": ("name",), "effect": ("term",)}
Prepared = tuple[Array, ...]  # what a summary makes of its columns, before any draw


def parse_statistic(text: str, key: str, conditions: Conditions) -> Expression:
    expression = parse_summaries(text, key, conditions, FITTED)
    if bare := _bare_columns(expression.root):
        raise expression.refuse(
            f'"{bare[0]}" is a whole column. Sum it up, as in mean({bare[0]}), or write coef("{bare[0]}").'
        )
    if isinstance(expression.root, str):
        raise expression.refuse("the value is text, and a statistic is a number.")
    return expression


def parse_summaries(text: str, key: str, conditions: Conditions, more: Signatures | None = None) -> Expression:
    signatures = {function: (*arguments, CONDITION) for function, arguments in SUMMARIES.items()}
    expression = parse(text, key, {**signatures, **(more or {})}, conditions.find)
    expression = replace(expression, root=_with_typed_conditions(expression, expression.root, conditions))
    for name in expression.columns():  # true and false stand only in conditions
        conditions.table.find(name, key)
    for call in expression.calls(*FITTED):
        if not isinstance(call.arguments[0], str):
            raise expression.refuse(f'{call.function} takes a name in quotes, as in {call.function}("x").')
    for call in expression.calls("quantile"):
        if not isinstance(share := call.arguments[1], float) or not 0 <= share <= 1:
            raise expression.refuse("quantile takes a number from 0 to 1, as in quantile(x, 0.9).")
    for call in expression.calls(*SUMMARIES):
        if not all(map(_bare_columns, call.arguments[: 2 if call.function in ("cov", "cor") else 1])):
            raise expression.refuse(f'"{call.text}" sums up no column.')
    return expression


def _with_typed_conditions(whole: Expression, node: Node, conditions: Conditions) -> Node:
    if not isinstance(node, Call):
        return node
    arguments = [_with_typed_conditions(whole, argument, conditions) for argument in node.arguments]
    if node.function in SUMMARIES and _condition(node) is not None:
        arguments[-1] = conditions.typed(whole, arguments[-1])
    return replace(node, arguments=tuple(arguments))


def _condition(call: Call) -> Node | None:
    return call.arguments[-1] if len(call.arguments) > len(SUMMARIES[call.function]) else None


def _outside_summaries(node: Node) -> list[Node]:
    parts = node.arguments if isinstance(node, Call) and node.function not in SUMMARIES else ()
    return [node, *(inner for part in parts for inner in _outside_summaries(part))]


def _bare_columns(node: Node) -> list[str]:
    return [part.name for part in _outside_summaries(node) if isinstance(part, Variable)]


def outer_summaries(node: Node) -> list[Call]:
    return [part for part in _outside_summaries(node) if isinstance(part, Call) and part.function in SUMMARIES]


def outer_functions(node: Node) -> set[str]:
    """What it does to its summaries and fitted values, rather than to columns."""
    return {part.function for part in _outside_summaries(node) if isinstance(part, Call)}


def _is_fixed(node: Node) -> bool:
    """Whether it is the same in every draw."""
    return not any(isinstance(part, Call) and part.function in SUMMARIES | FITTED for part in walk(node))


def has_jackknife(expression: Expression) -> bool:
    """Whether removing a unit changes it by a closed form."""
    return all(
        call.function in MOMENTS and all(map(_is_fixed, call.arguments)) for call in expression.calls(*SUMMARIES)
    )


class Sample:
    """A data set's rows, with a store of what does not change from draw to draw."""

    def __init__(self, data: Dataset, dependence: Dependence) -> None:
        self.data, self.dependence = data, dependence
        self.weights = weights_or_ones(data.weights, len(data))
        self.store: dict[Call, Prepared] = {}

    @cached_property
    def sizes(self) -> Floats:
        """(2, units): each unit's number of rows, and their weight."""
        return self.unit_sums(np.ones(len(self.data)), self.weights)

    def unit_sums(self, *values: Array) -> Floats:
        """(values, units), with an axis of draws between them if any of the rows' values has one."""
        return np.asarray(self.dependence.sum(np.array(np.broadcast_arrays(*values))))


@dataclass(eq=False)
class Summariser:
    """Values are (draws, 1). Given `removed` they are (draws, units): each with that much of one unit taken out."""

    sample: Sample
    draws: Draws
    fitted: Callable[[Call], Floats] | None = None
    removed: Floats | None = None

    def __call__(self, expression: Expression, node: Node | None = None) -> Value:
        def resolve(part: Variable | Call) -> Value:
            if isinstance(part, Variable):
                return self.sample.data.columns[part.name]
            if self.fitted and part.function in FITTED:
                return self.fitted(part)
            if part.function in ("mean", "sum"):
                return self._first_moment(expression, part)
            return (self._second_moment if part.function in MOMENTS else self._order)(expression, part)

        return expression.evaluate(resolve, node)

    def _stored(self, expression: Expression, call: Call, make: Callable[..., Prepared]) -> Prepared:
        """What `make` makes of the rows that count and of a call's arguments, kept if no draw changes them."""
        if call in self.sample.store:
            return self.sample.store[call]
        arguments = [self(expression, node) for node in call.arguments[: len(SUMMARIES[call.function])]]
        if not all(isinstance(argument, np.ndarray | float) for argument in arguments):
            raise expression.refuse(f'"{call.text}" needs numbers. For the share of a level, write mean(x == "level").')
        chosen = self._chosen(expression, call)
        made = make(
            chosen, *(np.where(chosen, argument, 0) if np.ndim(argument) else argument for argument in arguments)
        )
        if all(map(_is_fixed, call.arguments)):
            self.sample.store[call] = made
        return made

    def _chosen(self, expression: Expression, call: Call) -> Mask:
        """The rows that meet a call's condition. One True if it has none."""
        condition = _condition(call)
        return np.atleast_1d(True if condition is None else self(expression, condition) == 1)

    def _totals(self, sums: Floats) -> Floats:
        """(k, draws, 1 or units) from unit sums, which are (k, units) or (k, draws, units)."""
        totals = (self.draws.totals(sums).T if sums.ndim == 2 else np.vecdot(sums, self.draws.counts))[..., None]
        return np.asarray(totals if self.removed is None else totals - self.removed * sums[:, None])

    def _scaled_up(self, total: Floats, sums: Floats) -> Floats:
        """The units that are left stand for the one taken out. Within strata, a unit of no rows must change nothing."""
        if self.removed is None:
            return total
        dependence = self.sample.dependence
        kept = 1 - self.removed / dependence.count
        return np.asarray(total + self.removed * sums * (1 - 1 / kept) if dependence.strata else total / kept)

    def _first_moment(self, expression: Expression, call: Call) -> Value:
        def unit_sums(chosen: Mask, x: Floats) -> Prepared:
            weighted = x * self.sample.weights
            return self.sample.unit_sums(chosen * self.sample.weights, weighted), _magnitude(weighted)

        sums, magnitude = self._stored(expression, call, unit_sums)
        weight, total = self._totals(sums)
        total = snapped(total, magnitude)
        if call.function == "mean":
            return total / snapped(weight, _magnitude(sums[0]))
        return self._scaled_up(total, sums[1]) * self.sample.data.weight_scale

    def _second_moment(self, expression: Expression, call: Call) -> Value:
        def unit_sums(chosen: Mask, x: Floats, y: Floats | None = None) -> Prepared:
            # Squares are taken about the centre, where they keep their digits.
            x, weights = _centred(x, chosen), self.sample.weights
            y = x if y is None else _centred(y, chosen)
            products = x * y * weights
            more = [x * x * weights, y * y * weights] if call.function == "cor" else [chosen]
            sums = self.sample.unit_sums(chosen * weights, x * weights, y * weights, products, *more)
            return sums, _magnitude(products)

        sums, magnitude = self._stored(expression, call, unit_sums)
        weight, *totals = self._totals(sums)
        weight = snapped(weight, _magnitude(sums[0]))
        x, y, xy, *squares = (total / weight for total in totals)
        covariance = snapped(xy - x * y, magnitude / weight)
        if call.function == "cor":
            spread = np.sqrt(_variance(squares[0], x) * _variance(squares[1], y))
            return (covariance / np.where(spread > 0, spread, np.nan)).clip(-1, 1)
        count = totals[-1]
        if call.function == "cov":
            return covariance * count / (count - 1)
        return (_variance(xy, x) * count / (count - 1)) ** (0.5 if call.function == "sd" else 1)

    def _order(self, expression: Expression, call: Call) -> Value:
        """R's default quantile, which interpolates between order statistics, read from running counts."""

        def in_order(chosen: Mask, x: Floats, *_: float) -> Prepared:
            x, chosen = np.broadcast_arrays(np.atleast_2d(x), chosen)
            order = x.argsort()
            if len(order) == 1 and chosen.any():
                order = order[:, chosen[0, order[0]]]
            return order, np.take_along_axis(x, order, 1), np.take_along_axis(chosen, order, 1)

        order, values, chosen = self._stored(expression, call, in_order)
        counts = self.sample.dependence.spread(self.draws.counts)
        counts = counts.take(order[0], axis=1) if len(order) == 1 else np.take_along_axis(counts, order, 1)
        counts = counts if chosen.all() else counts * chosen
        if self.sample.data.weights is not None:  # scaled to stand for as many rows as there are
            weighted = counts * self.sample.weights[order]
            counts = weighted * (counts.sum(axis=1, keepdims=True) / weighted.sum(axis=1, keepdims=True))
        running = counts.cumsum(axis=1, dtype=float if counts.dtype.kind == "f" else np.int32)

        def past(limits: Floats | float) -> Floats:
            """The first value whose running count is past its limit; NaN if any value is, as those sort last."""
            limits = np.minimum(limits, running[:, -1:] * (1 - 1e-12)).astype(running.dtype)
            value = np.take_along_axis(values, (running > limits).argmax(axis=1)[:, None], 1)
            return np.where(running[:, -1:] > 0, value + 0 * values[:, -1:], np.nan)

        if call.function in ("min", "max"):
            return past(0 if call.function == "min" else running[:, -1:])
        place = (running[:, -1:] - 1) * (0.5 if call.function == "median" else call.arguments[1])
        low, high = past(np.floor(place) + 0.5), past(np.floor(place) + 1.5)
        return low + (high - low) * (place % 1)


def _magnitude(terms: Floats) -> Floats:
    """What the rounding in their sum is measured against."""
    return np.asarray(np.abs(terms).sum(axis=-1, keepdims=True))


def _centred(x: Floats, chosen: Mask) -> Floats:
    """About the mean of the chosen rows. The others hold 0, and keep it."""
    return np.asarray((x - x.mean(axis=-1, keepdims=True) / chosen.mean(axis=-1, keepdims=True).clip(1e-300)) * chosen)


def _variance(square: Floats, mean: Floats) -> Floats:
    variance = square - np.square(mean)
    return np.where(variance <= 1e-13 * square, 0, variance)
