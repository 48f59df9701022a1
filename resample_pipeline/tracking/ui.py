"""MLflow's own UI, on this machine's loopback address."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from itertools import islice
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import psutil

from resample_pipeline.errors import ResampleError
from resample_pipeline.tracking import last, view
from resample_pipeline.tracking.lookup import existing_store

if TYPE_CHECKING:
    from resample_pipeline.tracking.store import Store

HOST, USUAL_PORT, PATIENCE_SECONDS = "127.0.0.1", 5000, 120
MOST_OTHER_LINKS = 10
# Left alone, the server starts 16 processes.
LEAN = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}


def serve(port: int | None, uri: str | None, announce: Callable[[dict[str, str]], None]) -> None:
    """Announces links straight to the latest runs, and serves until interrupted. A server is only linked to."""
    store = existing_store(uri)
    links = pages(store)

    def announce_at(address: str) -> None:
        announce({name: address + page for name, page in links.items()})

    if store.location.uri.startswith("http"):
        announce_at(str(store.location).rstrip("/"))
        return
    port = _free_port(port)
    command = [sys.executable, "-m", "mlflow", "server", f"--host={HOST}", f"--port={port}", "--workers=1"]
    environment = os.environ | LEAN | {"MLFLOW_BACKEND_STORE_URI": store.location.uri}
    with (
        TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            if _comes_up(server, port):
                announce_at(f"http://{HOST}:{port}")
                server.wait()
            log.seek(0)
            raise ResampleError(f"ui: MLflow's server stopped. It said: {store.location.scrubbed(log.read())[-500:]}")
        finally:
            _stop(server)


def pages(store: "Store") -> dict[str, str]:
    """The runs and curves of the last command's experiment, then the runs of others. Each gets its view afresh."""
    last_id = store.location.recall(last.KEY) or ""
    last_run = store.get(last_id) if last_id.isalnum() else None
    latest = [*filter(None, [last_run]), *islice(store.runs(), view.MOST_RUNS)]
    names = {experiment.experiment_id: experiment.name for experiment in store.experiments()}
    first, *others = list(dict.fromkeys(run.info.experiment_id for run in latest)) or ["0"]
    others = others[:MOST_OTHER_LINKS]
    for experiment in names if store.location.database else [first, *others]:  # a server may have thousands
        view.save(store, experiment)
    return view.pages(first) | {f'Runs of "{names[other]}"': view.pages(other)["Runs"] for other in others}


def _stop(server: "subprocess.Popen[bytes]") -> None:
    """With the processes that it started, to which on Windows it cannot pass the signal on."""
    with suppress(psutil.Error):
        for child in psutil.Process(server.pid).children(recursive=True) if server.poll() is None else ():
            child.terminate()
    server.terminate()


def _free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else [USUAL_PORT, 0]:
        with suppress(OSError), socket.create_server((HOST, port)) as listener:
            return int(listener.getsockname()[1])
    raise ResampleError(f"ui: port {wanted} is taken. Choose another with --port.")


def _comes_up(server: "subprocess.Popen[bytes]", port: int) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError, HTTPException):
            connection = HTTPConnection(HOST, port, timeout=2)
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return True
        time.sleep(0.2)
    return False
