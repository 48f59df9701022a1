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

from resample_pipeline.errors import ResampleError
from resample_pipeline.tracking import view
from resample_pipeline.tracking.lookup import existing_store

HOST, USUAL_PORT, PATIENCE_SECONDS = "127.0.0.1", 5000, 120
MOST_RUNS_IN_VIEW = 50
# Left alone, the server starts 16 processes.
LEAN = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}


def serve(port: int | None, uri: str | None, announce: Callable[[dict[str, str]], None]) -> None:
    """Announces links straight to the latest runs, and serves until interrupted. A server is only linked to."""
    store = existing_store(uri)
    runs = list(islice(store.runs(), MOST_RUNS_IN_VIEW))
    experiment = runs[0].info.experiment_id if runs else "0"
    store.tag_experiment(experiment, view.TAG, view.view_of([r for r in runs if r.info.experiment_id == experiment]))

    def announce_at(address: str) -> None:
        announce({name: address + page for name, page in view.pages(experiment).items()})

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
