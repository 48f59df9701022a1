"""Conditions on rows, with each constant typed as the column that it is compared with."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.expressions import COMPARISONS, LOGIC, Call, Expression, Node, Variable
from resample_pipeline.data.levels import find_level
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.reading.words import TRUTHS, label
from resample_pipeline.errors import ResampleError

TRUE = ("1", "true", "yes")


@dataclass(frozen=True)
class Conditions:
    table: Table
    levels: frozenset[str] = frozenset()  # columns that are read as levels, whatever they hold

    def find(self, name: str, key: str) -> str:
        """A column's real name. The words true and false pass, unless they are columns."""
        return name if name.lower() in TRUTHS and not self.table.has(name) else self.table.find(name, key)

    def typed(self, whole: Expression, node: Node) -> Node:
        """A part of `whole` that must be a condition. A column alone must hold truths."""
        match node:
            case Call(function, arguments) if function in LOGIC:
                return replace(node, arguments=tuple(self.typed(whole, part) for part in arguments))
            case Call(function, (left, right)) if function in COMPARISONS:
                left, right = map(self._truth_as_text, (left, right))
                sides = self._constant(left, right, whole.key), self._constant(right, left, whole.key)
                return replace(node, arguments=sides)
            case Call("missing"):
                return node
            case Variable(name) if (
                name in self.table.columns and len(levels := self.table.levels(name).categories) <= 2
            ):
                if true := [level for level in levels if level.lower() in TRUE]:
                    return Call("Eq", (node, self._constant(true[0], node, whole.key)), name)
        part = node.text if isinstance(node, Call) else node.name if isinstance(node, Variable) else node
        part = label(part) if isinstance(part, float) else part
        raise whole.refuse(f'"{part}" must be a condition, as in age > 40 and region != "north".')

    def _truth_as_text(self, node: Node) -> Node:
        return node.name if isinstance(node, Variable) and node.name not in self.table.columns else node

    def _constant(self, constant: Node, other: Node, key: str) -> Node:
        """A level in its own spelling, or a date as its number."""
        if not isinstance(other, Variable) or not isinstance(constant, float | str):
            return constant
        table, name = self.table, other.name
        if name in self.levels or table.is_text(name):
            word = label(constant) if isinstance(constant, float) else constant
            levels = table.levels(name).categories
            if constant in (0, 1) and all(level.lower() in TRUTHS for level in levels):
                word = str(bool(constant))
            return find_level(word, levels, f'{key}, for "{name}"')
        if isinstance(constant, float):
            if table.holds_dates(name):
                raise ResampleError(f'{key}: "{name}" holds dates. Compare it with one in quotes, as in "2020-01-31".')
            return constant
        if constant.lower() in TRUTHS:
            return float(constant.lower() == "true")
        cell = Table.from_frame(
            pd.DataFrame({name: [constant]}), table.options.model_copy(update={"date_format": None})
        )
        try:
            value = float(cast(Floats, cell.read_as(name, table.reading(name, "values"), (), key))[0])
        except ResampleError:
            value = np.nan
        if np.isnan(value):
            holds = 'dates, such as "2020-01-31"' if table.holds_dates(name) else "numbers"
            raise ResampleError(f'{key}: "{name}" holds {holds}, and "{constant}" is none. Correct it.')
        return value
