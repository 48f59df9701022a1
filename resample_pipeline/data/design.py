"""From raw columns to a matrix of features. All that the step learns comes from the rows it is given."""

from collections.abc import Callable, Container, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress, product
from typing import Literal, Self, cast

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.bases import NaturalSpline, OrthogonalPolynomials
from resample_pipeline.data.expressions import Call, Expression, Variable
from resample_pipeline.data.features import Features

Values = Floats | pd.Categorical
Columns = Mapping[str, Values]
Raw = Literal["as given", "filled"] | None  # how a pipeline that encodes the columns itself gets them
Transform = Callable[[Floats], Floats]
# An indicator needs this many training rows, or this share of them. With fewer it would only memorise their targets.
LEAST_MISSING, LEAST_MISSING_SHARE = 10, 0.01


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


class Encoder:
    """A design with the fills, levels, scales and knots of its training rows. It keeps none of those rows.

    A missing number takes the training mean. A missing level, or one that training lacks, takes the training share
    of every level, which gives it their average effect.
    """

    def __init__(
        self,
        design: Design,
        training: Columns,
        *,
        every_level: bool,
        raw: Raw = None,
        scales_of: "Encoder | None" = None,
    ) -> None:
        self.design, self.every_level, self.raw = design, every_level, raw
        self.levels = {
            name: list(compress(column.categories.tolist(), _level_counts(column)))
            for name in design.columns
            if isinstance(column := training[name], pd.Categorical)
        }
        self.distinct = {name: np.unique(training[name]) for name in design.absorbed if name not in self.levels}
        self.indicated = [
            name for name in design.features if design.indicates_missing and _needs_indicator(training[name])
        ]
        self.fills = self._fills(training)
        self.transforms: dict[Call, Transform] = scales_of.transforms if scales_of else {}
        if design.learns and not scales_of:
            self._learn_transforms(self._filled(training))

    def _learn_transforms(self, training: Columns) -> None:
        for factor in self.design.factors:
            for call in reversed(factor.calls(*LEARNERS)):  # the innermost first
                x = self._argument(factor, training, call)
                self.transforms[call] = LEARNERS[call.function](x, *call.arguments[1:])

    def _fills(self, training: Columns) -> dict[str, Floats]:
        fills = {}
        for name in self.design.columns:
            if isinstance(column := training[name], pd.Categorical):
                counts = np.bincount(self._codes(name, column) + 1, minlength=len(self.levels[name]) + 1)[1:]
                fills[name] = counts[:, None] / max(counts.sum(), 1)
            else:
                known = column[~np.isnan(column)] if np.isnan(total := column.sum()) else column
                fills[name] = (total if known is column else known.sum()) / max(len(known), 1)
        return fills

    def refilled(self, training: Columns) -> Self:
        """The same columns and scales, with missing values filled from other rows."""
        other = copy(self)
        other.fills = self._fills(training)
        return other

    def __call__(
        self, columns: Columns, rows: int, groups: Ints | None = None, complete: Container[str] = ()
    ) -> Features:
        """`complete` names columns that are known to lack no value."""
        filled = self._filled(columns, complete)
        blocks = {factor: self._factor(factor, filled, rows) for factor in self.design.factors}
        names, numeric, vectors = [], [], []
        for term, margins in zip(self.design.terms, self.design.has_margins, strict=True):
            coded = [self._coded(factor, blocks[factor], has) for factor, has in zip(term, margins, strict=True)]
            is_numeric = not any(self._column_of(factor) in self.levels for factor in term)
            for parts in product(*(block.items() for block in coded)):
                names.append(":".join(name for name, _ in parts))
                numeric.append(is_numeric)
                vectors.append(parts[0][1] if len(parts) == 1 else np.prod([part for _, part in parts], axis=0))
        for name in self.indicated:
            names.append(f"missing({name})")
            numeric.append(False)
            vectors.append(pd.isna(columns[name]))
        x = np.array(vectors, dtype=float).reshape(len(vectors), rows).T
        offsets = [column_values(offset, columns.__getitem__) for offset in self.design.offsets]
        return Features(
            x,
            tuple(names),
            np.array(numeric, dtype=bool),
            groups,
            self._raw(filled if self.raw == "filled" else columns),
            offset=np.sum(offsets, axis=0) if offsets else None,
            absorbed={name: self._absorbed(name, columns[name]) for name in self.design.absorbed},
            lag_orders=self.design.lag_orders,
        )

    def _raw(self, columns: Columns) -> pd.DataFrame | None:
        return self.raw and pd.DataFrame({name: np.asarray(columns[name]) for name in self.design.columns})

    @staticmethod
    def _column_of(factor: Expression) -> str | None:
        return factor.root.name if isinstance(factor.root, Variable) else None

    def _coded(self, factor: Expression, block: Floats, has_margin: bool) -> dict[str, Floats]:
        name = self._column_of(factor)
        if name not in self.levels:
            if block.ndim == 1:
                return {factor.text: block}
            return {f"{factor.text}[{k}]": vector for k, vector in enumerate(block, 1)}
        dummies = list(zip(self.levels[name], block, strict=True))
        if has_margin and not self.every_level:
            return {f"{factor.text}[T.{level}]": dummy for level, dummy in dummies[1:]}
        return {f"{factor.text}[{level}]": dummy for level, dummy in dummies}

    def _factor(self, factor: Expression, columns: Columns, rows: int) -> Floats:
        name = self._column_of(factor)
        if name in self.levels:
            return self._dummies(name, cast(pd.Categorical, columns[name]))
        value = factor.evaluate(partial(self._resolve, factor, columns))
        return np.asarray(value) if np.ndim(value) else np.full(rows, value)

    def _resolve(self, factor: Expression, columns: Columns, node: Variable | Call) -> Values:
        if isinstance(node, Variable):
            return columns[node.name]
        if node.function == "I":
            return cast(Values, factor.evaluate(partial(self._resolve, factor, columns), node.arguments[0]))
        return self.transforms[node](self._argument(factor, columns, node))

    def _argument(self, factor: Expression, columns: Columns, call: Call) -> Floats:
        x = factor.evaluate(partial(self._resolve, factor, columns), call.arguments[0])
        if not isinstance(x, np.ndarray) or x.ndim != 1 or not np.isfinite(x).all():
            raise factor.refuse(f"{call.function} needs one column of finite numbers.")
        return x

    def _filled(self, columns: Columns, complete: Container[str] = ()) -> Columns:
        """With means in place of missing numbers. Levels are filled as they become dummies."""
        filled = dict(columns)
        for name in self.design.columns:
            column = columns[name]
            if name not in complete and not isinstance(column, pd.Categorical) and np.isnan(column.sum()):
                filled[name] = np.where(np.isnan(column), self.fills[name], column)
        return filled

    def _dummies(self, name: str, column: pd.Categorical) -> Floats:
        """(levels, rows)"""
        codes = self._codes(name, column)
        dummies: Floats = codes == np.arange(len(self.levels[name]))[:, None]
        return dummies if codes.min(initial=0) >= 0 else np.where(codes < 0, self.fills[name], dummies)

    def _absorbed(self, name: str, column: Values) -> Ints:
        """A column that a term reads as numbers has a level for each of them."""
        if not isinstance(column, pd.Categorical):
            return np.asarray(pd.Index(self.distinct[name]).get_indexer(pd.Index(column)))
        return np.where(column.isna(), len(self.levels[name]), self._codes(name, column))

    def _codes(self, name: str, column: pd.Categorical) -> Ints:
        """Each row's place among the training levels, or −1."""
        places = {level: place for place, level in enumerate(self.levels[name])}
        return np.take([*(places.get(level, -1) for level in column.categories.tolist()), -1], np.asarray(column.codes))


def column_values(expression: Expression, read: Callable[[str], Values]) -> Values:
    """Of an expression that learns nothing, as a target or an offset. `read` gives a column by its name."""

    def resolve(node: Variable | Call) -> Values:
        return read(node.name) if isinstance(node, Variable) else expression.evaluate(resolve, node.arguments[0])

    return cast(Values, expression.evaluate(resolve))


def is_often_missing(missing: Ints | int, rows: Ints | int) -> Mask:
    return np.asarray(missing >= np.minimum(LEAST_MISSING, LEAST_MISSING_SHARE * rows))


def _needs_indicator(column: Floats | pd.Categorical) -> bool:
    return bool(is_often_missing(pd.isna(column).sum(), len(column)))


def _level_counts(column: pd.Categorical) -> Ints:
    return np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.categories) + 1)[1:]
