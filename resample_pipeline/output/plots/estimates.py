"""Draws and intervals of estimates."""

from itertools import chain

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from resample_pipeline.analysis.error_intervals import critical
from resample_pipeline.arrays import Floats
from resample_pipeline.output.plots.layout import (
    colours,
    grouped,
    heading,
    legend,
    note_omitted,
    panel_of,
    panels,
    series_of,
)
from resample_pipeline.output.plots.style import DOTTED, GREY, INK, Picture, colour, column, short, wrapped
from resample_pipeline.output.text import words
from resample_pipeline.results import Estimate, Kind, Result, Run, column_name

MOST_HISTOGRAMS, MOST_TERMS, MOST_RUNS = 8, 30, 6


def draws(results: Result, every: list[Run]) -> Figure:
    """A column for each quantity, and a row for each panel of a sweep."""
    runs, tints = every[:MOST_RUNS], colours(results)
    quantities = list(dict.fromkeys(row.term for run in runs for row in words.lead_estimates(run)))
    leading = quantities[:MOST_HISTOGRAMS]
    terms = [term for term in dict.fromkeys(row.term for run in runs for row in run.estimates) if term in leading]
    by_panel, names = grouped(runs, panel_of), list(dict.fromkeys(series_of(run, results) for run in runs))
    if len(by_panel) == 1:
        figure, axes = panels(len(terms), height=3.2)
    else:
        figure = Picture(figsize=(max(6.4, 2.1 * len(terms)), 2.3 * len(by_panel) + 0.4), layout="constrained")
        axes = list(figure.subplots(len(by_panel), len(terms), squeeze=False, sharex="col").flat)
    for place, (title, members) in enumerate(by_panel.items()):
        strip = axes[place * len(terms) : (place + 1) * len(terms)]
        for run in members:
            table, name = run.tables["draws"](), series_of(run, results)
            for row in words.lead_estimates(run):
                if row.term in terms:
                    values = table[column_name(row.params, row.term)].to_numpy()
                    panel = strip[terms.index(row.term)]
                    if row.se is None:
                        _null(panel, row, values, names.index(name), name, tints[name])
                        continue
                    _histogram(panel, run, row, values, names.index(name), name, tints[name])
                    _truth(panel, run, row, tints[name] if name else colour(1))
        for panel, term in zip(strip, terms, strict=True):
            panel.set(title=wrapped(term, 22) if not place else "", yticks=[])
            panel.spines["left"].set_visible(False)
            panel.xaxis.set_major_locator(MaxNLocator(4))
        strip[0].set_ylabel(heading(title))
    note_omitted(figure, quantities=(len(terms), len(quantities)), jobs=(len(runs), len(every)))
    legend(figure)
    return figure


def _density(values: Floats) -> tuple[Floats, Floats]:
    """Heights and edges. A long tail is cut off, or it would squeeze the rest into one bar."""
    values = values[np.isfinite(values)]
    low, quarter, three_quarters, high = np.quantile(values, [0.001, 0.25, 0.75, 0.999])
    fence = 5 * (three_quarters - quarter) or np.inf
    low, high = max(low, quarter - fence), min(high, three_quarters + fence)
    margin = max(high - low, abs(high) * 1e-6, 1e-12) / 50
    counts, edges = np.histogram(values, min(40, 5 + int(len(values) ** 0.5 * 0.7)), (low - margin, high + margin))
    return counts / len(values) / np.diff(edges), edges


def _histogram(axes: Axes, run: Run, row: Estimate, values: Floats, k: int, name: str, tint: str) -> None:
    axes.stairs(*_density(values), fill=True, color=tint, alpha=0.4, label=name or "draws")
    axes.axvline(row.estimate or 0, color=INK, lw=1.2, label="estimate")
    ends, heights = np.array([row.ci_low, row.ci_high], dtype=float), [0.03 + 0.05 * k] * 2
    (bar,) = axes.plot(ends, heights, color=tint, lw=3.5, transform=axes.get_xaxis_transform())
    bar.set(solid_capstyle="butt", label=f"{words.level(run)} interval")


