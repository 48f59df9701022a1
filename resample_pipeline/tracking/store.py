"""An MLflow store, behind the few calls that this package makes of it."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, cycle, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from threading import RLock
from typing import TypeVar

from resample_pipeline.errors import ResampleError
from resample_pipeline.output.pictures import COLOURS
from resample_pipeline.results import Json
from resample_pipeline.tracking import embedded
from resample_pipeline.tracking.entries import Entry
from resample_pipeline.tracking.keys import KIND
from resample_pipeline.tracking.location import Location
from resample_pipeline.workers.host import environment

with environment({"MLFLOW_DISABLE_TELEMETRY": "true"}):  # read at import
    import mlflow
    from mlflow.entities import Dataset, DatasetInput, Experiment, Metric, Param, Run, RunTag
    from mlflow.exceptions import MlflowException
    from mlflow.store.db.db_types import DATABASE_ENGINES
    from mlflow.store.entities import PagedList
    from mlflow.tracking.context.default_context import DefaultRunContext

# By default MLflow retries a dead server for four minutes, and prints URLs with their credentials.
PATIENT = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}
FIRST_CONTACT = PATIENT | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
QUIET = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
UNPOOLED = {"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool"}  # leaves no file open, so that it can be renamed
PAGE = 1000
USER = "mlflow.user"
MOST_CAUSE_LETTERS = 600
Item = TypeVar("Item")

_one_call = RLock()  # as each sets the environment and the loggers of the whole process
_downloads: list[TemporaryDirectory[str]] = []  # kept until the program ends, as tables are read on demand


class StoreError(ResampleError):
    """The store cannot be reached, read or written."""


class Store:
    def __init__(self, location: Location) -> None:
        self.location, self._experiments = location, dict[str, str]()
        self._colours = islice(cycle(COLOURS), Random().randrange(len(COLOURS)), None)
        with self.calling(FIRST_CONTACT):
            if location.database:
                embedded.make_if_missing(location, self._create)
            self._refuse_to_migrate()
            if location.database:
                embedded.follow_move(location.database)
            self.client = mlflow.MlflowClient(location.uri)
            self.client.search_experiments(max_results=1)

    def _refuse_to_migrate(self) -> None:
        """MLflow upgrades a database as it opens it, and the MLflow that made it can then never open it again."""
        if not self.location.given.startswith(tuple(DATABASE_ENGINES)):
            return
        from mlflow.store.db.utils import _get_latest_schema_revision, _get_schema_version
        from sqlalchemy import create_engine
        from sqlalchemy.pool import NullPool

        engine = create_engine(self.location.uri, poolclass=NullPool)
        if _get_schema_version(engine) not in (None, _get_latest_schema_revision()):  # type: ignore[no-untyped-call]
            uri = self.location.uri if self.location.database else self.location
            raise StoreError(
                f"tracking: the store at {self.location} was made by another version of MLflow than this "
                f"{mlflow.__version__}, and is left as it is. Use another, as in tracking.uri=sqlite:///runs.db. Or "
                f'back it up and run `mlflow db upgrade "{uri}"`, after which an older MLflow cannot open it.'
            )

    def _create(self, uri: str) -> None:
        with self.calling(UNPOOLED):
            mlflow.MlflowClient(uri).get_experiment("0")

    @contextmanager
    def calling(self, limits: dict[str, str] = PATIENT) -> Iterator[None]:
        """MLflow takes its settings from the environment, so they are set for the call alone."""
        callers_error = sys.exception()
        # Older releases look there for the server of a run's artifacts, whichever store their client has.
        server = {} if self.location.database else {"MLFLOW_TRACKING_URI": self.location.given}
        with _one_call, environment(limits | QUIET | server), silent_loggers():
            try:
                yield
            except ResampleError:
                raise
            except Exception as error:
                cause = self.location.scrubbed(_cause(error, callers_error))[:MOST_CAUSE_LETTERS].rstrip(".")
                raise StoreError(f"tracking: the MLflow store at {self.location} cannot be used: {cause}.") from None

    def _experiment(self, name: str) -> str:
        """A deleted experiment keeps its name, so a new one then takes a number."""
        for number in count(1):
            if name in self._experiments:
                break
            numbered = _numbered(name, number)
            found = self.client.get_experiment_by_name(numbered) or self._new_experiment(numbered)
            if found.lifecycle_stage == "active":
                self._experiments[name] = found.experiment_id
        return self._experiments[name]

    def _new_experiment(self, name: str) -> Experiment:
        root = embedded.artifact_root(self.location.database) if self.location.database else None
        try:
            made = self.client.create_experiment(name, root, {"mlflow.experimentKind": "custom_model_development"})
        except MlflowException:
            if found := self.client.get_experiment_by_name(name):  # another process has just made it
                return found
            raise
        return self.client.get_experiment(made)

    def start(self, experiment: str, name: str, tags: dict[str, str]) -> Run:
        with self.calling():
            tags = tags | {"mlflow.runColor": next(self._colours)}  # left to itself, the UI often gives two runs one
            tags = {USER: DefaultRunContext().tags()[USER]} | tags  # type: ignore[no-untyped-call]
            return self.client.create_run(self._experiment(experiment), tags=tags, run_name=name)

    def free_name(self, experiment: str, name: str) -> str:
        """With a number, if a sweep of the experiment has this name."""
        with self.calling():
            sweeps = self.runs(f"tags.`{KIND}` = 'sweep'", [self._experiment(experiment)])
        taken = {run.info.run_name for run in sweeps}
        return next(free for number in count(1) if (free := _numbered(name, number)) not in taken)

    def log_json(self, run: Run, name: str, facts: Json) -> None:
        with self.calling():
            self.client.log_dict(run.info.run_id, facts, name)

    def finish(self, run: Run, entry: Entry, timestamp: int, folder: Path) -> None:
        """It is safe to repeat. The run's status is set last, so that a finished run is a whole one."""
        run_id = run.info.run_id
        with self.calling():
            metrics = [Metric(key, value, timestamp, step) for key, value, step in entry.metrics]
            params = [Param(key, value) for key, value in entry.params.items() if key not in run.data.params]
            tags = [RunTag(key, value) for key, value in entry.tags.items() if run.data.tags.get(key) != value]
            self.client.log_batch(run_id, metrics, params, tags, synchronous=True)
            self.client.log_inputs(run_id, [DatasetInput(Dataset(*dataset)) for dataset in entry.datasets])
            self.client.log_artifacts(run_id, str(folder))
            self.client.set_terminated(run_id, entry.status)

    def mark(self, run_id: str, status: str) -> None:
        with self.calling():
            self.client.set_terminated(run_id, status)

    def tag_experiment(self, experiment_id: str, key: str, value: str) -> None:
        with self.calling():
            self.client.set_experiment_tag(experiment_id, key, value)

    def get(self, run_id: str) -> Run | None:
        """None for a run that has been deleted."""
        with self.calling():
            try:
                run = self.client.get_run(run_id)
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
                return None
        return run if run.info.lifecycle_stage == "active" else None

    def folder(self, run: Run) -> Path:
        """The run's artifacts, as local files."""
        if local := embedded.local_folder(run.info.artifact_uri):
            return local
        _downloads.append(download := TemporaryDirectory())
        with self.calling():
            return Path(self.client.download_artifacts(run.info.run_id, "", download.name))

    def experiments(self) -> list[Experiment]:
        return list(self._pages(self.client.search_experiments))

    def runs(self, condition: str = "", experiments: list[str] | None = None) -> Iterator[Run]:
        """This package's runs, the latest first, in the experiments with these ids or else in all."""
        experiments = experiments or [experiment.experiment_id for experiment in self.experiments()]
        wanted = " and ".join(filter(None, [f"tags.`{KIND}` != ''", condition]))
        if experiments:
            yield from self._pages(self.client.search_runs, experiments, wanted, order_by=["start_time DESC"])

    def _pages(self, search: Callable[..., PagedList[Item]], *arguments: object, **options: object) -> Iterator[Item]:
        token, size = None, 50
        while True:
            with self.calling():
                page = search(*arguments, max_results=size, page_token=token, **options)
            yield from page
            if not (token := page.token):
                return
            size = PAGE


def _numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name} ({number})"


@contextmanager
def silent_loggers() -> Iterator[None]:
    levels = {logger: logger.level for logger in map(logging.getLogger, ("mlflow", "alembic", "urllib3"))}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def _cause(error: BaseException, callers_error: BaseException | None) -> str:
    """What the network or the disk said, which MLflow wraps in several errors of its own."""
    root = error
    while (inner := root.__cause__ or root.__context__) and inner is not callers_error:
        root = inner
    if isinstance(root, TimeoutError):
        return "it timed out. To wait longer, set MLFLOW_HTTP_REQUEST_TIMEOUT to more seconds"
    return " ".join(str(root if isinstance(root, OSError) else error).split())
