"""A model's terms, and the functions in them that learn from rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self, cast

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.bases import NaturalSpline, OrthogonalPolynomials
from resample_pipeline.data.expressions import Call, Expression, Variable

Values = Floats | pd.Categorical
Columns = Mapping[str, Values]
Transform = Callable[[Floats], Floats]


def _summary(statistic: Callable[[Floats], object]) -> Callable[[Floats], Transform]:
    return lambda x: partial(np.full_like, fill_value=statistic(x))


def _standardised(x: Floats, centre: float, spread: float = 1) -> Floats:
    return (x - centre) / (spread or 1)


# The formula functions that learn from rows: given a column, each returns the transform to apply to any rows.
LEARNERS: dict[str, Callable[..., Transform]] = {
    "center": lambda x: partial(_standardised, centre=x.mean()),
    "scale": lambda x: partial(_standardised, centre=x.mean(), spread=x.std(ddof=1)),
    "poly": lambda x, degree: OrthogonalPolynomials(x, int(degree)),
    "ns": lambda x, df: NaturalSpline(x, int(df)),
    "mean": _summary(np.mean),
    "median": _summary(np.median),
    "sd": _summary(partial(np.std, ddof=1)),
    "min": _summary(np.min),
    "max": _summary(np.max),
}


@dataclass(frozen=True)
class Design:
    """A model's terms. Each is a product of factors, and a factor is a column or an expression."""

    terms: tuple[tuple[Expression, ...], ...]
    indicates_missing: bool = False  # whether a feature with missing values also gets a column that marks them
    offsets: tuple[Expression, ...] = ()  # parts of the linear predictor whose coefficient is 1
    absorbed: tuple[str, ...] = ()  # columns of levels that stay codes, and are never made into dummies
    reports_levels: bool = False  # whether the job is for coefficients, so that each level's is worth a wait
    lag_orders: tuple[str, ...] = ()  # the terms that a model added for lags 1, 2 and on; "" for one that was there
    given_features: tuple[str, ...] = ()  # all of them, once some have become codes in place of terms

    @classmethod
    def of_columns(cls, names: list[str]) -> Self:
        return cls(tuple((Expression("data.features", name, Variable(name)),) for name in names))

    @cached_property
    def factors(self) -> list[Expression]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @cached_property
    def features(self) -> list[str]:
        """The columns that its terms read, and any that it keeps as codes."""
        read = [name for factor in self.factors for name in factor.columns()]
        return list(dict.fromkeys([*self.given_features, *read]))

    @cached_property
    def offset_columns(self) -> list[str]:
        return [name for offset in self.offsets for name in offset.columns()]

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.features, *self.offset_columns, *self.absorbed]))

    def absorbing(self, names: list[str]) -> Self:
        """With these columns absorbed, in place of any terms that are just them."""
        gone = [[Variable(name)] for name in names]
        terms = tuple(term for term in self.terms if [factor.root for factor in term] not in gone)
        return replace(self, terms=terms, absorbed=tuple(dict.fromkeys([*self.absorbed, *names])))

    def with_codes(self, names: list[str]) -> Self:
        """With these features of levels as codes. Unlike absorbed effects, they are still reported on."""
        return replace(self.absorbing(names), given_features=tuple(self.features))

    @cached_property
    def has_margins(self) -> list[list[bool]]:
        """For each term's factors, whether the rest of that term is in the model. As in R, those lose a level."""
        margins = {frozenset(), *map(frozenset, self.terms)}
        return [[frozenset(term) - {factor} in margins for factor in term] for term in self.terms]

    @cached_property
    def is_plain(self) -> bool:
        return all(isinstance(factor.root, Variable) for factor in self.factors)

    @cached_property
    def learns(self) -> bool:
        """Whether a term depends on centres, scales or knots."""
        return any(factor.calls(*LEARNERS) for factor in self.factors)


def column_values(expression: Expression, read: Callable[[str], Values]) -> Values:
    """Of an expression that learns nothing, as a target or an offset. `read` gives a column by its name."""

    def resolve(node: Variable | Call) -> Values:
        return read(node.name) if isinstance(node, Variable) else expression.evaluate(resolve, node.arguments[0])

    return cast(Values, expression.evaluate(resolve))
