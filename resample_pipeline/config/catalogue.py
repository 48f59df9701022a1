"""Where group files and experiments are found. It imports nothing slow, as `list` needs no more."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Self

from resample_pipeline.errors import ResampleError, suggest

GROUPS = ("data", "model", "resampling", "tracking", "execution")
SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Catalogue:
    """The user's `conf/` and `experiments/` in `homes` come before the packaged ones."""

    homes: tuple[Path, ...]
    config_dir: Path | None = None  # a home that may also be a `conf/` itself

    @classmethod
    def around(cls, file: Path | None, config_dir: Path | None) -> Self:
        """Beside a config file, and in the current folder. The file may itself lie in conf/ or experiments/."""
        if file is None:
            return cls((Path(),), config_dir)
        folder = file.absolute().parent
        above = [folder.parent] if folder.name in ("conf", "experiments") else []
        return cls((folder, *above, Path()), config_dir)

    def own(self, group: str) -> dict[str, Path]:
        parts = ["experiments", "conf/experiment"] if group == "experiment" else [f"conf/{group}"]
        given = [self.config_dir / part for part in (group, *parts)] if self.config_dir else []
        return _entries([*given, *(home / part for home in self.homes for part in parts)])

    def entries(self, group: str) -> dict[str, Path]:
        return packaged(group) | self.own(group)

    def find(self, group: str, name: object) -> Path:
        entries = self.entries(group)
        if str(name) not in entries:
            hint = " For a file, set data.path." if group == "data" else ""
            raise ResampleError(f'{group}: there is no "{name}". {suggest(name, entries)}{hint}')
        return entries[str(name)]


@cache
def packaged(group: str) -> dict[str, Path]:
    package, part = ("experiments", "") if group == "experiment" else ("conf", group)
    return _entries([Path(str(files(f"resample_pipeline.{package}"))) / part])


def _entries(folders: list[Path]) -> dict[str, Path]:
    found = (path for folder in reversed(folders) if folder.is_dir() for path in sorted(folder.iterdir()))
    return {path.stem: path for path in found if path.suffix in SUFFIXES}


def summary(path: Path) -> str:
    """A file's opening comment line."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return next((line.lstrip("# ") for line in lines[:2] if line.startswith("#") and "@package" not in line), "")
