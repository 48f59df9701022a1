"""A forecast's error at each step ahead, and the naive forecast's beside it."""

from dataclasses import replace

import numpy as np

from resample_pipeline.analysis.steps import ByStep
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.notes import Notes
from resample_pipeline.results import Benchmark, Horizon, Run, number
from resample_pipeline.runner.curves.validation import Validation

TIE = 1e-9


def with_horizons(
    run: Run, plan: Validation, held_out: HeldOut, selected: int, test: HeldOut | None, notes: Notes
) -> Run:
    """Steps are those of the scheme's forecasts. The naive forecast is held against the figure to report."""
    if held_out.origins is None:
        return run
    both, assessed = _beside_naive(held_out, selected), run.assessment.value if run.assessment else None
    naive = _benchmarks(_beside_naive(test, 0) if test else both, plan.metrics, assessed, notes)
    by_step = ByStep.of(both)
    points = [point for metric in plan.metrics for point in _horizons(by_step, metric, plan.interval.level)]
    return replace(run, horizons=points, naive=naive)


def _beside_naive(held_out: HeldOut, candidate: int) -> HeldOut:
    """The candidate's forecasts and then, where rows are series of numbers, the seasonal naive ones."""
    series, forecasts = held_out.data.series, held_out.predictions[candidate]
    if series and series.target is not None and held_out.origins is not None:
        return held_out.with_predictions(np.array([forecasts, series.naive(held_out.paths)]))
    return held_out.with_predictions(forecasts[None])


def _horizons(by_step: ByStep, metric: Metric, level: float) -> list[Horizon]:
    (loss, *naive), adaptive = by_step.errors(metric)
    se, beside = metric.report_spread(loss, np.sqrt(adaptive.jackknife.variance)), naive[0] if naive else loss * np.nan
    figures = np.transpose([metric.report(loss), se, *adaptive.ends(loss, level), metric.report(beside)])
    pairs = zip(by_step.steps.tolist(), figures, strict=True)
    return [Horizon(step, metric.name, *map(number, row)) for step, row in pairs]


def _benchmarks(both: HeldOut, metrics: list[Metric], assessed: float | None, notes: Notes) -> list[Benchmark]:
    """The seasonal naive forecast by each metric, and a note if the first does not favour the model.

    `assessed` is the model's value to report, where that allows for a selection.
    """
    series, lead = both.data.series, metrics[0]
    if not series or len(both.predictions) < 2:
        return []
    season = int(series.seasons[0]) if np.ptp(series.seasons) == 0 else None
    losses = [metric.by_pool(both).mean(axis=1) for metric in metrics]
    loss = losses[0][0] if assessed is None else float(lead.loss_of(np.asarray(assessed)))
    rivals = {"the seasonal naive forecast" if season != 1 else "the naive forecast": losses[0][1]}
    if season != 1:
        latest = both.with_predictions(series.latest_values(both.paths)[both.paths.path][None])
        rivals["the naive forecast, which repeats the latest value"] = lead.by_pool(latest).mean()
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
