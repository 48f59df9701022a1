"""An MLflow store, behind the few calls that this package makes of it."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count, cycle, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

from resample_pipeline.errors import ResampleError
from resample_pipeline.tracking import embedded
from resample_pipeline.tracking.entries import KIND, Entry
from resample_pipeline.tracking.location import Location

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # read at import

import mlflow
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

# By default MLflow retries a dead server for four minutes, and prints URLs with their credentials.
PATIENT = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}
BRISK = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "4"}
QUIET = {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true", "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}
UNPOOLED = {"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool"}  # leaves no file open, so that it can be renamed
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#882255")
PAGE = 1000

_downloads: list[TemporaryDirectory[str]] = []  # kept until the program ends, as tables are read on demand


class StoreError(ResampleError):
    """The store cannot be reached, read or written."""


class Store:
    def __init__(self, location: Location) -> None:
        self.location, self._experiments = location, dict[str, str]()
        self._colours = islice(cycle(COLOURS), Random().randrange(len(COLOURS)), None)
        with self._calling(BRISK):
            if location.database:
                embedded.make_ready(location, self._create)
            self.client = mlflow.MlflowClient(location.uri)
            self.client.search_experiments(max_results=1)

    def _create(self, uri: str) -> None:
        with self._calling(UNPOOLED):
            mlflow.MlflowClient(uri).get_experiment("0")

    @contextmanager
    def _calling(self, limits: dict[str, str] = PATIENT) -> Iterator[None]:
        """MLflow takes its settings from the environment, so they are set for the call alone."""
        added = {name: value for name, value in (limits | QUIET).items() if name not in os.environ}
        levels = {logger: logger.level for logger in map(logging.getLogger, ("mlflow", "alembic", "urllib3"))}
        os.environ.update(added)
        for logger in levels:
            logger.setLevel(logging.CRITICAL)
        try:
            yield
        except ResampleError:
            raise
        except Exception as error:
            cause = self.location.scrubbed(" ".join(str(error).split()))
            cause = "it does not answer" if re.search("Max retries|timed out|Connection", cause) else cause[:300]
            raise StoreError(f"tracking: the MLflow store at {self.location} cannot be used: {cause}.") from None
        finally:
            for name in added:
                os.environ.pop(name, None)
            for logger, level in levels.items():
                logger.setLevel(level)

    def _experiment(self, name: str) -> str:
        """A deleted experiment keeps its name, so a new one then takes a number."""
        for number in count(1):
            if name in self._experiments:
                break
            own = name if number == 1 else f"{name} ({number})"
            if not (found := self.client.get_experiment_by_name(own)):
                root = embedded.artifact_root(self.location.database) if self.location.database else None
                with suppress(MlflowException):  # another process may just have made it
                    self.client.create_experiment(own, root, {"mlflow.experimentKind": "custom_model_development"})
                found = self.client.get_experiment_by_name(own)
            if not found:
                raise StoreError(
                    f'tracking: the experiment "{own}" cannot be made at {self.location}. Set another name.'
                )
            if found.lifecycle_stage == "active":
                self._experiments[name] = found.experiment_id
        return self._experiments[name]

    def start(self, experiment: str, name: str, tags: dict[str, str]) -> Run:
        with self._calling():
            tags = tags | {"mlflow.runColor": next(self._colours)}  # left to itself, the UI often gives two runs one
            return self.client.create_run(self._experiment(experiment), tags=tags, run_name=name)

    def finish(self, run: Run, entry: Entry, timestamp: int, folder: Path) -> None:
        """It is safe to repeat. The run's status is set last, so that a finished run is a whole one."""
        run_id = run.info.run_id
        with self._calling():
            metrics = [Metric(key, value, timestamp, step) for key, value, step in entry.metrics]
            params = [Param(key, value) for key, value in entry.params.items() if key not in run.data.params]
            tags = [RunTag(key, value) for key, value in entry.tags.items() if run.data.tags.get(key) != value]
            self.client.log_batch(run_id, metrics, params, tags, synchronous=True)
            self.client.log_inputs(run_id, [DatasetInput(Dataset(*dataset)) for dataset in entry.datasets])
            self.client.log_artifacts(run_id, str(folder))
            self.client.set_terminated(run_id, entry.status)

    def mark(self, run_id: str, status: str) -> None:
        with self._calling():
            self.client.set_terminated(run_id, status)

    def tag_experiment(self, experiment_id: str, key: str, value: str) -> None:
        with self._calling():
            self.client.set_experiment_tag(experiment_id, key, value)

    def get(self, run_id: str) -> Run | None:
        """None for a run that has been deleted."""
        with self._calling():
            try:
                run = self.client.get_run(run_id)
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
                return None
        return run if run.info.lifecycle_stage == "active" else None

    def folder(self, run: Run) -> Path:
        """The run's artifacts, as local files."""
        if run.info.artifact_uri.startswith(("file:", "/")):
            return Path(url2pathname(urlparse(run.info.artifact_uri).path))
        _downloads.append(download := TemporaryDirectory())
        with self._calling():
            return Path(self.client.download_artifacts(run.info.run_id, "", download.name))

    def runs(self, condition: str = "") -> Iterator[Run]:
        """This package's runs in every experiment, the latest first."""
        experiments = [own.experiment_id for own in self._pages(self.client.search_experiments)]
        wanted = " and ".join(filter(None, [f"tags.`{KIND}` != ''", condition]))
        if experiments:
            yield from self._pages(self.client.search_runs, experiments, wanted, order_by=["start_time DESC"])

    def _pages(self, search: Any, *arguments: Any, **options: Any) -> Iterator[Any]:
        token, size = None, 50
        while True:
            with self._calling():
                page = search(*arguments, max_results=size, page_token=token, **options)
            yield from page
            if not (token := page.token):
                return
            size = PAGE
