"""Pictures in panels, and which job goes in which."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from resample_pipeline.output.plots.style import Picture, short
from resample_pipeline.results import Result, Run

MOST_PANELS = 12
Item = TypeVar("Item")
Key = TypeVar("Key")


def panels(count: int, *, height: float = 3.6, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = Picture(figsize=(max(6.4, 3.5 * columns), height * rows * (0.85 if rows > 1 else 1)), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, sharey=sharey).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def legend(figure: Figure) -> None:
    """One legend below all the panels."""
    pairs = (pair for axes in figure.axes for pair in zip(*axes.get_legend_handles_labels(), strict=True))
    entries = {name: handle for handle, name in pairs}
    if len(entries) > 1:
        columns = max(1, min(len(entries), int(figure.get_figwidth() * 13 // (max(map(len, entries)) + 7))))
        figure.legend(entries.values(), list(entries), loc="outside lower center", ncols=columns)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def panel_of(run: Run) -> str:
    """The title of the panel that `plots.panels` puts a run in."""
    key = run.config["plots"]["panels"]
    if key not in run.varied:
        return ""
    return f"{key.rpartition('.')[2]}={run.varied[key]}" if "." in key else run.varied[key]


def series_of(run: Run, results: Result) -> str:
    """What tells a run from the others in its panel."""
    if len(results.runs) == 1:
        return ""
    return short(run.label.replace(panel_of(run), "", 1).strip())
