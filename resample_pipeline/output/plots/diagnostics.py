"""What the selected model leans on, where it fails, and how it learns. Of a sweep, they are the best job's."""

import numpy as np
from matplotlib.figure import Figure

from resample_pipeline.output.plots import intervals
from resample_pipeline.output.plots.curves import grid_axis
from resample_pipeline.output.plots.layout import (
    colours,
    heading,
    legend,
    note,
    note_omitted,
    panels,
    ranked,
    series_of,
)
from resample_pipeline.output.plots.style import GREY, column, short, with_ends
from resample_pipeline.output.tables import diagnostic_sheets
from resample_pipeline.output.text import words
from resample_pipeline.results import Result, Run

MOST_ROWS, MOST_LINES = 24, 6


def _title(results: Result, run: Run, subject: str) -> str:
    return f"{subject}: {short(run.label)}" if len(results.runs) > 1 else subject


def importance(results: Result, runs: list[Run]) -> Figure:
    run = ranked(results, runs)[0]
    rows, tint = run.importance[:MOST_ROWS], colours(results)[series_of(run, results)]
    figure, axes = intervals.rows(
        [row.feature for row in rows], *with_ends(rows), [tint] * len(rows), np.zeros(1), tames=False
    )
    axes.axvline(0, color=GREY, lw=0.8)
    axes.set_xlabel(f"how much the held-out {short(rows[0].metric)} worsens,\nwith its {words.level(run)} interval")
    note(figure, _title(results, run, "Shuffling a column"))
    note_omitted(figure, columns=(len(rows), len(run.importance)))
    return figure


def segments(results: Result, runs: list[Run]) -> Figure:
    run = ranked(results, runs)[0]
    names, overall = dict.fromkeys(row.column for row in run.segments), column(run.selected_points[:1], "value")
    most = max(MOST_ROWS // len(names), 4)
    rows = [row for name in names for row in diagnostic_sheets.shown_segments(run, name, most)]
    labels = [f"{short(row.column, 20)}: {short(row.level, 26)} ({row.rows:,})" for row in rows]
    tints = [colours(results)[series_of(run, results)]] * len(rows)
    figure, axes = intervals.rows(labels, *with_ends(rows), tints, overall)
    axes.axvline(overall[0], color=GREY, lw=1, ls="--")
    axes.set_xlabel(f"held-out {short(words.measure(run))},\nwith its {words.level(run)} interval")
    is_whole = len(rows) * len(run.selected_points) == len(run.segments)
    note(figure, _title(results, run, f"{'Each segment' if is_whole else 'The worst segments'}, against all rows"))
    return figure


def learning_curve(results: Result, runs: list[Run]) -> Figure:
    runs, tints = ranked(results, runs)[:MOST_LINES], colours(results)
    runs = [run for run in runs if run.curve[0].metric == runs[0].curve[0].metric]
    figure, (axes,) = panels(1)
    for run in runs:
        points, name = run.learning_curve, series_of(run, results)
        sizes, tint = column(points, "rows"), tints[name]
        axes.plot(sizes, column(points, "value"), "o-", color=tint, lw=2, ms=3.5, label=name or "held out")
        if run is runs[0]:
            ends = column(points, "ci_low"), column(points, "ci_high")
            axes.fill_between(sizes, *ends, color=tint, alpha=0.13, lw=0, label=f"{words.level(run)} interval")
        if run is runs[0] and points[-1].train is not None:
            axes.plot(sizes, column(points, "train"), color=tint, lw=1.2, ls="--", label="training")
    grid_axis(axes, "training rows", [point.rows for point in runs[0].learning_curve])
    axes.set(ylabel=short(words.measure(runs[0])), title=heading("Learning curve"))
    legend(figure)
    return figure
