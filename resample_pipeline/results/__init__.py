"""What a run gives back. The terminal, files, plots and MLflow all render these values."""

from resample_pipeline.results.estimates import KINDS, Estimate, Fit, Kind, TermStudy
from resample_pipeline.results.held_out import (
    Assessment,
    Benchmark,
    CurvePoint,
    ErrorStudy,
    Horizon,
    Importance,
    LearningPoint,
    Replicate,
    Segment,
    Selected,
    Splitting,
)
from resample_pipeline.results.run import DIAGNOSTICS, DataSummary, Run
from resample_pipeline.results.sweep import FORMAT, Best, Member, Result, Weight
from resample_pipeline.results.values import Json, Number, Params, column_name, flat_row, number, plain

__all__ = [
    "DIAGNOSTICS",
    "FORMAT",
    "KINDS",
    "Assessment",
    "Benchmark",
    "Best",
    "CurvePoint",
    "DataSummary",
    "ErrorStudy",
    "Estimate",
    "Fit",
    "Horizon",
    "Importance",
    "Json",
    "Kind",
    "LearningPoint",
    "Member",
    "Number",
    "Params",
    "Replicate",
    "Result",
    "Run",
    "Segment",
    "Selected",
    "Splitting",
    "TermStudy",
    "Weight",
    "column_name",
    "flat_row",
    "number",
    "plain",
]
