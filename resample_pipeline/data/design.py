"""From raw columns to a matrix of features. All that the step learns comes from the rows it is given."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress, product
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, Mask, Rows
from resample_pipeline.data.bases import NaturalSpline, OrthogonalPolynomials
from resample_pipeline.data.expressions import Call, Expression, Variable

Columns = Mapping[str, Floats | pd.Categorical]
Raw = Literal["as given", "filled"] | None  # how a pipeline that encodes the columns itself gets them
Transform = Callable[[Floats], Any]
# An indicator needs this many training rows, or this share of them. With fewer it would only memorise their targets.
LEAST_MISSING, LEAST_MISSING_SHARE = 10, 0.01


def _summary(statistic: Callable[[Floats], Any]) -> Callable[[Floats], Transform]:
    return lambda x: partial(np.full_like, fill_value=statistic(x))


def _standardised(centre: float, spread: float) -> Transform:
    return lambda x: (x - centre) / (spread or 1)


# The formula functions that learn from rows: given a column, each returns the transform to apply to any rows.
LEARNERS: dict[str, Callable[..., Transform]] = {
    "center": lambda x: _standardised(x.mean(), 1),
    "scale": lambda x: _standardised(x.mean(), x.std(ddof=1)),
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

    @classmethod
    def of_columns(cls, names: list[str]) -> Self:
        return cls(tuple((Expression("data.features", name, Variable(name)),) for name in names))

    @cached_property
    def factors(self) -> list[Expression]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns()))

    @cached_property
    def is_plain(self) -> bool:
        return all(isinstance(factor.root, Variable) for factor in self.factors)

    @cached_property
    def learns(self) -> bool:
        """Whether a term depends on centres, scales or knots."""
        return any(factor.calls(*LEARNERS) for factor in self.factors)


@dataclass(frozen=True)
class Features:
    x: Floats  # (rows, columns)
    names: tuple[str, ...]
    numeric: Mask  # false for the columns that stand for levels
    groups: Ints | None = None
    raw: pd.DataFrame | None = None  # the columns as they came, for a pipeline that encodes them itself

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Rows) -> "Features":
        groups, raw = (
            None if self.groups is None else self.groups[rows],
            None if self.raw is None else self.raw.iloc[rows],
        )
        return Features(self.x[rows], self.names, self.numeric, groups, raw)


class Encoder:
    """A design with the fills, levels, scales and knots of its training rows.

    A gap in numbers takes the training mean. A gap in levels, or a level that training lacks, takes the
    training share of every level, which gives it their average effect.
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
        self.training = training
        self.levels = {
            name: list(compress(column.categories.tolist(), _level_counts(column)))
            for name in design.columns
            if isinstance(column := training[name], pd.Categorical)
        }
        self.indicated = [
            name for name in design.columns if design.indicates_missing and _is_often_missing(training[name])
        ]
        self.transforms: dict[Call, Transform] = scales_of.transforms if scales_of else {}

    def refilled(self, training: Columns) -> Self:
        """The same columns and scales, with gaps filled from other rows."""
        other = copy(self)
        other.training = training
        return other

    def __call__(self, columns: Columns, rows: int, groups: Ints | None = None) -> Features:
        blocks = {factor: self._factor(factor, columns, rows) for factor in self.design.factors}
        names, numeric, vectors = [], [], []
        margins = {frozenset(), *map(frozenset, self.design.terms)}
        for term in self.design.terms:
            # As in R, a factor loses its first level where the rest of its term is in the model.
            coded = [self._coded(f, blocks[f], frozenset(term) - {f} in margins) for f in term]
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
        return Features(x, tuple(names), np.array(numeric, dtype=bool), groups, self._raw(columns))

    def _raw(self, columns: Columns) -> pd.DataFrame | None:
        if self.raw == "filled":
            columns = {name: self._filled(name, columns[name]) for name in self.design.columns}
        return self.raw and pd.DataFrame({name: np.asarray(columns[name]) for name in self.design.columns})

    @staticmethod
    def _column_of(factor: Expression) -> str | None:
        return factor.root.name if isinstance(factor.root, Variable) else None

    def _coded(self, factor: Expression, block: Any, has_margin: bool) -> dict[str, Any]:
        name = self._column_of(factor)
        if name not in self.levels:
            if block.ndim == 1:
                return {factor.text: block}
            return {f"{factor.text}[{k}]": vector for k, vector in enumerate(block, 1)}
        dummies = list(zip(self.levels[name], block, strict=True))
        if has_margin and not self.every_level:
            return {f"{factor.text}[T.{level}]": dummy for level, dummy in dummies[1:]}
        return {f"{factor.text}[{level}]": dummy for level, dummy in dummies}

    def _factor(self, factor: Expression, columns: Columns, rows: int) -> Any:
        name = self._column_of(factor)
        if name in self.levels:
            return self._dummies(name, columns[name])
        value = factor.evaluate(partial(self._resolve, factor, columns))
        return value if np.ndim(value) else np.full(rows, value)

    def _resolve(self, factor: Expression, columns: Columns, node: Variable | Call) -> Any:
        if isinstance(node, Variable):
            return self._filled(node.name, columns[node.name])
        argument, *options = node.arguments
        x = factor.evaluate(partial(self._resolve, factor, columns), argument)
        if node.function == "I":
            return x
        if not isinstance(x, np.ndarray) or x.ndim != 1 or not np.isfinite(x).all():
            raise factor.refuse(f"{node.function} needs one column of finite numbers.")
        if node not in self.transforms:
            learned_from = factor.evaluate(partial(self._resolve, factor, self.training), argument)
            self.transforms[node] = LEARNERS[node.function](learned_from, *options)
        return self.transforms[node](x)

    def _filled(self, name: str, column: Any) -> Any:
        if name in self.levels or not np.isnan(column.sum()):
            return column
        known = np.asarray(self.training[name])
        known = known[~np.isnan(known)]
        return np.where(np.isnan(column), known.mean() if len(known) else 0, column)

    def _dummies(self, name: str, column: Any) -> Any:
        """(levels, rows)"""
        codes = self._codes(name, column)
        dummies = codes == np.arange(len(self.levels[name]))[:, None]
        if codes.min(initial=0) >= 0:
            return dummies
        counts = np.bincount(self._codes(name, self.training[name]) + 1, minlength=len(dummies) + 1)[1:]
        return np.where(codes < 0, counts[:, None] / max(counts.sum(), 1), dummies)

    def _codes(self, name: str, column: Any) -> Ints:
        """Each row's place among the training levels, or −1."""
        places = {level: place for place, level in enumerate(self.levels[name])}
        return np.take([*(places.get(level, -1) for level in column.categories.tolist()), -1], np.asarray(column.codes))


def _is_often_missing(column: Floats | pd.Categorical) -> bool:
    return bool(pd.isna(column).sum() >= min(LEAST_MISSING, LEAST_MISSING_SHARE * len(column)))


def _level_counts(column: pd.Categorical) -> Ints:
    return np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.categories) + 1)[1:]
