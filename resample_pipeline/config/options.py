"""One value given to one key, spelled out as the single assignments that it makes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import TypeVar

from resample_pipeline.config.catalogue import GROUPS
from resample_pipeline.config.documents import Document
from resample_pipeline.config.keys import PATHS, SHORTHANDS, SOURCES, Key, is_choice, is_whole, is_within, split_key
from resample_pipeline.config.library import TOP_KEYS, Library
from resample_pipeline.config.schema import REGISTRIES
from resample_pipeline.data.settings import BUILT_IN
from resample_pipeline.paths import users_path
from resample_pipeline.saving import escaped

DEFAULT = object()  # the value that removes a key
JOB = ("job",)  # a sweep's key for several sections that vary together
Assignments = dict[Key, object]
K = TypeVar("K")

# In Python a section may be one of scikit-learn's objects: the method that tells it, the member and key that take it.
OBJECTS = {"model": ("fit", "sklearn", "estimator"), "resampling": ("split", "sklearn", "splitter")}


@dataclass
class Option:
    key: Key
    chosen: Assignments  # which data set, model or scheme is meant, with all that its group file holds
    settings: Assignments = field(default_factory=dict)
    label: str | None = None
    varied: dict[str, str] | None = None  # the job's words, where they are known beforehand
    # Where it stands among the others, which a stack fills in.
    layer: int = 0
    is_swept: bool = False
    place: int | None = None  # among several members of a sweep
    in_slot: bool = False  # whether a defaults list has applied it already

    def __post_init__(self) -> None:
        self.assignments = self.chosen | self.settings

    def overrules(self, key: Key) -> bool:
        """Whether this leaves nothing of an earlier sweep over `key`."""
        return any(leaf[:1] == key for leaf in self.chosen) or any(is_within(key, leaf) for leaf in self.assignments)


class PendingPath(str):
    """A path that holds `${...}`, and so cannot yet be told to be relative to `folder`."""

    folder: Path


def anchored(path: object, folder: Path) -> object:
    return str(folder.absolute() / users_path(str(path))) if isinstance(path, str | int) else path


def read_option(key: Key, value: object, folder: Path, library: Library) -> Option:
    """Paths in `value` are relative to `folder`."""
    if key == JOB and isinstance(value, dict):
        return _job(dict(value), folder, library)
    section, label = key[0] if len(key) == 1 else "", None
    if section in GROUPS and isinstance(value, str) and "${" not in value:
        return group_option(key, documents_at(f"{section}/{value}", library))
    if section in OBJECTS and hasattr(value, OBJECTS[section][0]) and not isinstance(value, str):
        _, name, object_key = OBJECTS[section]
        value = {"name": name, object_key: value}
    elif section in SHORTHANDS and isinstance(value, str | int | list):
        value = {SHORTHANDS[section]: value}
    elif isinstance(value, dict) and (section in SHORTHANDS or key == ("data", "simulate")):
        value = dict(value)
        label = value.pop("label", None)
    leaves = dict(_leaves(key, value, folder))
    chosen = {leaf: item for leaf, item in leaves.items() if is_choice(leaf) and item is not DEFAULT}
    settings = {leaf: item for leaf, item in leaves.items() if leaf not in chosen}
    return Option(key, chosen, settings, None if label is None else str(label))


def documents_at(address: str, library: Library) -> list[Document]:
    """A group's file, with those of its own defaults list. Hydra is slow to load, and is left out where it can be."""
    if not (document := library.find(address)):
        raise library.refusal(address)
    group, _, name = address.partition("/")
    if "defaults" not in document.content:
        return [replace(document, package=(document.package or group).removeprefix("_global_").lstrip("."))]
    from resample_pipeline.config.defaults import expand

    nested = {key: choice for key, choice in library.choices.items() if key not in TOP_KEYS}
    return expand(Document({"defaults": [{group: name}]}), replace(library, choices=nested), [])[0]


def group_option(key: Key, documents: Sequence[Document], *, replaces: bool = True) -> Option:
    """Group files merge with each other key by key, as in Hydra, and together replace the section that they name."""
    leaves: Assignments = reduce(_merged, (dict(_leaves((), file.sections(), file.folder)) for file in documents))
    group, _, name = next(file.address for file in reversed(documents) if file.address).partition("/")
    section = next((leaf[0] for leaf in leaves), group)
    label = leaves.pop((section, "label"), name)
    bare: Assignments = {(section, "name"): name}
    known = BUILT_IN if section == "data" else REGISTRIES.get(section, ())
    if name in known and not names_source(leaves, section):
        leaves = bare | leaves
    if replaces and leaves != bare and names_source(leaves, section):
        leaves = {(section,): DEFAULT} | leaves
    return Option(key, leaves, label=str(label))


def names_source(assignments: Assignments, section: str) -> bool:
    return any(key[:2] == (section, source) for key in assignments for source in SOURCES)


def _merged(earlier: dict[K, object], later: dict[K, object]) -> dict[K, object]:
    merged = dict(earlier)
    for key, value in later.items():
        old = merged.get(key)
        merged[key] = _merged(old, value) if isinstance(old, dict) and isinstance(value, dict) else value
    return merged


def _job(sections: dict[str, object], folder: Path, library: Library) -> Option:
    label, varied = sections.pop("label", None), sections.pop("varied", None)
    parts = [read_option(split_key(name), value, folder, library) for name, value in sections.items()]
    chosen = {key: value for part in parts for key, value in part.chosen.items()}
    settings = {key: value for part in parts for key, value in part.settings.items()}
    words = {key: str(text).replace(r"\${", "${") for key, text in varied.items()} if isinstance(varied, dict) else None
    return Option(JOB, chosen, settings, None if label is None else str(label), words)


def _leaves(key: Key, value: object, folder: Path) -> Iterator[tuple[Key, object]]:
    if isinstance(value, dict) and not is_whole(key):
        for name, item in value.items():
            yield from _leaves((*key, name), item, folder)
    elif value is None and not _takes_null(key):
        yield key, DEFAULT
    elif key in PATHS and "${" in str(value):
        path = PendingPath(value)
        path.folder = folder
        yield key, path
    else:
        yield key, escaped(anchored(value, folder)) if key in PATHS else value


def _takes_null(key: Key) -> bool:
    """Elsewhere null is the default. A built-in set has a target and features, which null removes."""
    return key in (("data", "target"), ("data", "features")) or (key[0] == "model" and len(key) > 2)
