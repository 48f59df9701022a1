"""The look that all pictures share, and their layout in panels."""

import math
from collections.abc import Callable, Iterable
from io import BytesIO
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from resample_pipeline.arrays import Floats
from resample_pipeline.results import Result, Run

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#882255")
INK, GREY = "#222222", "#8A8A8A"
MOST_PANELS, MOST_LETTERS = 12, 42
STYLE: Any = {
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "text.usetex": False,
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#ECECEC",
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "savefig.dpi": 170,
}

Item = TypeVar("Item")


class Picture(Figure):
    """A figure that shows itself in a notebook, though pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png", dpi=110)
        return image.getvalue()


def colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def column(rows: Iterable[Any], name: str) -> Floats:
    """One field of some rows, with NaN for None."""
    return np.array([getattr(row, name) for row in rows], dtype=float)


def short(name: object) -> str:
    text = " ".join(str(name).split())
    return text if len(text) <= MOST_LETTERS else text[: MOST_LETTERS - 1] + "…"


def panels(count: int, *, height: float = 3.6, across: int = 3, **shared: Any) -> tuple[Figure, list[Axes]]:
    columns = min(count, across) if count != 4 or across < 3 else 2
    rows = math.ceil(count / columns)
    figure = Picture(figsize=(max(6.4, 3.5 * columns), height * rows * (0.85 if rows > 1 else 1)), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend(figure: Figure) -> None:
    """One legend below all the panels."""
    entries = {
        name: handle for axes in figure.axes for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if len(entries) > 1:
        columns = max(1, min(len(entries), int(figure.get_figwidth() * 13 // (max(map(len, entries)) + 7))))
        figure.legend(entries.values(), list(entries), loc="outside lower center", ncols=columns)


def grouped(items: Iterable[Item], key: Callable[[Item], Any]) -> dict[Any, list[Item]]:
    groups: dict[Any, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def panel_of(run: Run) -> str:
    """The title of the panel that `plots.panels` puts a run in."""
    key = run.config["plots"]["panels"]
    return (
        ""
        if key not in run.varied
        else run.varied[key]
        if "." not in key
        else f"{key.rpartition('.')[2]}={run.varied[key]}"
    )


def series_of(run: Run, results: Result) -> str:
    """What tells a run from the others in its panel."""
    if len(results.runs) == 1:
        return ""
    return short(run.label.replace(panel_of(run), "", 1).strip())
