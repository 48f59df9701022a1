"""Error against flexibility."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from resample_pipeline.output.pictures import grid_key
from resample_pipeline.output.plots import intervals
from resample_pipeline.output.plots.layout import (
    MOST_PANELS,
    colours,
    grouped,
    heading,
    legend,
    note,
    panel_of,
    panels,
    ranked,
    row_colours,
    series_of,
)
from resample_pipeline.output.plots.style import DOTTED, GREY, INK, colour, column, short, with_ends, wrapped
from resample_pipeline.output.text import answers, words
from resample_pipeline.results import CurvePoint, Json, Result, Run

MOST_LINES, MOST_ROWS, MOST_REPLICATES = 8, 30, 30
RING: Json = {"ms": 11, "mfc": "none", "mec": INK, "mew": 1.2, "zorder": 5}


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


def curve(results: Result, runs: list[Run]) -> Figure:
    """A line for each job with a grid. With more jobs than a legend can name, a labelled row for each."""
    metric = (answers.winner(results) or runs[0]).curve[0].metric
    runs = [run for run in runs if run.curve[0].metric == metric]
    label = f"held-out {short(words.measure(runs[0]))}"
    by_panel = grouped(runs, lambda run: (panel_of(run), grid_key(run)))
    is_crowded = len({series_of(run, results) for run in runs}) > MOST_LINES or len(by_panel) > MOST_PANELS
    if is_crowded or not any(map(grid_key, runs)):
        return _job_rows(results, runs, label)
    figure, axes = panels(len(by_panel), height=4, sharey=True)
    _frame(axes[0], results, runs)
    has_many_keys = len({key for _, key in by_panel}) > 1
    for panel, ((title, key), members) in zip(axes, by_panel.items(), strict=True):
        (_lines if key else _dots)(panel, results, members)
        models = ", ".join(dict.fromkeys(run.varied.get("model") or words.model_name(run) for run in members))
        panel.set_title(heading(title, models if has_many_keys or not title else ""))
        if panel.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            panel.set_ylabel(label)
    schemes = {run.scheme for run in runs}
    by = [f"By {runs[0].scheme}"] if len(schemes) == 1 else []
    if notes := by + _omitted_paths(results, runs[0]):
        note(figure, "; ".join(notes))
    legend(figure)
    return figure


def _job_rows(results: Result, runs: list[Run], label: str) -> Figure:
    leaders = {run.label for run in ranked(results, runs)[:MOST_ROWS]}
    shown = [run for run in (ranked(results, runs) if results.best else runs) if run.label in leaders]
    points = [run.selected_points[0] for run in shown]
    names = [run.label if len(results.runs) > 1 else words.model_name(run) for run in shown]
    truths, tints = column(points, "truth"), row_colours(results, [run.label for run in shown])
    figure, axes = intervals.rows(names, *with_ends(points), tints, truths)
    if results.best:
        axes.plot(points[0].value or 0, 0, "o", label=f"best: {results.best.member}", **RING)
    if np.isfinite(truths).any():
        axes.plot(truths, range(len(shown)), "D", color=INK, ms=5, label="true error")
    axes.set_xlabel(f"{label},\nwith its {words.level(runs[0])} interval")
    jobs = f"The {len(shown)} best of {len(runs):,} jobs" if len(shown) < len(runs) else "Each job"
    if len(runs) > 1:
        note(figure, f"{jobs}, taken alone" + (", at its selected candidate" if any(map(grid_key, shown)) else ""))
    axes.plot([], [], "o", color=GREY, label="held out")
    legend(figure)
    return figure


def _lines(axes: Axes, results: Result, runs: list[Run]) -> None:
    key, best, tints = grid_key(runs[0]), answers.winner(results), colours(results)
    for run in runs:
        _line(axes, results, run, tints[series_of(run, results)], len(runs))
        if run is best:
            _ring(axes, _place(run, run.selected_points[0]), run.selected_points[0], "o", f"best: {run.label}")
        elif not best:
            _mark_picks(axes, run, is_alone=len(runs) == 1)
    grid_axis(axes, key, [point.params[key] for run in runs for point in run.curve])


def _dots(axes: Axes, results: Result, runs: list[Run]) -> None:
    """The jobs with no grid, beside those with one."""
    names, tints = [series_of(run, results) for run in runs], colours(results)
    for place, (run, name) in enumerate(zip(runs, names, strict=True)):
        point = run.selected_points[0]
        (value,), *ends = with_ends([point])
        intervals.bar(axes, place, value, np.concatenate(ends), tints[name], is_upright=True)
        if point.truth is not None:
            axes.plot([place], [point.truth], "D", color=INK, ms=5, label="true error")
        if run is answers.winner(results):
            _ring(axes, place, point, "o", f"best: {run.label}")
    axes.set_xticks(range(len(runs)), [wrapped(name, 24) for name in names])
    if sum(map(len, names)) > 30:
        axes.tick_params(axis="x", labelrotation=90)
    axes.set_xlim(-0.5, len(runs) - 0.5)
    axes.grid(axis="y")


def _points(run: Run) -> list[CurvePoint]:
    return [point for point in run.curve if point.metric == run.curve[0].metric]


def _paths(run: Run, most: int) -> dict[str, list[CurvePoint]]:
    """The candidates along the main grid key, for each value of the other keys. The selected one's path is kept."""
    key = grid_key(run)

    def place(point: CurvePoint) -> float:
        return float(point.params[key]) if _are_numbers([point.params.get(key)]) else 0

    def rest(point: CurvePoint) -> str:
        return words.candidate(run, {other: value for other, value in point.params.items() if other != key})

    paths = grouped(sorted(_points(run), key=place), rest)
    kept = list(dict.fromkeys([rest(run.selected_points[0]), *paths]))[:most]
    return {name: points for name, points in paths.items() if name in kept}


