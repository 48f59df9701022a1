"""The look that all pictures share."""

from collections.abc import Iterable
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from resample_pipeline.arrays import Floats

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#882255")
INK, GREY = "#222222", "#8A8A8A"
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
    "savefig.dpi": 170,
}


class Picture(Figure):
    """A figure that shows itself in a notebook, though pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png", dpi=110)
        return image.getvalue()


def colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def column(rows: Iterable[object], name: str) -> Floats:
    """One field of some rows, with NaN for None."""
    return np.array([getattr(row, name) for row in rows], dtype=float)


def short(name: object) -> str:
    text = " ".join(str(name).split())
    return text if len(text) <= MOST_LETTERS else text[: MOST_LETTERS - 1] + "…"
