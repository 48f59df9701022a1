"""The selected model's held-out predictions over time."""

import numpy as np
from matplotlib.figure import Figure

from resample_pipeline.output.plots.layout import colours, legend, note, panels, ranked, series_of
from resample_pipeline.output.plots.style import GREY, short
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
