"""Error against flexibility."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from resample_pipeline.models.grids import label
from resample_pipeline.output import words
from resample_pipeline.output.plots.style import (
    GREY,
    INK,
    MOST_PANELS,
    colour,
    column,
    grouped,
    legend,
    panel_of,
    panels,
    series_of,
    short,
)
from resample_pipeline.results import CurvePoint, Result, Run

MOST_LINES, MOST_REPLICATES = 8, 30


def grid_key(run: Run) -> str:
    """The grid key with the most values, or nothing for a single point."""
    grid = run.config["model"]["grid"]
    key = max(grid, key=lambda key: len(grid[key]), default="")
    return key if key and len(grid[key]) > 1 else ""


def grid_axis(axes: Axes, key: str, values: list[Any]) -> None:
    axes.set_xlabel(short(key))
    axes.grid(axis="y")
    if not all(type(value) in (int, float) for value in values):
        return
    if (
        min(values) > 0
        and max(values) / min(values) >= 25
        and np.median(values) < np.mean([min(values), max(values)]) * 0.8
    ):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif all(type(value) is int for value in values):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def along(values: list[Any]) -> list[Any]:
    return values if all(type(value) in (int, float) for value in values) else [short(value) for value in values]


def curve(results: Result) -> Figure | None:
    runs = [run for run in results.runs if run.curve]
    if not runs:
        return None
    runs = [run for run in runs if run.curve[0].metric == runs[0].curve[0].metric]
    by_panel = list(grouped(runs, lambda run: (panel_of(run), grid_key(run))).items())[:MOST_PANELS]
    names = list(dict.fromkeys(series_of(run, results) for run in runs))
    figure, axes = panels(len(by_panel), height=4, sharey=True)
    for own, ((title, key), members) in zip(axes, by_panel, strict=True):
        for run in members:
            name = series_of(run, results)
            shown = name if len(names) <= MOST_LINES else None
            (_line if key else _dot)(own, run, key, colour(names.index(name)), shown, len(members))
        if key:
            grid_axis(own, key, [point.params[key] for run in members for point in run.curve])
        else:
            own.margins(x=0.5 / len(members))
            own.grid(axis="y")
            own.tick_params(axis="x", labelrotation=30 * (len(members) > 3), labelbottom=len(members) <= 2 * MOST_LINES)
        own.set_title(short(title or (members[0].scheme if len({run.scheme for run in members}) == 1 else "")))
        if own.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            own.set_ylabel(f"held-out {short(runs[0].curve[0].metric)}")
    _frame(axes[0], runs)
    legend(figure)
    return figure


def _points(run: Run) -> list[CurvePoint]:
    return [point for point in run.curve if point.metric == run.curve[0].metric]


def _line(axes: Axes, run: Run, key: str, tint: str, name: str | None, company: int) -> None:
    lines = grouped(
        _points(run), lambda point: label({other: value for other, value in point.params.items() if other != key})
    )
    is_alone = company == len(lines) == 1
    for k, (rest, points) in enumerate(lines.items()):
        points = sorted(points, key=lambda point: point.params[key] if type(point.params[key]) in (int, float) else 0)
        x, own = (along([point.params[key] for point in points]), colour(k) if company == 1 < len(lines) else tint)
        title = None if name is None or len(lines) > MOST_LINES else f"{name} {short(rest)}".strip() or "held out"
        axes.plot(
            x,
            column(points, "value"),
            color=own,
            lw=2 if company <= MOST_LINES else 0.8,
            marker="o" * (len(x) <= 25),
            ms=3.5,
            label=title,
        )
        if company * len(lines) <= 2:
            band = f"{words.level(run)} interval" if is_alone else None
            axes.fill_between(
                x,
                column(points, "ci_low"),
                column(points, "ci_high"),
                color=own,
                alpha=0.13 if is_alone else 0.07,
                lw=0,
                label=band,
            )
        if points[0].truth is not None:
            axes.plot(x, column(points, "truth"), color=INK, lw=1.4, ls=(0, (1, 1.5)), label="true error", zorder=4)
        if is_alone:
            axes.plot(x, column(points, "train"), color=GREY, lw=1.2, ls="--", label="training")
            _replicates(axes, run, points, x, own)
    assert run.selected
    for rule, marker, word in (
        ("min", "o", "best" if is_alone else "best of its curve"),
        ("one_se", "s", "simplest within one SE"),
    ):
        if company <= MOST_LINES and (rule == run.selected.rule or is_alone):
            point = next(point for point in _points(run) if point.params == run.selected.by_rule[rule])
            place = along([own.params[key] for own in [point, *run.curve]])[0]
            axes.plot(
                [place], column([point], "value"), marker, ms=9, mfc="none", mec=INK, mew=1.2, label=word, zorder=5
            )


def _replicates(axes: Axes, run: Run, points: list[CurvePoint], x: list[Any], tint: str) -> None:
    by_point = grouped((row for row in run.replicates if row.metric == points[0].metric), lambda row: repr(row.params))
    values = np.array([column(by_point[repr(point.params)][:MOST_REPLICATES], "value") for point in points])
    if values.shape[1] > 1 and not (run.splitting and run.splitting.with_replacement):
        axes.plot(x, values, color=tint, lw=0.6, alpha=0.4, zorder=1.5)[0].set_label("single repeats")


def _dot(axes: Axes, run: Run, key: str, tint: str, name: str | None, company: int) -> None:
    point, place = run.selected_points[0], short(name or run.label)
    axes.plot([place] * 2, [*column([point], "ci_low"), *column([point], "ci_high")], color=tint, lw=2)
    axes.plot([place], column([point], "value"), "o", color=tint, label="held out" if company == 1 else None)
    if point.truth is not None:
        axes.plot([place], column([point], "truth"), "D", color=INK, ms=5, label="true error")
    else:
        axes.plot([place], column([point], "train"), "x", color=GREY, label="training")


def _frame(axes: Axes, runs: list[Run]) -> None:
    """Frames the curves and the selected points' intervals, and lets a few wild points run off the edge."""
    points, chosen = [point for run in runs for point in _points(run)], [run.selected_points[0] for run in runs]
    values = np.concatenate([column(points, name) for name in ("value", "train", "truth")])
    ends = np.concatenate([column(chosen, name) for name in ("value", "ci_low", "ci_high", "truth")])
    low, high = np.nanmin([*ends, np.nanquantile(values, 0.1)]), np.nanmax([*ends, np.nanquantile(values, 0.75)])
    bottom, top = np.nanmin([low, *values]), np.nanmax([high, *values])
    bottom, top = max(bottom, low - 4 * (high - low)), min(top, high + 4 * (high - low))
    if top > bottom:
        axes.set_ylim(bottom - 0.08 * (top - bottom), top + 0.15 * (top - bottom))
