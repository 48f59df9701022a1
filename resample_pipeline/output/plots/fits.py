"""Fitted curves over the data, and boundaries between two classes."""

import math
from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from resample_pipeline.output.pictures import COLOURS
from resample_pipeline.output.plots.layout import (
    MOST_PANELS,
    colours,
    grouped,
    heading,
    legend,
    note_omitted,
    panel_of,
    panels,
    ranked,
    series_of,
    shared,
)
from resample_pipeline.output.plots.style import DOTTED, GREY, INK, colour, short
from resample_pipeline.output.text import words
from resample_pipeline.results import Params, Result, Run

MOST_CURVES = 8
BOUNDARIES = {"fit": ("fitted boundary", INK, 1.3, "-"), "truth": ("Bayes boundary", COLOURS[3], 2, "--")}


def fit(results: Result, runs: list[Run]) -> Figure | None:
    return _over_data(results, runs, fan=False)


def fan(results: Result, runs: list[Run]) -> Figure | None:
    """The fits to single draws."""
    return _over_data(results, runs, fan=True)


def _leaders(results: Result, runs: list[Run]) -> list[Run]:
    """As many jobs as there can be panels, in the sweep's order."""
    labels = {run.label for run in ranked(results, runs)[:MOST_PANELS]}
    return [run for run in runs if run.label in labels]


def _curves(results: Result, runs: list[Run]) -> Iterator[tuple[str, Run, pd.DataFrame]]:
    """Jobs that differ only in their scheme may share a fit, which is drawn once."""
    seen = set()
    models_differ = len({repr(run.config["model"]) for run in runs}) > 1
    for run in runs:
        series = series_of(run, results) if models_differ or run.drawing else ""
        for _, table in run.tables["fit"]().groupby("point"):
            if (name := f"{series} {words.candidate(run, _params(run, table))}".strip() or "fit") not in seen:
                seen.add(name)
                yield name, run, table


def _over_data(results: Result, every: list[Run], *, fan: bool) -> Figure | None:
    runs = _leaders(results, every)
    by_panel = grouped(
        runs, lambda run: (panel_of(run), run.tables["scatter"]().columns[0], run.data.sha256, run.data.target)
    )
    curves = [list(_curves(results, members))[:MOST_CURVES] for members in by_panel.values()]
    if not all(curves):
        return None
    figure, axes = panels(len(by_panel), height=4.2, sharey=len({run.data.target for run in runs}) == 1)
    owners = {name: series_of(run, results) for lines in curves for name, run, _ in lines}
    is_one_each = len(set(owners.values())) == len(owners)
    tints = {name: colours(results)[owners[name]] if is_one_each else colour(k) for k, name in enumerate(owners)}
    for panel, ((title, *_), members), lines in zip(axes, by_panel.items(), curves, strict=True):
        _scatter(panel, members[0])
        panel.set_title(heading(title or (shared(members) if len(by_panel) > 1 else "")))
        for name, run, table in lines:
            tint = tints[name]
            x = table["x"]
            panel.plot(x, table["fit"], color=tint, lw=2 if len(lines) < 4 else 1.4, label=name, zorder=3)
            if fan and "draw_0" in table:
                panel.plot(x, table.filter(like="draw_"), color=tint, lw=0.6, alpha=0.2)[0].set_label("single draws")
            elif "low" in table and len(lines) <= 3:
                band = f"{words.level(run)} pointwise band"
                panel.fill_between(x, table["low"], table["high"], color=tint, alpha=0.2, lw=0, label=band)
        if "truth" in table:
            panel.plot(table["x"], table["truth"], color=INK, lw=1.4, ls=DOTTED, label="truth", zorder=4)
    note_omitted(figure, jobs=(len(runs), len(every)))
    legend(figure)
    return figure


def _scatter(axes: Axes, run: Run) -> None:
    x, y = (values for _, values in run.tables["scatter"]().items())
    axes.plot(x, y, "o", color=GREY, ms=3, alpha=0.45, mew=0, label="data")
    margin = 0.08 * (y.max() - y.min() or 1)
    target = f"chance that {run.data.target} is {run.data.positive}" if run.data.positive else run.data.target
    axes.set(xlabel=short(x.name), ylabel=short(target), ylim=(y.min() - margin, y.max() + margin))


def boundary(results: Result, every: list[Run]) -> Figure | None:
    """Where each fit changes its mind between two classes, over the Bayes boundary if that is known."""
    runs = _leaders(results, every)
    maps = [(run, table) for run in runs for _, table in run.tables["boundary"]().groupby("point", sort=False)]
    maps = [(run, table) for run, table in maps if table["fit"].notna().all()]
    maps = [(run, table) for run, table in maps if len(runs) == 1 or _is_selected(run, table)]
    if not (maps := maps[:MOST_PANELS]):
        return None
    figure, axes = panels(len(maps), height=3.9)
    for panel, (run, table) in zip(axes, maps, strict=True):
        x, y, target = (values for _, values in run.tables["scatter"]().items())
        plane = {name: values.to_numpy().reshape(math.isqrt(len(table)), -1) for name, values in table.items()}
        mesh = plane["x"], plane["y"]
        panel.contourf(*mesh, plane["fit"], [-1, 0.5, 2], colors=COLOURS[:2], alpha=0.1)
        for name, (title, tint, width, style) in BOUNDARIES.items():
            if name in plane:
                panel.contour(*mesh, plane[name], [0.5], colors=tint, linewidths=width, linestyles=style)
                panel.plot([], [], color=tint, ls=style, label=title)
        for side, name in enumerate(sorted(run.data.classes, key=lambda name: name == run.data.positive)):
            rows, title = target == side, short(f"{target.name} = {name}")
            panel.plot(x[rows], y[rows], "o", ms=3.5, mew=0, alpha=0.8, color=COLOURS[side], label=title)
        title = heading(run.label if len(results.runs) > 1 else "", words.candidate(run, _params(run, table)))
        if len(runs) < len(maps) and _is_selected(run, table):
            title += " (selected)"
        panel.set(xlabel=short(x.name), ylabel=short(y.name), title=title)
    legend(figure)
    return figure


def _params(run: Run, table: pd.DataFrame) -> Params:
    return run.candidates[int(table["point"].iloc[0])]


def _is_selected(run: Run, table: pd.DataFrame) -> bool:
    return not run.selected or _params(run, table) == run.selected.params