def _null(axes: Axes, row: Estimate, values: Floats, k: int, name: str, tint: str) -> None:
    """A permutation test's null distribution, with the observed value."""
    axes.stairs(*_density(values), fill=True, color=tint, alpha=0.4, label=name or "shuffled")
    if row.observed is not None:
        ink, label = (tint, "") if name else (INK, "observed")
        axes.plot([row.observed] * 2, [0, 0.88], color=ink, lw=1.6, label=label, transform=axes.get_xaxis_transform())
        is_itself = np.isclose(row.observed, row.estimate or 0, atol=0)
        axes.set_xlabel("value under the null" if is_itself else "test statistic under the null")
    axes.margins(x=0.06, y=0.15)
    axes.text(0.02, 0.98 - 0.08 * k, f"p = {row.p_value:.2g}", color=tint, va="top", transform=axes.transAxes)


def _truth(axes: Axes, run: Run, row: Estimate, tint: str) -> None:
    """The true value and, in a study, the spread that the draws are meant to mimic."""
    if row.truth is not None:
        axes.axvline(row.truth, color=INK, lw=1.4, ls=DOTTED, label="truth")
    if "datasets" in run.tables and not run.curve:
        table = run.tables["datasets"]()
        candidate = run.candidates.index(row.params)
        values = table["estimate"][(table["point"] == candidate) & (table["term"].astype(str) == row.term)].dropna()
        name = f"estimates from {len(values):,} data sets"
        axes.stairs(*_density(values.to_numpy()), color=tint, lw=1.4, label=name)


def coefficients(results: Result, runs: list[Run]) -> Figure:
    return _forest(results, runs, "coefficient", "coefficient")


def effects(results: Result, runs: list[Run]) -> Figure:
    summary = runs[0].data
    outcome = f"the probability of {summary.positive if len(summary.classes) == 2 else 'each class'}"
    return _forest(
        results, runs, "effect", f"average effect on {short(outcome if summary.classes else summary.target)}"
    )


def _forest(results: Result, every: list[Run], kind: Kind, axis: str) -> Figure:
    runs = every[:MOST_RUNS]
    rows = [words.slopes(run, kind) for run in runs]
    every_term = list(dict.fromkeys(row.term for shown in rows for row in shown))
    terms, tints = _clearest(every_term, rows), [colours(results)[series_of(run, results)] for run in runs]
    if len(set(tints)) < len(runs):  # jobs that have a panel each in other pictures
        tints = [colour(k) for k in range(len(runs))]
    figure, (axes,) = panels(1, height=1.5 + 0.17 * len(terms) * (1 + max(len(runs), 2) * 0.6))
    for k, (run, shown) in enumerate(zip(runs, rows, strict=True)):
        shown = [row for row in shown if row.term in terms]
        places = np.array([terms.index(row.term) for row in shown]) + 0.7 * ((k + 0.5) / len(runs) - 0.5)
        name = run.label if len(runs) > 1 else f"{words.level(run)} interval"
        axes.hlines(places, column(shown, "ci_low"), column(shown, "ci_high"), color=tints[k], lw=2.2, label=name)
        axes.plot(column(shown, "estimate"), places, "o", color=tints[k], ms=5)
        if len(runs) == 1 and all(row.se_model for row in shown):
            half_width = critical(run.config["interval"]["level"]) * column(shown, "se_model")
            low, high = column(shown, "estimate") - half_width, column(shown, "estimate") + half_width
            axes.hlines(places + 0.2, low, high, color=GREY, lw=1.2, label="from the classical SE")
    axes.axvline(0, color=GREY, lw=0.8, ls=":")
    axes.set_yticks(range(len(terms)), map(short, terms))
    axes.set(ylim=(len(terms) - 0.4, -0.6), xlabel=axis)
    axes.grid(axis="x")
    note_omitted(figure, jobs=(len(runs), len(every)))
    if len(terms) < len(every_term):
        axes.set_title(f"The {len(terms)} of {len(every_term):,} terms that are most SEs from 0")
    legend(figure)
    return figure


def _clearest(terms: list[str], rows: list[list[Estimate]]) -> list[str]:
    """In their own order. Estimates are in their columns' units, so each is measured by its standard error."""
    sizes = dict.fromkeys(terms, 0.0)
    for row in chain(*rows):
        sizes[row.term] = max(sizes[row.term], abs((row.estimate or 0) / (row.se or np.inf)))
    kept = set(sorted(terms, key=lambda term: -sizes[term])[:MOST_TERMS])
    return [term for term in terms if term in kept]
