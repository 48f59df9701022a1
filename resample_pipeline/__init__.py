"""Resampling experiments from a YAML file: error curves, standard errors and comparisons.

Import it as `rp`, and start with `help(rp.run)`. `compare`, `reproduce`, `fit`, `predict` and `export` work on
finished runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from resample_pipeline.errors import ResampleError

if TYPE_CHECKING:
    from resample_pipeline.actions.reproducing import Reproduction
    from resample_pipeline.api import compare, export, fit, load, predict, reproduce, run
    from resample_pipeline.cv import CV
    from resample_pipeline.models.fitted import FittedModel
    from resample_pipeline.output.results import Results
    from resample_pipeline.results import Assessment, Best, CurvePoint, Estimate, Member, Run, Selected

__all__ = [
    "CV",
    "Assessment",
    "Best",
    "CurvePoint",
    "Estimate",
    "FittedModel",
    "Member",
    "Reproduction",
    "ResampleError",
    "Results",
    "Run",
    "Selected",
    "compare",
    "export",
    "fit",
    "load",
    "predict",
    "reproduce",
    "run",
]
_MODULES = {
    **dict.fromkeys(("compare", "export", "fit", "load", "predict", "reproduce", "run"), "api"),
    "CV": "cv",
    "FittedModel": "models.fitted",
    "Reproduction": "actions.reproducing",
    "Results": "output.results",
}


def __getattr__(name: str) -> object:
    """The rest is imported on first use, so that `--help` and `list` answer at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'results')}"), name)


def __dir__() -> list[str]:
    return __all__
