"""Resampling experiments from a YAML file: error curves, standard errors and comparisons."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from resample_pipeline.errors import ResampleError

if TYPE_CHECKING:
    from resample_pipeline.actions.reproducing import Reproduction
    from resample_pipeline.api import compare, predict, reproduce, run
    from resample_pipeline.results import Assessment, Best, CurvePoint, Estimate, Member, Result, Run, Selected

__all__ = [
    "Assessment",
    "Best",
    "CurvePoint",
    "Estimate",
    "Member",
    "Reproduction",
    "ResampleError",
    "Results",
    "Run",
    "Selected",
    "compare",
    "predict",
    "reproduce",
    "run",
]


def __getattr__(name: str) -> Any:
    """The rest is imported on first use, so that `--help` and `list` answer at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "api" if name.islower() else "actions.reproducing" if name == "Reproduction" else "results"
    return getattr(import_module(f"{__name__}.{module}"), name)


def __dir__() -> list[str]:
    return __all__
