"""Runs tasks on all cores and returns their results in order, so that workers never change a number."""

import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import ThreadpoolController

if TYPE_CHECKING:
    from resample_pipeline.runner.workers.journal import Journal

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


@lru_cache(maxsize=1)
def _libraries(_modules_loaded: int) -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def quiet_arithmetic() -> Iterator[None]:
    """One BLAS thread, which is far faster on small blocks; and NaN without a warning, as it is a value here."""
    with _libraries(len(sys.modules)).limit(limits=1), np.errstate(all="ignore"):
        yield


def _start_thread() -> None:
    """Both of these are settings of one thread."""
    _libraries(len(sys.modules)).limit(limits=1, user_api="openmp")
    np.seterr(all="ignore")


def run_apart(work: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, list[Warning | str]]:
    """A task in another process, with the warnings that it gave."""
    with quiet_arithmetic(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")  # as the job itself has it
        return work(*arguments), [warning.message for warning in caught]


def rewarned(outcome: tuple[Any, list[Warning | str]]) -> Any:
    for message in outcome[1]:
        warnings.warn(message, stacklevel=1)
    return outcome[0]


class Pool:
    """Threads, as numpy releases the GIL. Work that holds it moves to processes once it proves long enough."""

    _has_processes = False
    _seconds_held = 0.0  # by earlier long stages, which shows that this program has more such work to come

    def __init__(
        self, workers: int | None = 1, progress: Progress | None = None, journal: "Journal | None" = None
    ) -> None:
        self.workers, self.progress, self.journal = workers or _cores(), progress, journal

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
        threads = ThreadPoolExecutor(self.workers, initializer=_start_thread)
        try:
            while True:
                spent = time.perf_counter() - start
                worth = WORTH_PROCESSES_SECONDS - Pool._seconds_held
                is_long = holds_gil and spent > PROBE_SECONDS and spent * (1 - done) > worth * done
                room = 0 if is_long else self.workers * (1 if holds_gil and not done else 3) - len(pending)
                pending.extend((task, threads.submit(work, *task.arguments)) for task in islice(tasks, room))
                if not pending:
                    return
                task, future = pending.popleft()
                result, done = future.result(), done + task.share
                yield task, result
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            if holds_gil and spent > PROBE_SECONDS:
                Pool._seconds_held += spent

    def _in_processes(self, work: Callable[..., Any], tasks: Iterator[Task]) -> Iterator[tuple[Task, Any]]:
        if not (first := list(islice(tasks, 1))):
            return
        Pool._has_processes = True
        sent: deque[Task] = deque()

        def calls() -> Iterator[Any]:
            for task in chain(first, tasks):
                sent.append(task)
                yield delayed(run_apart)(work, task.arguments)

        for outcome in Parallel(self.workers, backend="loky", return_as="generator")(calls()):
            yield sent.popleft(), rewarned(outcome)


@lru_cache
def _cores() -> int:
    return int(cpu_count())
