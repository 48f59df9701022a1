"""A study: the job again on many simulated data sets, each with its truth."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from resample_pipeline.analysis import studies
from resample_pipeline.arrays import Floats, slices
from resample_pipeline.config.compose import Plan
from resample_pipeline.config.schema import AssessmentSettings, Config, StudySettings
from resample_pipeline.errors import ResampleError
from resample_pipeline.notes import Notes
from resample_pipeline.results import ErrorStudy, Number, Params, Run, TermStudy, flat_row
from resample_pipeline.runner.cross_validation import cross_validate
from resample_pipeline.runner.curves.intervals import intervals_of
from resample_pipeline.runner.curves.validation import Validation
from resample_pipeline.runner.draws.result import estimate
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.planning.prepare import prepare
from resample_pipeline.runner.truth import TrueErrors, true_values
from resample_pipeline.schemes.base import Purpose, stream
from resample_pipeline.workers.pool import Pool, Task

DATASETS_A_TASK = 10
Truths = dict[tuple[str, str], Number]


@dataclass
class Batch:
    """What some data sets gave."""

    records: list[tuple[object, ...]] = field(default_factory=list)  # as studies.COLUMNS
    moments: Floats = field(default_factory=lambda: np.zeros(1))  # sums over data sets, for `studies.decompose`
    refusals: list[str] = field(default_factory=list)


def with_study(run: Run, job: Job, pool: Pool, notes: Notes) -> Run:
    count, candidates = job.config.study.datasets, list(job.candidates.values())
    shares_truth = not job.validation and "group" not in job.problem.data.design.columns
    truths = true_values(job, list(job.candidates)) if shares_truth else None
    work = partial(_run_datasets, _for_each_dataset(job), truths)
    tasks = (
        Task((range(count)[part],), (part.stop - part.start) / count) for part in slices(count, cells=DATASETS_A_TASK)
    )
    total = Batch()
    for _, batch in pool.map(work, tasks, "studying", holds_gil=True):
        total.records += batch.records
        total.refusals += batch.refusals
        total.moments = total.moments + batch.moments
    if refused := total.refusals:
        notes.say(f"{len(refused):,} of {count:,} data sets were refused and are left out. The first: {refused[0]}")
    table = pd.DataFrame(total.records, columns=studies.COLUMNS).astype(dict.fromkeys(studies.COLUMNS[3:], float))
    rows: list[ErrorStudy | TermStudy] = []
    if job.validation:
        rows += studies.of_errors(table, candidates, total.moments)
    else:
        rows += studies.of_terms(table, candidates)
    return replace(run, study=rows, tables={**run.tables, "datasets": partial(_datasets_table, table, candidates)})


def _for_each_dataset(job: Job) -> Config:
    """The config as it was asked for, but with the job's own grid and metrics, and nothing to assess."""
    config = job.config
    same = {
        "study": StudySettings(),
        "data": config.data.model_copy(update={"sha256": None}),
        "model": job.procedure and job.procedure.family,
        "metrics": config.metrics,
        "assessment": config.assessment if config.assessment.method == "test" else AssessmentSettings(method="none"),
    }
    return job.plan.config.model_copy(update=same)


def _run_datasets(config: Config, truths: Truths | None, numbers: range) -> Batch:
    batch = Batch()
    for number in numbers:
        # The first data set is the job's own. Each other has seeds of its own, for its rows and its resamples.
        seeds = stream(config.seeds[0], Purpose.STUDY, number).integers(2**32, size=len(config.seeds)).tolist()
        try:
            (job,) = prepare([Plan(config.model_copy(update={"seeds": seeds}) if number else config, {})], trust=True)
            if job.validation:
                _add_errors(job.validation, number, batch)
            else:
                _add_terms(job, truths or true_values(job, list(job.candidates)), number, batch)
        except ResampleError as error:
            batch.refusals.append(str(error))
    return batch


def _add_errors(plan: Validation, number: int, batch: Batch) -> None:
    decision, truth = plan.procedure.decision, TrueErrors.of(plan)
    measured = cross_validate(plan.model, plan.scheme, plan.seeds, plan.metrics[:1], Pool(), decision=decision)
    metric, loss, population = plan.procedure.metric, measured.lead.loss, truth.population
    se, ends = metric.report_spread(loss, measured.lead.se), intervals_of(plan, measured, Pool())[0].ends
    noise = np.repeat(population.least_loss(metric, decision), len(loss))
    true_loss = truth.loss(metric, measured.thresholds)
    columns = [metric.report(loss), se, *ends, *metric.report([true_loss, measured.lead.training, noise])]
    batch.records += [(number, k, metric.name, *row) for k, row in enumerate(np.transpose(columns).tolist())]
    if metric.is_squared_error and not metric.is_root:
        misses = truth.predictions - population.knowable()
        batch.moments = batch.moments + studies.moments(misses, population.data.weights)


def _add_terms(job: Job, truths: Truths, number: int, batch: Batch) -> None:
    places = {repr(params): place for place, params in job.candidates.items()}
    for row in estimate(job.inference, job.candidates, Pool(), Notes()).rows:
        params, figures = repr(row.params), (row.estimate, row.se, row.ci_low, row.ci_high)
        batch.records.append((number, places[params], row.term, *figures, truths.get((params, row.term)), None, None))


def _datasets_table(table: pd.DataFrame, candidates: list[Params]) -> pd.DataFrame:
    labels = pd.DataFrame([flat_row(params, {}, table.columns) for params in candidates], index=range(len(candidates)))
    return labels.take(table["point"].to_numpy()).reset_index(drop=True).join(table.dropna(axis=1, how="all"))
