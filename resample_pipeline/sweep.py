"""A sweep from start to finish: reuse or compute each job, compare them, and keep the results."""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resample_pipeline.analysis.comparison import compare
from resample_pipeline.errors import ResampleError
from resample_pipeline.results import Results, Run
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.pool import Pool, Progress, quiet_arithmetic
from resample_pipeline.runner.running import failed_run, run_job

if TYPE_CHECKING:
    from resample_pipeline.tracking.recorder import Recorder

KEEP_EVERY_SECONDS = 3.0


@dataclass
class Sweep(ExitStack):
    """Use it in a `with` block: `compute`, show the results, then `keep` them."""

    jobs: list[Job]
    warn: Callable[[str], None]
    out: Path | None = None
    force: bool = False
    runs: list[Run] = field(default_factory=list)
    kept: int = 0  # how many of `runs` have been handed to the recorder

    def __post_init__(self) -> None:
        super().__init__()

    @cached_property
    def recorder(self) -> "Recorder | None":
        tracking = self.jobs[0].config.tracking
        if any(
            (job.config.tracking.enabled, job.config.tracking.uri) != (tracking.enabled, tracking.uri)
            for job in self.jobs
        ):
            raise ResampleError("tracking: the jobs of one sweep go to one store. Run the sweep once for each.")
        if not tracking.enabled:
            return None
        from resample_pipeline.tracking.location import Location
        from resample_pipeline.tracking.recorder import Recorder

        recorder = Recorder(Location.of(tracking.uri), self.warn)
        recorder.open()
        self.callback(recorder.close)
        return recorder

    def compute(self, progress: Progress | None = None) -> Results:
        if self.out:
            from resample_pipeline.output.files import check_out

            check_out(self.out)
        last_kept = time.monotonic()
        try:
            for place in range(len(self.jobs)):
                if time.monotonic() - last_kept > KEEP_EVERY_SECONDS or self._is_slow(place):
                    self._keep_jobs()
                    last_kept = time.monotonic()
                self.runs.append(self._reused(place) or self._computed(place, progress))
        except KeyboardInterrupt:
            self._keep_jobs()
            raise
        return self._results()

    def _is_slow(self, place: int) -> bool:
        """Whether a job may run so long that finished ones should not wait for it in memory."""
        job = self.jobs[place]
        return bool(place and self.recorder) and job.may_be_slow()

    def _results(self) -> Results:
        with quiet_arithmetic():
            return Results(list(self.runs), None, *compare(self.runs))

    def _reused(self, place: int) -> Run | None:
        job = self.jobs[place]
        if (
            not self.recorder
            or self.force
            or job.runs_own_code
            or not (stored := self.recorder.finished(self._keys[place]))
        ):
            return None
        return replace(stored.runs[0], status="reused", label=job.label, varied=job.varied, config=job.saved_config())

    def _computed(self, place: int, progress: Progress | None) -> Run:
        """One failed job does not stop a sweep. A single job that is refused leaves no run."""
        job, count = self.jobs[place], len(self.jobs)

        def advance(stage: str, done: float) -> None:
            if progress:
                progress(f"job {place + 1} of {count}, {job.label}: {stage}" if count > 1 else stage, done)

        try:
            return run_job(job, Pool(job.config.execution.workers, advance))
        except Exception as error:
            if count == 1 and isinstance(error, ResampleError):
                raise
            return failed_run(job, error)

    @cached_property
    def _keys(self) -> list[str]:
        from resample_pipeline.output.provenance import provenance

        facts = provenance()
        return [_digest([job.identity(), facts["versions"], facts["source"]]) for job in self.jobs]

    def _ticket(self, key: str | None) -> Any:
        from resample_pipeline.tracking.entries import sweep_name
        from resample_pipeline.tracking.recorder import Ticket

        if len(self.jobs) == 1:
            return Ticket(key)
        return Ticket(key, self._sweep_key, sweep_name(self.jobs[0].config.tracking.run_name, self.jobs[0].varied))

    @cached_property
    def _sweep_key(self) -> str:
        return _digest(self._keys)

    def _keep_jobs(self) -> None:
        while self.recorder and self.kept < len(self.runs):
            from resample_pipeline.output.files import MOST_JOBS_WITH_PICTURES

            place, run = self.kept, self.runs[self.kept]
            self.kept += 1
            if run.status != "reused":
                ticket = self._ticket(None if self.jobs[place].runs_own_code else self._keys[place])
                pictures = len(self.jobs) <= MOST_JOBS_WITH_PICTURES
                self.runs[place] = self.recorder.keep(Results([run]), ticket, place, pictures=pictures).runs[0]

    def keep(self, results: Results) -> Results:
        """Logs and writes what is not yet kept, and returns the results with their run ids."""
        try:
            self._keep_jobs()
            results = results.with_runs(self.runs)
            if self.recorder and len(self.runs) > 1:
                is_unchanged = all(run.status == "reused" for run in self.runs)
                if is_unchanged and (stored := self.recorder.finished(self._sweep_key)):
                    results = replace(results, run_id=stored.run_id, folder=stored.folder)
                else:
                    results = self.recorder.keep(results, self._ticket(None), len(self.runs), pictures=True)
            if self.out:
                from resample_pipeline.output.files import write_out

                write_out(results, self.out)
        except OSError as error:
            raise KeepError(
                f"The results could not be saved: {error.strerror or error} ({error.filename or 'on disk'})."
            ) from None
        return results


class KeepError(ResampleError):
    """The work was done, and its results could not be written."""

    status = 1


def _digest(facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
