"""Error against flexibility."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from resample_pipeline.output import answers, words
from resample_pipeline.output.plots.layout import MOST_PANELS, grouped, legend, panel_of, panels, series_of
from resample_pipeline.output.plots.style import DOTTED, GREY, INK, colour, column, short
from resample_pipeline.results import CurvePoint, Json, Result, Run

MOST_LINES, MOST_REPLICATES = 8, 30


def grid_key(run: Run) -> str:
    """The grid key with the most values, or nothing for a single candidate."""
    grid = run.config["model"]["grid"]
    key = max(grid, key=lambda key: len(grid[key]), default="")
    return key if key and len(grid[key]) > 1 else ""


def grid_axis(axes: Axes, key: str, values: list[Json]) -> None:
    axes.set_xlabel(short(key))
    axes.grid(axis="y")
    if not _are_numbers(values):
        return
    low, high = min(values), max(values)
    if low > 0 and high / low >= 25 and np.median(values) < (low + high) / 2 * 0.8:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif all(type(value) is int for value in values):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _are_numbers(values: list[Json]) -> bool:
    return all(type(value) in (int, float) for value in values)


def along(values: list[Json]) -> list[Json]:
    return values if _are_numbers(values) else [short(value) for value in values]


def curve(results: Result) -> Figure | None:
    runs = [run for run in results.runs if run.curve]
    if not runs:
        return None
    best = answers.winner(results)
    runs = [run for run in runs if run.curve[0].metric == (best or runs[0]).curve[0].metric]
    by_panel = list(grouped(runs, lambda run: (panel_of(run), grid_key(run))).items())[:MOST_PANELS]
    names = list(dict.fromkeys(series_of(run, results) for run in runs))
    better = words.direction(runs[0].greater_is_better)
    figure, axes = panels(len(by_panel), height=4, sharey=True)
    for panel, ((title, key), members) in zip(axes, by_panel, strict=True):
        for run in members:
            name = series_of(run, results)
            shown = name if len(names) <= MOST_LINES else None
            (_line if key else _dot)(panel, run, key, colour(names.index(name)), shown, len(members))
            if run is best:
                _ring(panel, run, key, run.selected_points[0], "o", f"best: {name}", short(shown or run.label))
            elif key and not best and len(members) <= MOST_LINES:
                _mark_picks(panel, run, key, is_alone=len(members) == 1)
        if key:
            grid_axis(panel, key, [point.params[key] for run in members for point in run.curve])
        else:
            panel.margins(x=0.5 / len(members))
            panel.grid(axis="y")
            rotation = 30 if len(members) > 3 else 0
            panel.tick_params(axis="x", labelrotation=rotation, labelbottom=len(members) <= 2 * MOST_LINES)
        panel.set_title(short(title or (members[0].scheme if len({run.scheme for run in members}) == 1 else "")))
        if panel.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            panel.set_ylabel(f"held-out {short(runs[0].curve[0].metric)} ({better} is better)")
    _frame(axes[0], runs)
    legend(figure)
    return figure


def _points(run: Run) -> list[CurvePoint]:
    return [point for point in run.curve if point.metric == run.curve[0].metric]


def _line(axes: Axes, run: Run, key: str, tint: str, name: str | None, company: int) -> None:
    rests = [other for other in run.curve[0].params if other != key]
    lines = grouped(_points(run), lambda point: words.candidate(run, {other: point.params[other] for other in rests}))
    is_alone = company == len(lines) == 1
    for k, (rest, points) in enumerate(lines.items()):
        points = sorted(points, key=lambda point: point.params[key] if type(point.params[key]) in (int, float) else 0)
        x = along([point.params[key] for point in points])
        shade = colour(k) if company == 1 and len(lines) > 1 else tint
        title = None if name is None or len(lines) > MOST_LINES else f"{name} {short(rest)}".strip() or "held out"
        width = 2 if company <= MOST_LINES else 0.8
        marker = "o" if len(x) <= 25 else ""
        axes.plot(x, column(points, "value"), color=shade, lw=width, marker=marker, ms=3.5, label=title)
        if company * len(lines) <= 2:
            band = f"{words.level(run)} interval" if is_alone else None
            low, high = column(points, "ci_low"), column(points, "ci_high")
            axes.fill_between(x, low, high, color=shade, alpha=0.13 if is_alone else 0.07, lw=0, label=band)
        if points[0].truth is not None:
            axes.plot(x, column(points, "truth"), color=INK, lw=1.4, ls=DOTTED, label="true error", zorder=4)
        if is_alone:
            axes.plot(x, column(points, "train"), color=GREY, lw=1.2, ls="--", label="training")
            _replicates(axes, run, points, x, shade)


def _mark_picks(axes: Axes, run: Run, key: str, *, is_alone: bool) -> None:
    assert run.selected
    marks = {"min": ("o", "best of its curve"), "one_se": ("s", "simplest within one SE")}
    for rule in marks if is_alone else [run.selected.rule]:
        point = next(point for point in _points(run) if point.params == run.selected.by_rule[rule])
        _ring(axes, run, key, point, *marks[rule])


def _ring(axes: Axes, run: Run, key: str, point: CurvePoint, marker: str, word: str, dot: str = "") -> None:
    """`dot` is where a job with no grid stands."""
    place = along([row.params[key] for row in [point, *run.curve]])[0] if key else dot
    axes.plot([place], column([point], "value"), marker, ms=11, mfc="none", mec=INK, mew=1.2, label=word, zorder=5)


def _replicates(axes: Axes, run: Run, points: list[CurvePoint], x: list[Json], tint: str) -> None:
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
    """Frames the curves and the selected candidates' intervals, and lets a few wild values run off the edge."""
    points, chosen = [point for run in runs for point in _points(run)], [run.selected_points[0] for run in runs]
    values = np.concatenate([column(points, name) for name in ("value", "train", "truth")])
    ends = np.concatenate([column(chosen, name) for name in ("value", "ci_low", "ci_high", "truth")])
    low, high = np.nanmin([*ends, np.nanquantile(values, 0.1)]), np.nanmax([*ends, np.nanquantile(values, 0.75)])
    bottom, top = np.nanmin([low, *values]), np.nanmax([high, *values])
    bottom, top = max(bottom, low - 4 * (high - low)), min(top, high + 4 * (high - low))
    if top > bottom:
        axes.set_ylim(bottom - 0.08 * (top - bottom), top + 0.15 * (top - bottom))
