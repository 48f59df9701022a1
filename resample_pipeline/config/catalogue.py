"""Where group files and experiments are found. It imports nothing slow, as `list` needs no more."""

from dataclasses import dataclass
from importlib.resources import files
from os.path import isdir, isfile, join
from pathlib import Path
from typing import Self

GROUPS = ("data", "model", "resampling", "tracking", "execution")
SUFFIXES = (".yaml", ".yml")
PACKAGED_GROUPS = Path(str(files("resample_pipeline.conf")))
PACKAGED_EXPERIMENTS = Path(str(files("resample_pipeline.experiments")))


@dataclass(frozen=True)
class Catalogue:
    """The user's `conf/` and `experiments/` in `homes` come before the packaged ones."""

    homes: tuple[Path, ...]
    roots: tuple[Path, ...] = ()  # homes that hold groups themselves, as Hydra's config directory does

    @classmethod
    def around(cls, folder: Path, config_dir: Path | None, *, is_root: bool = False) -> Self:
        """In a config's folder, which may itself be conf/ or experiments/, and in the current one."""
        above = [folder.parent] if folder.name in ("conf", "experiments") else []
        return cls(
            tuple(dict.fromkeys([folder, *above, Path()])),
            tuple(filter(None, [config_dir, folder if is_root else None])),
        )

    def folders(self, group: str) -> list[str]:
        head, _, rest = group.partition("/")
        parts, packaged = [f"conf/{group}"], f"{PACKAGED_GROUPS}/{group}"
        if head == "experiment":
            parts, packaged = [f"experiments/{rest}", *parts], f"{PACKAGED_EXPERIMENTS}/{rest}"
        in_roots = [join(root, part) for root in self.roots for part in (group, *parts)]  # noqa: PTH118
        return [*in_roots, *(f"{home}/{part}" for home in self.homes for part in parts), packaged]

    def entries(self, group: str) -> dict[str, Path]:
        folders = map(Path, filter(isdir, reversed(self.folders(group))))
        return {path.stem: path for folder in folders for path in sorted(folder.iterdir()) if path.suffix in SUFFIXES}

    def find(self, address: str) -> Path | None:
        """The file at an address such as model/knn."""
        group, _, name = address.rpartition("/")
        suffixes = [""] if name.endswith(SUFFIXES) else SUFFIXES
        candidates = (f"{folder}/{name}{suffix}" for folder in self.folders(group) for suffix in suffixes)
        return next((Path(file) for file in candidates if isfile(file)), None)  # noqa: PTH113


def summary(path: Path) -> str:
    """A file's opening comment line."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return next((line.lstrip("# ") for line in lines[:2] if line.startswith("#") and "@package" not in line), "")
