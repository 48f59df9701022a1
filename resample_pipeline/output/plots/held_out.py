"""The selected model's held-out predictions: over time, and against the classes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from resample_pipeline.output.plots.layout import colours, heading, legend, note, panels, ranked, series_of
from resample_pipeline.output.plots.style import GREY, INK, short
from resample_pipeline.results import Result, Run

MOST_LINES, TICKS = 4, 7
STRIDES = [1, 2, 4, *(12 * 2**k for k in range(20))]  # whole years, where times are months or quarters


def forecast(results: Result, every: list[Run]) -> Figure:
    """Of the leading jobs that met the same rows."""
    every = ranked(results, every) if results.best else every
    runs, tints = [run for run in every if run.pairing == every[0].pairing][:MOST_LINES], colours(results)
    figure, (axes,) = panels(1)
    table, data = runs[0].tables["forecast"](), runs[0].data
    axes.plot(table["observed"].to_numpy(), color=GREY, lw=1.2, label="observed")
    for run in runs:
        predictions = run.tables["forecast"]()["prediction"].to_numpy(float)
        marker = "o" if np.isfinite(predictions).sum() <= 100 else ""
        name = series_of(run, results)
        axes.plot(predictions, color=tints[name], lw=1.4, marker=marker, ms=2.5, label=name or "forecast")
    ticks = np.arange(0, len(table), min(stride for stride in [*STRIDES, len(table)] if TICKS * stride >= len(table)))
    labels = [short(time) for time in table["time"].iloc[ticks]]
    axes.set_xticks(ticks, labels, rotation=20 if max(map(len, labels)) > 10 else 0)
    target = f"share of {data.target} that is {data.positive}" if data.positive else data.target
    title = "Held-out forecasts, averaged over each time's rows" if len(table) < data.rows else "Held-out forecasts"
    axes.set(xlabel=short(runs[0].config["data"]["time"]), ylabel=short(target), title=title)
    if len(runs) < len(every):
        note(figure, f"{len(runs)} of {len(every):,} jobs")
    legend(figure)
    return figure


def classes(results: Result, runs: list[Run]) -> Figure:
    """Which classes are mistaken for which and, with two, whether the probabilities mean what they say."""
    run = ranked(results, runs)[0]
    figure, axes = panels(2 if "calibration" in run.tables else 1, height=3.3 + 0.1 * len(run.data.classes))
    _confusion(axes[0], run.tables["confusion"](), run.data.classes)
    axes[0].set_title(heading("Held-out rows", run.label if len(results.runs) > 1 else ""))
    if "calibration" in run.tables:
        table = run.tables["calibration"]()
        axes[1].plot([0, 1], [0, 1], color=GREY, lw=0.8, ls=":")
        axes[1].plot(
            table["predicted"], table["observed"], "o-", color=colours(results)[series_of(run, results)], clip_on=False
        )
        positive = short(run.data.positive)
        axes[1].set(xlabel=f"predicted chance of {positive}", ylabel=f"share that are {positive}", title="Calibration")
        axes[1].set(xlim=(0, 1), ylim=(0, 1), aspect=1)
    return figure


def _confusion(axes: Axes, table: pd.DataFrame, names: tuple[str, ...]) -> None:
    counts = table["rows"].to_numpy(float).reshape(len(names), len(names))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, place), count in np.ndenumerate(counts):
        share = shares[row, place]
        text = f"{count:,.0f}\n{share:.0%}" if len(names) <= 5 else f"{count:,.0f}"
        axes.text(place, row, text, ha="center", va="center", color="white" if share > 0.6 else INK, size=8)
    labels = [short(name) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=45 if sum(map(len, labels)) > 30 else 0)
    axes.set_yticks(range(len(names)), labels)
    axes.set(xlabel="predicted", ylabel="observed")
    axes.spines[:].set_visible(False)
