"""Pictures of a result. Each is drawn from its runs' tables alone, so a stored run draws as a fresh one does."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from resample_pipeline.output import pictures
from resample_pipeline.output.plots import (
    classes,
    curves,
    diagnostics,
    estimates,
    fits,
    fonts,
    forecasts,
    overviews,
    predictions,
    search,
    studies,
)
from resample_pipeline.output.plots.style import STYLE, shorten_millions
from resample_pipeline.results import Result, Run

# Each takes the jobs that it applies to, and returns None if their tables turn out to be empty.
PLOTS: dict[str, Callable[[Result, list[Run]], Figure | None]] = {
    "curve": curves.curve,
    "search": search.search,
    "decomposition": studies.decomposition,
    "study": studies.study,
    "boundary": fits.boundary,
    "comparison": overviews.comparison,
    "classes": classes.classes,
    "roc": classes.roc,
    "importance": diagnostics.importance,
    "segments": diagnostics.segments,
    "learning_curve": diagnostics.learning_curve,
    "forecast": forecasts.forecast,
    "horizons": forecasts.horizons,
    "table": overviews.table,
    "predictions": predictions.predictions,
    "effects": estimates.effects,
    "draws": estimates.draws,
    "coefficients": estimates.coefficients,
    "fit": fits.fit,
    "fan": fits.fan,
    "splits": overviews.splits,
}


def _style(results: Result) -> AbstractContextManager[None]:
    names = [(run.label, run.config, run.data, [row.term for row in run.estimates]) for run in results.runs]
    return mpl.rc_context(STYLE | {"font.family": fonts.families(str(names))})


def draw(results: Result, name: str) -> Figure | None:
    if not (runs := pictures.runs_for(results, name)):
        return None
    with _style(results):
        if figure := PLOTS[name](results, runs):
            shorten_millions(figure)
    return figure


def leading(results: Result) -> Figure | None:
    return next(filter(None, (draw(results, name) for name in pictures.wanted(results))), None)


def save_pictures(results: Result, folder: Path) -> None:
    """Those that the folder lacks."""
    with _style(results), warnings.catch_warnings():
        # Such as a letter that the font lacks.
        warnings.filterwarnings("ignore", category=UserWarning, module="matplotlib|resample_pipeline.output")
        for name in pictures.wanted(results):
            path = folder / f"{name}.png"
            try:
                if not path.exists() and (figure := draw(results, name)):
                    _save(figure, path)
            except (ArithmeticError, LookupError, TypeError, ValueError) as error:  # the numbers are still kept
                warnings.warn(f"The {name} picture could not be drawn: {error!r}", RuntimeWarning, stacklevel=1)


def _save(figure: Figure, path: Path) -> None:
    """Where no font here has some letter, an SVG too, whose text the reader's browser draws."""
    figure.savefig(path, pil_kwargs={"compress_level": 3})
    if fonts.has_boxes(figure):
        figure.savefig(path.with_suffix(".svg"))
