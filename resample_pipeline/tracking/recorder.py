"""Getting results safely into the store, and finished jobs back out of it.

A result is first put in an outbox on disk, and leaves it only once the store has it whole. Whatever a dead
server or a killed process leaves there is delivered by the next run.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from resample_pipeline.errors import ResampleError, counted
from resample_pipeline.output.folders.provenance import read_provenance
from resample_pipeline.output.folders.reading import read_results
from resample_pipeline.output.folders.writing import write_views
from resample_pipeline.output.text.answers import IN_A_SWEEP
from resample_pipeline.results import Json, Result
from resample_pipeline.tracking import view
from resample_pipeline.tracking.entries import entry_of, run_name
from resample_pipeline.tracking.keys import KIND, PARENT, REUSES
from resample_pipeline.tracking.location import Location, make_home
from resample_pipeline.tracking.outbox import Outbox, Ticket

if TYPE_CHECKING:
    from mlflow.entities import Run as MlflowRun

    from resample_pipeline.tracking.store import Store


class Recorder:
    def __init__(self, location: Location, warn: Callable[[str], None]) -> None:
        """A server is tried before any work. An embedded store is slow to open, and waits for the results."""
        self.location, self.warn, self.is_down = location, warn, False
        self._open_runs: dict[str | None, MlflowRun] = {}  # those of sweeps by key, and under None a lone job's
        self._changed_experiments: set[str] = set()
        with _before_the_work():
            if not location.database:
                self.store  # noqa: B018
            make_home(location.home)
            self.outbox = Outbox(location.home / "outbox" / uuid4().hex)
        for outbox in self.outbox.abandoned():
            with closing(outbox):
                self._recover(outbox)

    @cached_property
    def store(self) -> "Store":
        from resample_pipeline.tracking.store import Store

        return Store(self.location)

    def open_ahead(self, experiment: str, job_name: str, ticket: Ticket, provenance: Json) -> None:
        """Starts the run of a sweep or a lone job on a server. Only a write shows that it may be written to."""
        if self.location.database or ticket.sweep in self._open_runs:
            return
        with _before_the_work():
            if ticket.sweep:
                self._parent(experiment, ticket)
            else:
                self._open_runs[None] = self.store.start(experiment, job_name, {KIND: "job"})
            self.store.log_json(self._open_runs[ticket.sweep], "provenance.json", provenance)

    def take_open_job(self) -> str | None:
        """The id of the run that was opened for a lone job, which its ticket now answers for."""
        run = self._open_runs.pop(None, None)
        return str(run.info.run_id) if run else None

    def close(self) -> None:
        with suppress(ResampleError):
            for run in self._open_runs.values() if not self.is_down else ():
                self.store.mark(run.info.run_id, "KILLED")
        self.outbox.close()

    def finished(self, key: str) -> Result | None:
        """The stored result with this key, if the store still has it whole."""
        with suppress(ResampleError):
            if (run := self._indexed(key)) and run.info.status == "FINISHED":
                return read_results(self.store.folder(run))
        return None

    def standing(self, sweep: str | None, keys: list[str]) -> dict[int, Result]:
        """By place, the finished jobs that need no new run: a lone job's own, or the children of this sweep."""
        parent = None
        with suppress(ResampleError):
            parent = self._indexed(sweep) if sweep else None
        if sweep and not parent:
            return {}
        slots = [_slot(parent.info.run_id, place) if parent else _slot(key) for place, key in enumerate(keys)]
        found = {place: stored for place, slot in enumerate(slots) if (stored := self.finished(slot))}
        needs_new_parent = parent and parent.info.status == "FINISHED" and len(found) < len(keys)
        return {} if needs_new_parent else found

    def save_views(self) -> None:
        for experiment in self._changed_experiments if not self.is_down else ():
            view.save(self.store, experiment)

    def deliver(self, results: Result, folder: Path) -> Result:
        """`results`, which are in the outbox at `folder`, with their run id unless the store is down."""
        if not self.is_down:
            try:
                return self._log(results, folder)
            except ResampleError as error:
                self.is_down = True
                self.warn(f"{error} The results are kept in {self.outbox.folder}, and the next run here logs them.")
        return results

    def _log(self, results: Result, folder: Path) -> Result:
        ticket = Ticket.read(folder)
        caveat = IN_A_SWEEP if ticket.sweep and not ticket.job_keys else ""
        entry = entry_of(results, read_provenance(folder), caveat, ticket.origin)
        run = (ticket.run_id and self.store.get(ticket.run_id)) or self._start(results, ticket)
        replace(ticket, run_id=run.info.run_id).attach(folder)
        logged = results.stored(run_id=run.info.run_id, folder=folder)
        write_views(logged, folder, pictures=ticket.pictures, caveat=caveat)
        self.store.finish(run, entry, ticket.timestamp, folder)
        self._changed_experiments.add(run.info.experiment_id)
        if ticket.key:
            parent = run.data.tags.get(PARENT)
            self.location.remember(_slot(parent, int(folder.name)) if parent else _slot(ticket.key), run.info.run_id)
            if REUSES not in ticket.origin:
                self.location.remember(ticket.key, run.info.run_id)
        if ticket.job_keys:
            self._open_runs.pop(ticket.sweep, None)
        Ticket.remove(folder)
        return logged

    def _start(self, results: Result, ticket: Ticket) -> "MlflowRun":
        experiment, tags = results.runs[0].config["name"], {KIND: "job"}
        if ticket.sweep:
            parent = self._parent(experiment, ticket)
            if ticket.job_keys:
                return parent
            tags[PARENT] = parent.info.run_id
        return self.store.start(experiment, run_name(results), tags)

    def _parent(self, experiment: str, ticket: Ticket) -> "MlflowRun":
        """A sweep that was cut short, or had a failure, carries on under the same parent."""
        sweep, name = ticket.sweep, ticket.sweep_name
        assert sweep
        if sweep not in self._open_runs:
            if not (parent := self._indexed(sweep)) or parent.info.status == "FINISHED":
                name = name if ticket.is_named else self.store.free_name(experiment, name)
                parent = self.store.start(experiment, name, {KIND: "sweep"})
                self.location.remember(sweep, parent.info.run_id)
            self._open_runs[sweep] = parent
        return self._open_runs[sweep]

    def _indexed(self, key: str) -> "MlflowRun | None":
        run_id = self.location.recall(key)
        return self.store.get(run_id) if run_id else None

    def _recover(self, outbox: Outbox) -> None:
        logged = 0
        for folder in outbox.waiting():
            try:
                self._log(self._with_job_ids(read_results(folder), Ticket.read(folder)), folder)
                logged += 1
            except Exception as error:  # whatever is wrong with an earlier result must not stop this run
                self.warn(f"An earlier result could not be logged, and stays in {folder}: {error}")
        if logged:
            self.warn(f"Logged {counted(logged, 'result')} that an earlier run had kept on disk.")

    def _with_job_ids(self, results: Result, ticket: Ticket) -> Result:
        """A sweep that waited in the outbox does not know the runs that its jobs have got since."""
        if not ticket.sweep or not ticket.job_keys:
            return results
        parent, recall = self.location.recall(ticket.sweep) or "", self.location.recall
        ids = [recall(_slot(parent, place)) or recall(key) for place, key in enumerate(ticket.job_keys)]
        jobs = zip(results.runs, ids, strict=True)
        return results.with_runs([replace(run, run_id=run.run_id or run_id) for run, run_id in jobs])


def _slot(owner: str, place: int = 0) -> str:
    """The index's key for a job's run in one setting: under a parent's run id, or alone under the job's key."""
    return f"{owner}-{place}"


@contextmanager
def _before_the_work() -> Iterator[None]:
    try:
        yield
    except (OSError, ResampleError) as error:
        cause = error if isinstance(error, ResampleError) else f"tracking: runs cannot be kept here: {error}."
        raise ResampleError(f"{cause} Mend that, set another tracking.uri, or run with tracking=off.") from None
