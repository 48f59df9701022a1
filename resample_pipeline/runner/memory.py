"""The most memory that a job's design will take, with its copies, from sizes alone."""

import math
from dataclasses import dataclass
from typing import Self, cast

from resample_pipeline.data.dataset import Dataset
from resample_pipeline.data.formula import factor_width
from resample_pipeline.errors import ResampleError
from resample_pipeline.models.model import Model
from resample_pipeline.models.regression.base import Regression
from resample_pipeline.runner.problem import Problem
from resample_pipeline.schemes.draw_base import DrawScheme

GB = 1e9
ALWAYS_FREE = 1 * GB  # below this, the machine is not asked
USABLE_SHARE = 0.8
MANY_LEVELS, MANY_CLASSES, MOST_FOR_MANY_LEVELS = 1000, 100, 5 * GB


@dataclass(frozen=True)
class Footprint:
    """Bytes. The multiples were measured on the built-in families."""

    rows: int
    columns: float
    shared: float
    each_worker: float

    @classmethod
    def of(cls, rows: int, columns: float, coefficients: float, hessians: int = 0, outputs: int = 1) -> Self:
        """`hessians` is the number of units that each keep a matrix of the coefficients. A row has `outputs`."""
        design, square = 8 * rows * columns, 8 * coefficients**2
        predicted = 8 * rows * outputs
        return cls(rows, columns, 2 * design + 3 * predicted, 4 * design + 2 * predicted + (8 + 2 * hessians) * square)

    def peak(self, workers: int) -> float:
        return self.shared + workers * self.each_worker

    def most_workers(self, wanted: int) -> int:
        if self.peak(wanted) <= ALWAYS_FREE:
            return wanted
        return max(1, min(wanted, int((_usable() - self.shared) / self.each_worker)))

    def check(self, data: Dataset, key: str, advice: str) -> None:
        widths = level_counts(data)
        has_many = sum(widths.values()) > MANY_LEVELS or len(data.classes) > MANY_CLASSES
        if has_many and self.peak(2) > MOST_FOR_MANY_LEVELS:
            need, limit = self.peak(2), f"the limit of {MOST_FOR_MANY_LEVELS / GB:g} GB for so many levels"
        elif (need := self.peak(1)) > ALWAYS_FREE and need > _usable():
            limit = f"the limit of {_usable() / GB:,.0f} GB on this machine"
        else:
            return
        widest = max(widths, key=widths.__getitem__, default=None)
        cause = f'"{widest}" has {widths[widest]:,} levels. ' if widest and 2 * widths[widest] > self.columns else ""
        if len(data.classes) > MANY_CLASSES:
            cause += f'"{data.target_name}" has {len(data.classes):,} classes. '
        raise ResampleError(
            f"{key}: {cause}A design of {self.rows:,} rows by {self.columns:,.0f} columns would take about "
            f"{need / GB:,.0f} GB, past {limit}. {advice}"
        )


def check_design(data: Dataset) -> None:
    """Before the design matrix is made."""
    widths = level_counts(data)
    terms = (
        [widths.get(factor.columns()[0], 1) * factor_width(factor) for factor in term] for term in data.design.terms
    )
    columns = sum(map(math.prod, terms))
    footprint = Footprint.of(len(data), columns, min(len(data), columns))
    footprint.check(data, "data.features", "Use data.exclude, data.group or data.sample.")


def of_job(problem: Problem, model: Model | None, drawing: DrawScheme | None) -> Footprint:
    """Refuses a job that would not fit."""
    data, rows, columns = problem.data, len(problem.data), len(model.features.names) if model else 0
    predictions = max(len(data.classes), 1) * (len(model.candidates) if model else 0)
    footprint = Footprint.of(rows, columns, min(rows, columns), outputs=predictions)
    if model and model.family.has_likelihood:
        family, outputs = cast(Regression, model.family), data.outputs
        widest = min(max(family.size(model.features, candidate) for candidate in model.candidates), rows)
        dependence = drawing and drawing.dependence(data)
        hessians = dependence.count if dependence and (not dependence.is_independent or outputs > 1) else 0
        footprint = Footprint.of(rows, max(widest, columns), widest * outputs, hessians, predictions)
    footprint.check(data, "model", "Use fewer features, a less flexible grid, or data.sample.")
    return footprint


def level_counts(data: Dataset) -> dict[str, int]:
    return {name: int(codes.max()) + 1 for name, codes in data.level_codes.items()}


def _usable() -> float:
    import psutil

    return USABLE_SHARE * float(psutil.virtual_memory().total)
