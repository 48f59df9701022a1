"""Experiments, files and overrides as one list of steps, in the order in which they apply."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from resample_pipeline.config.catalogue import GROUPS, Catalogue
from resample_pipeline.config.documents import checked_copy, read_yaml
from resample_pipeline.config.overrides import Override, refuse_hydra_key
from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.models.grids import spelled_out

CHOICES = ("data", "model", "resampling", "uncertainty")
SHORTHANDS = {"assessment": "method", "interval": "method", "ensemble": "method", "study": "datasets"}
PATHS = (("data", "path"), ("assessment", "path"))
DEFAULT = object()
Key = tuple[str, ...]


@dataclass(frozen=True)
class Option:
    """One value of a step, as the single settings that it makes."""

    settings: list[tuple[Key, Any]]
    label: str | None = None
    varied: dict[str, str] | None = None  # a saved sweep's own words for the job


@dataclass(frozen=True)
class Step:
    key: Key
    options: list[Option]  # several make a sweep
    layer: int = 0


@dataclass
class Layers:
    catalogue: Catalogue
    steps: list[Step] = field(default_factory=list)
    count: int = 0
    reading: list[Path] = field(default_factory=list)

    def add_file(self, path: Path) -> None:
        if path.resolve() in self.reading:
            raise ResampleError(f"{path.name}: the file includes itself, through its defaults or experiment.")
        self.reading.append(path.resolve())
        self.add_tree(read_yaml(path), path.parent)
        self.reading.pop()

    def add_tree(self, tree: Mapping[str, Any], folder: Path) -> None:
        tree = checked_copy(tree, "config")
        defaults, sweep = tree.pop("defaults", None) or [], tree.pop("sweep", None) or {}
        if not isinstance(defaults, list) or not isinstance(sweep, dict):
            raise ResampleError(
                "defaults is a list of choices, such as `- model: knn`; sweep maps keys to lists of values."
            )
        if experiment := tree.pop("experiment", None):
            self.add_file(self.catalogue.find("experiment", experiment))
        own = defaults.index("_self_") if "_self_" in defaults else len(defaults)
        for entry in defaults[:own]:
            self._add_default(entry, folder)
        plain = [Override(key, [value]) for key, value in tree.items()]
        self.add_overrides([*plain, *(Override(f"sweep.{key}", [values]) for key, values in sweep.items())], folder)
        for entry in defaults[own + 1 :]:
            self._add_default(entry, folder)

    def _add_default(self, entry: Any, folder: Path) -> None:
        if not isinstance(entry, dict):
            self.add_file(next((p for p in [folder / f"{entry}.yml"] if p.exists()), folder / f"{entry}.yaml"))
            return
        for words, name in entry.items():
            refuse_hydra_key(group := words.split()[-1].lstrip("/"))
            if group not in (known := [*GROUPS, "experiment", "uncertainty"]):
                raise ResampleError(f'defaults: there is no group "{group}". {suggest(group, known)}')
            if name is not None and group == "experiment":
                self.add_file(self.catalogue.find(group, name))
            elif name is not None:
                self.add_overrides([Override(group, [name])], folder)

    def add_overrides(self, overrides: list[Override], folder: Path) -> None:
        """One layer. It ends any earlier sweep over a key that it sets."""
        self.count += 1
        for override in overrides:
            refuse_hydra_key(override.key)
            for key, values in _axes(override):
                if key == ("sweep",):
                    self.steps = [step for step in self.steps if len(step.options) == 1]
                    continue
                key = key[:1] if key[1:] == ("name",) and key[0] in CHOICES else key
                step = Step(key, [self._option(key, value, folder) for value in values or [DEFAULT]], self.count)
                self.steps = [earlier for earlier in self.steps if not _ends(step, earlier)] + [step]

    def _option(self, key: Key, value: Any, folder: Path) -> Option:
        label = None
        if key == ("job",) and isinstance(value, dict):  # several sections that vary together
            sections = dict(value)
            label, varied = sections.pop("label", None), sections.pop("varied", None)
            parts = [self._option(tuple(name.split(".")), own, folder) for name, own in sections.items()]
            varied = {str(name): str(words) for name, words in varied.items()} if isinstance(varied, dict) else None
            return Option([setting for part in parts for setting in part.settings], label and str(label), varied)
        if len(key) == 1 and key[0] in (*CHOICES, *GROUPS):
            if key == ("tracking",) and isinstance(value, bool):
                value = {"enabled": value}
            if isinstance(value, str) and "${" not in value:
                value, folder, label = self._group(key[0], value, folder)
            elif isinstance(value, dict):
                value = dict(value)
                label = value.pop("label", None)
            elif isinstance(value, str):
                value = {"name": value}
        elif len(key) == 1 and key[0] in SHORTHANDS and isinstance(value, str | int):
            value = {SHORTHANDS[key[0]]: value}
        settings = [(own, _anchored(item, folder) if own in PATHS else item) for own, item in _leaves(key, value)]
        return Option(settings, None if label is None else str(label))

    def _group(self, group: str, name: str, folder: Path) -> tuple[dict[str, Any], Path, str | None]:
        """A group's choice. The packaged files of named sections only restate the name, and need no reading."""
        if group in CHOICES and name not in self.catalogue.own(group):
            return {"name": name}, folder, None
        path = self.catalogue.find(group, name)
        section = read_yaml(path)
        is_named = group not in CHOICES or "path" in section or "simulate" in section
        return ({} if is_named else {"name": name}) | section, path.parent, name


