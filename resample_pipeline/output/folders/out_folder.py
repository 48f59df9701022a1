"""The `--out` folder of a result, and the names that a result may need in it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import get_args

from resample_pipeline.config.schema import Plot
from resample_pipeline.errors import ResampleError
from resample_pipeline.output.folders.exchange import SharedFolder, is_plain_file
from resample_pipeline.output.folders.reading import read_results
from resample_pipeline.output.folders.writing import (
    LONG_TABLES,
    PAPER_TABLES,
    RUN_TABLES,
    SWEEP_TABLES,
    job_folder,
    write_out,
)
from resample_pipeline.results import Json, Result

FIRST, LAST = "provenance.json", "result.json"  # the order in which a result's files are written
COPYING_SECONDS = 0.05  # a copy of a folder has its files' times in another order, this close together
Jobs = Sequence[tuple[str, Json]]  # each one's label and saved config


class OutFolder(SharedFolder):
    writer, manifest, last = "result", ".result.sha256", LAST

    def check(self, jobs: Jobs) -> None:
        """Before any work: the folder can be written to, and nothing of the user's would be overwritten."""
        nearest = next(path for path in [self.path, *self.path.absolute().parents] if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise ResampleError(f"--out: {nearest} is not a folder that can be written to.")
        try:
            self.replaceable(_paths(_layout(jobs)))
        except OSError as error:
            raise ResampleError(f"--out: {error}.") from None

    def write(self, results: Result) -> None:
        with self.replacing() as draft:
            write_out(results, draft)

    def _without_manifest(self) -> list[str]:
        """Version 0.1.0 wrote none. Its files are those that its result may have had, and that date from then."""
        try:
            jobs = [(run.label, run.config) for run in read_results(self.path).runs]
        except ResampleError:
            return []
        return _paths({part: _written_together(self.path / part, names) for part, names in _layout(jobs).items()})


def _written_together(folder: Path, names: set[str]) -> list[str]:
    times = {name: (folder / name).stat().st_mtime for name in names if is_plain_file(folder, name)}
    if FIRST not in times or LAST not in times:
        return []
    start, end = times[FIRST] - COPYING_SECONDS, times[LAST] + COPYING_SECONDS
    return [name for name, time in times.items() if start <= time <= end]


def _paths(layout: Mapping[str, Iterable[str]]) -> list[str]:
    return [Path(part, name).as_posix() for part, names in layout.items() for name in names]


def _layout(jobs: Jobs) -> dict[str, set[str]]:
    """The names that the result of these jobs may use, in its folder and in each job's."""
    if len(jobs) == 1:
        return {"": _names(jobs[0][1])}
    parts = {job_folder(place, label, len(jobs)): _names(config) for place, (label, config) in enumerate(jobs)}
    at_the_top = set().union(*parts.values()) - {*LONG_TABLES.values()}
    return parts | {"": at_the_top | {f"{name}.csv" for name in SWEEP_TABLES}}


def _names(config: Json) -> set[str]:
    applies = {
        **dict.fromkeys(("study", "datasets"), config["study"]["datasets"]),
        **dict.fromkeys(("confusion", "calibration"), config["data"]["task"] == "classification"),
        **dict.fromkeys(SWEEP_TABLES, config["ensemble"]["method"] != "none"),
        "forecast": config["data"]["time"],
    }
    tables = {name: f"{name}.csv" for name in (*RUN_TABLES, *SWEEP_TABLES)} | LONG_TABLES
    files = {file for name, file in tables.items() if applies.get(name, True)}
    return {
        FIRST,
        LAST,
        "config.yaml",
        "report.html",
        *PAPER_TABLES,
        *files,
        *(f"{name}.png" for name in get_args(Plot)),
    }
