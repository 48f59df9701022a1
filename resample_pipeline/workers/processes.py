"""Processes that take tasks off the pool's threads, for work that holds the GIL. They last from job to job."""

import os
import signal
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import lru_cache, partial
from multiprocessing.connection import Connection, Pipe
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, Generic, TypeVar

from resample_pipeline.workers import host

IDLE_SECONDS = 300
Arguments = tuple[Any, ...]  # whatever the work takes
Executor = Any  # loky's, of one process
Out = TypeVar("Out")

_resting: list[Executor] = []


class Processes(Generic[Out]):
    """Those that one stage borrows. Each joins in once it has loaded the work, so no thread waits for a start."""

    def __init__(self, work: Callable[..., Out]) -> None:
        self.work, self.are_started = work, False
        self._pickled = b""
        self._borrowed: list[Executor] = []
        self._free: SimpleQueue[Executor] = SimpleQueue()

    def start(self, count: int) -> list[Future[None]]:
        """Gives each one's loading of the work. They only save time, so the threads do without any that fail."""
        import cloudpickle

        self.are_started, loadings = True, []
        with suppress(Exception):  # the work cannot be pickled, or this process may have no children
            self._pickled = cloudpickle.dumps(self.work, protocol=5)
            for executor in (_any_executor() for _ in range(count)):
                loadings.append(executor.submit(_load, self._pickled))
                loadings[-1].add_done_callback(partial(self._join, executor))
                self._borrowed.append(executor)
        return loadings

    def _join(self, executor: Executor, loading: Future[None]) -> None:
        if not loading.exception():
            self._free.put(executor)

    def run(self, *arguments: object) -> Out:
        """In a process that is free, or else in this thread."""
        try:
            executor = self._free.get_nowait()
        except Empty:
            executor = None
        if executor is None:  # outside the `except`, or the work's errors would be chained to it
            return self.work(*arguments)
        future = executor.submit(_run, self._pickled, arguments, host.sklearn_config())
        outcome: tuple[Out, host.Caught] = future.result()
        self._free.put(executor)
        return rewarned(outcome)

    def release(self, *, kill: bool) -> None:
        """`kill` ends them, with any tasks that are under way."""
        for executor in self._borrowed:
            if kill:
                executor.shutdown(wait=False, kill_workers=True)
            else:
                _resting.append(executor)


def _any_executor() -> Executor:
    """It is not joblib's shared one, which other libraries restart."""
    from joblib.externals.loky import ProcessPoolExecutor

    with suppress(IndexError):
        return _resting.pop()
    return ProcessPoolExecutor(1, timeout=IDLE_SECONDS, initializer=_start_process, initargs=(_lifeline()[0],))


@lru_cache(maxsize=1)
def _loaded(work: bytes) -> Any:
    import cloudpickle

    return cloudpickle.loads(work)


def _load(work: bytes) -> None:
    _loaded(work)


def _run(work: bytes, arguments: Arguments, config: host.SklearnConfig) -> tuple[object, host.Caught]:
    return run_apart(_loaded(work), arguments, config)


def run_apart(work: Callable[..., Out], arguments: Arguments, config: host.SklearnConfig) -> tuple[Out, host.Caught]:
    """A task in another process, under scikit-learn's `config`, with the warnings that it gave."""
    host.adopt_sklearn_config(config)
    with host.quiet_arithmetic(), host.catching_warnings() as caught:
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
