"""Pictures of a study over many simulated data sets."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from resample_pipeline.output.pictures import COLOURS, grid_key
from resample_pipeline.output.plots.curves import along, grid_axis
from resample_pipeline.output.plots.layout import MOST_PANELS, heading, legend, note_omitted, panels
from resample_pipeline.output.plots.style import GREY, INK, column, short, wrapped
from resample_pipeline.output.text import words
from resample_pipeline.results import Json, Result, Run

MOST_BOXES = 20


def _line(axes: Axes, run: Run, x: list[Json], name: str, **style: Any) -> None:
    if np.isfinite(series := column(run.study, name)).any():
        axes.plot(x, series, **style)


def decomposition(results: Result, every: list[Run]) -> Figure:
    runs = every[:MOST_PANELS]
    figure, axes = panels(len(runs), height=4.2, sharey=True)
    for panel, run in zip(axes, runs, strict=True):
        key, metric = grid_key(run), run.curve[0].metric
        values = [row.params[key] for row in run.study]
        line = partial(_line, panel, run, along(values))
        line("true_error", label="true error", color=INK, lw=2.2)
        line("estimate_mean", label="the scheme's estimate, on average", color=COLOURS[2], lw=0, marker="o", ms=4)
        line("bias2", label="squared bias", color=COLOURS[0])
        line("variance", label="variance", color=COLOURS[1])
        line("noise", label="Bayes error" if run.data.classes else "noise", color=COLOURS[3], ls=":")
        line("train", label="training error", color=GREY, ls="--", lw=1.2)
        grid_axis(panel, key, values)
        panel.set(title=heading(run.label if len(results.runs) > 1 else ""), ylabel=short(metric))
    errors = np.concatenate([column(run.study, "true_error") for run in runs])
    axes[0].set_ylim(top=min(axes[0].get_ylim()[1], 4 * abs(float(np.nanmedian(errors)))) or None)
    note_omitted(figure, jobs=(len(runs), len(every)))
    legend(figure)
    return figure


def study(results: Result, every: list[Run]) -> Figure:
    """How far each job's estimate lands from its own data set's true error, at the truly best candidate."""
    runs = every[:MOST_BOXES]
    misses, names = [], []
    for run in runs:
        truths = column(run.study, "true_error") * (-1 if run.greater_is_better else 1)
        best = int(np.nan_to_num(truths, nan=np.inf).argmin())
        table = run.tables["datasets"]().query(f"point == {best}")
        misses.append((table["estimate"] - table["truth"]).dropna())
        params = words.candidate(run, run.candidates[best])
        names.append(wrapped(f"{run.label if len(results.runs) > 1 else run.scheme} {params}"))
    figure, (axes,) = panels(1, height=1.5 + 0.55 * len(runs))
    boxes = {"facecolor": "#C5DAEA", "edgecolor": COLOURS[0]}
    axes.boxplot(
        misses, orientation="horizontal", tick_labels=names, whis=(5, 95), showfliers=False, widths=0.55,
        patch_artist=True, boxprops=boxes, medianprops={"color": COLOURS[0]}, label="quartiles, with 5% and 95%",
    )  # fmt: skip
    means = [miss.mean() for miss in misses]
    axes.plot(means, range(1, len(runs) + 1), "D", color=COLOURS[1], ms=5, label="mean: the bias", zorder=3)
    axes.axvline(0, color=INK, lw=0.9, ls=":")
    axes.set_xlabel(f"estimated less true {short(runs[0].curve[0].metric)}, over {len(misses[0]):,} data sets")
    axes.set_ylim(len(runs) + 0.5, 0.5)
    note_omitted(figure, jobs=(len(runs), len(every)))
    legend(figure)
    return figure
