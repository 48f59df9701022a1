"""A model through a split scheme: held-out predictions, and the errors made of them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.dataset import Dataset
from resample_pipeline.metrics.base import Metric
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.metrics.decision import Decision
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.models.model import Model
from resample_pipeline.models.predictions import Predictions
from resample_pipeline.notes import Notes
from resample_pipeline.runner.thresholds import Thresholds
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.splits import Splits
from resample_pipeline.workers.pool import Pool, Task

AS_THE_MODEL_DECIDES = Decision()


@dataclass(frozen=True)
class Chunk:
    splits: Splits
    seed: int
    share: float  # of the stage's work


@dataclass(frozen=True, eq=False)
class Errors:
    """One metric's losses, with a value for each candidate."""

    curve: Curve  # by repeat, fold and row
    loss: Floats
    se: Floats
    training: Floats
    cross_fitted: Curve  # the curve, but with any threshold tuned on other rows than those that it decides

    @property
    def metric(self) -> Metric:
        return self.curve.metric

    @property
    def cross_fitted_loss(self) -> Floats:
        return self.loss if self.cross_fitted is self.curve else self.loss + self.cross_fitted.loss - self.curve.loss


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """All that a scheme measured."""

    errors: list[Errors]  # for each metric
    seeds: list[int]  # of each repeat
    held_out_sizes: Ints  # of each split
    training_sizes: Ints
    first_splits: Splits  # those of the first chunk
    first: HeldOut
    thresholds: Floats | None  # (candidates, 1), at which classes were decided. Tuning sees the first chunk
    unfit: dict[int, str]  # why a candidate has no value
    notes: Notes

    @property
    def lead(self) -> Errors:
        """By the metric that selects."""
        return self.errors[0]

    def threshold(self, candidate: int) -> float | None:
        return None if self.thresholds is None else float(self.thresholds[candidate, 0])

    @property
    def training_share(self) -> float:
        """Of all rows, in the mean split."""
        return float(self.training_sizes.mean() / self.first_splits.rows)


def cross_validate(
    model: Model,
    scheme: SplitScheme,
    seeds: list[int],
    metrics: list[Metric],
    pool: Pool,
    *,
    decision: Decision = AS_THE_MODEL_DECIDES,
    with_training_error: bool = True,
) -> CrossValidation:
    data, estimator = model.data, scheme.estimator_of_error(metrics, seeds[0])
    dependence, notes, unfit = scheme.dependence(data), Notes(), dict[int, str]()
    curves = [Curve(metric, dependence) for metric in metrics]
    with_training_error &= not _looks_further_than_its_lags(data, scheme)
    only_squares = with_training_error and all(metric.is_squared_error for metric in metrics)
    training_mse = model.training_mse() if only_squares and not estimator.needs_training_fit else None
    needs_fit = estimator.needs_training_fit or (with_training_error and training_mse is None)

    chunks = _chunks(model, scheme, seeds, estimator.to_predict, with_all_rows=needs_fit)
    training_fit, repeat_seeds, sizes = None, list[int](), list[tuple[Ints, Ints]]()
    for chunk, predicted in predict(model, chunks, pool, "resampling"):
        notes.merge(predicted.notes)
        scored = HeldOut.of(data, chunk.splits, predicted.values)
        if chunk.splits.is_everything:
            training_fit = scored
            continue
        splits, held_out = estimator.held_out(chunk.splits, scored)
        if not sizes:
            first_splits, first = splits, held_out
            thresholds = Thresholds(decision, first, scheme, seeds[0], curves)
        thresholds.cross_fit(held_out)
        estimator.add(chunk.splits, scored, thresholds.values)
        held_out = held_out.at(thresholds.values)
        repeat_seeds += [chunk.seed] * splits.repeats
        sizes.append((splits.held_out.sizes, splits.training_sizes))
        unfit = predicted.unfit | unfit
        for curve in curves:
            curve.add(held_out, notes)

    first, training_fit = first.at(thresholds.values), training_fit and training_fit.at(thresholds.values)
    errors, is_fitted = [], ~np.isin(np.arange(len(model.candidates)), list(unfit))
    for curve in curves:
        loss, se = estimator.error(curve, training_fit)
        training = curve.metric.overall(training_fit) if training_fit else training_mse
        loss, se = np.where(is_fitted & np.isfinite(loss), [loss, se], np.nan)
        training = loss * np.nan if training is None else training
        errors.append(Errors(curve, loss, se, training, thresholds.cross_fitted.get(curve, curve)))
    held_out_sizes, training_sizes = sizes[0] if len(sizes) == 1 else np.concatenate(sizes, axis=1)
    return CrossValidation(
        errors, repeat_seeds, held_out_sizes, training_sizes, first_splits, first, thresholds.values, unfit, notes
    )


def _chunks(
    model: Model, scheme: SplitScheme, seeds: list[int], to_predict: Callable[[Splits], Splits], *, with_all_rows: bool
) -> Iterator[Chunk]:
    """A fit to all rows comes first, and counts as one more split."""
    drawn = ((seed, splits) for seed in seeds for splits in scheme.splits(model.data, seed))
    seed, first = next(drawn)
    count = len(first) / first.repeats * scheme.repeat_count() * len(seeds) + with_all_rows
    if with_all_rows:
        yield Chunk(Splits.everything(len(model.data)), seed, 1 / count)
    yield from (Chunk(to_predict(splits), seed, len(splits) / count) for seed, splits in chain([(seed, first)], drawn))


def _looks_further_than_its_lags(data: Dataset, scheme: SplitScheme) -> bool:
    """The training error is then of fewer steps, and no guide to the held-out one."""
    if not data.feedback or not scheme.forecasts(data):
        return False
    margins = scheme.margins()
    return margins.gap + (margins.horizon or len(data)) > data.feedback.recursion.known_steps


def predict(model: Model, chunks: Iterable[Chunk], pool: Pool, stage: str) -> Iterator[tuple[Chunk, Predictions]]:
    """Cuts each chunk into blocks for the pool, and joins their predictions."""

    def tasks() -> Iterator[Task[tuple[Chunk, int, int, int]]]:
        for chunk in chunks:
            blocks = [(path, block) for path in range(len(model.paths)) for block in model.blocks(chunk.splits, path)]
            for left, (path, block) in zip(reversed(range(len(blocks))), blocks, strict=True):
                splits = chunk.splits.take(block)
                share = chunk.share * len(splits) / len(chunk.splits) / len(model.paths)
                yield Task((splits, path, chunk.seed), share, (chunk, path, block.start, left))

    joined = None
    for task, part in pool.map(model.predict, tasks(), stage, holds_gil=model.holds_gil):
        chunk, path, start, blocks_left = task.tag
        if joined or blocks_left:
            bounds = chunk.splits.held_out.segments.bounds
            joined = joined or Predictions(np.empty((len(model.candidates), bounds[-1], *model.class_axis)))
            joined.values[model.paths[path], bounds[start] : bounds[start] + part.values.shape[1]] = part.values
            joined.notes.merge(part.notes)
            joined.unfit.update(part.unfit)
        if not blocks_left:
            yield chunk, joined or part
            joined = None
