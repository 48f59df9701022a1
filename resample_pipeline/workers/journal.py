"""The results of a long job's tasks, saved as they come, so that a job that is cut short carries on from there.

A job hands out the same tasks in the same order every time, so a result is known by two counts: which call of
`Pool.map`, and which task of that call.
"""

import io
import pickle
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from itertools import count, groupby
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from resample_pipeline.workers import host

SAVE_EVERY_SECONDS = 3.0
BYTES_A_SECOND = 2e6  # results that come faster than this are cheaper to make again than to keep
WARNINGS = (-1, 0)  # the place of the warnings that the saved tasks gave

Item = TypeVar("Item")
Out = TypeVar("Out")


class Journal:
    """It only ever spares work: what cannot be written or read back is computed again."""

    def __init__(self, path: Path, classes: Iterable[type] = ()) -> None:
        """`classes` are all that a saved result may be made of, beside arrays, counters and Python's plain values."""
        self.path, self.replayed = path, 0
        self._classes = {kind.__name__: kind for kind in (Counter, *classes)}
        self._calls, self._spent = count(), 0
        self._started = self._saved_at = time.monotonic()
        self._unsaved: dict[tuple[int, int], bytes] = {}
        self._warnings: host.Caught | None = None
        self._places = set(self._read("SELECT call, task FROM results"))

    def resume(
        self, tasks: Iterator[Item], compute: Callable[[Iterator[Item]], Iterator[tuple[Item, Out]]]
    ) -> Iterator[tuple[Item, Out]]:
        """Each task with its result, in order: from the journal, or else from `compute`."""
        if (call := next(self._calls)) == 0:
            host.pass_on(set(self._load(WARNINGS) or ()))
            self._warnings = host.caught.get()
        numbers = count()
        for is_saved, stretch in groupby(enumerate(tasks), lambda pair: (call, pair[0]) in self._places):
            if not is_saved:
                for task, result in compute(task for _, task in stretch):
                    self._add((call, next(numbers)), result)
                    yield task, result
                continue
            for _, task in stretch:
                if (result := self._load((call, next(numbers)))) is None:
                    [(_, result)] = compute(iter([task]))
                else:
                    self.replayed += 1
                yield task, result

    def _add(self, place: tuple[int, int], result: object) -> None:
        now = time.monotonic()
        if now - self._started > SAVE_EVERY_SECONDS and self._spent < (now - self._started) * BYTES_A_SECOND:
            self._unsaved[place] = _packed(result)
            self._spent += len(self._unsaved[place])
        if now - self._saved_at > SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        unsaved, self._unsaved, self._saved_at = self._unsaved, {}, time.monotonic()
        if not unsaved:
            return
        rows = [(*place, blob) for place, blob in (unsaved | {WARNINGS: _packed(sorted(self._warnings or ()))}).items()]
        with suppress(OSError, sqlite3.Error):
            self.path.parent.mkdir(exist_ok=True)
            with closing(sqlite3.connect(self.path)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS results (call, task, result, PRIMARY KEY (call, task))")
                database.executemany("REPLACE INTO results VALUES (?, ?, ?)", rows)

    def _load(self, place: tuple[int, int]) -> Any:
        with suppress(Exception):  # damaged bytes can raise nearly anything
            [(blob,)] = self._read("SELECT result FROM results WHERE call = ? AND task = ?", place)
            return _Unpacker(blob, self._classes).load()
        return None

    def _read(self, query: str, values: tuple[int, ...] = ()) -> list[Any]:
        if self.path.exists():
            with suppress(sqlite3.Error), closing(sqlite3.connect(self.path)) as database:
                return database.execute(query, values).fetchall()
        return []


class _Packer(pickle.Pickler):
    def persistent_id(self, value: object) -> tuple[bytes, bool] | None:
        if not isinstance(value, np.ndarray | np.generic):
            return None
        np.save(file := io.BytesIO(), value, allow_pickle=False)
        return file.getvalue(), isinstance(value, np.generic)


class _Unpacker(pickle.Unpickler):
    """Imports nothing, and calls nothing but the constructors of `classes`."""

    def __init__(self, blob: bytes, classes: dict[str, type]) -> None:
        super().__init__(io.BytesIO(blob))
        self.classes = classes

    def persistent_load(self, saved: tuple[bytes, bool]) -> object:
        array = np.load(io.BytesIO(saved[0]), allow_pickle=False)
        return array[()] if saved[1] else array

    def find_class(self, module: str, name: str) -> type:
        return self.classes[name]


def _packed(value: object) -> bytes:
    _Packer(file := io.BytesIO()).dump(value)
    return file.getvalue()
