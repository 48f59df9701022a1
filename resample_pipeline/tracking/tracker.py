"""One sweep's dealings with the store: what it can reuse or resume, and keeping what it finishes."""

import hashlib
import json
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from resample_pipeline.output.folders.provenance import provenance
from resample_pipeline.output.folders.writing import MOST_JOBS_WITH_PICTURES
from resample_pipeline.results import Result, Run
from resample_pipeline.runner.job import Job
from resample_pipeline.runner.run import TASK_RESULTS
from resample_pipeline.tracking import last
from resample_pipeline.tracking.entries import sweep_name
from resample_pipeline.tracking.keys import MOST_KEY_LETTERS, REUSES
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
        self.sweep = _digest([self.keys, [job.label for job in jobs]]) if len(jobs) > 1 else None
        name = (tracking.run_name or sweep_name([job.varied for job in jobs]))[:MOST_KEY_LETTERS]
        self.ticket = Ticket(key=None, sweep=self.sweep, sweep_name=name, is_named=bool(tracking.run_name))
        self.recorder = Recorder(self.location, warn)
        self._waiting: dict[int, tuple[Result, Path]] = {}  # the jobs in the outbox, by place
        self.verdict: dict[str, str] = {}  # the tags of a reproduction, for its sweep or its lone job
        self._origins: dict[int, dict[str, str]] = {}  # those of reused jobs, by place
        self._next, self._delivered_at = 0, time.monotonic()

    def close(self) -> None:
        self.recorder.close()

    @cached_property
    def _standing(self) -> dict[int, Result]:
        return self.recorder.standing(self.sweep, self.keys)

    def reused(self, place: int) -> Run | None:
        """A job from another sweep, or from none, has no run id yet: it is logged again in its new setting."""
        job = self.jobs[place]
        if self.force or job.runs_user_code:
            return None
        if not (stored := self._standing.get(place) or self.recorder.finished(self.keys[place])):
            return None
        run = replace(stored.runs[0], status="reused", label=job.label, varied=job.varied, config=job.saved_config())
        if place in self._standing:
            return run
        self._origins[place] = {REUSES: str(run.run_id)}
        return replace(run, run_id=None)

    def begin(self, place: int) -> Journal | None:
        """Before a job is computed. Gives its journal, if it may have one."""
        first = self.jobs[0]
        name = (first.config.tracking.run_name or first.label)[:MOST_KEY_LETTERS]
        self.recorder.open_ahead(str(first.config.name), name, self.ticket, provenance([first.saved_config()]))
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
            if not run.run_id:
                key = None if self.jobs[place].runs_user_code or run.error else self.keys[place]
                pictures = len(self.jobs) <= MOST_JOBS_WITH_PICTURES
                origin = self._origins.get(place, {} if self.sweep else self.verdict)
                opened = self.recorder.take_open_job()
                ticket = replace(self.ticket, key=key, pictures=pictures, origin=origin, run_id=opened)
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
            is_unchanged = all(run.status == "reused" for run in results.runs) and not self._origins
            if is_unchanged and (stored := self.recorder.finished(self.sweep)):
                results = replace(results, run_id=stored.run_id, folder=stored.folder)
            else:
                ticket = replace(self.ticket, job_keys=self.keys, origin=self.verdict)
                results = self.recorder.deliver(results, self.recorder.outbox.put(results, ticket, len(self.jobs)))
        if results.run_id:
            self.location.remember(last.KEY, results.run_id)
        self.recorder.save_views()
        return results


def _key(job: Job) -> str:
    identity = job.identity()
    facts = provenance([identity])
    return _digest([identity, facts["versions"], facts["source"]])


def _digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
