"""Learns a forecast's intervals from a backtest: each step's own errors, on each series' scale."""

from dataclasses import replace

import numpy as np

from resample_pipeline.analysis.prediction_intervals import score_ends
from resample_pipeline.arrays import Floats, Rows, weights_or_ones
from resample_pipeline.data.dependence import Serial
from resample_pipeline.data.time_series.paths import Paths
from resample_pipeline.data.time_series.series import Series
from resample_pipeline.data.time_series.timeline import Timeline
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.models.bands import DECAY, Bands, recent_changes
from resample_pipeline.models.transform import least_possible, on_scale
from resample_pipeline.splits import Segments, Sets

PRIOR_ERRORS = 8  # what a series' mean absolute change counts for in its scale, beside its one-step errors
LEAST_SERIES, LEAST_SPREAD = 5, 0.1  # that show how series differ, and the SD of their log scales


def forecast_bands(backtest: HeldOut, level: float, shift: float | None) -> Bands | None:
    """From one candidate's forecasts. None if even those of the first step are too few for the level."""
    data, paths, series = backtest.data, backtest.paths, backtest.data.series
    assert series
    assert series.target is not None
    errors = on_scale(backtest.target, shift) - on_scale(backtest.predictions[0], shift)
    series = series if shift is None else replace(series, target=on_scale(series.target, shift))
    at_origins, at_ends, scale_a_change = _scales(series, paths, errors)
    scores, weights = errors / at_origins[paths.path], weights_or_ones(backtest.weights, len(errors))
    dependence, by_step, ends = Serial(len(data), data.groups, data.times), Sets.by_label(paths.steps), []
    for step in range(1, len(by_step)):
        places = by_step[step][np.isfinite(scores[by_step[step]])]
        if (len(places) + 1) * (1 - level) < 1 - 1e-9:
            break
        ends.append(score_ends(scores[places], weights[places], dependence.of_rows(backtest.rows[places]), level))
    scales = {label: scale for label, scale in zip(series.timeline.labels, at_ends.tolist(), strict=True) if scale > 0}
    least = least_possible(data.target)
    if not (ends and scales):
        return None
    return Bands(np.transpose(ends), scales, scale_a_change, least, level, shift, _a_recent_change(series, at_ends))


def _a_recent_change(series: Series, scales: Floats) -> float:
    """The usual series' scale over its recent changes. 0 if there is none."""
    assert series.target is not None
    changes, _ = recent_changes(series.target, series.timeline)
    ratios = changes.where(changes > 0).rdiv(scales).dropna()
    return float(ratios.median()) if len(ratios) else 0


def _scales(series: Series, paths: Paths, errors: Floats) -> tuple[Floats, Floats, float]:
    """Each path's scale, from what its origin knows; each series' at its end; and the scale of a mean change of 1."""
    timeline, is_first = series.timeline, paths.steps == 1
    sizes = np.full(len(paths), np.nan)
    sizes[paths.path[is_first]] = np.abs(errors[is_first])
    changes = _shrunk(series.mean_changes(np.ones_like(series.seasons)), timeline)
    before = np.where(paths.is_cold, np.nan, changes[paths.starts - 1])
    ratios = sizes / before
    scale_a_change = float(ratios[np.isfinite(ratios)].mean()) if np.isfinite(ratios).any() else np.nan
    scales = np.empty(len(paths))
    totals, counts = np.zeros(len(timeline.runs)), np.zeros(len(timeline.runs))

    def scale(owners: Rows, change: Floats) -> Floats:
        return np.asarray((totals[owners] + PRIOR_ERRORS * scale_a_change * change) / (counts[owners] + PRIOR_ERRORS))

    for same in Segments(np.unique(paths.origins, return_counts=True)[1]).slices():
        owners, is_known = timeline.series[paths.starts[same]], np.isfinite(sizes[same])
        scales[same] = scale(owners, before[same])
        totals[owners[is_known]] = DECAY * totals[owners[is_known]] + sizes[same][is_known]
        counts[owners[is_known]] = DECAY * counts[owners[is_known]] + 1
    return scales, scale(slice(None), changes[timeline.runs.bounds[1:] - 1]), scale_a_change


def _shrunk(changes: Floats, timeline: Timeline) -> Floats:
    """Toward the usual series' mean change, as far as series are alike and a mean rests on few steps.

    On the log scale a mean of n changes has a variance of about 1 / n.
    """
    lasts = timeline.runs.bounds[1:] - 1
    lasts = lasts[changes[lasts] > 0]
    if len(lasts) < LEAST_SERIES:
        return changes
    logs = np.log(changes[lasts])
    between = max(logs.var(ddof=1) - np.mean(1 / timeline.steps[lasts]), LEAST_SPREAD**2)
    weights = between * timeline.steps / (between * timeline.steps + 1)
    return np.asarray(changes**weights * np.exp(logs.mean()) ** (1 - weights))
