"""Values with their intervals, on an axis that neither a wild value nor a far end stretches."""

from statistics import median_low

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from resample_pipeline.arrays import Floats
from resample_pipeline.output.plots.layout import panels
from resample_pipeline.output.plots.style import wrapped
from resample_pipeline.output.text import words

WILD = 10  # times the typical size
LOPSIDED = 2  # how far an interval's longer side is followed, in lengths of its shorter side
AXIS_INCHES, LETTER_INCHES = 4.4, 0.075
OFF_SCALE = "runs off the scale"


def extent(values: Floats, lows: Floats, highs: Floats) -> Floats:
    """The numbers that an axis should hold: the tame values, and their intervals as far as they are followed."""
    shorter = np.nan_to_num(np.minimum(values - lows, highs - values)).clip(0)
    sizes = np.abs(values) + shorter
    most = WILD * median_low(sizes[sizes > 0].tolist() or [0])
    followed = np.minimum(LOPSIDED * shorter, most)
    ends = np.array([values, np.fmax(lows, values - followed), np.fmin(highs, values + followed)])
    return ends[:, np.abs(values) <= most].ravel()


def bar(axes: Axes, place: int, value: float, ends: Floats, tint: str, *, is_upright: bool) -> None:
    """On an axis whose limits are set. An arrow marks what they cut, with the value if that is cut too."""
    limits = axes.get_ylim() if is_upright else axes.get_xlim()

    def point(value: float) -> tuple[float, float]:
        inside = float(np.clip(value, *limits))
        return (place, inside) if is_upright else (inside, place)

    axes.plot(*zip(*map(point, ends), strict=True), color=tint, lw=2.2)
    is_cut = np.fmin(ends[0], value) < limits[0], np.fmax(ends[1], value) > limits[1]
    for side in np.flatnonzero(is_cut):
        arrow = ("v^" if is_upright else "<>")[side]
        axes.plot(*point(limits[side]), arrow, color=tint, clip_on=False, label=OFF_SCALE)
    if limits[0] <= value <= limits[1]:
        axes.plot(*point(value), "o", color=tint)
    elif np.isfinite(value):
        inwards, align = (-7, "right") if value > limits[1] else (7, "left")
        offset = (-7, inwards) if is_upright else (inwards, 4)
        text, align = words.figure(value), "right" if is_upright else align
        axes.annotate(text, point(value), offset, textcoords="offset points", ha=align, size=8)


def rows(
    names: list[str], values: Floats, lows: Floats, highs: Floats, tints: list[str], also: Floats, *, tames: bool = True
) -> tuple[Figure, Axes]:
    """A labelled row for each value. The axis holds `also` too, and wild values unless it `tames` them."""
    labels = [wrapped(name) for name in names]
    lines = 1 + max(label.count("\n") for label in labels)
    figure, (axes,) = panels(1, height=1.4 + (0.1 + 0.15 * lines) * len(names))
    longest = max(len(line) for label in labels for line in label.split("\n"))
    figure.set_figwidth(max(figure.get_figwidth(), AXIS_INCHES + LETTER_INCHES * longest))
    held = np.concatenate([*([extent(values, lows, highs)] if tames else [values, lows, highs]), also])
    axes.plot(held, np.zeros_like(held), alpha=0)
    axes.set(xlim=axes.get_xlim(), ylim=(len(names) - 0.5, -0.5))
    for place, tint in enumerate(tints):
        bar(axes, place, values[place], np.array([lows[place], highs[place]]), tint, is_upright=False)
    axes.set_yticks(range(len(names)), labels)
    axes.locator_params(axis="x", nbins=5)
    axes.grid()
    return figure, axes
