"""Pictures of a comparison, of the splits, and of a regression table."""

from math import ceil

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from resample_pipeline.output import sheets, words
from resample_pipeline.output.plots.layout import grouped, panels
from resample_pipeline.output.plots.style import COLOURS, GREY, INK, Picture, short
from resample_pipeline.results import Result

MOST_MEMBERS, MOST_SCHEMES, MOST_TABLE_CELLS = 30, 6, 600
PARTS = {"unused": "#FFFFFF", "training": "#C5DAEA", "held out": COLOURS[1]}


def comparison(results: Result) -> Figure | None:
    paired = [row for row in results.comparison if row.difference is not None]
    if not (rows := sorted(paired, key=lambda row: abs(row.difference or 0))[:MOST_MEMBERS]):
        return None
    figure, (axes,) = panels(1, height=1.2 + 0.33 * len(rows))
    best = results.best.member if results.best else rows[0].member
    for place, row in enumerate(rows):
        axes.plot(np.array([row.ci_low, row.ci_high], dtype=float), [place] * 2, color=COLOURS[0], lw=2.2)
        axes.plot([row.difference or 0], [place], "o", color=INK if row.member == best else COLOURS[0])
    axes.axvline(0, color=GREY, lw=0.8, ls=":")
    axes.set_yticks(range(len(rows)), [short(row.member) for row in rows])
    run = next(run for run in results.runs if run.curve)
    metric = f"{short(run.curve[0].metric)} ({words.direction(run.greater_is_better)} is better)"
    axes.set_xlabel(f"difference in {metric} from the best member,\nwith its paired interval")
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(axis="x")
    return figure


def splits(results: Result) -> Figure | None:
    schemes = grouped((run for run in results.runs if "splits" in run.tables), lambda run: (run.scheme, run.question))
    if not (runs := [same[0] for same in schemes.values()][:MOST_SCHEMES]):
        return None
    figure, axes = panels(len(runs), height=2.9)
    tints = ListedColormap(list(PARTS.values()))
    for panel, run in zip(axes, runs, strict=True):
        table = run.tables["splits"]()
        panel.imshow(table.T, cmap=tints, vmin=0, vmax=2, aspect="auto", interpolation="nearest")
        panel.hlines([k + 0.5 for k in range(table.shape[1] - 1)], -0.5, len(table) - 0.5, color="white", lw=1)
        step = ceil(table.shape[1] / 10)
        panel.set_yticks(range(0, table.shape[1], step), table.columns[::step])
        order = "rows" if table.index.name == "row" else f"rows, in order of {table.index.name}"
        panel.set(title=short(run.varied.get("resampling") or run.scheme), xlabel=order, ylabel="split", xticks=[])
    patches = [Patch(facecolor=tint, edgecolor=GREY, lw=0.4, label=name) for name, tint in PARTS.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=3)
    return figure


def table(results: Result) -> Figure | None:
    run = results.runs[0]
    is_asked = "table" in run.config["plots"]["show"]
    if len(results.runs) > 1 or not run.fits or not (is_asked or len(run.fits) > 1):
        return None
    sheet = sheets.regression_table(run)
    lines = [tuple(sheet.columns), *sheet.rows]
    if len(lines) * len(sheet.columns) > MOST_TABLE_CELLS:
        return None
    widths = [0.085 * max(len(short(cell)) for cell in cells) + 0.3 for cells in zip(*lines, strict=True)]
    figure = Picture(figsize=(max(sum(widths), 4.6) + 0.3, 0.22 * len(lines) + 0.7), layout="constrained")
    axes = figure.subplots()
    axes.set(xlim=(0, sum(widths)), ylim=(len(lines) + 0.8, -0.7))
    axes.set_axis_off()
    for y, cells in enumerate(lines):
        for k, cell in enumerate(cells):
            x, align = (sum(widths[:k]) + widths[k] / 2, "center") if k else (0, "left")
            axes.text(x, y, short(cell), ha=align, va="center", color=GREY if cell.startswith("(") else INK)
    axes.hlines([-0.6, 0.5, len(lines) - 2.5, len(lines) - 0.4], 0, sum(widths), color=INK, lw=[1, 0.6, 0.6, 1])
    axes.text(0, len(lines) + 0.4, sheet.caption, va="center", size=8, color=GREY)
    return figure
