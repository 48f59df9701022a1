"""The look that all pictures share."""

import textwrap
from collections.abc import Iterable, Sequence
from colorsys import hls_to_rgb
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, ScalarFormatter

from resample_pipeline.arrays import Floats
from resample_pipeline.output.pictures import COLOURS

INK, QUIET, GREY = "#222222", "#666666", "#8A8A8A"
DOTTED = (0, (1, 1.5))  # for what is true
MOST_LETTERS = 42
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
    "figure.titlesize": 9.5,
    "savefig.dpi": 170,
    "svg.fonttype": "none",  # text stays text
}


class Picture(Figure):
    """A figure that shows itself in a notebook, though pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png", dpi=110)
        return image.getvalue()


def colour(k: int) -> str:
    """No two are the same: past the palette, hues go round by the golden angle."""
    return COLOURS[k] if k < len(COLOURS) else to_hex(hls_to_rgb(k * 0.382 % 1, 0.3 + 0.15 * (k % 3), 0.6))


def column(rows: Iterable[object], name: str) -> Floats:
    """One field of some rows, with NaN for None."""
    return np.array([getattr(row, name) for row in rows], dtype=float)


def with_ends(rows: Sequence[object]) -> tuple[Floats, Floats, Floats]:
    """Some rows' values, and the ends of their intervals."""
    return column(rows, "value"), column(rows, "ci_low"), column(rows, "ci_high")


def short(name: object, most: int = MOST_LETTERS) -> str:
    """The middle is cut, as long names often differ only at one end."""
    text = " ".join(str(name).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def wrapped(name: object, width: int = MOST_LETTERS) -> str:
    """In about three lines at most."""
    return textwrap.fill(short(name, 3 * width), width)


def shorten_millions(figure: Figure) -> None:
    """Ticks read 20M, where Matplotlib would write 2 and leave a 1e7 in a corner."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), ScalarFormatter) and np.abs(axis.get_view_interval()).max() >= 1e6:
            axis.set_major_formatter(EngFormatter(sep=""))
