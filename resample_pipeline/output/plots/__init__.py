"""Pictures of a result. Each is drawn from its runs' tables alone, so a stored run draws as a fresh one does."""

import warnings
from collections.abc import Callable
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from resample_pipeline.output.plots import curves, estimates, fits, held_out, overviews, studies
from resample_pipeline.output.plots.style import STYLE
from resample_pipeline.results import Result

# Each returns None where the result has nothing for it.
PLOTS: dict[str, Callable[[Result], Figure | None]] = {
    "curve": curves.curve,
    "decomposition": studies.decomposition,
    "study": studies.study,
    "boundary": fits.boundary,
    "comparison": overviews.comparison,
    "classes": held_out.classes,
    "forecast": held_out.forecast,
    "table": overviews.table,
    "draws": estimates.draws,
    "coefficients": estimates.coefficients,
    "fit": fits.fit,
    "fan": fits.fan,
    "splits": overviews.splits,
}


def wanted(results: Result) -> list[str]:
    show = results.runs[0].config["plots"]["show"]
    return list(PLOTS) if "auto" in show else [name for name in show if name in PLOTS]


def draw(results: Result, name: str) -> Figure | None:
    with mpl.rc_context(STYLE):
        return PLOTS[name](results)


def leading(results: Result) -> Figure | None:
    return next(filter(None, (draw(results, name) for name in wanted(results))), None)


def save_pictures(results: Result, folder: Path) -> None:
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        # Such as a letter that the font lacks.
        warnings.filterwarnings("ignore", category=UserWarning, module="matplotlib|resample_pipeline.output")
        for name in wanted(results):
            try:
                if figure := draw(results, name):
                    figure.savefig(folder / f"{name}.png", pil_kwargs={"compress_level": 3})
            except (ArithmeticError, LookupError, TypeError, ValueError) as error:  # the numbers are still kept
                warnings.warn(f"The {name} picture could not be drawn: {error!r}", RuntimeWarning, stacklevel=1)
