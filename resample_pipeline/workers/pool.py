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
from typing import Any, Generic

import numpy as np
from joblib import Parallel, cpu_count, delayed
from typing_extensions import TypeVar

from resample_pipeline.workers import host
from resample_pipeline.workers.host import quiet_arithmetic
from resample_pipeline.workers.journal import Journal

TASKS_A_THREAD = 3
PROBE_SECONDS = 0.3
WORTH_PROCESSES_SECONDS = 3.0

Arguments = tuple[Any, ...]  # whatever the work takes
Progress = Callable[[str, float], None]
Out = TypeVar("Out", default=object)
Tag = TypeVar("Tag", default=None)

# Once it has freed a block this large, glibc keeps smaller ones for reuse. Until then it hands each back to the
# system, and a new process may spend half its time on page faults.
np.empty(30 * 2**20, dtype=np.uint8)


@dataclass(frozen=True)
class Task(Generic[Tag]):
    arguments: Arguments
    share: float  # of the stage's work
    tag: Tag = None  # type: ignore[assignment]  # stays with the caller


Tasks = Iterator[Task[Tag]]
Outcomes = Iterator[tuple[Task[Tag], Out]]


def run_apart(work: Callable[..., Out], arguments: Arguments, config: host.SklearnConfig) -> tuple[Out, host.Caught]:
    """A task in another process, under scikit-learn's `config`, with the warnings that it gave."""
    host.adopt_sklearn_config(config)
    with quiet_arithmetic(), host.catching_warnings() as caught:
        return work(*arguments), caught


def rewarned(outcome: tuple[Out, host.Caught]) -> Out:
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

    def start(self, work: Callable[..., Out], task: Task[Tag]) -> Future[Out]:
        return self.submit(self._run, work, task)

    def _run(self, work: Callable[..., Out], task: Task[Tag]) -> Out:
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
        self, workers: int | None = 1, progress: Progress | None = None, journal: Journal | None = None
    ) -> None:
        self.workers, self.progress, self.journal = workers or cores(), progress, journal

    def map(
        self, work: Callable[..., Out], tasks: Iterable[Task[Tag]], stage: str = "", *, holds_gil: bool = False
    ) -> Outcomes[Tag, Out]:
        done, compute = 0.0, partial(self.results, work, holds_gil=holds_gil)
        for task, result in self.journal.resume(iter(tasks), compute) if self.journal else compute(iter(tasks)):
            done += task.share
            if self.progress:
                self.progress(stage, done)
            yield task, result

    def results(self, work: Callable[..., Out], tasks: Tasks[Tag], *, holds_gil: bool) -> Outcomes[Tag, Out]:
        first = list(islice(tasks, 2))
        tasks = chain(first, tasks)
        if self.workers == 1 or len(first) < 2:
            yield from ((task, work(*task.arguments)) for task in tasks)
            return
        if not (holds_gil and Pool._has_processes):
            yield from self._in_threads(work, tasks, holds_gil=holds_gil)
        if holds_gil:
            yield from self._in_processes(work, tasks)

    def _in_threads(self, work: Callable[..., Out], tasks: Tasks[Tag], *, holds_gil: bool) -> Outcomes[Tag, Out]:
        """May stop early, leaving the rest of `tasks` for processes."""
        start, done = time.perf_counter(), 0.0
        pending: deque[tuple[Task[Tag], Future[Out]]] = deque()
        threads = _Threads(self.workers)
        try:
            while True:
                spent = time.perf_counter() - start
                worth = WORTH_PROCESSES_SECONDS - Pool._seconds_held
                is_long = holds_gil and spent > PROBE_SECONDS and spent * (1 - done) > worth * done
                tasks_a_thread = 1 if holds_gil and not done else TASKS_A_THREAD
                wanted = 0 if is_long else self.workers * tasks_a_thread - len(pending)
                pending.extend((task, threads.start(work, task)) for task in islice(tasks, wanted))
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

    def _in_processes(self, work: Callable[..., Out], tasks: Tasks[Tag]) -> Outcomes[Tag, Out]:
        if not (first := list(islice(tasks, 1))):
            return
        Pool._has_processes = True
        sent: deque[Task[Tag]] = deque()
        config = host.sklearn_config()

        def calls() -> Iterator[object]:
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
