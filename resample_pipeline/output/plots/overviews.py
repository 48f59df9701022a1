"""Pictures of a comparison, of the splits, and of a regression table."""

from math import ceil
from textwrap import fill

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from resample_pipeline.output.pictures import COLOURS
from resample_pipeline.output.plots import intervals
from resample_pipeline.output.plots.layout import grouped, heading, legend, note, note_omitted, panels, row_colours
from resample_pipeline.output.plots.style import GREY, INK, Picture, column, short
from resample_pipeline.output.tables import job_sheets
from resample_pipeline.output.text import words
from resample_pipeline.results import Result, Run

MOST_MEMBERS, MOST_SCHEMES = 30, 6
PARTS = {"unused": "#FFFFFF", "training": "#C5DAEA", "held out": COLOURS[1]}


def comparison(results: Result, runs: list[Run]) -> Figure:
    paired = [row for row in results.comparison if row.difference is not None]
    rows = sorted(paired, key=lambda row: abs(row.difference or 0))[:MOST_MEMBERS]
    names = [row.member for row in rows]
    values, lows, highs = (column(rows, name) for name in ("difference", "ci_low", "ci_high"))
    figure, axes = intervals.rows(names, values, lows, highs, row_colours(results, names), np.zeros(1))
    axes.axvline(0, color=GREY, lw=0.8, ls=":")
    metric = short(words.measure(runs[0]))
    axes.set_xlabel(f"difference in {metric}\nfrom the best member, with its paired interval")
    if len(rows) < len(paired):
        note(figure, f"The {len(rows)} closest of {len(paired):,} members")
    axes.plot([], [], "o", color=GREY, label="difference")
    legend(figure)
    return figure


def splits(results: Result, every: list[Run]) -> Figure:
    schemes = grouped(every, lambda run: (run.scheme, run.question))
    runs = [same[0] for same in schemes.values()][:MOST_SCHEMES]
    figure, axes = panels(len(runs), height=2.1)
    note_omitted(figure, schemes=(len(runs), len(schemes)))
    tints = ListedColormap(list(PARTS.values()))
    for panel, run in zip(axes, runs, strict=True):
        table = run.tables["splits"]()
        panel.imshow(table.T, cmap=tints, vmin=0, vmax=2, aspect="auto", interpolation="nearest")
        panel.hlines([k + 0.5 for k in range(table.shape[1] - 1)], -0.5, len(table) - 0.5, color="white", lw=1)
        step = ceil(table.shape[1] / 5)
        panel.set_yticks(range(0, table.shape[1], step), table.columns[::step])
        order = "rows" if table.index.name == "row" else f"rows, in order of {table.index.name}"
        panel.set(title=heading(run.label if len(schemes) > 1 else run.scheme), xlabel=order, ylabel="split", xticks=[])
    patches = [Patch(facecolor=tint, edgecolor=GREY, lw=0.4, label=name) for name, tint in PARTS.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=3)
    return figure


def table(results: Result, runs: list[Run]) -> Figure:
    sheet = job_sheets.regression_table(runs)
    lines = [tuple(sheet.columns), *sheet.rows]
    widths = [0.085 * max(len(short(cell)) for cell in cells) + 0.3 for cells in zip(*lines, strict=True)]
    width = max(sum(widths), 4.6)
    caption = fill(sheet.caption, int(width / 0.07))
    height = len(lines) + caption.count("\n") + 1
    figure = Picture(figsize=(width + 0.3, 0.22 * height + 0.5), layout="constrained")
    axes = figure.subplots()
    axes.set(xlim=(0, sum(widths)), ylim=(height, -0.7))
    axes.set_axis_off()
    for y, cells in enumerate(lines):
        for k, cell in enumerate(cells):
            x, align = (sum(widths[:k]) + widths[k] / 2, "center") if k else (0, "left")
            axes.text(x, y, short(cell), ha=align, va="center", color=GREY if y and not cells[0] else INK)
    axes.hlines([-0.6, len(lines) - 0.4], 0, sum(widths), color=INK, lw=1)
    axes.hlines([row + 0.5 for row in sheet.breaks], 0, sum(widths), color=INK, lw=0.6)
    axes.text(0, len(lines), caption, va="top", size=8, color=GREY)
    return figure
