"""The honest error of a selected model, which its own place on the curve flatters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from resample_pipeline.analysis.selection import select
from resample_pipeline.arrays import Floats
from resample_pipeline.errors import ResampleError
from resample_pipeline.metrics.curve import Curve
from resample_pipeline.models.model import Model
from resample_pipeline.notes import Notes
from resample_pipeline.runner.curves.cross_validation import scored, trace
from resample_pipeline.runner.curves.remarks import why_undefined
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.schemes.kfold import KFold
from resample_pipeline.schemes.out_of_bag import OutOfBag
from resample_pipeline.splits import Sets, Splits
from resample_pipeline.workers.pool import Pool, Task

MOST_OUTER_SPLITS = 50


@dataclass(frozen=True)
class Outer:
    """The outer loop of a nested assessment: whole repeats of the job's own splits, as far as they are few."""

    repeats: list[tuple[int, Splits]]  # each with its seed

    @classmethod
    def of(cls, job: Job, scheme: SplitScheme) -> "Outer":
        first = next(scheme.splits(job.data, job.seed))
        size = len(first) // first.repeats
        if size > MOST_OUTER_SPLITS and scheme.name == "time_series":
            return cls([(job.seed, first.take(np.linspace(0, size - 1, MOST_OUTER_SPLITS).round().astype(int)))])
        if size > MOST_OUTER_SPLITS or isinstance(scheme, OutOfBag):
            size = min(10, job.dependence.count)
            scheme = KFold(
                k=size,
                repeats=1 if job.dependence.unit == "time" else 3,
                unit=scheme.unit,
                gap=getattr(scheme, "gap", 0),
            )

        def repeats() -> Iterator[tuple[int, Splits]]:
            for seed in job.config.seeds if scheme.is_random(job.data) else [job.seed]:
                for splits in scheme.splits(job.data, seed):
                    yield from (
                        (seed, splits.take(slice(start, start + size))) for start in range(0, len(splits), size)
                    )

        return cls(list(islice(repeats(), max(1, min(MOST_OUTER_SPLITS // size, 20)))))

    def __len__(self) -> int:
        return sum(len(splits) for _, splits in self.repeats)


def nested(job: Job, outer: Outer, pool: Pool) -> Curve:
    """Runs the whole selection inside each outer training set, and scores its pick on the rows held out."""
    tasks = (
        Task((splits.take(slice(k, k + 1)), seed), 1 / len(outer))
        for seed, splits in outer.repeats
        for k in range(len(splits))
    )
    model = job.model if outer.repeats[0][1].leave_one_out else job.strict_model
    model.shortcuts  # noqa: B018  made once, before the workers share them
    work = partial(_select_and_predict, replace(job, table=None), model)  # type: ignore[arg-type]
    results = pool.map(work, tasks, "assessing", holds_gil=model.holds_gil)
    curve = Curve(job.metrics[0], job.dependence)
    for _, splits in outer.repeats:
        predictions = np.concatenate([own for _, own in islice(results, len(splits))])
        curve.add(scored(model, splits, predictions[None]))
    return curve


def _select_and_predict(job: Job, outer_model: Model, split: Splits, seed: int) -> Floats:
    assert isinstance(job.scheme, SplitScheme)
    training, metric = job.data.take(split.training(0)), job.metrics[0]
    try:
        scheme = job.scheme.inner(training).resolved(training)
        model = job.model_of(training, leave_one_out=job.leaves_one_row_out)
        inner = trace(model, scheme, [seed], [metric], Pool(), with_train=False)
        loss, se = inner.loss[metric.name], inner.se[metric.name]
    except ResampleError:  # too few units are left for an inner loop
        loss = se = np.full(len(outer_model.candidates), np.nan)
    candidate = int(select(loss, se, outer_model.simplest_first, job.config.select))
    strand = outer_model.strand_of(candidate)
    predictions = outer_model.predict(split, strand, seed).predictions[outer_model.strands[strand].index(candidate)]
    return np.asarray(predictions if np.isfinite(loss[candidate]) else predictions * np.nan)


def on_test_set(job: Job, candidate: int, notes: Notes) -> tuple[Curve, Floats]:
    """The selected model, fitted to the other rows, scored once on the test set. Also its predictions."""
    assert job.with_test
    data, rows = job.with_test
    family = job.model.family
    grid = {key: [value] for key, value in job.model.settings([candidate])[0].items() if key in family.grid}
    model = job.model_of(data, family=family.model_copy(update={"grid": grid}))
    held_out = Sets.consecutive(rows, [len(rows)])
    splits, dependence, scheme = Splits(len(data), held_out, held_out), job.scheme.dependence(data), dict(job.scheme)
    if dependence.unit == "time":  # it trains as the scheme does: short of the gap, and within the window
        times = np.asarray(dependence.times)
        origin = max(times[rows].min() - scheme.get("gap", 0), 1)
        past = np.flatnonzero((times < origin) & (times >= origin - (scheme.get("window") or origin)))
        splits = Splits(len(data), held_out, Sets.consecutive(past, [len(past)]), complement=False)
    answer = model.predict(splits, 0, job.seed)
    notes.merge(answer.notes)
    curve = Curve(job.metrics[0], job.scheme.dependence(data), keeps_rows=True)
    curve.add(scored(model, splits, answer.predictions))
    if np.isnan(curve.loss[0]):
        why = f"The model cannot be fitted: {answer.unfit[0]}." if answer.unfit else why_undefined(curve.metric)
        notes.say(f"The test set gives no {curve.metric.name}. {why}")
    return curve, answer.predictions
