"""Some rows as a model gets them: a matrix, and what goes beside it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from resample_pipeline.arrays import Floats, Ints, Mask, Rows


class Coding(NamedTuple):
    """One factor's part in an interaction."""

    size: int
    has_reference: bool  # a level with no column
    main_effect: int | None  # the place of the term that is these same levels alone


@dataclass(frozen=True)
class Features:
    x: Floats  # (rows, columns)
    names: tuple[str, ...]
    numeric: Mask  # false for the columns that stand for levels
    groups: Ints | None = None
    raw: pd.DataFrame | None = None  # the columns as they came, for a pipeline that encodes them itself
    offset: Floats | None = None
    absorbed: dict[str, Ints] = field(default_factory=dict)  # codes of levels. Missing is the last, and unseen is −1
    lag_orders: tuple[str, ...] = ()  # as the design has them
    factors: tuple[int, ...] = ()  # for each column of a term, its place if it has levels, or else −1
    interactions: dict[int, list[Coding]] = field(default_factory=dict)  # those with levels, by place

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: Rows) -> "Features":
        return replace(
            self,
            x=self.x[rows],
            groups=None if self.groups is None else self.groups[rows],
            raw=None if self.raw is None else self.raw.iloc[rows],
            offset=None if self.offset is None else self.offset[rows],
            absorbed={name: codes[rows] for name, codes in self.absorbed.items()},
        )

    def factor_of(self, columns: Ints) -> Ints:
        """As `factors`. Column −1 is of none."""
        factors = np.full(len(self.names) + 1, -1)
        factors[: len(self.factors)] = self.factors
        return factors[columns]

    def is_finite(self) -> Mask:
        """For each row."""
        return np.asarray(np.isfinite(self.x).all(axis=1) & np.isfinite(self.plus_offset(np.zeros(1))))

    def plus_offset(self, values: Floats) -> Floats:
        """Of values whose last axis is these rows."""
        return values if self.offset is None else values + self.offset

    def less_offset(self, values: Floats) -> Floats:
        return values if self.offset is None else values - self.offset
