"""The results of a long job's tasks, saved as they come, so that a job that is cut short carries on from there.

A job hands out the same tasks in the same order every time, so a result is known by two counts: which call of
`Pool.map`, and which task of that call.
"""

import io
import pickle
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import count, groupby
from pathlib import Path
from typing import Any

import numpy as np

from resample_pipeline.models.model import Predictions
from resample_pipeline.notes import Notes
from resample_pipeline.runner.draws.sampler import Block
from resample_pipeline.runner.study import Batch
from resample_pipeline.workers import host
from resample_pipeline.workers.pool import Task

SAVE_EVERY_SECONDS = 3.0
BYTES_A_SECOND = 2e6  # results that come faster than this are cheaper to make again than to keep
# All that a saved result may be made of, beside arrays and Python's plain values.
CLASSES = {kind.__name__: kind for kind in (Predictions, Batch, Block, Counter, Notes)}
WARNINGS = (-1, 0)  # the place of the warnings that the saved tasks gave

Outcomes = Iterator[tuple[Task, Any]]


class Journal:
    """It only ever spares work: what cannot be written or read back is computed again."""

    def __init__(self, path: Path) -> None:
        self.path, self.replayed = path, 0
        self._calls, self._spent = count(), 0
        self._started = self._saved_at = time.monotonic()
        self._unsaved: dict[tuple[int, int], bytes] = {}
        self._warnings: host.Caught | None = None
        self._places = set(self._read("SELECT call, task FROM results"))

    def resume(self, tasks: Iterator[Task], compute: Callable[[Iterator[Task]], Outcomes]) -> Outcomes:
        """Each task with its result, in order: from the journal, or else from `compute`."""
        if (call := next(self._calls)) == 0:
            host.pass_on(set(self._load(WARNINGS) or ()))
            self._warnings = host.caught.get()
        numbers = count()
        for is_saved, stretch in groupby(enumerate(tasks), lambda pair: (call, pair[0]) in self._places):
            own = (task for _, task in stretch)
            for task, result in ((task, None) for task in own) if is_saved else compute(own):
                place = call, next(numbers)
                if not is_saved:
                    self._add(place, result)
                elif (result := self._load(place)) is None:
                    [(_, result)] = compute(iter([task]))
                else:
                    self.replayed += 1
                yield task, result

    def _add(self, place: tuple[int, int], result: Any) -> None:
        now = time.monotonic()
        if now - self._started > SAVE_EVERY_SECONDS and self._spent < (now - self._started) * BYTES_A_SECOND:
            self._unsaved[place] = packed(result)
            self._spent += len(self._unsaved[place])
        if now - self._saved_at > SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        unsaved, self._unsaved, self._saved_at = self._unsaved, {}, time.monotonic()
        if not unsaved:
            return
        rows = [(*place, blob) for place, blob in (unsaved | {WARNINGS: packed(sorted(self._warnings or ()))}).items()]
        with suppress(OSError, sqlite3.Error):
            self.path.parent.mkdir(exist_ok=True)
            with closing(sqlite3.connect(self.path)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS results (call, task, result, PRIMARY KEY (call, task))")
                database.executemany("REPLACE INTO results VALUES (?, ?, ?)", rows)

    def _load(self, place: tuple[int, int]) -> Any:
        with suppress(Exception):  # damaged bytes can raise nearly anything
            return unpacked(self._read("SELECT result FROM results WHERE call = ? AND task = ?", place)[0][0])
        return None

    def _read(self, query: str, values: tuple[int, ...] = ()) -> list[Any]:
        if self.path.exists():
            with suppress(sqlite3.Error), closing(sqlite3.connect(self.path)) as database:
                return database.execute(query, values).fetchall()
        return []


class _Packer(pickle.Pickler):
    def persistent_id(self, value: Any) -> tuple[bytes, bool] | None:
        if not isinstance(value, np.ndarray | np.generic):
            return None
        np.save(file := io.BytesIO(), value, allow_pickle=False)
        return file.getvalue(), isinstance(value, np.generic)


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, saved: tuple[bytes, bool]) -> Any:
        array = np.load(io.BytesIO(saved[0]), allow_pickle=False)
        return array[()] if saved[1] else array

    def find_class(self, module: str, name: str) -> Any:
        return CLASSES[name]


def packed(value: Any) -> bytes:
    _Packer(file := io.BytesIO()).dump(value)
    return file.getvalue()


def unpacked(blob: bytes) -> Any:
    """Imports nothing, and calls nothing but the constructors of CLASSES."""
    return _Unpacker(io.BytesIO(blob)).load()
