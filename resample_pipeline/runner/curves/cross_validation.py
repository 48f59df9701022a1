"""A model through a split scheme: held-out predictions, and the curves made of them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from resample_pipeline.analysis import out_of_bag
from resample_pipeline.analysis.dependence import standard_errors
from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.metrics.base import CLIP, HeldOut, Metric, squared_error
from resample_pipeline.metrics.curve import Curve, RowLosses
from resample_pipeline.models.model import Answer, Model
from resample_pipeline.notes import Notes
from resample_pipeline.schemes.base import Purpose, SplitScheme, stream
from resample_pipeline.schemes.out_of_bag import OutOfBag
from resample_pipeline.splits import Segments, Sets, Splits
from resample_pipeline.workers.pool import Pool, Task

CLIPPED = (
    "log_loss clipped {count} held-out probabilities at 1e-15, so its size there is arbitrary. brier needs no clip."
)


@dataclass(frozen=True)
class Chunk:
    splits: Splits
    seed: int
    share: float  # of the stage's work


def predict(model: Model, chunks: Iterable[Chunk], pool: Pool, stage: str = "") -> Iterator[tuple[Chunk, Answer]]:
    """Cuts each chunk into blocks for the pool, and joins their answers."""

    def tasks() -> Iterator[Task[tuple[Any, ...]]]:
        for chunk in chunks:
            count = len(chunk.splits)
            blocks = [
                (strand, block) for strand in range(len(model.strands)) for block in model.blocks(chunk.splits, strand)
            ]
            for strand, block in blocks:
                splits, is_last = chunk.splits.take(block), (strand, block) == blocks[-1]
                share = chunk.share * len(splits) / count / len(model.strands)
                yield Task((splits, strand, chunk.seed), share, (chunk, block, len(blocks) == 1, is_last))

    joined = None
    for task, answer in pool.map(model.predict, tasks(), stage, holds_gil=model.holds_gil):
        chunk, block, is_only, is_last = task.tag
        if not is_only:
            bounds = chunk.splits.held_out.segments.bounds
            joined = joined or Answer(np.empty((len(model.candidates), bounds[-1], *answer.predictions.shape[2:])))
            rows = slice(bounds[block.start], bounds[block.start] + answer.predictions.shape[1])
            joined.predictions[model.strands[task.arguments[1]], rows] = answer.predictions
            joined.notes.merge(answer.notes)
            joined.unfit.update(answer.unfit)
        if is_last:
            yield chunk, joined or answer
            joined = None


def scored(model: Model, splits: Splits, predictions: Floats) -> HeldOut:
    return HeldOut(model.data, splits.held_out.flat, predictions, splits.repeat_segments, splits.held_out.segments)


@dataclass(eq=False)
class Trace:
    """All that a scheme measured. Arrays have a first axis of grid points, and the dicts a key for each metric."""

    curves: dict[str, Curve]
    loss: dict[str, Floats] = field(default_factory=dict)
    se: dict[str, Floats] = field(default_factory=dict)
    train: dict[str, Floats] = field(default_factory=dict)
    seeds: list[int] = field(default_factory=list)  # of each repeat
    sizes: list[tuple[Ints, Ints]] = field(default_factory=list)  # each chunk's held-out and training sizes
    first: tuple[Splits, Floats] = field(init=False)  # the first chunk's splits and predictions
    unfit: dict[int, str] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)

    def split_sizes(self) -> tuple[Ints, Ints]:
        """The held-out and training rows of every split."""
        held_out, training = (own[0] if len(own) == 1 else np.concatenate(own) for own in zip(*self.sizes, strict=True))
        return held_out, training

    @property
    def lead(self) -> Curve:
        """The curve of the metric that selects."""
        return next(iter(self.curves.values()))


def trace(
    model: Model, scheme: SplitScheme, seeds: list[int], metrics: list[Metric], pool: Pool, *, with_train: bool = True
) -> Trace:
    data, dependence = model.data, scheme.dependence(model.data)
    estimator = scheme.estimator if isinstance(scheme, OutOfBag) else None
    result = Trace({m.name: Curve(m, dependence, keeps_rows=True) for m in metrics})
    only_squares = with_train and not estimator and all(metric.losses is squared_error for metric in metrics)
    if only_squares and (known := model.training_mse()) is not None:
        result.train, with_train = {metric.name: known for metric in metrics}, False
    everything = [Chunk(Splits.everything(len(data)), seeds[0], 0.05)] if with_train or estimator else []
    unit_share = 0.95 / len(seeds) / scheme.repeat_count()
    chunks = (
        Chunk(splits, seed, unit_share * splits.repeats) for seed in seeds for splits in scheme.splits(data, seed)
    )
    if estimator == "optimism":
        chunks = (Chunk(_on_every_row(chunk.splits), chunk.seed, chunk.share) for chunk in chunks)
    optimism: dict[str, list[Floats]] = {metric.name: [] for metric in metrics}
    for chunk, answer in predict(model, chain(everything, chunks), pool, "resampling"):
        splits, held_out = chunk.splits, scored(model, chunk.splits, answer.predictions)
        result.notes.merge(answer.notes)
        if splits.is_everything:
            fitted = held_out
            result.train = {m.name: m.overall(fitted) for m in metrics}
            continue
        if estimator == "optimism":
            counts = splits.training_counts()
            for metric in metrics:
                optimism[metric.name].append(out_of_bag.optimism(metric, held_out, splits.listed))
            absent = Sets.consecutive(np.nonzero(counts == 0)[1], (counts == 0).sum(axis=1))
            splits = Splits(len(data), absent, splits.listed, False, splits.repeats)
            held_out = scored(model, splits, answer.predictions[:, counts.ravel() == 0])
        _add(result, splits, chunk.seed, held_out, answer.unfit)
    for name, curve in result.curves.items():
        if estimator:
            loss, se = _out_of_bag(curve, estimator, fitted, result.train[name], optimism[name], seeds[0])
        else:
            loss, se = curve.loss, curve.se
        is_known = np.isfinite(loss) & ~np.isin(np.arange(len(loss)), list(result.unfit))
        result.loss[name], result.se[name] = np.where(is_known, loss, np.nan), np.where(is_known, se, np.nan)
    return result


def _add(result: Trace, splits: Splits, seed: int, held_out: HeldOut, unfit: dict[int, str]) -> None:
    if not result.seeds:
        result.first = splits, held_out.predictions
    result.seeds += [seed] * splits.repeats
    result.sizes.append((splits.held_out.sizes, splits.training_sizes))
    result.unfit = unfit | result.unfit
    for curve in result.curves.values():
        curve.add(held_out)
    if "log_loss" in result.curves:
        result.notes.add(CLIPPED, count=int(np.count_nonzero(held_out.likelihoods < CLIP)))


def _on_every_row(splits: Splits) -> Splits:
    every_row = Sets(np.arange(splits.rows), np.zeros(len(splits), np.intp), np.full(len(splits), splits.rows))
    return Splits(splits.rows, every_row, splits.listed, False, splits.repeats)


def _out_of_bag(
    curve: Curve, estimator: str, fitted: HeldOut, apparent: Floats, optimism: list[Floats], seed: int
) -> tuple[Floats, Floats]:
    """The estimate, and the standard error of the left-out error that it rests on."""
    curve.by_row = by_row = RowLosses(curve.by_row.rows, curve.by_row.losses, np.ones(len(curve.by_row.rows)))
    if not len(by_row.rows):  # no draw has a value
        return apparent * np.nan, apparent * np.nan
    pool = Segments(np.array([len(by_row.rows)]))
    weights = None if fitted.weights is None else fitted.weights[by_row.rows]
    means = pool.mean(by_row.losses, weights)
    se, left_out = (
        standard_errors(by_row.losses, means, by_row.rows, weights, pool, curve.dependence)[:, 0],
        means[:, 0],
    )
    match estimator:
        case "632":
            return out_of_bag.point_632(apparent, left_out), se
        case "632plus":
            unpaired = out_of_bag.no_information_loss(curve.metric, fitted, stream(seed, Purpose.INTERVAL))
            return out_of_bag.point_632_plus(apparent, left_out, unpaired), se
        case "optimism":
            return apparent + curve.average(np.concatenate(optimism, axis=1)), se
    return left_out, se
