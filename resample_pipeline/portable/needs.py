"""What a model needs wherever it goes: columns, code and libraries."""

import re
import shutil
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from resample_pipeline.models.fitted import FittedModel
from resample_pipeline.portable.trusted import PACKAGE

CARRIED = ("portable", "analysis", "models", "schemes", "metrics", "data")
UNUSED = {
    "click",
    "filelock",
    "hydra-core",
    "jinja2",
    "matplotlib",
    "omegaconf",
    "psutil",
    "rich",
    "ruamel.yaml",
    "sqlalchemy",
}


def input_columns(model: FittedModel) -> dict[str, bool]:
    """Each raw column that it reads, and whether it must be given."""
    readers = [part.reader for part in model.parts]
    histories = [history for reader in readers for history in reader.histories.values()]
    required = [name for reader in readers for name in reader.columns]
    required += [name for history in histories for name in (history.time, history.group) if name]
    optional = [reader.group for reader in readers if reader.group] + [history.lag.column for history in histories]
    return {name: name in required for name in [*required, *optional]}


def carry_package(folder: Path) -> None:
    """Copies the part of this package that predicts."""
    root = Path(__file__).parents[1]
    for file in [*root.glob("*.py"), *(file for name in CARRIED for file in (root / name).rglob("*.py"))]:
        (copy := folder / PACKAGE / file.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def requirements(packages: Iterable[str]) -> list[str]:
    """Pins for what the carried code imports, and for the estimators' `packages`."""
    declared = {re.split(r"[^\w.-]", line)[0] for line in metadata.requires(PACKAGE) or () if ";" not in line}
    providers = metadata.packages_distributions()
    names = declared - UNUSED | {name for package in {*packages} - {PACKAGE} for name in providers.get(package, ())}
    found = map(metadata.distribution, names)
    return sorted({f"{library.name}=={library.version.partition('+')[0]}" for library in found}, key=str.lower)
