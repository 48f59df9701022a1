"""How much the held-out error rises when one raw column is shuffled (Breiman, 2001)."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from resample_pipeline.arrays import Floats, Ints, slices, weights_or_ones
from resample_pipeline.data.dataset import take
from resample_pipeline.data.design import Design
from resample_pipeline.models.model import Model
from resample_pipeline.results import Importance, number
from resample_pipeline.runner.diagnostics.additive import Additive
from resample_pipeline.runner.diagnostics.subject import Subject
from resample_pipeline.schemes.base import Purpose, stream
from resample_pipeline.splits import Splits
from resample_pipeline.workers.pool import Pool, Task

SHUFFLED_ROWS, FEWEST_SHUFFLES, MOST_SHUFFLES = 10_000, 2, 10
BATCH_CELLS = 2**22


def shuffle_count(rows: int) -> int:
    return min(max(SHUFFLED_ROWS // rows, FEWEST_SHUFFLES), MOST_SHUFFLES)


def raw_columns(design: Design) -> list[str]:
    """All that a fit learns from, which an offset is not."""
    return list(dict.fromkeys([*design.features, *design.absorbed]))


def importance(subject: Subject, pool: Pool) -> list[Importance]:
    """The most important column comes first."""
    metric, model, splits = subject.plan.procedure.metric, subject.model, subject.splits
    if not (names := raw_columns(model.data.design)):
        return []
    weights = take(model.data.weights, splits.held_out.flat)
    donors = _donors(len(splits.held_out.flat), weights, stream(model.seed, Purpose.DIAGNOSTICS, 1))
    additive = Additive.of(model, splits)
    predictions = additive.shuffled(donors) if additive else _shuffled(model, splits, donors, pool)

    unshuffled, shares = metric.losses(subject.held_out(next(predictions))), weights_or_ones(weights, donors.shape[1])
    before, rises, influence = np.average(unshuffled[0], weights=weights), [], []
    for shuffled in predictions:
        changes = metric.losses(subject.held_out(shuffled)) - unshuffled
        rises.append(rise := (changes @ shares).mean() / shares.sum())
        changes -= rise
        # A row counts twice: where it takes another's value, and where it gives its own.
        given = np.bincount(donors.ravel(), (changes * shares).ravel(), len(shares)) / shares
        influence.append((changes.sum(axis=0) + given) / len(donors))
    table = subject.worsening(before, before + np.array(rises), np.array(influence))
    return [
        Importance(names[place], metric.name, *map(number, table[:, place]))
        for place in np.argsort(-table[0], kind="stable")
    ]


def _donors(rows: int, weights: Floats | None, rng: np.random.Generator) -> Ints:
    """(shuffles, rows): whose value each held-out row takes. It may be of any fold, as a fold may be one group."""
    shape = (shuffle_count(rows), rows)
    if weights is not None:
        return rng.choice(rows, shape, p=weights / weights.sum())
    return rng.permuted(np.indices(shape)[1], axis=1)


def _shuffled(model: Model, splits: Splits, donors: Ints, pool: Pool) -> Iterator[Floats]:
    """The predictions (1, rows) of the rows as they are, and then (shuffles, rows) for each column."""
    tasks = (
        Task((splits.training(k), splits.held_out[k], splits.held_out.flat[donors[:, fold]]), 1 / len(splits))
        for k, fold in enumerate(splits.held_out.segments.slices())
    )
    work = partial(_of_split, model)
    parts = [values for _, values in pool.map(work, tasks, "importance", holds_gil=model.holds_gil)]
    yield np.concatenate([part[:1] for part in parts], axis=1)
    for start in range(1, len(parts[0]), len(donors)):
        yield np.concatenate([part[start : start + len(donors)] for part in parts], axis=1)


def _of_split(model: Model, training: Ints, rows: Ints, donors: Ints) -> Floats:
    """(1 + columns × shuffles, rows), and then classes. One fit serves them all, in a few large batches."""
    data, names = model.data, raw_columns(model.data.design)
    part = Model(model.family, data.take(training, recode=False), model.seed, fast=model.fast)
    fits = part.fit(part.whole, [0])
    changed = np.append(-1, np.repeat(np.arange(len(names)), len(donors)))  # the column that each variant shuffles
    sources, batches = np.vstack([rows, np.tile(donors, (len(names), 1))]), []
    for batch in slices(len(changed), len(rows) * (len(names) + len(part.features.names)), BATCH_CELLS):
        same = np.tile(rows, batch.stop - batch.start)
        columns = {
            name: data.columns[name][np.where(changed[batch, None] == place, sources[batch], rows).ravel()]
            for place, name in enumerate(names)
        }
        features = part.encoder({**data.feature_columns(same), **columns}, len(same), take(data.groups, same))
        batches.append(fits(features).reshape(-1, len(rows), *model.class_axis))
    return np.concatenate(batches)
