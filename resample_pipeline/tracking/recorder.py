"""Getting results safely into the store, and finished jobs back out of it.

A result is first written to an outbox on disk, and leaves it only once the store has it whole. Whatever a dead
server or a killed process leaves there is delivered by the next run.
"""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from filelock import FileLock, Timeout

from resample_pipeline.errors import ResampleError
from resample_pipeline.output.files import write_details, write_summary
from resample_pipeline.output.stored import read_results
from resample_pipeline.results import Results
from resample_pipeline.tracking.entries import KIND, entry_of, run_name
from resample_pipeline.tracking.location import Location

if TYPE_CHECKING:
    from resample_pipeline.tracking.store import Store


@dataclass(frozen=True)
class Ticket:
    """What travels with a result in the outbox."""

    key: str | None  # by which it may be reused
    sweep: str | None = None  # the key of its sweep, or its own if it is one
    sweep_name: str = ""
    run_id: str | None = None


class Recorder:
    def __init__(self, location: Location, warn: Callable[[str], None]) -> None:
        self.location, self.warn = location, warn
        self.outbox = location.home / "outbox" / uuid4().hex
        self.is_down = False
        self._lock = FileLock(self.outbox.with_suffix(".lock"))
        self._parents: dict[str, str] = {}

    @cached_property
    def store(self) -> "Store":
        from resample_pipeline.tracking.store import Store

        return Store(self.location)

    def open(self) -> None:
        """A server is tried before any work. An embedded store is slow to open, and waits for the results."""
        try:
            if not self.location.database:
                self.store  # noqa: B018
            self.outbox.parent.mkdir(parents=True, exist_ok=True)
            (self.location.home.parent / ".gitignore").write_text("*\n")
            self._lock.acquire()
        except (OSError, ResampleError) as error:
            cause = error if isinstance(error, ResampleError) else f"tracking: runs cannot be kept here: {error}."
            raise ResampleError(f"{cause} Mend that, or run with tracking=off.") from None
        for left in sorted(path for path in self.outbox.parent.iterdir() if path.is_dir()):
            with suppress(Timeout), FileLock(left.with_suffix(".lock"), timeout=0):
                self._recover(left)

    def close(self) -> None:
        for parent in self._parents.values() if not self.is_down else ():
            with suppress(ResampleError):
                self.store.mark(parent, "KILLED")
        self._tidy(self.outbox)
        self._lock.release()
        with suppress(OSError):
            Path(self._lock.lock_file).unlink()

    def finished(self, key: str) -> Results | None:
        """The stored result with this key, if the store still has it whole."""
        with suppress(ResampleError):
            if (run_id := self._indexed(key)) and (run := self.store.get(run_id)) and run.info.status == "FINISHED":
                return read_results(self.store.folder(run))
        return None

    def keep(self, results: Results, ticket: Ticket, place: int, *, pictures: bool) -> Results:
        """`results` with its run id, unless the store is down. Its folder lasts until `close`."""
        folder = self.outbox / f"{place:06}"
        write_details(results, folder, pictures=pictures)
        write_summary(results, folder)
        _write(folder.with_suffix(".json"), json.dumps(asdict(ticket)))
        return self._deliver(results.stored(folder=folder), folder, ticket)

    def _deliver(self, results: Results, folder: Path, ticket: Ticket) -> Results:
        if self.is_down:
            return results
        try:
            run_id = ticket.run_id if ticket.run_id and self.store.get(ticket.run_id) else self._start(results, ticket)
            _write(folder.with_suffix(".json"), json.dumps(asdict(replace(ticket, run_id=run_id))))
            write_summary(logged := results.stored(run_id=run_id), folder)
            if ticket.key:
                _write(self.location.home / "finished" / ticket.key, run_id)
            provenance = json.loads((folder / "provenance.json").read_text(encoding="utf-8"))
            self.store.finish(run_id, entry_of(logged, provenance), folder)
        except ResampleError as error:
            self.is_down = True
            self.warn(f"{error} The results are kept in {self.outbox.parent}, and the next run here will log them.")
            return results
        folder.with_suffix(".json").unlink()
        self._parents = {key: parent for key, parent in self._parents.items() if parent != run_id}
        return logged

    def _start(self, results: Results, ticket: Ticket) -> str:
        experiment = results.runs[0].config["name"]
        if not ticket.sweep:
            return self.store.start(experiment, run_name(results), {KIND: "job"})
        if ticket.sweep not in self._parents:
            # A sweep that was cut short, or had a failure, carries on under the same parent.
            parent = self._indexed(ticket.sweep)
            if not parent or not (run := self.store.get(parent)) or run.info.status == "FINISHED":
                parent = self.store.start(experiment, ticket.sweep_name, {KIND: "sweep"})
                _write(self.location.home / "finished" / ticket.sweep, parent)
            self._parents[ticket.sweep] = parent
        if len(results.runs) > 1:
            return self._parents[ticket.sweep]
        return self.store.start(
            experiment, run_name(results), {KIND: "job", "mlflow.parentRunId": self._parents[ticket.sweep]}
        )

    def _indexed(self, key: str) -> str | None:
        path = self.location.home / "finished" / key
        return path.read_text(encoding="utf-8") if path.exists() else None

    def _recover(self, outbox: Path) -> None:
        for path in sorted(outbox.glob("*.json")):
            try:
                results, ticket = (
                    read_results(path.with_suffix("")),
                    Ticket(**json.loads(path.read_text(encoding="utf-8"))),
                )
            except (ResampleError, ValueError, TypeError):
                self.warn(f"An earlier result in {path.with_suffix('')} is damaged, and is not logged.")
                continue
            if self._deliver(results, path.with_suffix(""), ticket).run_id:
                self.warn(f"Logged {run_name(results)}, which an earlier run had kept on disk.")
        self._tidy(outbox)

    @staticmethod
    def _tidy(outbox: Path) -> None:
        """A folder with no ticket has been delivered, or was never whole."""
        for folder in outbox.iterdir() if outbox.exists() else ():
            if folder.is_dir() and not folder.with_suffix(".json").exists():
                shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            outbox.rmdir()


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
