"""Statistics such as an odds ratio, whose intervals and tests belong on the log scale."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from resample_pipeline.arrays import Floats
from resample_pipeline.data.expressions import Call, Node


@dataclass(frozen=True)
class Exponential:
    """scale · exp(exponent) + shift, which covers exp(b), exp(a) / exp(b), 10^b and 100 * (exp(b) - 1)."""

    exponent: Node
    scale: float = 1.0
    shift: float = 0.0

    @classmethod
    def of(cls, node: Node) -> Self | None:
        if (exponent := _logarithm(node)) is not None:
            return None if isinstance(exponent, float) else cls(exponent)
        match node:
            case Call("Add", (float(number), rest) | (rest, float(number))):
                scale, shift = 1.0, number
            case Call("Sub", (rest, float(number))):
                scale, shift = 1.0, -number
            case Call("Sub", (float(number), rest)):
                scale, shift = -1.0, number
            case Call("Mult", (float(number), rest) | (rest, float(number))) if number:
                scale, shift = number, 0.0
            case _:
                return None
        inner = cls.of(rest)
        return inner and replace(inner, scale=scale * inner.scale, shift=scale * inner.shift + shift)

    def __call__(self, exponents: Floats | float) -> Floats:
        return np.asarray(self.scale * np.exp(exponents) + self.shift)

    @property
    def null_exponent(self) -> float:
        """Where the statistic is 0 or, if it never is, where the exponential is 1."""
        return math.log(-self.shift / self.scale) if self.shift * self.scale < 0 else 0.0


def _logarithm(node: Node) -> Node | None:
    """The logarithm of a product of exponentials and numbers, which needs no call of log."""
    match node:
        case float() if node > 0:
            return math.log(node)
        case Call("exp", (exponent,)):
            return exponent
        case Call("Pow", (base, power)) if (logarithm := _logarithm(base)) is not None:
            return Call("Mult", (logarithm, power))
        case Call("Mult" | "Div" as function, (left, right)) if not isinstance(left, float) or left == 1:
            first, second = _logarithm(left), _logarithm(right)
            if first is not None and second is not None and not isinstance(second, float):
                return Call("Add" if function == "Mult" else "Sub", (first, second))
    return None
