"""`data.where`: the rows that a condition keeps."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self, cast

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.expressions import COMPARISONS, LOGIC, Call, Expression, Node, Variable, parse
from resample_pipeline.data.levels import find_level
from resample_pipeline.data.table import Table, Values
from resample_pipeline.data.words import TRUTHS, label
from resample_pipeline.errors import ResampleError

KEY = "data.where"
TRUE = ("1", "true", "yes")


@dataclass(frozen=True)
class Subset:
    condition: Expression

    @classmethod
    def parse(cls, text: str, table: Table) -> Self:
        def find(name: str, key: str) -> str:
            return name if name.lower() in TRUTHS and not table.has(name) else table.find(name, key)

        condition = parse(text, KEY, {"missing": ("x",)}, find)
        condition = replace(condition, root=_as_condition(condition, table, condition.root))
        if not condition.columns():
            raise condition.refuse("no column is named. Write a condition, as in age > 40.")
        return cls(condition)

    def truth(self, table: Table) -> Floats:
        """For each row 1 or 0, or NaN where a missing value leaves the condition open."""
        resolve = partial(self._resolve, table)
        return table.remember((self, "truth"), lambda: np.asarray(self.condition.evaluate(resolve)))

    def _resolve(self, table: Table, node: Variable | Call) -> Values:
        if isinstance(node, Variable):
            return table.values(node.name)
        values = self.condition.evaluate(partial(self._resolve, table), node.arguments[0])
        return np.asarray(pd.isna(values), dtype=float)


def _as_condition(whole: Expression, table: Table, node: Node) -> Node:
    """With each constant typed as the column that it is compared with. A column alone must hold truths."""
    match node:
        case Call(function, arguments) if function in LOGIC:
            return replace(node, arguments=tuple(_as_condition(whole, table, part) for part in arguments))
        case Call(function, (left, right)) if function in COMPARISONS:
            left, right = (_truth_as_text(table, side) for side in (left, right))
            return replace(node, arguments=(_typed(table, left, right), _typed(table, right, left)))
        case Call("missing"):
            return node
        case Variable(name) if name in table.columns and len(levels := table.levels(name).categories) <= 2:
            if true := [level for level in levels if level.lower() in TRUE]:
                return Call("Eq", (node, _typed(table, true[0], node)), name)
    raise whole.refuse('each part must be a condition, as in age > 40 and region != "north".')


def _truth_as_text(table: Table, node: Node) -> Node:
    return node.name if isinstance(node, Variable) and node.name not in table.columns else node


def _typed(table: Table, constant: Node, other: Node) -> Node:
    """A level in its own spelling, or a date as its number."""
    if not isinstance(other, Variable) or not isinstance(constant, float | str):
        return constant
    name = other.name
    if table.is_text(name):
        word = label(constant) if isinstance(constant, float) else constant
        return find_level(word, table.levels(name).categories, f'{KEY}, for "{name}"')
    if isinstance(constant, float):
        if table.holds_dates(name):
            raise ResampleError(f'{KEY}: "{name}" holds dates. Compare it with one in quotes, as in "2020-01-31".')
        return constant
    if constant.lower() in TRUTHS:
        return float(constant.lower() == "true")
    cell = Table.from_frame(pd.DataFrame({name: [constant]}), table.options.model_copy(update={"date_format": None}))
    try:
        value = float(cast(Floats, cell.read_as(name, table.reading(name, "values"), (), KEY))[0])
    except ResampleError:
        value = np.nan
    if np.isnan(value):
        holds = 'dates, such as "2020-01-31"' if table.holds_dates(name) else "numbers"
        raise ResampleError(f'{KEY}: "{name}" holds {holds}, and "{constant}" is none. Correct it.')
    return value
