"""The selected model's held-out chances and classes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from resample_pipeline.output.plots.curves import RING
from resample_pipeline.output.plots.layout import colours, heading, legend, panels, ranked, series_of
from resample_pipeline.output.plots.style import DOTTED, GREY, INK, short, wrapped
from resample_pipeline.results import Json, Result, Run

MOST_LINES = 6
SLANTED: Json = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}  # each label ends at its tick


def classes(results: Result, runs: list[Run]) -> Figure:
    """Which classes are mistaken for which and, with two, whether the probabilities mean what they say."""
    run = ranked(results, runs)[0]
    figure, axes = panels(2 if "calibration" in run.tables else 1, height=3.3 + 0.1 * len(run.data.classes))
    _confusion(axes[0], run.tables["confusion"](), run.data.classes)
    axes[0].set_title(heading("Held-out rows", run.label if len(results.runs) > 1 else ""))
    if "calibration" in run.tables:
        _calibration(axes[1], run, colours(results)[series_of(run, results)])
    return figure


def _calibration(axes: Axes, run: Run, tint: str) -> None:
    """The axes end a little past the bins, as a rare class's chances are all small."""
    table, positive = run.tables["calibration"](), short(run.data.positive)
    axes.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls=":")
    axes.plot(table["predicted"], table["observed"], "o-", color=tint, ms=4, lw=1.2, clip_on=False)
    if "ci_low" in table:  # a run that 0.1.0 stored has none
        axes.vlines(table["predicted"], table["ci_low"], table["ci_high"], color=tint, lw=1.2)
    top = min(1.1 * table.drop(columns="rows").max().max(), 1) or 1
    chance, share = (wrapped(f"{words} {positive}", 28) for words in ("predicted chance of", "share that are"))
    axes.set(xlabel=chance, ylabel=share, title="Calibration")
    axes.set(xlim=(0, top), ylim=(0, top), aspect=1)


def _confusion(axes: Axes, table: pd.DataFrame, names: tuple[str, ...]) -> None:
    counts = table["rows"].to_numpy(float).reshape(len(names), len(names))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, place), count in np.ndenumerate(counts):
        share = shares[row, place]
        text = f"{count:,.0f}\n{share:.0%}" if len(names) <= 5 else f"{count:,.0f}"
        axes.text(place, row, text, ha="center", va="center", color="white" if share > 0.6 else INK, size=8)
    labels = [short(name) for name in names]
    axes.set_xticks(range(len(names)), labels, **(SLANTED if sum(map(len, labels)) > 30 else {}))
    axes.set_yticks(range(len(names)), labels)
    axes.set(xlabel="predicted", ylabel="observed")
    axes.spines[:].set_visible(False)


def roc(results: Result, every: list[Run]) -> Figure:
    """What each threshold would give, for the leading jobs. A ring marks a job's own."""
    every, tints = ranked(results, every), colours(results)
    runs = [run for run in every if run.pairing == every[0].pairing][:MOST_LINES]
    lead, first = runs[0], runs[0].tables["thresholds"]()
    metric, positive = first.columns[1], short(lead.data.positive)
    figure, (by_rates, by_precision, by_threshold) = panels(3, height=3.9)
    for run in reversed(runs):
        table, name = run.tables["thresholds"]().astype(float), series_of(run, results)
        threshold = run.selected.threshold if run.selected else None
        pairs = {
            by_rates: (1 - table["specificity"], table["recall"]),
            by_precision: (table["recall"], table["precision"]),
            by_threshold: (table["threshold"], table.get(metric, table["threshold"] * np.nan)),
        }
        for axes, (x, y) in pairs.items():
            axes.plot(x, y, color=tints[name], lw=1.8 if run is lead else 1.1, label=name or "held out")
            if run is lead and threshold is not None:
                at = table["threshold"] == threshold
                axes.plot(x[at], y[at], "o", label=f"its threshold, {threshold:.3g}", **RING)
    guessing: Json = {"color": GREY, "lw": 1, "ls": DOTTED, "label": "guessing"}
    by_rates.plot([0, 1], [0, 1], **guessing)
    by_precision.plot([0, 1], [first["precision"].iloc[0]] * 2, **guessing)
    by_rates.set(xlabel="false positive rate", ylabel=f"recall of {positive}", title="ROC")
    by_precision.set(xlabel="recall", ylabel="precision", title="Precision and recall", ylim=(0, 1.03))
    by_threshold.set(xlabel=f"threshold on the chance of {positive}", ylabel=metric, title=f"{metric} by threshold")
    by_threshold.set_xlim(0, min(1.05 * first["threshold"][first["recall"] > 0].max(), 1) or 1)
    legend(figure)
    return figure
