"""The selected model's error against the size of its training set."""

from dataclasses import replace
from functools import partial

import numpy as np

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.metrics.held_out import HeldOut
from resample_pipeline.models.model import Model
from resample_pipeline.notes import Notes
from resample_pipeline.results import LearningPoint, number
from resample_pipeline.runner.cross_validation import Chunk, predict
from resample_pipeline.runner.curves.scoring import figures
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.runner.diagnostics.subject import Subject
from resample_pipeline.schemes.base import Purpose, stream
from resample_pipeline.splits import Sets, Splits
from resample_pipeline.workers.pool import Pool, Task

SHARES = (0.1, 0.2, 0.35, 0.5, 0.75, 1)  # of each split's training units


def learning_curve(subject: Subject, pool: Pool) -> list[LearningPoint]:
    """Every size is scored on the same held-out rows, so that sizes can be paired."""
    plan, model = subject.plan, subject.model
    metric, seed, sizes = plan.procedure.metric, model.seed, _thinned(plan, subject.splits)
    chunks = (Chunk(splits, seed, 1 / len(sizes)) for splits in sizes)
    predictions = np.concatenate([part.values for _, part in predict(model, chunks, pool, "learning curve")])
    held_out, training = subject.held_out(predictions), _training_losses(subject, sizes, pool)

    losses = metric.losses(held_out)
    loss = held_out.pools.mean(losses, held_out.weights)[:, 0]
    excess, _, *excess_ends = subject.worsening(loss[-1], loss, losses - losses[-1])
    table = [*figures(plan, metric, held_out, 1 - training / loss), metric.report(training), excess, *excess_ends]
    return [
        LearningPoint(round(splits.training_sizes.mean()), metric.name, *map(number, row))
        for splits, row in zip(sizes, np.transpose(table), strict=True)
        if np.isfinite(row[0])
    ]


def _thinned(plan: Validation, splits: Splits) -> list[Splits]:
    """With ever more of their training units: the latest for a forecast, and otherwise some of each class."""
    data, dependence = plan.problem.data, plan.problem.dependence
    units, rng = dependence.row_units, stream(plan.seeds[0], Purpose.DIAGNOSTICS)
    classes = dependence.unit_strata(data.target if data.classes else np.zeros(len(data), np.intp))
    assert classes is not None
    turns = []  # for each split, its training rows, and the share of units that come before each
    for rows in map(splits.training, range(len(splits))):
        present, places = np.unique(units[rows], return_inverse=True)
        latest_first = np.arange(len(present))[::-1] / len(present)
        shares = latest_first if plan.scheme.forecasts(data) else _shuffled_turns(classes[present], rng)
        turns.append((rows, shares[places]))
    by_size = {}
    for share in SHARES:
        kept = [rows[turn < share] for rows, turn in turns]
        listed = Sets.consecutive(np.concatenate(kept), list(map(len, kept)))
        by_size[round(listed.sizes.mean())] = splits if share == 1 else replace(splits, listed=listed, complement=False)
    return list(by_size.values())


def _shuffled_turns(classes: Ints, rng: np.random.Generator) -> Floats:
    """Each unit's place, as a share, in a random order that begins with one of each class and keeps their mix."""
    within = np.empty(len(classes))
    for code in np.unique(classes):
        size = np.count_nonzero(is_in := classes == code)
        within[is_in] = rng.permutation(size) / size
    return np.where(within == 0, 0, within.argsort(kind="stable").argsort() / len(classes))


def _training_losses(subject: Subject, sizes: list[Splits], pool: Pool) -> Floats:
    """Of each size's last split. Forecasts that are fed back have none, as it would be of one step."""
    model, metric = subject.model, subject.plan.procedure.metric
    if model.feeds_back(subject.splits):
        return np.full(len(sizes), np.nan)
    tasks = (Task((splits.training(len(splits) - 1),), 1 / len(sizes)) for splits in sizes)
    fits = pool.map(partial(_fitted, model), tasks, "learning curve", holds_gil=model.holds_gil)
    fitted = (HeldOut.of_one_fit(model.data, task.arguments[0], values) for task, values in fits)
    return np.concatenate([metric.overall(one.at(subject.threshold)) for one in fitted])


def _fitted(model: Model, rows: Ints) -> Floats:
    training, features = model.split(rows, rows, model.seed, Notes())
    return model.refit(training, [0], features, {})
