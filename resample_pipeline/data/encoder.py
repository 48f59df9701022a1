"""From raw columns to a matrix of features. All that the step learns comes from the rows it is given."""

from collections.abc import Container
from copy import copy
from functools import partial
from itertools import compress, product
from typing import Literal, Self, cast

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, Mask
from resample_pipeline.data.design import LEARNERS, Columns, Design, Transform, Values, column_values
from resample_pipeline.data.expressions import Call, Expression, Variable
from resample_pipeline.data.features import Coding, Features

Raw = Literal["as given", "filled"] | None  # how a pipeline that encodes the columns itself gets them
# An indicator needs this many training rows, or this share of them. With fewer it would only memorise their targets.
LEAST_MISSING, LEAST_MISSING_SHARE = 10, 0.01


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

    def with_every_level(self) -> Self:
        other = copy(self)
        other.every_level = True
        return other

    def __call__(
        self, columns: Columns, rows: int, groups: Ints | None = None, complete: Container[str] = ()
    ) -> Features:
        """`complete` names columns that are known to lack no value."""
        filled = self._filled(columns, complete)
        blocks = {factor: self._factor(factor, filled, rows) for factor in self.design.factors}
        names, numeric, factors, vectors, interactions = [], [], [], [], {}
        for place, (term, margins) in enumerate(zip(self.design.terms, self.design.has_margins, strict=True)):
            coded = [self._coded(factor, blocks[factor], has) for factor, has in zip(term, margins, strict=True)]
            is_numeric = not any(self._column_of(factor) in self.levels for factor in term)
            if len(term) > 1 and not is_numeric:
                interactions[place] = [self._coding(*each) for each in zip(term, map(len, coded), strict=True)]
            for parts in product(*(block.items() for block in coded)):
                names.append(":".join(name for name, _ in parts))
                numeric.append(is_numeric)
                factors.append(-1 if is_numeric else place)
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
            factors=tuple(factors),
            interactions=interactions,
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

    def _coding(self, factor: Expression, size: int) -> Coding:
        terms, has_reference = self.design.terms, size < len(self.levels.get(self._column_of(factor) or "", ()))
        return Coding(size, has_reference, terms.index((factor,)) if has_reference and (factor,) in terms else None)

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


def is_often_missing(missing: Ints | int, rows: Ints | int) -> Mask:
    return np.asarray(missing >= np.minimum(LEAST_MISSING, LEAST_MISSING_SHARE * rows))


def _needs_indicator(column: Floats | pd.Categorical) -> bool:
    return bool(is_often_missing(pd.isna(column).sum(), len(column)))


def _level_counts(column: pd.Categorical) -> Ints:
    return np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.categories) + 1)[1:]
