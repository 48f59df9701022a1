"""The interval round each candidate's error."""

from dataclasses import dataclass

import numpy as np

from resample_pipeline.analysis.adaptive import Adaptive
from resample_pipeline.analysis.error_intervals import NestedInterval, around, corrected_error, critical, wald
from resample_pipeline.arrays import Floats
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.runner.cross_validation import Chunk, CrossValidation, Errors, predict
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.schemes.base import Purpose, SplitScheme
from resample_pipeline.schemes.nested import InnerFolds
from resample_pipeline.workers.pool import Pool


@dataclass(frozen=True, eq=False)
class Intervals:
    """One metric's. A textbook method gives way to wald where it is undefined."""

    errors: Errors
    ends: Floats  # (2, candidates)
    methods: list[str]
    adaptive: Adaptive | None = None

    def after_selection(self, selected: int, loss: float, se: float, level: float) -> Floats:
        """The selected candidate's ends, for its assessed `loss`, whose own standard error is at least `se`."""
        if self.adaptive:
            return self.adaptive.ends(np.full(len(self.methods), loss), level, se)[:, selected]
        report, curve_se = self.errors.metric.report, self.errors.se[selected]
        stretch = np.fmax(1, se / curve_se) if curve_se else 1
        return np.asarray(report(loss) + stretch * (self.ends[:, selected] - report(self.errors.loss[selected])))


def intervals_of(plan: Validation, measured: CrossValidation, pool: Pool) -> list[Intervals]:
    """For each metric."""
    data, dependence, asked = plan.problem.data, plan.problem.dependence, plan.interval
    if asked.method == "adaptive":
        return [_adaptive(plan, measured, errors) for errors in measured.errors]
    rows = np.arange(len(data)) if plan.scheme.with_replacement else measured.first.first_repeat().rows
    nested = _nested(plan, asked.folds, measured, pool) if asked.folds else []
    intervals = []
    for place, errors in enumerate(measured.errors):
        ends = plain = wald(
            errors.metric, errors.loss, errors.se, asked.level, dependence, rows, is_weighted=data.weights is not None
        )
        if nested:
            ends = nested[place].bounds(errors.se, asked.level, dependence.df(rows))
        elif asked.method == "corrected_t":
            ends = _corrected_t(plan, measured, errors)
        serves = np.isfinite(ends).all(axis=0) & np.isfinite(errors.loss)
        methods = np.where(serves, asked.method, "wald").tolist()
        intervals.append(Intervals(errors, np.where(serves, ends, plain), methods))
    return intervals


def _adaptive(plan: Validation, measured: CrossValidation, errors: Errors) -> Intervals:
    adaptive = Adaptive.of(errors.curve, measured.first, errors.training, measured.training_share)
    return Intervals(errors, adaptive.ends(errors.loss, plan.interval.level), ["adaptive"] * len(errors.loss), adaptive)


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
        outside = HeldOut.of(model.data, outer, next(predictions))
        inside = inner.held_out(model.data, next(predictions))
        for interval in intervals:
            interval.add(outside.at(measured.thresholds), inside.at(measured.thresholds))
    return intervals
