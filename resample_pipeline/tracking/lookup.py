"""Finding stored runs by the names that users give them."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from resample_pipeline.errors import ResampleError, listed
from resample_pipeline.output.folders.reading import read_results
from resample_pipeline.results import Json, Result
from resample_pipeline.tracking import last
from resample_pipeline.tracking.keys import ANSWER, PARENT
from resample_pipeline.tracking.location import Location

if TYPE_CHECKING:
    from mlflow.entities import Run as MlflowRun

    from resample_pipeline.tracking.store import Store


def existing_store(uri: str | None = None) -> "Store":
    location = Location.of(uri)
    if location.database and not location.database.exists():
        raise ResampleError(
            f"There are no runs yet: {location} does not exist. Go to the project's folder, or make one with "
            "`resample-pipeline run experiment=auto_polynomial`."
        )
    from resample_pipeline.tracking.store import Store

    return Store(location)


def find_results(name: str | Path, uri: str | None = None, *, with_tables: bool = False) -> Result:
    """`name` is an --out folder or a file in it, `last`, or a run id or its start."""
    path = Path(name)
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
    if not with_tables or len(results.runs) == 1:
        return results
    jobs = [store.get(run.run_id) if run.run_id else None for run in results.runs]
    stored = [read_results(store.folder(job)).runs[0].tables if job else {} for job in jobs]
    return replace(
        results, runs=[replace(run, tables=tables) for run, tables in zip(results.runs, stored, strict=True)]
    )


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
