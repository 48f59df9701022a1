"""The `--out` folder. A whole new result takes the place of an earlier one, and of no other file."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from resample_pipeline.config.schema import Plot
from resample_pipeline.errors import ResampleError
from resample_pipeline.output.files import (
    LONG_TABLES,
    PAPER_TABLES,
    RUN_TABLES,
    SWEEP_TABLES,
    job_folder,
    write_out,
    write_whole,
)
from resample_pipeline.output.stored import read_results
from resample_pipeline.results import Json, Result

MANIFEST = ".result.sha256"  # the files that a result wrote, as `sha256sum` lists them
FIRST, LAST = "provenance.json", "result.json"  # the order in which a result's files are written
COPYING_SECONDS = 0.05  # a copy of a folder has its files' times in another order, this close together
Jobs = Sequence[tuple[str, Json]]  # each one's label and saved config


@dataclass(frozen=True)
class OutFolder:
    path: Path
    inputs: list[Path]  # which stay, even if an earlier result wrote them

    def check(self, jobs: Jobs) -> None:
        """Before any work: the folder can be written to, and nothing of the user's would be overwritten."""
        nearest = next(path for path in [self.path, *self.path.absolute().parents] if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise ResampleError(f"--out: {nearest} is not a folder that can be written to.")
        try:
            self._check_free(_paths(_layout(jobs)), self._earlier())
        except OSError as error:
            raise ResampleError(f"--out: {error}.") from None

    def write(self, results: Result) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".draft-", dir=self.path) as name:
            write_out(results, draft := Path(name))
            fresh = [path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file()]
            earlier = self._earlier()
            self._check_free(fresh, earlier)
            listed = "".join(manifest_line(draft, name) for name in sorted(fresh))
            # Should the exchange be cut short, the files of both are known.
            write_whole(self.path / MANIFEST, listed + "".join(manifest_line(self.path, name) for name in earlier))
            self._exchange(earlier, fresh, draft)
            write_whole(self.path / MANIFEST, listed)

    def _exchange(self, earlier: list[str], fresh: list[str], draft: Path) -> None:
        """There is no result.json while the files are a mixture."""
        for name in fresh:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        for name in sorted(earlier, key=LAST.__ne__):
            (self.path / name).unlink()
        for name in sorted(fresh, key=LAST.__eq__):
            (draft / name).replace(self.path / name)
        for emptied in sorted({parent for name in earlier for parent in Path(name).parents[:-1]}, reverse=True):
            with suppress(OSError):
                (self.path / emptied).rmdir()

    def _check_free(self, names: Iterable[str], earlier: list[str]) -> None:
        check_closed(self.path, earlier)
        for name in sorted({*names} - {*earlier}):
            if os.path.lexists(path := self.path / name):
                what = "is this run's input" if self._is_input(path) else "is not as an earlier result wrote it"
                raise FileExistsError(f"{path} {what}, and would be overwritten. Move it, or choose another folder")

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(given.exists() and path.samefile(given) for given in self.inputs)

    def _earlier(self) -> list[str]:
        """The files that an earlier result wrote, and that nobody has changed since."""
        names = unchanged_files(self.path, MANIFEST) if (self.path / MANIFEST).exists() else _by_time(self.path)
        return [name for name in names if not self._is_input(self.path / name)]


def check_closed(folder: Path, names: Iterable[str]) -> None:
    """Windows cannot remove a file that another program has open, nor rename it to its own name."""
    for path in map(folder.joinpath, names):
        try:
            path.rename(path)
        except PermissionError:
            raise PermissionError(f"{path} cannot be replaced. If another program has it open, close it") from None


def manifest_line(folder: Path, name: str) -> str:
    with (folder / name).open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n"


def is_plain_file(folder: Path, name: str) -> bool:
    """Within the folder, and reached through no link."""
    path = folder.resolve() / name
    return path.is_file() and path.resolve() == path and path.is_relative_to(folder.resolve())


def unchanged_files(folder: Path, manifest: str) -> list[str]:
    """Those that a manifest lists, and that nobody has changed since."""
    lines = set((folder / manifest).read_text(encoding="utf-8", errors="replace").splitlines(keepends=True))
    names = {line.rstrip("\n").partition("  ")[2] for line in lines}
    return [name for name in names if is_plain_file(folder, name) and manifest_line(folder, name) in lines]


def _by_time(folder: Path) -> list[str]:
    """Of a result with no manifest: the files that it may have had, and that date from its writing."""
    try:
        jobs = [(run.label, run.config) for run in read_results(folder).runs]
    except ResampleError:
        return []
    return _paths({part: _written_together(folder / part, names) for part, names in _layout(jobs).items()})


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
