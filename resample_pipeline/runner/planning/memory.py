"""The most memory that a job's design will take, with its copies, from sizes alone."""

import math
from dataclasses import dataclass
from typing import Self

from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.formula import factor_width
from resample_pipeline.errors import ResampleError

GB = 1e9
ALWAYS_FREE = 1 * GB  # below this, the machine is not asked
USABLE_SHARE = 0.8
MANY_LEVELS, MOST_FOR_MANY_LEVELS = 1000, 5 * GB


@dataclass(frozen=True)
class Footprint:
    """Bytes. The multiples were measured on the built-in families."""

    rows: int
    columns: float
    shared: float
    each_worker: float

    @classmethod
    def of(cls, rows: int, columns: float, coefficients: float, hessians: int = 0) -> Self:
        """`hessians` is the number of units that each keep a matrix of the coefficients."""
        design, square = 8 * rows * columns, 8 * coefficients**2
        return cls(rows, columns, 2 * design, 2.5 * design + (8 + 2 * hessians) * square)

    def peak(self, workers: int) -> float:
        return self.shared + workers * self.each_worker

    def most_workers(self, wanted: int) -> int:
        if self.peak(wanted) <= ALWAYS_FREE:
            return wanted
        return max(1, min(wanted, int((_usable() - self.shared) / self.each_worker)))

    def check(self, data: Dataset, key: str, advice: str) -> None:
        widths = level_counts(data)
        if sum(widths.values()) > MANY_LEVELS and self.peak(2) > MOST_FOR_MANY_LEVELS:
            need, limit = self.peak(2), f"the limit of {MOST_FOR_MANY_LEVELS / GB:g} GB for so many levels"
        elif (need := self.peak(1)) > ALWAYS_FREE and need > _usable():
            limit = f"the limit of {_usable() / GB:,.0f} GB on this machine"
        else:
            return
        widest = max(widths, key=widths.__getitem__, default=None)
        cause = f'"{widest}" has {widths[widest]:,} levels. ' if widest and 2 * widths[widest] > self.columns else ""
        raise ResampleError(
            f"{key}: {cause}A design of {self.rows:,} rows by {self.columns:,.0f} columns would take about "
            f"{need / GB:,.0f} GB, past {limit}. {advice}"
        )


def level_counts(data: Dataset) -> dict[str, int]:
    return {name: int(codes.max()) + 1 for name, codes in data.level_codes.items()}


def design_width(data: Dataset) -> float:
    """Before the design matrix is made."""
    widths = level_counts(data)
    return sum(
        math.prod(widths.get(factor.columns()[0], 1) * factor_width(factor) for factor in term)
        for term in data.design.terms
    )


def _usable() -> float:
    import psutil

    return USABLE_SHARE * float(psutil.virtual_memory().total)
