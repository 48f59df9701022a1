"""One job, from its plan to its Run."""

from dataclasses import replace

import numpy as np

from resample_pipeline.errors import ResampleError
from resample_pipeline.models.predictions import Predictions
from resample_pipeline.notes import Notes
from resample_pipeline.results import Run, number
from resample_pipeline.runner import forecast_table, pictures
from resample_pipeline.runner.curves.result import measure, with_curve
from resample_pipeline.runner.diagnostics.result import with_diagnostics
from resample_pipeline.runner.draws.result import with_estimates
from resample_pipeline.runner.draws.sampler import Block
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.study import Batch, with_study
from resample_pipeline.runner.truth import TrueErrors, true_values
from resample_pipeline.threads import spare_threads
from resample_pipeline.workers.host import catching_warnings, quiet_arithmetic
from resample_pipeline.workers.pool import Pool, cores

TASK_RESULTS = (Predictions, Block, Batch, Notes)  # all that a journal may unpickle
SELECTION_AS_GIVEN = "The standard errors take the selected model as given: they leave out the doubt in selecting it."


def run_job(job: Job, pool: Pool) -> Run:
    notes = Notes()
    for sentence in job.notes:
        notes.say(sentence)
    try:
        with quiet_arithmetic(), catching_warnings() as caught, spare_threads(lambda: min(pool.workers, cores())):
            run = _compute(job, pool, notes)
    finally:
        job.release()
    for message in sorted({f"{kind} from a fit: {text.split('. ')[0].strip()}" for kind, text in caught.copy()}):
        notes.say(" ".join(message.split()))
    return replace(run, warnings=list(map(job.plan.secrets.hidden, notes.sentences())))


def failed_run(job: Job, error: Exception) -> Run:
    cause = str(error) if isinstance(error, ResampleError) else f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError):
        cause = "it ran out of memory. Use a less flexible grid, fewer features, or data.sample."
    return replace(_empty_run(job), status="failed", error=job.plan.secrets.hidden(cause))


def _empty_run(job: Job) -> Run:
    scheme = job.config.resampling.describe(job.problem.data)
    return Run(job.saved_config(), job.label, job.problem.summary(), varied=job.varied, scheme=scheme)


def _compute(job: Job, pool: Pool, notes: Notes) -> Run:
    measured = job.validation and measure(job.validation, pool)  # first, as the table may still be being hashed
    run, candidates = _empty_run(job), job.candidates
    if job.validation and measured:
        run, selected = with_curve(run, job.validation, measured, pool, notes)
        run = with_diagnostics(run, job.validation, measured, selected, pool)
        notes.add(SELECTION_AS_GIVEN, count=bool(job.inference.scheme) and len(candidates) > 1)
        candidates = {selected: candidates[selected]}
        run = replace(run, tables={**run.tables, **forecast_table.of_job(job, run, selected)})
    if job.config.wants_estimates:
        run = with_estimates(run, job.inference, candidates, pool, notes)
    if job.inference.model:
        notes.merge(job.inference.model.whole.notes)
    if job.config.data.simulate:
        run = _with_truth(run, job, list(candidates))
    if job.config.study.datasets:
        run = with_study(run, job, pool, notes)
    return replace(run, pairing=job.pairing(), tables={**run.tables, **pictures.of_fit(job, list(candidates))})


def _with_truth(run: Run, job: Job, candidates: list[int]) -> Run:
    if job.validation:
        errors = TrueErrors.of(job.validation)
        metrics, thresholds = job.validation.metrics, None
        if job.validation.procedure.decision.has_threshold:
            thresholds = np.array([[point.decision_threshold] for point in run.curve[:: len(metrics)]])
        truths = np.transpose([metric.report(errors.loss(metric, thresholds)) for metric in metrics]).ravel()
        run = replace(
            run, curve=[replace(row, truth=number(truth)) for row, truth in zip(run.curve, truths, strict=True)]
        )
    if job.inference.scheme:
        values = true_values(job, candidates)
        run = replace(
            run, estimates=[replace(row, truth=values.get((repr(row.params), row.term))) for row in run.estimates]
        )
    return run
