"""The same tasks, on a Dask cluster."""

import hashlib
import logging
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from importlib.metadata import version
from itertools import islice
from typing import Any

from resample_pipeline.errors import ResampleError
from resample_pipeline.workers import host, pool
from resample_pipeline.workers.journal import Journal
from resample_pipeline.workers.pool import Out, Outcomes, Outlook, Pool, Progress, Tag, Task, Tasks
from resample_pipeline.workers.processes import ignore_ctrl_c, rewarned, run_apart

CONNECT_SECONDS = 5
LEAST_SHARED_BYTES = 2**14
QUIET = {"distributed.admin.large-graph-warning-threshold": "1PB"}


class Cluster:
    """Holds the large arrays that tasks work on. Each travels to a worker once, however many stages and jobs use it.

    An array is the result of a task of its own, and is not scattered: so the scheduler can make it again when
    the workers that held it are lost.
    """

    def __init__(self, client: Any) -> None:
        self.client = client
        self._shared: dict[str, Any] = {}
        self._earlier: dict[str, Any] = {}

    def next_job(self) -> None:
        """Lets go of what the last job did not use."""
        self._earlier, self._shared = self._shared, {}

    def share(self, work: Callable[..., Out]) -> list[Any]:
        """Futures for `work`: its pickle, and then each of its large arrays."""
        import cloudpickle

        arrays: list[memoryview] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if is_large := buffer.raw().nbytes >= LEAST_SHARED_BYTES:
                arrays.append(buffer.raw())
            return not is_large

        rest = cloudpickle.dumps(work, protocol=5, buffer_callback=stays_inside)
        return [self._future(part) for part in (rest, *arrays)]

    def _future(self, part: bytes | memoryview) -> Any:
        key = f"data-{hashlib.sha256(part).hexdigest()}"
        if key not in self._shared:
            self._shared[key] = self._earlier.get(key) or self.client.submit(bytes, bytes(part), key=key)
        return self._shared[key]


class ClusterPool(Pool):
    def __init__(
        self,
        cluster: Cluster,
        progress: Progress | None = None,
        journal: Journal | None = None,
        outlook: Outlook | None = None,
    ) -> None:
        super().__init__(1, progress, journal, outlook)
        self.cluster = cluster
        cluster.next_job()

    def results(self, work: Callable[..., Out], tasks: Tasks[Tag], *, holds_gil: bool) -> Outcomes[Tag, Out]:
        try:
            yield from self._on_workers(work, tasks)
        except Exception:
            if self.cluster.client.status != "running":
                raise ConnectionError("the Dask scheduler was lost. Run the command again once it is back.") from None
            raise

    def _on_workers(self, work: Callable[..., Out], tasks: Tasks[Tag]) -> Outcomes[Tag, Out]:
        client, parts = self.cluster.client, self.cluster.share(work)
        pending: deque[tuple[Task[Tag], Any]] = deque()
        while True:  # workers come and go, so they are counted each time
            self.workers = max(sum(client.nthreads().values()), 1)
            wanted = pool.TASKS_A_THREAD * self.workers - len(pending)
            for task in islice(tasks, max(wanted, 0)):
                arguments = pickle.dumps((task.arguments, host.sklearn_config()), protocol=5)
                pending.append((task, client.submit(_run_task, _version(), arguments, *parts, pure=False)))
            if not pending:
                return
            task, future = pending.popleft()
            yield task, rewarned(future.result())


@lru_cache
def _version() -> str:
    return version("resample-pipeline")


def _run_task(drivers_version: str, arguments: bytes, *parts: bytes) -> tuple[object, host.Caught]:
    if drivers_version != _version():
        raise ResampleError(
            f"execution: a worker has resample-pipeline {_version()}. Install {drivers_version} on every machine."
        )
    return run_apart(_assembled(*map(bytes, parts)), *pickle.loads(arguments))


@lru_cache(maxsize=1)
def _assembled(rest: bytes, *arrays: bytes) -> Any:
    return pickle.loads(rest, buffers=map(bytearray, arrays))


def _restore_environment(before: dict[str, str | None]) -> None:
    for name, value in before.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextmanager
def connect(address: str | None, workers: int | None, warn: Callable[[str], None]) -> Iterator[Cluster]:
    """The scheduler at `address`, or else a cluster of this machine's own for as long as the block lasts."""
    try:
        import dask.config
        from distributed import Client, LocalCluster
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise ResampleError(
            "execution.engine: dask is an extra. Install it with `pip install 'resample-pipeline[dask]'`."
        ) from None
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(QUIET))
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # what goes wrong reaches the user as an error
        for_workers = [*dask.config.get("distributed.nanny.pre-spawn-environ"), "PYTHONHASHSEED"]  # Dask sets them here
        stack.callback(_restore_environment, {name: os.environ.get(name) for name in for_workers})
        scheduler = address or stack.enter_context(
            LocalCluster(
                n_workers=workers or pool.cores(),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                memory_limit=None,
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = stack.enter_context(Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError, TypeError):
            raise ResampleError(
                f"execution.address: no Dask scheduler answers at {str(address).rpartition('@')[2]}. Give an address "
                "such as tcp://host:8786, or leave it out to start a cluster on this machine."
            ) from None
        if not address:
            client.run(ignore_ctrl_c)
        if not client.nthreads():
            warn("The Dask scheduler has no workers yet. The work starts when one joins.")
        if client.amm.running():  # the memory manager would drop a worker's copy of the data between stages
            client.amm.stop()
            stack.callback(lambda: client.status == "running" and client.amm.start())
        yield Cluster(client)
