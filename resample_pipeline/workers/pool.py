"""Runs tasks on all cores and returns their results in order, so that workers never change a number."""

import ctypes
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from threading import get_ident
from typing import Generic

import numpy as np
from joblib import cpu_count
from typing_extensions import TypeVar

from resample_pipeline.threads import spare_threads
from resample_pipeline.workers import host
from resample_pipeline.workers.journal import Journal
from resample_pipeline.workers.processes import Arguments, Processes

TASKS_A_THREAD, FEW_WORKERS = 3, 4
PROBE_SECONDS = 0.3  # for which threads are watched, before they are judged to be held up
BUSY_SHARE = 0.8  # of their cores, below which they are
PACE_SECONDS = 4.0  # for which a stage is watched, before its end is foretold
WORTH_PROCESSES_SECONDS = 1.5  # about what one takes to start

Progress = Callable[[str, float], None]  # is told a stage, and the share of it that is done
Outlook = Callable[[str, float], None]  # is told a stage, and about how many seconds it has left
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


class _Threads(ThreadPoolExecutor):
    def __init__(self, workers: int) -> None:
        super().__init__(workers, initializer=host.start_thread, initargs=(host.caught.get(), host.sklearn_config()))
        self._cores, self._busy = min(workers, cores()), set[int]()

    def start(self, work: Callable[..., Out], task: Task[Tag]) -> Future[Out]:
        return self.submit(self._run, work, task)

    def _run(self, work: Callable[..., Out], task: Task[Tag]) -> Out:
        self._busy.add(get_ident())
        try:
            with spare_threads(lambda: self._cores // len(self._busy)):
                return work(*task.arguments)
        finally:
            self._busy.discard(get_ident())

    def interrupt(self) -> None:
        """Python gives Ctrl-C to the main thread alone, and a task may have many fits still to make."""
        self.shutdown(wait=False, cancel_futures=True)
        for thread in self._busy.copy():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))


class Pool:
    """Threads, as numpy and most fits release the GIL. Where work is seen to hold it, processes join in."""

    # Of the whole program, as processes outlast a job.
    _has_processes = False
    _seconds_held = 0.0  # that earlier stages spent waiting for the GIL, a sign of more such work to come

    def __init__(
        self,
        workers: int | None = 1,
        progress: Progress | None = None,
        journal: Journal | None = None,
        outlook: Outlook | None = None,
    ) -> None:
        self.workers, self.progress, self.journal, self.outlook = workers or cores(), progress, journal, outlook
        self._ahead = 0.0  # the share of the tasks that are finished, and wait for their turn

    def alone(self) -> "Pool":
        """The same, but working in the caller's thread."""
        return Pool(1, self.progress, self.journal, self.outlook)

    def map(
        self, work: Callable[..., Out], tasks: Iterable[Task[Tag]], stage: str = "", *, holds_gil: bool = False
    ) -> Outcomes[Tag, Out]:
        done = 0.0

        def compute(tasks: Tasks[Tag]) -> Outcomes[Tag, Out]:
            """Only these tasks set the pace, and not those from the journal. Workers finish theirs in rounds."""
            tasks = chain(list(islice(tasks, 1)), tasks)  # to make the first may take a fit that all will share
            pace, self._ahead = _Pace(), 0.0
            for count, (task, result) in enumerate(self.results(work, tasks, holds_gil=holds_gil), 1):
                pace.done += task.share
                if self.outlook and count % self.workers == 0 and pace.seconds() > PACE_SECONDS:
                    left = 1 - done - task.share - self._ahead
                    self.outlook(stage, pace.seconds() * left / (pace.done + self._ahead))
                yield task, result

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
        yield from self._in_parallel(work, tasks, holds_gil=holds_gil)

    def _in_parallel(self, work: Callable[..., Out], tasks: Tasks[Tag], *, holds_gil: bool) -> Outcomes[Tag, Out]:
        pending: deque[tuple[Task[Tag], Future[Out]]] = deque()
        threads, processes, pace = _Threads(self.workers), Processes(work), _Pace()
        # This process is a worker too, unless it has many others to keep fed.
        helpers = self.workers - (self.workers <= FEW_WORKERS)
        try:
            if holds_gil and Pool._has_processes:
                wait(processes.start(helpers), PROBE_SECONDS)
            while True:
                wanted = self.workers * TASKS_A_THREAD - len(pending)
                pending.extend((task, threads.start(processes.run, task)) for task in islice(tasks, wanted))
                if not pending:
                    return
                task, future = pending[0]
                while holds_gil and not processes.are_started and len(pending) > self.workers:
                    is_long = pace.seconds_for(1 - pace.done) > WORTH_PROCESSES_SECONDS - Pool._seconds_held
                    if is_long and pace.is_held_up(self.workers):
                        Pool._has_processes = True
                        processes.start(helpers)
                    if wait([future], PROBE_SECONDS / 2).done:
                        break
                result = future.result()
                pending.popleft()
                pace.done += task.share
                self._ahead = sum(later.share for later, outcome in pending if outcome.done())
                yield task, result
        except KeyboardInterrupt:
            threads.interrupt()
            raise
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            processes.release(kill=bool(pending))
            if holds_gil and pace.is_held_up(self.workers):
                Pool._seconds_held += pace.seconds()


class _Pace:
    """How a stage is getting on."""

    def __init__(self) -> None:
        self.done = 0.0
        self._start, self._cpu_start = time.perf_counter(), time.process_time()

    def seconds(self) -> float:
        return time.perf_counter() - self._start

    def seconds_for(self, share: float) -> float:
        return self.seconds() * share / self.done if self.done else math.inf

    def is_held_up(self, threads: int) -> bool:
        """Whether the threads have had time to keep the cores busy, and have not."""
        used = time.process_time() - self._cpu_start
        return self.seconds() > PROBE_SECONDS and used < BUSY_SHARE * min(threads, cores()) * self.seconds()


@lru_cache
def cores() -> int:
    return int(cpu_count())
