"""Finding stored runs by the names that users give them."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from resample_pipeline.errors import ResampleError, listed
from resample_pipeline.output.folders.reading import read_results
from resample_pipeline.paths import users_path
from resample_pipeline.results import Json, Result
from resample_pipeline.tracking import last
from resample_pipeline.tracking.keys import ANSWER, PARENT
from resample_pipeline.tracking.location import Location

if TYPE_CHECKING:
    from mlflow.entities import Run as MlflowRun

    from resample_pipeline.tracking.store import Store

Table = Callable[[], pd.DataFrame]


def existing_store(uri: str | None = None) -> "Store":
    location = Location.of(uri)
    if location.database and not location.database.exists():
        raise ResampleError(
            f"There are no runs yet: {location} does not exist. Go to the project's folder, or make one with "
            "`resample-pipeline run experiment=auto_polynomial`."
        )
    from resample_pipeline.tracking.store import Store

    return Store(location)


def find_results(name: Result | str | Path, uri: str | None = None) -> Result:
    """`name` is the result itself, an --out folder or a file in it, `last`, or a run id or its start."""
    if isinstance(name, Result):
        return name
    path = users_path(name)
    is_id = isinstance(name, str) and re.fullmatch(r"last|[0-9a-f]{1,32}", name)
    if (path / "result.json").exists() or (path.exists() and not is_id):
        return read_results(path if path.is_dir() else path.parent)
    if not is_id:
        raise ResampleError(f'"{name}" is not a run. Give a run id or its start, `last`, or an --out folder.')
    store = existing_store(uri)
    run = _last(store) if name == "last" else _by_id(store, str(name))
    if ANSWER not in run.data.tags:
        raise ResampleError(f'Run "{name}" was cut short, and holds no result. Run its command again to finish it.')
    results = read_results(store.folder(run))
    if len(results.runs) == 1:
        return results
    return replace(results, runs=[replace(job, tables=_JobTables(store, job.run_id)) for job in results.runs])


@dataclass(frozen=True, eq=False)
class _JobTables(Mapping[str, Table]):
    """A sweep's job keeps its tables in its own run. That is fetched when they are first asked for."""

    store: "Store"
    run_id: str | None

    @cached_property
    def _tables(self) -> Mapping[str, Table]:
        run = self.store.get(self.run_id) if self.run_id else None
        return read_results(self.store.folder(run)).runs[0].tables if run else {}

    def __getitem__(self, name: str) -> Table:
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


def _last(store: "Store") -> "MlflowRun":
    """What the last command in this folder gave, though it may only have reused it. Else its own store's latest."""
    location = store.location
    if run_id := last.run_id(location):
        run = store.get(run_id)
    else:  # on a server, the latest may be anyone's
        runs = store.runs() if location.database else ()
        run = next((run for run in runs if ANSWER in run.data.tags and PARENT not in run.data.tags), None)
    if not run:
        cause = "the last run here has been deleted from" if run_id else "there are no finished runs of this folder in"
        raise ResampleError(f"last: {cause} {location}. Give an id from `resample-pipeline list runs`.")
    return run


def _by_id(store: "Store", start: str) -> "MlflowRun":
    matches = list(store.runs(f"attributes.run_id LIKE '{start}%'"))
    if len(matches) > 1:
        raise ResampleError(
            f'"{start}" starts several run ids: {listed(run.info.run_id[:12] for run in matches)}. Type more of it.'
        )
    if not matches:
        raise ResampleError(f'There is no run "{start}" in {store.location}. `resample-pipeline list runs` shows them.')
    return matches[0]


def latest_runs(count: int, uri: str | None = None) -> list[Json]:
    return [
        {
            "run_id": run.info.run_id,
            "parent": run.data.tags.get(PARENT),
            "started": run.info.start_time,
            "experiment": run.data.params.get("name", ""),
            "name": run.info.run_name,
            "status": run.info.status.lower(),
            "answer": run.data.tags.get(ANSWER, ""),
        }
        for run in islice(existing_store(uri).runs(), count)
    ]
