"""The interval round each point of a curve."""

from dataclasses import dataclass

import numpy as np

from resample_pipeline.analysis import error_intervals
from resample_pipeline.analysis.dependence import df
from resample_pipeline.analysis.error_intervals import NestedInterval, around, corrected_error, critical
from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.metrics.base import HeldOut
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.models.generalised import SEPARATION
from resample_pipeline.runner.curves.cross_validation import Chunk, Trace, predict, scored
from resample_pipeline.runner.planning import choices
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.schemes.base import Purpose
from resample_pipeline.schemes.nested import InnerFolds
from resample_pipeline.schemes.out_of_bag import OutOfBag
from resample_pipeline.workers.pool import Pool

FEW_ERRORS = 10


@dataclass(frozen=True, eq=False)
class Bounds:
    ends: Floats  # (2, points)
    methods: list[str]  # wald stands in where another is undefined


def bounds(job: Job, traced: Trace, pool: Pool) -> dict[str, Bounds]:
    held_out, training = traced.split_sizes()
    method, level = (choices.error_interval(job, held_out, SEPARATION in traced.notes), job.config.interval.level)
    splits = traced.first[0]
    rows = splits.held_out.flat[: splits.repeat_segments.sizes[0]]
    rows = np.arange(len(job.data)) if isinstance(job.scheme, OutOfBag) else rows
    nested = _nested(job, traced, pool) if method == "nested" else {}
    result = {}
    for name, curve in traced.curves.items():
        metric, loss, se = curve.metric, traced.loss[name], traced.se[name]
        ends = plain = wald(job, curve, loss, se, rows)
        if method == "nested":
            ends = nested[name].bounds(se, level, df(job.dependence, rows))
        elif method == "corrected_t":
            distinct = len(held_out) // (1 if job.scheme.is_random(job.data) else len(job.config.seeds))
            error, degrees = corrected_error(curve.folds, held_out.mean() / training.mean(), distinct)
            centre = curve.folds.mean(axis=1) if metric.is_mean else loss
            ends = around(metric, metric.report(centre), critical(level, degrees) * metric.report_spread(centre, error))
        serves = np.isfinite(ends).all(axis=0) & np.isfinite(loss)
        if job.config.interval.method == "auto":
            value = metric.report(loss)
            serves &= (
                (ends[0] < value) & (value < ends[1]) & ((name != "error_rate") | (loss * len(rows) >= FEW_ERRORS))
            )
        result[name] = Bounds(np.where(serves, ends, plain), [method if own else "wald" for own in serves])
    return result


def wald(job: Job, curve: Curve, loss: Floats, se: Floats, rows: Ints) -> Floats:
    """`rows` are those that one repeat holds out."""
    dependence = curve.dependence
    is_simple = dependence.unit == "row" and job.data.weights is None
    units = len(rows) if dependence.labels is None else len(np.unique(dependence.labels[rows]))
    level, degrees = job.config.interval.level, df(dependence, rows)
    return error_intervals.wald(curve.metric, loss, se, level, degrees, len(rows) if is_simple else None, units)


def _nested(job: Job, traced: Trace, pool: Pool) -> dict[str, NestedInterval]:
    folds, model = choices.nested_folds(job), job.strict_model
    assert folds
    intervals = {
        metric.name: NestedInterval(metric, folds.k, traced.curves[metric.name].by_row.losses) for metric in job.metrics
    }
    outers = list(folds.splits(job.data, job.seed, Purpose.INTERVAL))
    inners = [InnerFolds.of(splits) for splits in outers]
    pieces = [splits for outer, inner in zip(outers, inners, strict=True) for splits in (outer, inner.pairs)]
    total = sum(map(len, pieces))
    answers = predict(model, (Chunk(splits, job.seed, len(splits) / total) for splits in pieces), pool, "intervals")
    for outer, inner in zip(outers, inners, strict=True):
        outside, paired = scored(model, outer, next(answers)[1].predictions), next(answers)[1].predictions
        places = inner.inner.flat
        inside = HeldOut(
            model.data,
            inner.pairs.held_out.flat[places],
            paired.take(places, axis=1),
            inner.outer,
            inner.inner.segments,
            False,
        )
        for interval in intervals.values():
            interval.add(outside, inside)
    return intervals