def _drawn_paths(results: Result, run: Run) -> dict[str, list[CurvePoint]]:
    """In a sweep a colour is a job's, so a grid of several keys shows only the path through its selected candidate."""
    return _paths(run, 1 if len(results.runs) > 1 else MOST_LINES)


def selected_path(run: Run) -> list[CurvePoint]:
    (points,) = _paths(run, 1).values()
    return points


def _omitted_paths(results: Result, run: Run) -> list[str]:
    """A sweep's legend says which path it shows."""
    count = len(_paths(run, len(run.curve)))
    return [f"{MOST_LINES} of {count:,} lines"] if len(results.runs) == 1 and count > MOST_LINES else []


def _line(axes: Axes, results: Result, run: Run, tint: str, company: int) -> None:
    """`company` is the number of jobs in the panel."""
    key, name, lines = grid_key(run), series_of(run, results), _drawn_paths(results, run)
    is_alone = company == len(lines) == 1
    for k, (rest, points) in enumerate(lines.items()):
        x = along([point.params[key] for point in points])
        shade = tint if len(results.runs) > 1 else colour(k)
        title = f"{name} {rest}".strip() or "held out"
        marker = "o" if len(x) <= 25 else ""
        axes.plot(x, column(points, "value"), color=shade, lw=2, marker=marker, ms=3.5, label=title)
        if company * len(lines) <= 2:
            band = f"{words.level(run)} interval" if is_alone else None
            low, high = column(points, "ci_low"), column(points, "ci_high")
            axes.fill_between(x, low, high, color=shade, alpha=0.13 if is_alone else 0.07, lw=0, label=band)
        if points[0].truth is not None:
            axes.plot(x, column(points, "truth"), color=INK, lw=1.4, ls=DOTTED, label="true error", zorder=4)
        if is_alone:
            if np.isfinite(training := column(points, "train")).any():
                axes.plot(x, training, color=GREY, lw=1.2, ls="--", label="training")
            _replicates(axes, run, points, x, shade)


def _mark_picks(axes: Axes, run: Run, *, is_alone: bool) -> None:
    assert run.selected
    marks = {"min": ("o", "best of its curve"), "one_se": ("s", "simplest within one SE")}
    for rule in marks if is_alone else [run.selected.rule]:
        point = next(point for point in _points(run) if point.params == run.selected.by_rule[rule])
        _ring(axes, _place(run, point), point, *marks[rule])


def _place(run: Run, point: CurvePoint) -> Json:
    return along([row.params[grid_key(run)] for row in [point, *run.curve]])[0]


def _ring(axes: Axes, place: Json, point: CurvePoint, marker: str, word: str) -> None:
    axes.plot([place], column([point], "value"), marker, label=word, **RING)


def _replicates(axes: Axes, run: Run, points: list[CurvePoint], x: list[Json], tint: str) -> None:
    by_point = grouped((row for row in run.replicates if row.metric == points[0].metric), lambda row: repr(row.params))
    values = np.array([column(by_point[repr(point.params)][:MOST_REPLICATES], "value") for point in points])
    if values.shape[1] > 1 and not (run.splitting and run.splitting.with_replacement):
        axes.plot(x, values, color=tint, lw=0.6, alpha=0.4, zorder=1.5)[0].set_label("single repeats")


def _frame(axes: Axes, results: Result, runs: list[Run]) -> None:
    """Frames the curves and the selected candidates' intervals, and lets a few wild values run off the edge."""
    points = [point for run in runs for path in _drawn_paths(results, run).values() for point in path]
    chosen = [run.selected_points[0] for run in runs]
    values = np.concatenate([column(points, name) for name in ("value", "train", "truth")])
    ends = np.concatenate([intervals.extent(*with_ends(chosen)), column(chosen, "truth")])
    low, high = np.nanmin([*ends, np.nanquantile(values, 0.1)]), np.nanmax([*ends, np.nanquantile(values, 0.75)])
    bottom, top = np.nanmin([low, *values]), np.nanmax([high, *values])
    bottom, top = max(bottom, low - 4 * (high - low)), min(top, high + 4 * (high - low))
    if top > bottom:
        axes.set_ylim(bottom - 0.08 * (top - bottom), top + 0.15 * (top - bottom))
