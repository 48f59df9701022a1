"""Whether the held-out error is lower than shuffled targets would give (Ojala and Garriga, 2010).

A target takes its weight and any offset with it. Left behind, their link to it would pass for the features' signal.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from resample_pipeline.arrays import Floats, Ints, slices
from resample_pipeline.data.dataset import Dataset, take
from resample_pipeline.errors import ResampleError
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.models.model import Model
from resample_pipeline.runner.cross_validation import Chunk, predict
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.runner.procedure import Procedure
from resample_pipeline.schemes.base import Purpose, stream
from resample_pipeline.schemes.shuffling import Shuffles
from resample_pipeline.splits import Segments, Splits
from resample_pipeline.workers.pool import Pool, Task

TIE, BATCH_CELLS, MOST_REFITS_A_TASK = 1e-10, 2**20, 8


def p_value(plan: Validation, splits: Splits, shuffles: Shuffles, count: int, pool: Pool) -> float:
    """The statistic is the best candidate's error, at its tuned threshold, so the test allows for both choices."""
    procedure, model, units = plan.procedure, plan.strict_model(), np.arange(len(shuffles.codes))
    if not _moves_alone(model.data):  # equal targets are then no longer alike
        shuffles = replace(shuffles, codes=units)
    is_exact, rows = shuffles.count <= count, shuffles.rows(units)
    unshuffled = _at_once(procedure, model, splits, rows[None])
    if unshuffled is None:
        observed, most = _refitted(procedure, model, splits, rows), min(count // 32, MOST_REFITS_A_TASK)
    else:
        observed, most = unshuffled[0], BATCH_CELLS // (len(rows) * len(model.candidates))
    every, rng = shuffles.every() if is_exact else None, stream(plan.seeds[0], Purpose.DIAGNOSTICS, 2)
    total = count if every is None else len(every)
    batches = (
        shuffles.random(part.stop - part.start, rng) if every is None else every[part]
        for part in slices(total, cells=max(most, 1))
    )
    tasks = (Task((shuffles.rows(donors),), len(donors) / total) for donors in batches)
    work = partial(_least_errors, procedure, model, splits)
    errors = np.concatenate([part for _, part in pool.map(work, tasks, "permuting", holds_gil=unshuffled is None)])
    as_low = int(np.count_nonzero(errors <= observed + TIE * abs(observed)))
    return as_low / total if is_exact else (as_low + 1) / (total + 1)


def _moves_alone(data: Dataset) -> bool:
    return data.weights is None and not data.design.offsets


def _shuffled(data: Dataset, order: Ints) -> Dataset:
    offsets = set(data.design.offset_columns) - set(data.design.features)
    columns = {name: column[order] if name in offsets else column for name, column in data.columns.items()}
    return replace(data, target=data.target[order], weights=take(data.weights, order), columns=columns)


def _least_errors(procedure: Procedure, model: Model, splits: Splits, orders: Ints) -> Floats:
    """For each order (shuffles, rows) of the targets."""
    if (errors := _at_once(procedure, model, splits, orders)) is not None:
        return errors
    return np.array([_refitted(procedure, model, splits, order) for order in orders])


def _refitted(procedure: Procedure, model: Model, splits: Splits, order: Ints) -> float:
    data = _shuffled(model.data, order)
    try:
        ((_, predicted),) = predict(procedure.model(data), [Chunk(splits, procedure.seed, 1)], Pool(), "")
    except ResampleError:  # what cannot be fitted has found nothing
        return np.inf
    return float(_least(procedure, HeldOut.of(data, splits, predicted.values))[0])


def _least(procedure: Procedure, held_out: HeldOut) -> Floats:
    """For each pool."""
    held_out = replace(held_out.at(procedure.decision.thresholds(held_out)), wants_influence=False)
    losses = procedure.metric.by_pool(held_out)
    return np.asarray(np.nan_to_num(procedure.metric.shortfall(losses), nan=np.inf).min(axis=0))


def _at_once(procedure: Procedure, model: Model, splits: Splits, orders: Ints) -> Floats | None:
    """The least errors, where the family takes more targets as more right-hand sides."""
    if not _moves_alone(model.data) or not all(shortcuts.direct for shortcuts in model.shortcuts):
        return None
    predictions = model.family.retargeted(model.whole, model.candidates, splits, model.data.target[orders])
    return None if predictions is None else _least(procedure, _stacked(model.data, splits, orders, predictions))


def _stacked(data: Dataset, splits: Splits, orders: Ints, predictions: Floats) -> HeldOut:
    """`predictions` (candidates, shuffles, held-out rows), with the shuffles one below another, each a pool."""
    rows, shuffles = splits.held_out.flat, len(orders)
    places = np.arange(shuffles * len(rows))
    stack = replace(data, positions=places, target=data.target[orders[:, rows]].ravel())
    pools, folds = Segments(np.full(shuffles, len(rows))), Segments(np.tile(splits.held_out.sizes, shuffles))
    return HeldOut(stack, places, predictions.reshape(len(predictions), -1), pools, folds)
