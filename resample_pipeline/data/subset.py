"""`data.where`: the rows that a condition keeps."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats
from resample_pipeline.data.conditions import Conditions
from resample_pipeline.data.expressions import Call, Expression, Variable, parse
from resample_pipeline.data.reading.table import Table, Values

KEY = "data.where"


@dataclass(frozen=True)
class Subset:
    condition: Expression

    @classmethod
    def parse(cls, text: str, table: Table) -> Self:
        conditions = Conditions(table)
        condition = parse(text, KEY, {"missing": ("x",)}, conditions.find)
        condition = replace(condition, root=conditions.typed(condition, condition.root))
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
