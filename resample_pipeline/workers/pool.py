"""Runs tasks on all cores and returns their results in order, so that workers never change a number."""

import ctypes
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from multiprocessing.connection import Connection, Pipe
from threading import Thread, get_ident
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import Parallel, cpu_count, delayed

from resample_pipeline.workers import host
from resample_pipeline.workers.host import quiet_arithmetic

if TYPE_CHECKING:
    from resample_pipeline.workers.journal import Journal

PROBE_SECONDS = 0.3
WORTH_PROCESSES_SECONDS = 3.0

Progress = Callable[[str, float], None]

# Once it has freed a block this large, glibc keeps smaller ones for reuse. Until then it hands each back to the
# system, and a new process may spend half its time on page faults.
np.empty(30 * 2**20, dtype=np.uint8)


@dataclass(frozen=True)
class Task:
    arguments: tuple[Any, ...]
    share: float  # of the stage's work
    tag: Any = None  # stays with the caller


def run_apart(work: Callable[..., Any], arguments: tuple[Any, ...], config: dict[str, Any]) -> tuple[Any, host.Caught]:
    """A task in another process, under scikit-learn's `config`, with the warnings that it gave."""
    host.adopt_sklearn_config(config)
    with quiet_arithmetic(), host.catching_warnings() as caught:
        return work(*arguments), caught


def rewarned(outcome: tuple[Any, host.Caught]) -> Any:
    result, caught = outcome
    host.pass_on(caught)
    return result


def ignore_ctrl_c() -> None:
    """It reaches every process of a terminal. The driver alone should answer it, by ending its workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@lru_cache
def _lifeline() -> tuple[Connection, Connection]:
    """Nothing is ever sent through it. It closes when this process ends, even by a kill."""
    return Pipe(duplex=False)


def _start_process(lifeline: Connection) -> None:
    def end_with_the_driver() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    ignore_ctrl_c()
    Thread(target=end_with_the_driver, daemon=True).start()


class _Threads(ThreadPoolExecutor):
    def __init__(self, workers: int) -> None:
        super().__init__(workers, initializer=host.start_thread, initargs=(host.caught.get(), host.sklearn_config()))
        self._busy: set[int] = set()

    def start(self, work: Callable[..., Any], task: Task) -> Future[Any]:
        return self.submit(self._run, work, task)

    def _run(self, work: Callable[..., Any], task: Task) -> Any:
        self._busy.add(get_ident())
        try:
            return work(*task.arguments)
        finally:
            self._busy.discard(get_ident())

    def interrupt(self) -> None:
        """Python gives Ctrl-C to the main thread alone, and a task may have many fits still to make."""
        self.shutdown(wait=False, cancel_futures=True)
        for thread in self._busy.copy():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))


class Pool:
    """Threads, as numpy releases the GIL. Work that holds it moves to processes once it proves long enough."""

    _has_processes = False
    _seconds_held = 0.0  # by earlier long stages, which shows that this program has more such work to come

    def __init__(
        self, workers: int | None = 1, progress: Progress | None = None, journal: "Journal | None" = None
    ) -> None:
        self.workers, self.progress, self.journal = workers or cores(), progress, journal

    def map(
        self, work: Callable[..., Any], tasks: Iterable[Task], stage: str = "", *, holds_gil: bool = False
    ) -> Iterator[tuple[Task, Any]]:
        done, compute = 0.0, partial(self.results, work, holds_gil=holds_gil)
        for task, result in self.journal.resume(iter(tasks), compute) if self.journal else compute(iter(tasks)):
            done += task.share
            if self.progress:
                self.progress(stage, done)
            yield task, result

    def results(self, work: Callable[..., Any], tasks: Iterator[Task], holds_gil: bool) -> Iterator[tuple[Task, Any]]:
        first = list(islice(tasks, 2))
        tasks = chain(first, tasks)
        if self.workers == 1 or len(first) < 2:
            yield from ((task, work(*task.arguments)) for task in tasks)
            return
        if not (holds_gil and Pool._has_processes):
            yield from self._in_threads(work, tasks, holds_gil)
        if holds_gil:
            yield from self._in_processes(work, tasks)

    def _in_threads(
        self, work: Callable[..., Any], tasks: Iterator[Task], holds_gil: bool
    ) -> Iterator[tuple[Task, Any]]:
        """May stop early, leaving the rest of `tasks` for processes."""
        start, done = time.perf_counter(), 0.0
        pending: deque[tuple[Task, Future[Any]]] = deque()
        threads = _Threads(self.workers)
        try:
            while True:
                spent = time.perf_counter() - start
                worth = WORTH_PROCESSES_SECONDS - Pool._seconds_held
                is_long = holds_gil and spent > PROBE_SECONDS and spent * (1 - done) > worth * done
                room = 0 if is_long else self.workers * (1 if holds_gil and not done else 3) - len(pending)
                pending.extend((task, threads.start(work, task)) for task in islice(tasks, room))
                if not pending:
                    return
                task, future = pending.popleft()
                result, done = future.result(), done + task.share
                yield task, result
        except KeyboardInterrupt:
            threads.interrupt()
            raise
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            if holds_gil and spent > PROBE_SECONDS:
                Pool._seconds_held += spent

    def _in_processes(self, work: Callable[..., Any], tasks: Iterator[Task]) -> Iterator[tuple[Task, Any]]:
        if not (first := list(islice(tasks, 1))):
            return
        Pool._has_processes = True
        sent: deque[Task] = deque()
        config = host.sklearn_config()

        def calls() -> Iterator[Any]:
            for task in chain(first, tasks):
                sent.append(task)
                yield delayed(run_apart)(work, task.arguments, config)

        lifeline, _ = _lifeline()
        processes = Parallel(self.workers, "loky", "generator", initializer=_start_process, initargs=(lifeline,))
        for outcome in processes(calls()):
            yield sent.popleft(), rewarned(outcome)


@lru_cache
def cores() -> int:
    return int(cpu_count())
