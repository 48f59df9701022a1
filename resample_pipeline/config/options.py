"""One value given to one key, spelled out as the single settings that it makes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resample_pipeline.config.catalogue import GROUPS, Catalogue, packaged
from resample_pipeline.config.documents import read_yaml
from resample_pipeline.config.keys import CHOICES, PATHS, SHORTHANDS, Key, Tree, is_choice, is_whole, split_key
from resample_pipeline.saving import escaped

DEFAULT = object()  # the value that removes a key
JOB = ("job",)  # a sweep's key for several sections that vary together
Settings = dict[Key, Any]

# In Python a section may be one of scikit-learn's objects: the method that tells it, and the key that takes it.
OBJECTS = {"model": ("fit", "estimator"), "resampling": ("split", "splitter")}


@dataclass(frozen=True)
class Option:
    chosen: Settings  # which data set, model or scheme is meant, with all that its group file holds
    settings: Settings
    label: str | None = None
    varied: dict[str, str] | None = None  # a saved sweep's own words for the job

    def everything(self) -> Settings:
        return self.chosen | self.settings


def read_option(key: Key, value: Any, folder: Path, catalogue: Catalogue) -> Option:
    """Paths in `value` are relative to `folder`."""
    if key == JOB and isinstance(value, dict):
        return _job(value, folder, catalogue)
    section, label = key[0] if len(key) == 1 else "", None
    if section in GROUPS and isinstance(value, str) and "${" not in value:
        path = catalogue.find(section, value)
        # A packaged file for a data set, model or scheme only restates its name, and needs no reading.
        if section not in CHOICES or value not in packaged(section) or not path.samefile(packaged(section)[value]):
            return _group_file(section, path)
    if section in OBJECTS and hasattr(value, OBJECTS[section][0]) and not isinstance(value, str):
        value = {"name": "sklearn", OBJECTS[section][1]: value}
    elif section in SHORTHANDS and isinstance(value, str | int | list):
        value = {SHORTHANDS[section]: value}
    elif isinstance(value, dict) and (section in SHORTHANDS or key == ("data", "simulate")):
        value = dict(value)
        label = value.pop("label", None)
    settings = dict(_leaves(key, value, folder))
    chosen = {own: item for own, item in settings.items() if is_choice(own) and item is not DEFAULT}
    rest = {own: item for own, item in settings.items() if own not in chosen}
    return Option(chosen, rest, None if label is None else str(label))


def _group_file(group: str, path: Path) -> Option:
    section = read_yaml(path)
    label = str(section.pop("label", path.stem))
    if group not in CHOICES:
        return Option(dict(_leaves((group,), section, path.parent)), {}, label)
    if not (section.get("path") or section.get("simulate")):
        section.setdefault("name", path.stem)
    return Option({(group,): DEFAULT} | dict(_leaves((group,), section, path.parent)), {}, label)


def _job(job: Tree, folder: Path, catalogue: Catalogue) -> Option:
    sections = dict(job)
    label, varied = sections.pop("label", None), sections.pop("varied", None)
    parts = [read_option(split_key(name), value, folder, catalogue) for name, value in sections.items()]
    return Option(
        {key: value for part in parts for key, value in part.chosen.items()},
        {key: value for part in parts for key, value in part.settings.items()},
        None if label is None else str(label),
        {key: str(words).replace(r"\${", "${") for key, words in varied.items()} if isinstance(varied, dict) else None,
    )


def _leaves(key: Key, value: Any, folder: Path) -> Iterator[tuple[Key, Any]]:
    if isinstance(value, dict) and not is_whole(key):
        for name, item in value.items():
            yield from _leaves((*key, name), item, folder)
    elif value is None and not _takes_null(key):
        yield key, DEFAULT
    else:
        yield key, _anchored(value, folder) if key in PATHS and isinstance(value, str | int) else value


def _takes_null(key: Key) -> bool:
    """Elsewhere null is the default. A built-in set has a target and features, which null removes."""
    return key in (("data", "target"), ("data", "features")) or (key[0] == "model" and len(key) > 2)


def _anchored(path: str | int, folder: Path) -> str:
    # Path.expanduser would raise for a name such as ~$sales.xlsx.
    return str(Path(escaped(str(folder.absolute())), os.path.expanduser(str(path))))  # noqa: PTH111
