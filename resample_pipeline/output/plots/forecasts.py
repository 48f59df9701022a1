"""Forecasts over time, and their error by step."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from resample_pipeline.data.time_series.calendars import code_of, decoded
from resample_pipeline.output.plots.layout import colours, heading, legend, note_omitted, panels, ranked, series_of
from resample_pipeline.output.plots.style import DOTTED, GREY, INK, column, short
from resample_pipeline.output.text import forecasts, words
from resample_pipeline.results import Result, Run

MOST_LINES, MOST_METRICS, MOST_MARKERS = 4, 3, 30
HEADROOM = 2  # how far an interval is followed past the lines, as one from few origins is vast
COLUMNS = ["series", "time", "observed", "origin", "prediction", "prediction_low", "prediction_high"]


def _leading(results: Result, every: list[Run]) -> list[Run]:
    """The best jobs that met the same rows."""
    every = ranked(results, every) if results.best else every
    return [run for run in every if run.pairing == every[0].pairing][:MOST_LINES]


def forecast(results: Result, every: list[Run]) -> Figure:
    """A panel for each of a few series. The first job's forecast has its band."""
    runs, tints = _leading(results, every), colours(results)
    tables, first = [_table(run) for run in runs], runs[0]
    names, config = list(tables[0]["series"].unique()), first.config["data"]
    figure, all_axes = panels(len(names), height=3.6 if len(names) == 1 else 3)
    figure.set_figwidth(max(figure.get_figwidth(), 8.4))
    for axes, name in zip(all_axes, names, strict=True):
        parts = [table[table["series"] == name] for table in tables]
        axes.plot(parts[0]["time"], parts[0]["observed"], color=GREY, lw=1.1, label="observed")
        for run, part in zip(runs[::-1], parts[::-1], strict=True):  # the best lies on top
            job = series_of(run, results)
            _backtests(axes, part, tints[job], job or "backtests")
            _ahead(axes, part, tints[job], f"{words.level(run)} band" if run is first else "", is_alone=not job)
        _time_axis(axes, parts[0]["time"])
        is_averaged = not name and first.data.rows > len(parts[0]) and tables[0]["origin"].isna().all()
        alone = "Forecasts, averaged over each time's rows" if is_averaged else "Forecasts"
        axes.set_title(heading(f"{config['group']} {name}") if name else alone)
    target = f"share of {first.data.target} that is {first.data.positive}" if first.data.positive else first.data.target
    all_axes[0].set_ylabel(short(target))
    series = (first.data.groups or 0) if names[0] else 0
    note_omitted(figure, series=(len(names), series), jobs=(len(runs), len(every)))
    legend(figure)
    return figure


def _table(run: Run) -> pd.DataFrame:
    """With times that an axis can take: numbers, or dates without a zone."""
    table = run.tables["forecast"]().reindex(columns=COLUMNS)
    times = table["time"]
    if times.dtype.kind in "iuf":
        code = code_of(numbers := times.to_numpy(float))
        times = pd.Series(decoded(numbers, code) if code else numbers)
    else:
        times = pd.to_datetime(times, errors="coerce", utc=True).dt.tz_localize(None)
    series = table["series"].astype("string").fillna("")
    return table.assign(series=series, time=np.arange(len(table)) if times.isna().any() else times)


def _backtests(axes: Axes, part: pd.DataFrame, colour: str, label: str) -> None:
    """Each origin's forecast is a line of its own, unless it is a single step."""
    tested = part[part["origin"].notna() | (part["prediction"].notna() & part["observed"].notna())]
    breaks = np.flatnonzero((np.diff(tested["origin"]) > 0) & tested["origin"].duplicated().any()) + 1
    times, values = tested["time"].to_numpy(), tested["prediction"].to_numpy(float)
    marker = "o" if len(tested) <= MOST_MARKERS else ""
    times, values = np.insert(times, breaks, times[breaks]), np.insert(values, breaks, np.nan)
    axes.plot(times, values, color=colour, lw=1.2, marker=marker, ms=2.5, label=label)


def _ahead(axes: Axes, part: pd.DataFrame, colour: str, band: str, *, is_alone: bool) -> None:
    last = part.loc[part["observed"].notna(), "time"].max()
    if (ahead := part[part["time"] > last]).empty:
        return
    axes.axvline(last, color=GREY, lw=0.8, ls=DOTTED)
    axes.plot(ahead["time"], ahead["prediction"], color=colour, lw=2.2, label="forecast" if is_alone else None)
    if band and ahead["prediction_low"].notna().any():
        ends = ahead["prediction_low"], ahead["prediction_high"]
        axes.fill_between(ahead["time"], *ends, color=colour, alpha=0.2, lw=0, label=band)


def _time_axis(axes: Axes, times: "pd.Series[float]") -> None:
    if times.dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=8))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def horizons(results: Result, every: list[Run]) -> Figure:
    """A panel for each metric. The first job's error has its interval."""
    runs, tints = _leading(results, every), colours(results)
    metrics = list(dict.fromkeys(point.metric for point in runs[0].horizons))[:MOST_METRICS]
    figure, all_axes = panels(len(metrics))
    for axes, metric in zip(all_axes, metrics, strict=True):
        for run in reversed(runs):
            points, job = [point for point in run.horizons if point.metric == metric], series_of(run, results)
            steps, marker = column(points, "step"), "o" if len(points) <= MOST_MARKERS else ""
            axes.plot(steps, column(points, "value"), color=tints[job], marker=marker, ms=3.5, label=job or "model")
            if run is runs[0]:
                ends = column(points, "ci_low"), column(points, "ci_high")
                axes.fill_between(
                    steps, *ends, color=tints[job], alpha=0.15, lw=0, label=f"{words.level(run)} interval"
                )
                if run.naive:
                    axes.plot(
                        steps, column(points, "naive"), color=INK, ls="--", lw=1.1, label=forecasts.naive_name(run)
                    )
        drawn = HEADROOM * np.concatenate([[0], *(line.get_ydata() for line in axes.lines)])
        if np.nanmax(drawn) > np.nanmin(drawn):
            axes.set_ylim(*np.clip(axes.get_ylim(), np.nanmin(drawn), np.nanmax(drawn)))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(axis="y")
        axes.set(xlabel="steps ahead", ylabel=short(metric), title="Held-out error by step")
    note_omitted(figure, jobs=(len(runs), len(every)))
    legend(figure)
    return figure
