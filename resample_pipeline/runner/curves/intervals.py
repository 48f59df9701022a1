"""The interval round each candidate's error."""

from dataclasses import dataclass

import numpy as np

from resample_pipeline.analysis.error_intervals import NestedInterval, around, corrected_error, critical, wald
from resample_pipeline.arrays import Floats
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.runner.curves.cross_validation import Chunk, CrossValidation, Errors, predict
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.schemes.base import Purpose, SplitScheme
from resample_pipeline.schemes.nested import InnerFolds
from resample_pipeline.workers.pool import Pool

FEW_ERRORS = 10


@dataclass(frozen=True, eq=False)
class Intervals:
    ends: Floats  # (2, candidates)
    methods: list[str]  # wald stands in where another is undefined


def intervals_of(plan: Validation, measured: CrossValidation, pool: Pool) -> list[Intervals]:
    """For each metric."""
    data, dependence, asked = plan.problem.data, plan.problem.dependence, plan.interval
    rows = np.arange(len(data)) if plan.scheme.with_replacement else measured.first.first_repeat().rows
    nested = _nested(plan, asked.folds, measured, pool) if asked.folds else []
    intervals = []
    for place, errors in enumerate(measured.errors):
        metric, loss = errors.metric, errors.loss
        ends = plain = wald(
            metric, loss, errors.se, asked.level, dependence, rows, is_weighted=data.weights is not None
        )
        if nested:
            ends = nested[place].bounds(errors.se, asked.level, dependence.df(rows))
        elif asked.method == "corrected_t":
            ends = _corrected_t(plan, measured, errors)
        serves = np.isfinite(ends).all(axis=0) & np.isfinite(loss)
        if asked.is_automatic:
            serves &= (ends[0] < metric.report(loss)) & (metric.report(loss) < ends[1])
        if asked.is_automatic and metric.is_share:
            serves &= loss * len(rows) >= FEW_ERRORS
        intervals.append(Intervals(np.where(serves, ends, plain), np.where(serves, asked.method, "wald").tolist()))
    return intervals


def _corrected_t(plan: Validation, measured: CrossValidation, errors: Errors) -> Floats:
    metric, folds = errors.metric, errors.curve.folds
    ratio = measured.held_out_sizes.mean() / measured.training_sizes.mean()
    se, df = corrected_error(folds, ratio, folds.shape[1] // plan.repeating_seeds)
    centre = folds.mean(axis=1) if metric.is_mean else errors.loss
    return around(metric, metric.report(centre), critical(plan.interval.level, df) * metric.report_spread(centre, se))


def _nested(plan: Validation, folds: SplitScheme, measured: CrossValidation, pool: Pool) -> list[NestedInterval]:
    model, seed = plan.strict_model(), plan.seeds[0]
    outers = list(folds.splits(plan.problem.data, seed, Purpose.INTERVAL))
    inners, k = [InnerFolds.of(splits) for splits in outers], len(outers[0]) // outers[0].repeats
    intervals = [NestedInterval(errors.metric, k, errors.curve.by_row.losses) for errors in measured.errors]
    pieces = [splits for outer, inner in zip(outers, inners, strict=True) for splits in (outer, inner.pairs)]
    total = sum(map(len, pieces))
    chunks = (Chunk(splits, seed, len(splits) / total) for splits in pieces)
    predictions = (predicted.values for _, predicted in predict(model, chunks, pool, "intervals"))
    for outer, inner in zip(outers, inners, strict=True):
        outside, inside = (
            HeldOut.of(model.data, outer, next(predictions)),
            inner.held_out(model.data, next(predictions)),
        )
        for interval in intervals:
            interval.add(outside, inside)
    return intervals
