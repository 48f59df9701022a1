"""One sweep's dealings with the store: what it can reuse or resume, and keeping what it finishes."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from resample_pipeline.output.files import MOST_JOBS_WITH_PICTURES
from resample_pipeline.output.provenance import provenance
from resample_pipeline.results import Result, Run
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.run import TASK_RESULTS
from resample_pipeline.tracking import last
from resample_pipeline.tracking.entries import MOST_KEY_LETTERS, sweep_name
from resample_pipeline.tracking.location import Location
from resample_pipeline.tracking.outbox import Ticket
from resample_pipeline.tracking.recorder import Recorder
from resample_pipeline.workers.journal import Journal

DELIVER_EVERY_SECONDS = 5.0


class Tracker:
    """A job's key stands for all that decides its result: its config, its data's content, and the code."""

    def __init__(self, jobs: list[Job], warn: Callable[[str], None], *, force: bool, lends_files: bool) -> None:
        """With `lends_files`, a delivered job's folder lasts until `close`, to be copied from."""
        tracking = jobs[0].config.tracking
        self.jobs, self.force, self.location = jobs, force, Location.of(tracking.uri)
        self.lends_files = lends_files
        self.keys = [_key(job) for job in jobs]
        self.sweep = _digest(self.keys) if len(jobs) > 1 else None
        self.name = sweep_name(tracking.run_name, jobs[0].varied)
        self.recorder = Recorder(self.location, warn)
        self._waiting: dict[int, tuple[Result, Path]] = {}  # the jobs in the outbox, by place
        self._next, self._delivered_at = 0, time.monotonic()

    def close(self) -> None:
        self.recorder.close()

    def reused(self, place: int) -> Run | None:
        job = self.jobs[place]
        if self.force or job.runs_user_code or not (stored := self.recorder.finished(self.keys[place])):
            return None
        return replace(stored.runs[0], status="reused", label=job.label, varied=job.varied, config=job.saved_config())

    def begin(self, place: int) -> Journal | None:
        """Before a job is computed. Gives its journal, if it may have one."""
        first = self.jobs[0]
        name = self.name if self.sweep else (first.config.tracking.run_name or first.label)[:MOST_KEY_LETTERS]
        self.recorder.open_ahead(str(first.config.name), name, self.sweep, provenance([first.saved_config()]))
        if self.force:
            self._drop_journal(place)
        return None if self.jobs[place].runs_user_code else Journal(self._journal_path(place), TASK_RESULTS)

    def _journal_path(self, place: int) -> Path:
        return self.location.home / "journals" / self.keys[place]

    def _drop_journal(self, place: int) -> None:
        with suppress(OSError):
            self._journal_path(place).unlink()

    def keep_jobs(self, runs: list[Run], *, at_once: bool, whole: Result | None = None) -> None:
        """Every finished job goes to disk now. A short sweep shows its results before the slow store is opened.

        Each one that is delivered gets its run id in `runs`. A lone job is kept as the `whole` result.
        """
        for place, run in enumerate(runs[self._next :], self._next):
            if run.status != "reused":
                key = None if self.jobs[place].runs_user_code or run.error else self.keys[place]
                pictures = len(self.jobs) <= MOST_JOBS_WITH_PICTURES
                ticket = Ticket(key, pictures, self.sweep, self.name, run_id=self.recorder.take_open_job())
                result = whole if whole and not self.sweep else Result([run])
                self._waiting[place] = result, self.recorder.outbox.put(result, ticket, place)
                if key:
                    self._drop_journal(place)
            self._next = place + 1
        if at_once or time.monotonic() - self._delivered_at > DELIVER_EVERY_SECONDS:
            for place, (result, folder) in list(self._waiting.items()):
                runs[place] = self.recorder.deliver(result, folder).runs[0]
                del self._waiting[place]
                if runs[place].run_id and not self.lends_files:
                    shutil.rmtree(folder, ignore_errors=True)
            self._delivered_at = time.monotonic()

    def keep_whole(self, results: Result) -> Result:
        """After its jobs, the sweep itself. It becomes `last`."""
        if self.sweep:
            is_unchanged = all(run.status == "reused" for run in results.runs)
            if is_unchanged and (stored := self.recorder.finished(self.sweep)):
                results = replace(results, run_id=stored.run_id, folder=stored.folder)
            else:
                ticket = Ticket(key=None, pictures=True, sweep=self.sweep, sweep_name=self.name, job_keys=self.keys)
                results = self.recorder.deliver(results, self.recorder.outbox.put(results, ticket, len(self.jobs)))
        if results.run_id:
            self.location.remember(last.KEY, results.run_id)
        return results


def _key(job: Job) -> str:
    identity = job.identity()
    facts = provenance([identity])
    return _digest([identity, facts["versions"], facts["source"]])


def _digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
