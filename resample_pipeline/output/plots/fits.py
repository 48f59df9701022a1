"""Fitted curves over the data, for models of one numeric feature."""

from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from resample_pipeline.models.grids import crossed, label
from resample_pipeline.output import words
from resample_pipeline.output.plots.style import (
    GREY,
    INK,
    MOST_PANELS,
    colour,
    grouped,
    legend,
    panel_of,
    panels,
    series_of,
    short,
)
from resample_pipeline.results import Results, Run

MOST_CURVES = 8


def fit(results: Results) -> Figure | None:
    return _over_data(results, fan=False)


def fan(results: Results) -> Figure | None:
    """The fits to single draws. It needs one curve to a panel."""
    return _over_data(results, fan=True)


def _curves(results: Results, runs: list[Run]) -> Iterator[tuple[str, Run, Any]]:
    for run in runs:
        points = crossed(run.config["model"]["grid"])
        for _, table in run.tables["fit"]().groupby("point"):
            yield f"{series_of(run, results)} {label(points[table['point'].iloc[0]])}".strip() or "fit", run, table


def _over_data(results: Results, *, fan: bool) -> Figure | None:
    runs = [run for run in results.runs if "fit" in run.tables and (run.drawing or not fan)][:MOST_PANELS]
    by_panel = grouped(
        runs,
        lambda run: (panel_of(run), run.tables["scatter"]().columns[0], run.data.sha256, run.data.target),
    )
    curves = [list(_curves(results, members))[:MOST_CURVES] for members in by_panel.values()]
    if not runs or not all(curves) or (fan and max(map(len, curves)) > 1):
        return None
    figure, axes = panels(len(by_panel), height=4.2, sharey=len({run.data.target for run in runs}) == 1)
    names = list(dict.fromkeys(name for own in curves for name, _, _ in own))
    for own, ((title, *_), members), lines in zip(axes, by_panel.items(), curves, strict=True):
        _scatter(own, members[0])
        own.set_title(short(title))
        for name, run, table in lines:
            tint = colour(names.index(name))
            own.plot(
                table["x"],
                table["fit"],
                color=tint,
                lw=2 if len(lines) < 4 else 1.4,
                label=short(name),
                zorder=3,
            )
            if fan:
                own.plot(table["x"], table.filter(like="draw_"), color=tint, lw=0.6, alpha=0.2)[0].set_label(
                    "single draws"
                )
            elif "low" in table and len(lines) <= 3:
                own.fill_between(
                    table["x"],
                    table["low"],
                    table["high"],
                    color=tint,
                    alpha=0.2,
                    lw=0,
                    label=f"{words.level(run)} pointwise band",
                )
        if "truth" in table:
            own.plot(table["x"], table["truth"], color=INK, lw=1.4, ls=(0, (1, 1.5)), label="truth", zorder=4)
    legend(figure)
    return figure


def _scatter(axes: Axes, run: Run) -> None:
    x, y = (values for _, values in run.tables["scatter"]().items())
    axes.plot(x, y, "o", color=GREY, ms=3, alpha=0.45, mew=0, label="data")
    margin = 0.08 * (y.max() - y.min() or 1)
    target = f"chance that {run.data.target} is {run.data.positive}" if run.data.positive else run.data.target
    axes.set(xlabel=short(x.name), ylabel=short(target), ylim=(y.min() - margin, y.max() + margin))
