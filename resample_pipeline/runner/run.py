"""One job, from its data to its Run."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from resample_pipeline.errors import ResampleError
from resample_pipeline.models.model import Answer
from resample_pipeline.notes import Notes
from resample_pipeline.results import Run, number
from resample_pipeline.runner import pictures
from resample_pipeline.runner.curves.result import run_curve
from resample_pipeline.runner.draws.result import estimate
from resample_pipeline.runner.draws.sampler import Block
from resample_pipeline.runner.planning.job import Job
from resample_pipeline.runner.study import Batch, run_study
from resample_pipeline.runner.truth import TrueErrors, true_values
from resample_pipeline.schemes.base import SplitScheme
from resample_pipeline.workers.host import catching_warnings, quiet_arithmetic
from resample_pipeline.workers.pool import Pool

TASK_RESULTS = (Answer, Batch, Block, Notes)  # all that a journal may unpickle
SELECTION_AS_GIVEN = "The standard errors take the selected model as given: they leave out the doubt in selecting it."


def run_job(job: Job, pool: Pool) -> Run:
    notes = Notes()
    for sentence in job.notes:
        notes.say(sentence)
    with quiet_arithmetic(), catching_warnings() as caught:
        fields = _compute(job, pool, notes)
    for message in sorted({f"{kind} from a fit: {text.split('. ')[0].strip()}" for kind, text in caught.copy()}):
        notes.say(" ".join(message.split()))
    job.release()
    return Run(job.saved_config(), job.label, job.summary(), varied=job.varied, warnings=notes.sentences(), **fields)


def failed_run(job: Job, error: Exception) -> Run:
    job.release()
    cause = str(error) if isinstance(error, ResampleError) else f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError):
        cause = "it ran out of memory. Use a less flexible grid, fewer features, or data.sample."
    return Run(
        job.saved_config(), job.label, job.summary(), None, "failed", cause, job.varied, job.scheme.describe(job.data)
    )


def _compute(job: Job, pool: Pool, notes: Notes) -> dict[str, Any]:
    """The fields of the job's Run."""
    candidates = list(range(len(job.candidates)))
    fields: dict[str, Any] = {"scheme": job.scheme.describe(job.data)}
    tables: dict[str, Any] = {}
    if isinstance(job.scheme, SplitScheme):
        curved = run_curve(job, job.scheme, pool, notes)
        notes.add(SELECTION_AS_GIVEN, count=bool(job.drawing) and len(candidates) > 1)
        fields, tables, candidates = fields | curved.fields, curved.tables, [curved.candidate]
    if job.config.uncertainty.name != "none" or job.drawing:
        estimated = estimate(job, candidates, pool, notes)
        fields |= {"fits": estimated.fits, "estimates": estimated.estimates}
        if job.drawing:
            fields["drawing"] = job.drawing.describe(job.data)
            tables["draws"] = partial(pd.DataFrame, estimated.draws)
    if job.family:
        notes.merge(job.model.whole.notes)
    if job.config.data.simulate:
        fields |= _with_truth(job, fields, candidates)
    if job.config.study.datasets:
        fields["study"], tables["datasets"] = run_study(job, pool, notes)
    return fields | {"tables": tables | pictures.of_fit(job, candidates)}


def _with_truth(job: Job, fields: dict[str, Any], candidates: list[int]) -> dict[str, Any]:
    filled, grid = {}, job.candidates
    if "curve" in fields:
        errors = TrueErrors.of(job)
        truths = np.transpose([metric.report(errors.loss(metric)) for metric in job.metrics]).ravel()
        filled["curve"] = [replace(row, truth=number(own)) for row, own in zip(fields["curve"], truths, strict=True)]
    if job.drawing:
        values = true_values(job, candidates)
        filled["estimates"] = [
            replace(row, truth=number(values.get((grid.index(row.params), row.term)))) for row in fields["estimates"]
        ]
    return filled
