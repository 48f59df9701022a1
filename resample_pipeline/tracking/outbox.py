"""Results on disk that the store does not have yet. Each process has a folder of its own, and holds its lock."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from resample_pipeline.output.folders.writing import write_json, write_record
from resample_pipeline.paths import write_whole
from resample_pipeline.results import Result


@dataclass(frozen=True)
class Ticket:
    """What travels with a result. A result is in the outbox for as long as it has one."""

    key: str | None  # by which it may be reused
    pictures: bool = True
    sweep: str | None = None  # the key of its sweep, or its own if it is one
    sweep_name: str = ""
    job_keys: list[str] = field(default_factory=list)  # of a sweep
    is_named: bool = True  # whether the user gave the sweep's name, which then takes no number
    origin: dict[str, str] = field(default_factory=dict)  # the tags that say what it reuses or reproduces
    run_id: str | None = None  # once its delivery has begun
    timestamp: int = field(default_factory=lambda: int(1000 * time.time()))

    @classmethod
    def read(cls, folder: Path) -> "Ticket":
        return cls(**json.loads(folder.with_suffix(".json").read_text(encoding="utf-8")))

    def attach(self, folder: Path) -> None:
        write_whole(folder.with_suffix(".json"), json.dumps(asdict(self)))

    @staticmethod
    def remove(folder: Path) -> None:
        folder.with_suffix(".json").unlink()


class Outbox:
    def __init__(self, folder: Path) -> None:
        """Raises Timeout for one that a living process holds."""
        self.folder, self._lock = folder, FileLock(folder.with_suffix(".lock"), timeout=0)
        folder.parent.mkdir(parents=True, exist_ok=True)
        self._lock.acquire()

    def put(self, results: Result, ticket: Ticket, place: int) -> Path:
        folder = self.folder / f"{place:06}"
        if len(results.runs) == 1 and (reused := results.runs[0].folder):
            shutil.copytree(reused, folder)
        else:
            write_record(results, folder, pictures=ticket.pictures)
        write_json(results, folder)
        ticket.attach(folder)
        return folder

    def waiting(self) -> list[Path]:
        return [path.with_suffix("") for path in sorted(self.folder.glob("*.json"))]

    def abandoned(self) -> Iterator["Outbox"]:
        """The outboxes beside this one whose processes have ended. The caller closes each."""
        for folder in sorted(self.folder.parent.iterdir()):
            if folder != self.folder and folder.is_dir():
                with suppress(Timeout):
                    yield Outbox(folder)

    def close(self) -> None:
        """A folder with no ticket has been delivered, or was never whole."""
        waiting = self.waiting()
        for folder in {*self.folder.glob("*/")} - {*waiting} if waiting else [self.folder]:
            shutil.rmtree(folder, ignore_errors=True)
        self._lock.release()
        with suppress(OSError):
            Path(self._lock.lock_file).unlink()
