"""A study: the job again on many simulated data sets, each with its truth."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from resample_pipeline.analysis import studies
from resample_pipeline.arrays import slices
from resample_pipeline.config.compose import Plan
from resample_pipeline.config.schema import Config, StudySettings
from resample_pipeline.errors import ResampleError
from resample_pipeline.notes import Notes
from resample_pipeline.results import flat_row
from resample_pipeline.runner.curves.cross_validation import trace
from resample_pipeline.runner.curves.intervals import bounds
from resample_pipeline.runner.draws.result import estimate
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.runner.planning.prepare import prepare
from resample_pipeline.runner.truth import TrueErrors, true_values
from resample_pipeline.schemes.base import Purpose, SplitScheme, stream
from resample_pipeline.workers.pool import Pool, Task

DATASETS_A_TASK = 10


@dataclass
class Batch:
    """What some data sets gave."""

    records: list[tuple[Any, ...]] = field(default_factory=list)  # as studies.COLUMNS
    moments: Any = 0  # sums over data sets, for `studies.decompose`
    refusals: list[str] = field(default_factory=list)


def run_study(job: Job, pool: Pool, notes: Notes) -> tuple[list[Any], Any]:
    """The study's rows, and a function that builds its table of data sets."""
    count, candidates = job.config.study.datasets, job.candidates
    same = {"study": StudySettings(), "data": job.config.data.model_copy(update={"sha256": None})}
    config = job.plan.config.model_copy(update=same | {"model": job.family, "metrics": job.config.metrics})
    is_split = isinstance(job.scheme, SplitScheme)
    shared = None if is_split or "group" in job.data.design.columns else true_values(job, list(range(len(candidates))))
    tasks = (
        Task((config, shared, range(count)[part]), (part.stop - part.start) / count)
        for part in slices(count, cells=DATASETS_A_TASK)
    )
    total = Batch()
    for _, batch in pool.map(_run_datasets, tasks, "studying", holds_gil=True):
        total.records += batch.records
        total.refusals += batch.refusals
        total.moments = total.moments + batch.moments
    if total.refusals:
        notes.say(
            f"{len(total.refusals):,} of {count:,} data sets were refused and are left out. The first: "
            f"{total.refusals[0]}"
        )
    table = pd.DataFrame(total.records, columns=studies.COLUMNS).astype(dict.fromkeys(studies.COLUMNS[3:], float))
    rows = (
        studies.of_errors(table, candidates, total.moments, job.metrics[0])
        if is_split
        else studies.of_terms(table, candidates)
    )
    return rows, partial(_datasets_table, table, candidates)


def _run_datasets(config: Config, truths: dict[tuple[int, str], float] | None, numbers: range) -> Batch:
    batch = Batch()
    for number in numbers:
        # The first data set is the job's own. Each other has seeds of its own, for its rows and its resamples.
        seeds = stream(config.seeds[0], Purpose.STUDY, number).integers(2**32, size=len(config.seeds)).tolist()
        try:
            (job,) = prepare([Plan(config.model_copy(update={"seeds": seeds}) if number else config, {})], trust=True)
            if isinstance(job.scheme, SplitScheme):
                _add_errors(job, job.scheme, number, batch)
            else:
                _add_terms(job, truths, number, batch)
        except ResampleError as error:
            batch.refusals.append(str(error))
    return batch


def _add_errors(job: Job, scheme: SplitScheme, number: int, batch: Batch) -> None:
    job.metrics = [metric := job.metrics[0]]
    traced, truth = trace(job.model, scheme, job.config.seeds, [metric], Pool()), TrueErrors.of(job)
    loss, population = traced.loss[metric.name], truth.population
    se, ends = metric.report_spread(loss, traced.se[metric.name]), bounds(job, traced, Pool())[metric.name].ends
    noise = np.repeat(population.loss(metric, population.knowable()[None]), len(loss))
    columns = [
        metric.report(loss),
        se,
        *ends,
        *(metric.report(own) for own in (truth.loss(metric), traced.train[metric.name], noise)),
    ]
    batch.records += [
        (number, candidate, metric.name, *row) for candidate, row in enumerate(np.transpose(columns).tolist())
    ]
    if metric.name == "mse":
        batch.moments = batch.moments + studies.moments(
            truth.predictions - population.knowable(), population.data.weights
        )


def _add_terms(job: Job, truths: dict[tuple[int, str], float] | None, number: int, batch: Batch) -> None:
    candidates = job.candidates
    truths = truths or true_values(job, list(range(len(candidates))))
    for row in estimate(job, list(range(len(candidates))), Pool(), Notes()).estimates:
        key = candidates.index(row.params), row.term
        batch.records.append((number, *key, row.estimate, row.se, row.ci_low, row.ci_high, truths.get(key), None, None))


def _datasets_table(table: pd.DataFrame, candidates: list[dict[str, Any]]) -> pd.DataFrame:
    labels = pd.DataFrame(
        [flat_row(candidate, {}, table.columns) for candidate in candidates], index=range(len(candidates))
    )
    return labels.take(table["point"].to_numpy()).reset_index(drop=True).join(table.dropna(axis=1, how="all"))
