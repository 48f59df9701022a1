"""Error against each hyperparameter of a search."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from resample_pipeline.output.pictures import grid_key
from resample_pipeline.output.plots.curves import RING, along, grid_axis, selected_path
from resample_pipeline.output.plots.layout import MOST_PANELS, colours, legend, note, panels, ranked, series_of
from resample_pipeline.output.plots.style import GREY, column, short
from resample_pipeline.output.text import trials, words
from resample_pipeline.results import CurvePoint, Json, Result, Run


def search(results: Result, runs: list[Run]) -> Figure:
    """Of the best job that searched: a dot for each trial, and the selected trial along the grid."""
    run = ranked(results, runs)[0]
    points, selected = trials.best_points(run), run.selected_points[0]
    keys, shared = trials.searched(run)[: MOST_PANELS - 1], grid_key(run)
    figure, axes = panels(len(keys) + bool(shared), sharey=True)
    tint, trial = colours(results)[series_of(run, results)], f"a trial, at its best {shared}" if shared else "a trial"
    for panel, key in zip(axes, keys, strict=False):
        _along(panel, key, points, selected, ls="", marker="o", color=tint, label=trial)
    if shared:
        _along(axes[-1], shared, selected_path(run), selected, color=tint, label="the selected trial")
    for panel in axes:
        if selected.ci_low is not None and selected.ci_high is not None:
            band = f"its {words.level(run)} interval"
            panel.axhspan(selected.ci_low, selected.ci_high, color=GREY, alpha=0.13, lw=0, label=band)
        if panel.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            panel.set_ylabel(f"held-out {short(words.measure(run))}")
    _frame(axes[0], points, selected)
    name = run.label if len(results.runs) > 1 else words.model_name(run)
    note(figure, f"{len(points):,} trials of {short(name)}, by {run.scheme}")
    legend(figure)
    return figure


def _along(axes: Axes, key: str, points: list[CurvePoint], selected: CurvePoint, **line: Json) -> None:
    values = [point.params[key] for point in points]
    *places, place = along([*values, selected.params[key]])
    axes.plot(places, column(points, "value"), ms=4, lw=2, alpha=0.8, **line)
    axes.plot([place], column([selected], "value"), "o", label="selected", **RING)
    grid_axis(axes, key, values)


def _frame(axes: Axes, points: list[CurvePoint], selected: CurvePoint) -> None:
    """Frames the trials, and lets the start of the grid run off the edge."""
    values = np.concatenate([column(points, "value"), column([selected], "ci_low"), column([selected], "ci_high")])
    low, high = np.nanmin(values), np.nanmax(values)
    if high > low:
        axes.set_ylim(low - 0.08 * (high - low), high + 0.15 * (high - low))