def _axes(override: Override) -> Iterator[tuple[Key, list[Any]]]:
    key = tuple(override.key.split(".", 2 if override.key.startswith(("at.", "model.", "tracking.")) else -1))
    key = tuple(override.key.split(".", 1)) if key[0] == "statistics" else key
    if key[0] != "sweep" or not override.values:
        yield (key[1:] or key) if key[0] == "sweep" else key, override.values
    elif len(key) == 1:
        if not isinstance(override.values[0], dict):
            raise ResampleError("sweep: this maps keys to lists of values, as in sweep.resampling.k=[5,10].")
        for name, values in override.values[0].items():
            yield from _axes(Override(f"sweep.{name}", [values]))
    elif isinstance(nested := override.values[0], dict):
        for name, values in nested.items():
            yield from _axes(Override(f"{override.key}.{name}", [values]))
    else:
        try:
            values = spelled_out(nested)
        except ValueError as error:
            raise ResampleError(f"{override.key}: {error}") from None
        if values in ([], None):
            raise ResampleError(f"{override.key}: the list is empty. Give at least one value, or remove the key.")
        yield from _axes(
            Override(override.key.removeprefix("sweep."), values if isinstance(values, list) else [values])
        )


def _leaves(key: Key, value: Any) -> Iterator[tuple[Key, Any]]:
    """A section merges key by key, but a grid, or an `at` point, is replaced whole."""
    is_whole = key[:2] == ("model", "grid") or len(key) > 2 or (key[0] == "at" and len(key) == 2)
    if isinstance(value, dict) and value and not is_whole:
        for name, item in value.items():
            yield from _leaves((*key, name), item)
    elif is_whole or not isinstance(value, dict) or (len(key) == 1 and key[0] not in CHOICES):
        yield key, DEFAULT if value is None and len(key) == 1 else value


def _anchored(path: Any, folder: Path) -> Any:
    return str((folder / Path(path).expanduser()).absolute()) if isinstance(path, str) and path[:2] != "${" else path


def _ends(step: Step, earlier: Step) -> bool:
    if len(earlier.options) == 1 or (earlier.layer == step.layer and step.key != earlier.key):
        return False
    if len(earlier.key) == 1 and earlier.key[0] in CHOICES:
        chooses = [(*earlier.key, "name"), ("data", "path"), earlier.key]
        return any(key in chooses and key[0] == earlier.key[0] for key, _ in step.options[0].settings)
    return any(key == earlier.key[: len(key)] for key, _ in step.options[0].settings)
