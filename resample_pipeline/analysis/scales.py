"""A statistic's own scale. An odds ratio or a percentage takes its interval and test from the quantity inside it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.data.expressions import ELEMENTWISE, Call, Expression, Node, walk


@dataclass(frozen=True)
class Scale:
    """factor · inner + shift, or the same of exp(inner), as in exp(a) / exp(b), 10^b and 100 * (exp(b) - 1)."""

    inner: Node
    is_log: bool = False
    factor: float = 1.0
    shift: float = 0.0

    @classmethod
    def of(cls, node: Node) -> "Scale":
        factor, rest = _factored(node)
        match rest:
            case Call("Add", (float(shift), Call() as part) | (Call() as part, float(shift))):
                scale = cls.of(part)._then(1, shift)
            case Call("Sub", (Call() as part, float(shift))):
                scale = cls.of(part)._then(1, -shift)
            case Call("Sub", (float(shift), Call() as part)):
                scale = cls.of(part)._then(-1, shift)
            case Call() if exponent := _logarithm(rest):
                scale = cls(exponent, is_log=True)
            case _:
                scale = cls(rest)
        return scale._then(factor, 0)

    def _then(self, factor: float, shift: float) -> "Scale":
        return replace(self, factor=factor * self.factor, shift=factor * self.shift + shift)

    def __call__(self, inner: Floats | float) -> Floats:
        return np.asarray(self.factor * (np.exp(inner) if self.is_log else inner) + self.shift)

    def slope(self, inner: float) -> float:
        return abs(self.factor) * (np.exp(inner) if self.is_log else 1)

    def bias(self, inner: float, variance: float) -> float:
        """Where the inner value is normal, and so this one normal or lognormal."""
        return self.factor * np.exp(inner) * np.expm1(variance / 2) if self.is_log else 0.0

    def null(self, *, is_ratio: bool) -> float:
        """The inner value at which the statistic is 0 or, for a ratio that never is, at which the ratio is 1."""
        zero = -self.shift / self.factor
        null = 1.0 if (is_ratio or self.is_log) and zero <= 0 else zero
        return math.log(null) if self.is_log else null


def _factored(node: Node) -> tuple[float, Node]:
    """A number, and what it multiplies."""
    if all(isinstance(part, float) or (isinstance(part, Call) and part.function in ELEMENTWISE) for part in walk(node)):
        number = float(Expression("", "", node).evaluate(lambda _: np.nan))
        return (number, 1.0) if 0 < abs(number) < np.inf else (1.0, node)
    match node:
        case Call("USub", (Call() as part,)):
            return _factored(Call("Mult", (-1.0, part)))
        case Call("Mult" | "Div" as function, (Call() | float(), Call() | float())):
            (first, left), (second, right) = map(_factored, node.arguments)
            if function == "Mult" and left == 1:
                return first * second, right
            rest = left if right == 1 else replace(node, arguments=(left, right))
            return first * second if function == "Mult" else first / second, rest
    return 1.0, node


def _logarithm(node: Node) -> Node | None:
    """The logarithm of a product of exponentials, which needs no call of log."""
    match node:
        case Call("exp", (exponent,)):
            return exponent
        case Call("sqrt", (base,)):
            return _logarithm(Call("Pow", (base, 0.5)))
        case Call("Pow", (float(base), power)) if base > 0:
            return Call("Mult", (math.log(base), power))
        case Call("Pow", (base, power)) if logarithm := _logarithm(base):
            return Call("Mult", (logarithm, power))
        case Call("Div", (1.0, base)):
            return _logarithm(Call("Pow", (base, -1.0)))
        case Call("Mult" | "Div", (left, right)) if (first := _logarithm(left)) and (second := _logarithm(right)):
            return Call("Add" if node.function == "Mult" else "Sub", (first, second))
    return None
