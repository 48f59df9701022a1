"""A forecast's error at each step ahead, and the naive forecast's beside it."""

from dataclasses import replace

import numpy as np

from resample_pipeline.analysis.adaptive import Adaptive, Jackknife, overlap_inflation
from resample_pipeline.arrays import Floats, Ints, weights_or_ones
from resample_pipeline.data.dependence import Serial
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.notes import Notes
from resample_pipeline.results import Benchmark, Horizon, Run, number
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.splits import Segments

MOST_STEPS = 400  # of a longer horizon, evenly spaced ones are reported
TIE = 1e-9


def with_horizons(
    run: Run, plan: Validation, held_out: HeldOut, selected: int, test: HeldOut | None, notes: Notes
) -> Run:
    """Steps are those of the scheme's forecasts. The naive forecast is held against the figure to report."""
    if held_out.origins is None:
        return run
    both, assessed = _beside_naive(held_out, selected), run.assessment.value if run.assessment else None
    naive = _benchmarks(_beside_naive(test, 0) if test else both, plan.metrics, assessed, notes)
    return replace(run, horizons=_horizons(both, plan.metrics, plan.interval.level), naive=naive)


def _beside_naive(held_out: HeldOut, candidate: int) -> HeldOut:
    """The candidate's forecasts and then, where rows are series of numbers, the seasonal naive ones."""
    series, forecasts = held_out.data.series, held_out.predictions[candidate]
    if series and series.target is not None and held_out.origins is not None:
        return held_out.with_predictions(np.array([forecasts, series.naive(held_out.paths)]))
    return held_out.with_predictions(forecasts[None])


def _horizons(both: HeldOut, metrics: list[Metric], level: float) -> list[Horizon]:
    """A step's interval takes origins as its times, so that blocks of them allow for overlap."""
    steps, by_step = _by_step(both)
    assert by_step.origins is not None
    origins = (np.bincount(by_step.origins) > 0).cumsum()[by_step.origins] - 1
    groups, weights = by_step.data.groups, weights_or_ones(by_step.weights, len(origins))
    dependences = [
        Serial(rows.stop - rows.start, None if groups is None else groups[by_step.rows[rows]], origins[rows])
        for rows in by_step.pools.slices()
    ]
    count = by_step.data.group_count
    runs = zip(steps, by_step.pools.slices(), strict=True)
    inflation = np.array([overlap_inflation(step, by_step.origins[rows], count) for step, rows in runs])
    points = []
    for metric in metrics:
        losses = metric.losses(by_step)
        loss, *naive = by_step.pools.mean(losses, by_step.weights)
        pairs = zip(by_step.pools.slices(), dependences, strict=True)
        jackknife = _joined([Jackknife.of(losses[:1, rows], weights[rows], dependence) for rows, dependence in pairs])
        adaptive = Adaptive(metric, jackknife, np.full(len(steps), np.nan), 1).inflated(inflation)
        ends, se = adaptive.ends(loss, level), metric.report_spread(loss, np.sqrt(adaptive.jackknife.variance))
        figures = np.transpose([metric.report(loss), se, *ends, metric.report(naive[0] if naive else loss * np.nan)])
        points += [Horizon(step, metric.name, *map(number, row)) for step, row in zip(steps, figures, strict=True)]
    return points


def _by_step(held_out: HeldOut) -> tuple[list[int], HeldOut]:
    """The steps, and the rows with a pool for each."""
    data, origins = held_out.data, held_out.origins
    assert origins is not None
    assert data.times is not None
    steps = held_out.paths.steps if data.series and data.series.lags_target else data.times[held_out.rows] - origins + 1
    counts = np.bincount(steps)
    taken = np.flatnonzero(counts)
    shown = taken[np.unique(np.linspace(0, len(taken) - 1, MOST_STEPS).round().astype(int))]
    order: Ints = steps.astype(np.min_scalar_type(len(counts))).argsort(kind="stable")
    if len(shown) < len(taken):
        order = order[np.isin(steps[order], shown)]
    fits = steps[order] * len(held_out.folds) + held_out.folds.owners[order]
    folds = Segments(np.diff(np.flatnonzero(np.diff(fits, prepend=-1, append=-1))))
    return shown.tolist(), held_out.taking(order, Segments(counts[shown]), folds)


def _joined(parts: list[Jackknife]) -> Jackknife:
    variance, df, units = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("variance", "df", "units")
    )
    return replace(parts[0], variance=variance, df=df, units=units)


def _benchmarks(both: HeldOut, metrics: list[Metric], assessed: float | None, notes: Notes) -> list[Benchmark]:
    """The seasonal naive forecast by each metric, and a note if the first does not favour the model.

    `assessed` is the model's value to report, where that allows for a selection.
    """
    series, lead = both.data.series, metrics[0]
    if not series or len(both.predictions) < 2:
        return []
    season = int(series.seasons[0]) if np.ptp(series.seasons) == 0 else None
    losses = [_overall(metric, both) for metric in metrics]
    loss = losses[0][0] if assessed is None else float(lead.loss_of(np.asarray(assessed)))
    rivals = {"the seasonal naive forecast" if season != 1 else "the naive forecast": losses[0][1]}
    if season != 1:
        latest = both.with_predictions(series.latest_values(both.paths)[both.paths.path][None])
        rivals["the naive forecast, which repeats the latest value"] = _overall(lead, latest)[0]
    for name, rival in rivals.items():
        if loss > rival + TIE * abs(rival):
            notes.say(
                f"The selected model does not beat {name}: {lead.name} {lead.report(loss):.4g} against "
                f"{lead.report(rival):.4g}."
            )
    return [
        Benchmark(metric.name, number(metric.report(pair[1])), season)
        for metric, pair in zip(metrics, losses, strict=True)
    ]


def _overall(metric: Metric, held_out: HeldOut) -> Floats:
    return np.asarray(held_out.pools.mean(metric.losses(held_out), held_out.weights).mean(axis=1))
