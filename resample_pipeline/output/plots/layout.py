"""Pictures in panels, and which job goes in which."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from resample_pipeline.output.pictures import COLOURS
from resample_pipeline.output.plots.style import INK, QUIET, Picture, colour, wrapped
from resample_pipeline.output.text.words import shortfall
from resample_pipeline.results import Result, Run

MOST_PANELS, TITLE_LETTERS = 12, 34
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
    entries = {wrapped(name): handle for handle, name in pairs}
    if len(entries) > 1:
        longest = max(len(line) for name in entries for line in name.splitlines())
        columns = max(1, min(len(entries), int(figure.get_figwidth() * 13 // (longest + 7))))
        lines = sum(name.count("\n") + 1 for name in entries) / columns
        figure.set_figheight(figure.get_figheight() + 0.17 * max(lines - 2, 0))
        figure.legend(entries.values(), list(entries), loc="outside lower center", ncols=columns)


def note(figure: Figure, text: str) -> None:
    """Above all the panels."""
    figure.suptitle(text, x=0.01, ha="left", color=QUIET)


def note_omitted(figure: Figure, **counts: tuple[int, int]) -> None:
    """Says so where only some are shown. Each count is of those shown and of all."""
    if parts := [f"{shown} of {count:,} {noun}" for noun, (shown, count) in counts.items() if shown < count]:
        note(figure, "; ".join(filter(None, [figure.get_suptitle(), " and ".join(parts)])))


def heading(*parts: str) -> str:
    """A panel's title."""
    return wrapped(", ".join(dict.fromkeys(filter(None, parts))), TITLE_LETTERS)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def panel_of(run: Run) -> str:
    """The title of the panel that `plots.panels` puts a run in."""
    key = run.config["plots"]["panels"]
    return _setting(run, key) if key in run.varied else ""


def _setting(run: Run, key: str) -> str:
    return f"{key.rpartition('.')[2]}={run.varied[key]}" if "." in key else run.varied[key]


def shared(runs: list[Run]) -> str:
    """What these jobs' labels have in common."""
    if len(runs) == 1:
        return runs[0].label
    common = [key for key, value in runs[0].varied.items() if all(run.varied.get(key) == value for run in runs)]
    return " ".join(_setting(runs[0], key) for key in common)


def series_of(run: Run, results: Result) -> str:
    """What tells a run from the others in its panel."""
    if len(results.runs) == 1:
        return ""
    return run.label.replace(panel_of(run), "", 1).strip()


def ranked(results: Result, runs: list[Run]) -> list[Run]:
    """The best job first, then by held-out error, and last those that have none."""

    def rank(run: Run) -> tuple[bool, float]:
        loss = shortfall(run, run.selected_points[0].value if run.selected else None)
        return not results.best or run.label != results.best.member, loss

    return sorted(runs, key=rank)


def row_colours(results: Result, labels: list[str]) -> list[str]:
    """For rows that each have their label. Many colours would only distract, and an ensemble is no job."""
    tints = colours(results)
    by_label = {run.label: tints[series_of(run, results)] for run in results.runs}
    return [by_label.get(label, INK) if len(tints) <= len(COLOURS) else COLOURS[0] for label in labels]


def colours(results: Result) -> dict[str, str]:
    """Each series' colour, the same in every picture. Where the palette is too small, the leaders get it."""
    is_few = len({series_of(run, results) for run in results.runs}) <= len(COLOURS)
    names = dict.fromkeys(
        series_of(run, results) for run in (results.runs if is_few else ranked(results, results.runs))
    )
    return {name: colour(k) for k, name in enumerate(names)}
