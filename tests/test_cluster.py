import os
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import resample_pipeline as rp
from resample_pipeline.workers import cluster
from resample_pipeline.workers.pool import Task

distributed = pytest.importorskip("distributed")

QUIET = ["small.yaml", "tracking=off"]
FOREST = [*QUIET, "model=forest", "model.grid.trees=[2,4]", "resampling.k=12"]


@pytest.fixture
def scheduler():
    """A real one. `add_workers` starts processes that nothing restarts."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with distributed.LocalCluster(n_workers=0, **options) as local, local.get_client() as client:
        local.processes = []

        def add_workers(count):
            command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
            flags = ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
            living = len(client.nthreads())
            local.processes += [subprocess.Popen([*command, *flags], stderr=subprocess.DEVNULL) for _ in range(count)]
            client.wait_for_workers(living + count, timeout=120)

        local.add_workers, local.client = add_workers, client
        local.words = ["execution.engine=dask", f"execution.address='{local.scheduler_address}'"]
        yield local
        for process in local.processes:
            process.kill()
            process.wait()


def test_a_scheduler_gives_the_same_numbers_though_a_worker_is_killed(project, scheduler, numbers, monkeypatch, logged):
    scheduler.add_workers(2)
    for words in (
        [*QUIET, "model=polynomial,ridge,knn", "assessment.method=nested"],
        [*QUIET, "resampling=bootstrap,pseudo_bayes", "resampling.draws=3000", "interval.method=auto"],
    ):
        assert numbers(rp.run(*words, *scheduler.words)) == numbers(rp.run(*words))

    results = cluster.ClusterPool.results

    def with_a_death(self, *arguments, **options):
        for place, outcome in enumerate(results(self, *arguments, **options)):
            if place == 2:
                scheduler.processes[0].kill()
            yield outcome

    monkeypatch.setattr(cluster.ClusterPool, "results", with_a_death)
    survived = rp.run(*FOREST, *scheduler.words, "tracking=mlflow", "tracking.enabled=true")
    assert scheduler.processes[0].wait() != 0
    assert numbers(survived) == numbers(rp.run(*FOREST))
    assert [run.info.status for run in logged()] == ["FINISHED"]


def test_data_travel_once_a_worker_and_outlive_every_worker(scheduler):
    scheduler.add_workers(2)
    data = np.random.default_rng(0).normal(size=500_000)

    def stage(factor):
        done = pool.map(lambda k: (os.getpid(), factor * data[k]), [Task((k,), 0.01) for k in range(100)])
        workers, values = zip(*(result for _, result in done), strict=True)
        assert list(values) == list(factor * data[:100])
        return set(workers)

    def copies(dask_worker):
        """How many a worker holds, and how many it has fetched from the other."""
        held = sum(len(value) for value in dask_worker.data.values() if isinstance(value, bytes))
        return held // data.nbytes, sum(entry["total"] for entry in dask_worker.transfer_incoming_log) // data.nbytes

    with cluster.connect(scheduler.scheduler_address, None, pytest.fail) as connected:
        pool = cluster.ClusterPool(connected)
        assert not scheduler.client.amm.running()
        assert len(stage(1) | stage(2) | stage(3)) == 2
        assert sorted(scheduler.client.run(copies).values()) == [(1, 0), (1, 1)]
        for process in scheduler.processes:
            process.kill()
        scheduler.processes.append(subprocess.Popen(scheduler.processes[0].args, stderr=subprocess.DEVNULL))
        assert len(stage(4)) == 1
    assert scheduler.client.amm.running()


def test_with_no_address_it_starts_a_cluster(folder, numbers):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(5000, 3)), columns=["x", "z", "y"])
    words = [*QUIET, "data.features=[x,z]", "uncertainty=bootstrap", "uncertainty.draws=200"]
    on_dask = rp.run(*words, "execution.engine=dask", "execution.workers=1", data=frame)
    assert numbers(on_dask) == numbers(rp.run(*words, data=frame))


def test_a_dead_address_is_refused(folder, cli, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{unused.getsockname()[1]}", "nonsense://"):
            done = cli("run", "small.yaml", "execution.engine=dask", f"execution.address='{address}'")
            assert f"no Dask scheduler answers at {address}" in done.refusal
    assert not (folder / ".resample").exists()


def test_a_missing_extra_is_refused(folder, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "resample-pipeline[dask]" in cli("run", "small.yaml", "execution.engine=dask").refusal
