"""Resampling experiments from a YAML file: error curves, standard errors and comparisons."""

from typing import TYPE_CHECKING, Any

from resample_pipeline.errors import ResampleError

if TYPE_CHECKING:
    from resample_pipeline.api import run

__all__ = ["ResampleError", "run"]


def __getattr__(name: str) -> Any:
    """The rest is imported on first use, so that `--help` and `list` answer at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from resample_pipeline import api

    return getattr(api, name)
