"""The curves that lists in `at` make, with their bands."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from resample_pipeline.analysis.at_points import Given, as_written, lists_of, points_of
from resample_pipeline.output.plots.layout import MOST_PANELS, grouped, heading, legend, note, note_omitted, panels
from resample_pipeline.output.plots.style import DOTTED, colour, column, short, wrapped
from resample_pipeline.output.text import words
from resample_pipeline.results import Estimate, Result, Run

MOST_LINES, MOST_DOTS = 12, 15


def predictions(results: Result, runs: list[Run]) -> Figure:
    """A panel for each curve of each job."""
    every = [(run, name) for run in runs for name, entry in run.config["at"].items() if lists_of(entry)]
    shown, tints = every[:MOST_PANELS], dict[str, str]()
    figure, axes = panels(len(shown), sharey=len({(run.data.target, run.data.positive) for run in runs}) == 1)
    for panel, (run, name) in zip(axes, shown, strict=True):
        _curve(panel, run, name, tints)
        panel.set_title(heading(name, run.label if len(results.runs) > 1 else ""))
    note(figure, f"Average predictions, with pointwise {words.level(runs[0])} intervals")
    note_omitted(figure, curves=(len(shown), len(every)))
    legend(figure)
    return figure


def _curve(axes: Axes, run: Run, name: str, tints: dict[str, str]) -> None:
    """Along the longest list of numbers, or else the longest list. The other lists make a line each."""
    entry, last = run.config["at"][name], run.estimates[-1].params
    lists, rows = lists_of(entry), {row.term: row for row in run.estimates if row.params == last}
    along = max(lists, key=lambda feature: (_are_numbers(lists[feature]), len(lists[feature])))

    def line_of(term: str) -> str:
        return ", ".join(f"{feature}={as_written(points[term][feature])}" for feature in lists if feature != along)

    points = points_of(name, entry)
    lines = list(grouped(points, line_of).items())
    for k, (line, terms) in enumerate(lines[:MOST_LINES]):
        tint, estimates = tints.setdefault(line, colour(len(tints))), [rows[term] for term in terms]
        if _are_numbers(lists[along]):
            _band(axes, lists[along], estimates, tint, line)
        else:
            dodge = 0.4 * ((k + 0.5) / len(lines[:MOST_LINES]) - 0.5)
            _bars(axes, lists[along], estimates, tint, line, dodge)
    omitted = f" (the first {MOST_LINES} of {len(lines)} lines)" if len(lines) > MOST_LINES else ""
    summary = run.data
    outcome = f"probability that {summary.target} is {summary.positive}" if summary.classes else summary.target
    axes.set(xlabel=short(along) + omitted, ylabel=wrapped(outcome))
    axes.grid(axis="y")


def _are_numbers(values: list[Given]) -> bool:
    """Two of them, such as 0 and 1, are better seen as levels."""
    return len(values) > 2 and not any(isinstance(value, str | bool) for value in values)


def _band(axes: Axes, values: list[Given], rows: list[Estimate], tint: str, name: str) -> None:
    order = np.argsort(values)
    x, rows = np.array(values)[order], [rows[k] for k in order]
    axes.fill_between(x, column(rows, "ci_low"), column(rows, "ci_high"), color=tint, alpha=0.18, lw=0)
    axes.plot(x, column(rows, "estimate"), "o-" if len(x) <= MOST_DOTS else "-", color=tint, ms=3.5, label=name)
    if any(row.truth is not None for row in rows):
        axes.plot(x, column(rows, "truth"), color=tint, ls=DOTTED, label=f"{name} truth".strip())


def _bars(axes: Axes, values: list[Given], rows: list[Estimate], tint: str, name: str, dodge: float) -> None:
    x = np.arange(len(values)) + dodge
    axes.vlines(x, column(rows, "ci_low"), column(rows, "ci_high"), color=tint, lw=2.2)
    axes.plot(x, column(rows, "estimate"), "o", color=tint, ms=5, label=name)
    names = [short(as_written(value), 20) for value in values]
    axes.set_xticks(range(len(values)), names, rotation=90 if sum(map(len, names)) > 40 else 0)
    axes.set_xlim(-0.5, len(values) - 0.5)
